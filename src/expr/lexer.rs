//! Text to tokens.

use sha2::{Digest, Sha256};
use unicode_ident::{is_xid_continue, is_xid_start};

use super::diagnostic::{Diagnostic, Span};

/// Longest first, so that `<=` is not read as `<`.
const SYMBOLS: [&str; 22] = [
    "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "^", "<", ">", "!", "(", ")", "[",
    "]", ",", ";", "=",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Number(f64),
    /// A whole number too large for an `f64` to hold exactly, as a seed can be.
    Large(u64),
    Text(&'a str),
    Name(&'a str),
    Symbol(&'static str),
    End,
}

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a str,
    at: usize,
    definition: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, definition: usize) -> Self {
        Self {
            text,
            at: 0,
            definition,
        }
    }

    /// The next token. The end lies just after the last token, not after trailing blank lines.
    pub fn next(&mut self) -> Result<(Token<'a>, Span), Box<Diagnostic>> {
        let previous_end = self.at;
        let mut rest = self.text[self.at..].trim_start();
        while rest.starts_with('#') {
            rest = rest.trim_start_matches(|c| c != '\n').trim_start();
        }
        let Some(first) = rest.chars().next() else {
            return Ok((
                Token::End,
                Span::new(self.definition, previous_end..previous_end),
            ));
        };
        let start = self.text.len() - rest.len();
        let span = |len: usize| Span::new(self.definition, start..start + len);
        let error = |len, message: String| Diagnostic::new(span(len), message);

        let (token, len) = if rest
            .strip_prefix('.')
            .unwrap_or(rest)
            .starts_with(|c: char| c.is_ascii_digit())
        {
            let len = number_len(rest);
            let token = number(&rest[..len]).map_err(|message| error(len, message.into()))?;
            (token, len)
        } else if starts_name(first) {
            let len = rest.find(|c| !is_xid_continue(c)).unwrap_or(rest.len());
            (Token::Name(&rest[..len]), len)
        } else if first == '\'' || first == '"' {
            let end = rest[1..]
                .find([first, '\n'])
                .filter(|&end| rest[1 + end..].starts_with(first));
            let end = end.ok_or_else(|| error(1, "this text has no closing quote".into()))?;
            (Token::Text(&rest[1..=end]), end + 2)
        } else if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
            (Token::Symbol(symbol), symbol.len())
        } else {
            let message = format!("unexpected character `{}`", first.escape_debug());
            return Err(error(first.len_utf8(), message)
                .help(instead_of(first))
                .into());
        };
        self.at = start + len;
        Ok((token, span(len)))
    }
}

fn starts_name(c: char) -> bool {
    c == '_' || is_xid_start(c)
}

/// Whether an expression can refer to something called `name`.
pub fn is_name(name: &str) -> bool {
    name.starts_with(starts_name) && name.chars().all(is_xid_continue)
}

/// Takes in trailing letters too, so that `2x` is one bad number.
fn number_len(text: &str) -> usize {
    let hex = text.starts_with("0x");
    let mut previous = ' ';
    let ends = |c: char| {
        let exponent_sign = matches!(c, '+' | '-') && matches!(previous, 'e' | 'E') && !hex;
        previous = c;
        !(c.is_ascii_alphanumeric() || matches!(c, '.' | '_') || exponent_sign)
    };
    text.find(ends).unwrap_or(text.len())
}

fn number(text: &str) -> Result<Token<'static>, &'static str> {
    let digits = text.replace('_', "");
    let whole = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    match (whole, digits.parse::<f64>()) {
        (Ok(whole), _) if whole > 1 << 53 => Ok(Token::Large(whole)),
        (Ok(whole), _) => Ok(Token::Number(whole as f64)),
        (_, Ok(number)) if number.is_finite() => Ok(Token::Number(number)),
        (_, Ok(_)) => Err("this number is too large"),
        (_, Err(_)) => Err("this is not a number such as 12, .5, 1e-3 or 0x1f"),
    }
}

/// Advice for characters that come from other languages or from a word processor.
fn instead_of(c: char) -> Option<String> {
    let advice = match c {
        '&' => "write `&&`",
        '|' => "write `||`, or `abs(v)`",
        '?' | ':' => "write `if(test, a, b)`",
        '{' | '}' => "write `(` and `)`",
        '‘' | '’' | '“' | '”' => "write a straight quote, `'`",
        '−' | '–' | '—' => "write `-`",
        '×' | '·' => "write `*`",
        _ => return None,
    };
    Some(advice.into())
}

/// Feeds an expression's tokens, without its comments and white space, to a hash.
pub fn digest(text: &str, hash: &mut Sha256) {
    let mut lexer = Lexer::new(text, 0);
    let mut word = |tag: u8, bytes: &[u8]| {
        hash.update([tag]);
        hash.update((bytes.len() as u32).to_le_bytes());
        hash.update(bytes);
    };
    loop {
        match lexer.next().map_or(Token::End, |(token, _)| token) {
            Token::Number(number) => word(1, &number.to_le_bytes()),
            Token::Large(number) => word(2, &number.to_le_bytes()),
            Token::Text(text) => word(3, text.as_bytes()),
            Token::Name(text) | Token::Symbol(text) => word(4, text.as_bytes()),
            Token::End => return word(0, &[]),
        }
    }
}
