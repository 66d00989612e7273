//! Tokens to a syntax tree, by precedence climbing. `names` resolves each name as it is met.

use super::diagnostic::{Diagnostic, Span};
use super::lexer::{Lexer, Token};
use super::names::{Argument, Resolver};
use super::syntax::{Expr, ExprId, Operator, Tree};

/// The deepest nesting of brackets, calls, `let`s and signs.
const MAX_NESTING: usize = 500;
/// Signs bind tighter than `*`, and looser than `^`.
const SIGN: u8 = 7;
/// How tightly `<` and its kin bind.
const ORDER: u8 = 4;

type Parsed<T> = Result<T, Box<Diagnostic>>;

/// Parses one definition. Reports a syntax error to the resolver, and gives `Broken` for it.
pub fn parse<'a>(
    text: &'a str,
    definition: usize,
    tree: &mut Tree,
    names: &mut Resolver<'a>,
) -> ExprId {
    let start = Span::new(definition, 0..0);
    let mut parser = Parser {
        lexer: Lexer::new(text, definition),
        token: Token::End,
        span: start,
        nesting: 0,
        tree,
        names,
    };
    parser.whole().unwrap_or_else(|error| {
        names.report(*error);
        tree.add(Expr::Broken, start)
    })
}

struct Parser<'a, 'b> {
    lexer: Lexer<'a>,
    token: Token<'a>,
    span: Span,
    nesting: usize,
    tree: &'b mut Tree,
    names: &'b mut Resolver<'a>,
}

impl<'a> Parser<'a, '_> {
    fn whole(&mut self) -> Parsed<ExprId> {
        self.advance()?;
        let body = self.block()?;
        match self.token {
            Token::End => Ok(body),
            _ => Err(self.unexpected("an operator or the end of the expression")),
        }
    }

    /// Any number of `let name = value;`, then an expression.
    fn block(&mut self) -> Parsed<ExprId> {
        let mut bound = Vec::new();
        while self.token == Token::Name("let") {
            self.advance()?;
            let Token::Name(name) = self.token else {
                return Err(self.unexpected("a name"));
            };
            self.advance()?;
            self.expect("=")?;
            let value = self.expression(0)?;
            self.expect(";")?;
            self.names.bind(name, Expr::Local(value));
            bound.push(name);
        }
        let body = self.expression(0)?;
        bound.into_iter().for_each(|name| self.names.unbind(name));
        Ok(body)
    }

    /// An expression whose operators all bind at least as tightly as `least`.
    fn expression(&mut self, least: u8) -> Parsed<ExprId> {
        let (mut left, mut last) = (self.operand()?, 0);
        while let Some((operator, tightness)) = infix(self.token).filter(|found| found.1 >= least) {
            if (last, tightness) == (ORDER, ORDER) {
                let error = Diagnostic::new(self.span, "comparisons cannot be chained");
                return Err(error.help("write `a < b && b < c`".to_owned()).into());
            }
            last = tightness;
            self.advance()?;
            let right = match operator {
                Operator::Power => self.nested(|parser| parser.expression(tightness))?,
                _ => self.expression(tightness + 1)?,
            };
            let span = self.tree.span(left).to(self.tree.span(right));
            left = self.tree.add(Expr::Binary(operator, left, right), span);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<ExprId> {
        let (token, start) = (self.token, self.span);
        let expr = match token {
            Token::Number(number) => Expr::Number(number),
            Token::Large(number) => Expr::Large(number),
            Token::Text(text) => Expr::Text(text.into()),
            Token::Name("let") => return self.nested(Self::block),
            Token::Name(name) => return self.named(name),
            Token::Symbol(sign @ ("-" | "+" | "!")) => return self.signed(sign),
            Token::Symbol("(") => {
                self.advance()?;
                let inner = self.nested(Self::block)?;
                let end = self.close(")", start)?;
                self.tree.set_span(inner, start.to(end));
                return Ok(inner);
            }
            Token::Symbol("[") => {
                let (items, end) = self.list("]", Self::block)?;
                return Ok(self.tree.add(Expr::List(items.into()), start.to(end)));
            }
            _ => return Err(self.unexpected("an expression")),
        };
        self.advance()?;
        Ok(self.tree.add(expr, start))
    }

    fn signed(&mut self, sign: &str) -> Parsed<ExprId> {
        let start = self.advance()?;
        let operand = self.nested(|parser| parser.expression(SIGN))?;
        let span = start.to(self.tree.span(operand));
        Ok(match sign {
            "-" => self.tree.add(Expr::Negate(operand), span),
            "!" => self.tree.add(Expr::Not(operand), span),
            _ => operand,
        })
    }

    fn named(&mut self, name: &'a str) -> Parsed<ExprId> {
        let start = self.advance()?;
        if self.token != Token::Symbol("(") {
            return Ok(self.tree.add(self.names.value(name, start), start));
        }
        let (arguments, end) = self.list(")", Self::argument)?;
        let call = self.names.call(name, start, &arguments);
        Ok(self.tree.add(call, start.to(end)))
    }

    fn argument(&mut self) -> Parsed<Argument<'a>> {
        let start = self.span;
        let mut name = None;
        if let Token::Name(label) = self.token
            && self.lexer.clone().next()?.0 == Token::Symbol("=")
        {
            name = Some(label);
            self.advance()?;
            self.advance()?;
        }
        let value = self.block()?;
        let span = name.map_or(self.tree.span(value), |_| start);
        Ok(Argument { name, value, span })
    }

    /// Items between the current bracket and `closer`, with commas between them and maybe after.
    fn list<T>(
        &mut self,
        closer: &'static str,
        item: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<(Vec<T>, Span)> {
        let opener = self.advance()?;
        let mut items = Vec::new();
        while self.token != Token::Symbol(closer) && self.token != Token::End {
            items.push(self.nested(item)?);
            if self.token != Token::Symbol(",") {
                break;
            }
            self.advance()?;
        }
        Ok((items, self.close(closer, opener)?))
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            let message = format!("this is nested deeper than the limit of {MAX_NESTING}");
            return Err(Diagnostic::new(self.span, message).into());
        }
        self.nesting += 1;
        let parsed = super::with_stack(|| parse(self));
        self.nesting -= 1;
        parsed
    }

    fn close(&mut self, closer: &'static str, opener: Span) -> Parsed<Span> {
        if self.token == Token::Symbol(closer) {
            return self.advance();
        }
        let mut error = self.unexpected(&format!("`{closer}`"));
        error.notes.push(("to close this".into(), opener));
        Err(error)
    }

    fn expect(&mut self, symbol: &'static str) -> Parsed<Span> {
        if self.token == Token::Symbol(symbol) {
            self.advance()
        } else {
            Err(self.unexpected(&format!("`{symbol}`")))
        }
    }

    /// Moves past the current token, and returns its span.
    fn advance(&mut self) -> Parsed<Span> {
        let passed = self.span;
        (self.token, self.span) = self.lexer.next()?;
        Ok(passed)
    }

    fn unexpected(&self, wanted: &str) -> Box<Diagnostic> {
        let found = match self.token {
            Token::Number(_) | Token::Large(_) => "a number".into(),
            Token::Text(_) => "text".into(),
            Token::Name(text) | Token::Symbol(text) => format!("`{text}`"),
            Token::End => "the end of the expression".into(),
        };
        let help = match self.token {
            Token::Symbol("=") => {
                Some("to compare, write `==`; to name a value, write `let name = value;`")
            }
            Token::Symbol(";") => Some("only a `let` ends with `;`"),
            Token::Symbol("*") => Some("a power is written `a ^ b`"),
            Token::Symbol("/") => Some("a comment starts with `#`"),
            Token::Name("and" | "or") => Some("write `&&` or `||`"),
            _ => None,
        };
        let error = Diagnostic::new(self.span, format!("expected {wanted}, found {found}"));
        error.help(help.map(String::from)).into()
    }
}

/// A binary operator, and how tightly it binds.
fn infix(token: Token) -> Option<(Operator, u8)> {
    let Token::Symbol(symbol) = token else {
        return None;
    };
    Some(match symbol {
        "||" => (Operator::Or, 1),
        "&&" => (Operator::And, 2),
        "==" => (Operator::Equal, 3),
        "!=" => (Operator::NotEqual, 3),
        "<" => (Operator::Less, ORDER),
        "<=" => (Operator::LessOrEqual, ORDER),
        ">" => (Operator::Greater, ORDER),
        ">=" => (Operator::GreaterOrEqual, ORDER),
        "+" => (Operator::Add, 5),
        "-" => (Operator::Subtract, 5),
        "*" => (Operator::Multiply, 6),
        "/" => (Operator::Divide, 6),
        "%" => (Operator::Modulo, 6),
        "^" => (Operator::Power, SIGN + 1),
        _ => return None,
    })
}
