//! A bad world file gets an error that names the cause and points at it.

use terrain::world::{Problem, World};

use super::{file_of, world};

fn problems(text: &str) -> Vec<Problem> {
    World::parse("test", text)
        .expect_err(text)
        .problems()
        .to_vec()
}

/// The first error must be where `text` has a `§`, and its message or help must say `cause`.
fn check(text: &str, cause: &str) {
    let before = &text[..text.find('§').unwrap()];
    let place = (
        before.matches('\n').count() + 1,
        before.rsplit('\n').next().unwrap().chars().count() + 1,
    );
    let problem = problems(&text.replace('§', "")).remove(0);
    let said = format!(
        "{} {}",
        problem.message,
        problem.help.as_deref().unwrap_or("")
    );
    assert!(
        said.contains(cause) && (problem.line, problem.column) == place,
        "{text}\n{problem:?}"
    );
}

#[test]
fn an_error_in_an_expression_points_at_its_place() {
    for (expression, cause) in [
        ("§", "expected an expression"),
        ("1 +§", "expected an expression"),
        ("(1 + 2§", "expected `)`"),
        ("1 §2", "expected an operator"),
        ("§2x", "not a number"),
        ("0 < x §< 9", "cannot be chained"),
        ("§mix(0, 1, x)", "`lerp(a, b, t)`"),
        ("§1e999", "too large"),
        ("x §? 1 : 2", "if(test, a, b)"),
        ("x §= 1", "`==`"),
        ("1 §− 2", "write `-`"),
        ("random(x, y, §'wet)", "closing quote"),
        ("let a = 1 §a", "expected `;`"),
        ("# é\n  §hieght", "did you mean `height`"),
        ("§perlim(x, y, 9)", "did you mean `perlin`"),
        ("§perlin", "is a function"),
        ("§perlin(x, y)", "needs the argument `wavelength`"),
        ("perlin(x, y, 9, §octave = 2)", "did you mean `octaves`"),
        ("perlin(x, y, 9, §wavelength = 2)", "given twice"),
        ("perlin(x, y = y, §9)", "cannot follow a named one"),
        ("abs(1, §2)", "too many"),
        ("§min(1)", "needs the argument `b`"),
        ("perlin(x, y, 9, §-1)", "`octaves` must be from 1 to 32"),
        ("perlin(x, y, 9, §2.5)", "whole number"),
        ("perlin(x, y, 9, §476)", "not 476"),
        ("perlin(x, y, 9, §1/0)", "not inf"),
        ("perlin(x, y, §0)", "`wavelength` must be from"),
        ("perlin(x, y, §x)", "must be a constant"),
        ("perlin(x, y, 9, seed = §0.5)", "`seed` must be"),
        (
            "perlin(x, y, 9, persistence = §-1)",
            "`persistence` must be from 0",
        ),
        ("perlin(x, y, 9, fractal = §'riged')", "`ridged`"),
        ("voronoi(x, y, 9, jitter = §2)", "from 0 to 1"),
        ("voronoi(x, y, 9, §1)", "must be text"),
        ("1 + §'a'", "found text"),
        ("§[1]", "found a list"),
        ("spline(x, [[0, 0], [§0, 1]])", "greater than"),
        ("spline(x, [[0, 0], §[1]])", "a pair"),
        ("spline(x, §[])", "2 or more"),
        ("distance_to_path(x, y, [[§x, 0]])", "must be a constant"),
        ("slope(x, §0)", "`step`"),
        ("spots(x, y, 10, §20, 1, 1, 1)", "`spacing` must be from"),
        ("noise_rs('perlin', x, y, octaves = §2)", "no `octaves`"),
        ("noise_rs('fbm', x, y, §4294967295)", "`seed` must be from"),
        ("noise_rs('fbm', x, y, source = §'worley')", "source"),
        ("in_biome(§'sea')", "unknown biome"),
        ("template(§'land', x, y)", "no template"),
        ("image(§'a.png', x, y)", "loaded from a file"),
    ] {
        check(&file_of(expression), cause);
    }
}

#[test]
fn places_are_right_in_every_kind_of_toml_string() {
    for literal in [
        r#""1 + §oops""#,
        "'1 + §oops'",
        r#""\t1\u0020+\n\U00000020random(x, y, \"é\") + §oops""#,
        "\"\"\"\r\n1 +\r\n  2 + §oops\"\"\"",
        "\"\"\"1 + \\\n\n   §oops\"\"\"",
        "'''\n# \\ not an escape\n§oops'''",
    ] {
        check(
            &format!("[fields]\nheight = {literal}"),
            "unknown name `oops`",
        );
    }
}

#[test]
fn an_error_in_the_file_s_keys_points_at_its_place() {
    for (line, cause) in [
        ("§sede = 1", "did you mean `seed`"),
        ("seed = §1.5", "whole number"),
        ("format = §2", "only format"),
        ("seed = §", "quoted"),
        ("fields.§spacing = 4", "top of the file"),
        ("params.§seed = 4", "top of the file"),
        ("seed =§\u{a0}1", "special space"),
        ("seed = §“a”", "straight quote"),
        ("tile_cells = §513", "from 1 to 512"),
        ("spacing = §nan", "a number from 0.001"),
        ("surface = §'bilinaer'", "`bilinear`"),
        ("height_range = §[5, 1]", "in order"),
        ("height_range = [0, §inf]", "a number"),
        ("publish = [§'hight']", "`height`"),
        ("params.a = §{ default = 9, min = 0, max = 1 }", "in order"),
        ("params.§a = { min = 0 }", "needs the key `default`"),
        ("fields.§x = '1'", "reserved"),
        ("fields.§'my field' = '1'", "not a name"),
        ("fields.a = §true", "an expression in quotes"),
        ("params.a = 1\nfields.§a = '1'", "defined twice"),
        (
            "functions.f = { params = ['a', §'a'], body = '1' }",
            "distinct",
        ),
        ("biome = [§{ name = 'a' }]", "either `weight` or `climate`"),
        (
            "biome = [{ name = 'a', weight = 1, color = §'red' }]",
            "hex",
        ),
        (
            "biome = [{ name = 'a', climate = { §heigth = [0, 1] } }]",
            "unknown field",
        ),
        ("biome = §{ name = 'a' }", "[[biome]]"),
        (
            "biome = [{ name = 'a', weight = 1 }, { name = §'a', weight = 2 }]",
            "defined twice",
        ),
        ("object = [{ kind = 'a', min_distance = §0 }]", "from 0.01"),
        (
            "object = [{ kind = 'a', min_distance = 1, amount = '§z' }]",
            "`z`",
        ),
        ("template.§regoins = 5", "did you mean `regions`"),
        ("template.regions = §0", "`regions`"),
        ("template.size = §'big'", "invalid type"),
    ] {
        check(&format!("{line}\nfields.height = '1'"), cause);
    }
    check("§", "needs the field `height`");
}

#[test]
fn a_cycle_names_its_members() {
    check(
        "fields = { height = '§a', a = 'at(b, y, x)', b = '1 + height' }",
        "`height` -> `a` -> `b` -> `height`",
    );
    check(
        "functions.f = { params = ['n'], body = '§f(n - 1)' }\nfields.height = '1'",
        "`f` -> `f`",
    );
    check(
        "fields.height = '§in_biome(\"a\")'\nbiome = [{ name = 'a', climate = { height = 0 } }]",
        "the choice of biome",
    );
}

#[test]
fn one_run_reports_every_mistake_with_the_calls_that_led_to_it() {
    let text = "spacng = 2
[functions]
inner = { params = ['n'], body = 'perlin(x, y, 9, n)' }
outer = { params = ['n'], body = 'inner(n / 2)' }
[fields]
a = 'oops + sine(x)'
height = 'outer(5)'";
    let lines: Vec<_> = problems(text).iter().map(|problem| problem.line).collect();
    assert_eq!(lines, [1, 3, 6, 6]);
    let shown = World::parse("test", text).unwrap_err().to_string();
    let expected = [
        "--> test.toml:3:51",
        "in this call of `inner`",
        "test.toml:4:35",
        "in this call of `outer`",
        "7 | height = 'outer(5)'",
    ];
    assert!(
        expected
            .map(|part| shown.find(part).expect(&shown))
            .is_sorted(),
        "{shown}"
    );
}

#[test]
fn a_typed_expression_uses_the_world_s_names_and_has_its_own_places() {
    let world = world(
        "params.k = 3\nfunctions.f = { params = ['v'], body = 'k * v' }\nfields.height = 'x'",
    );
    let mut value = [0.0];
    world
        .expression("f(height) + 1")
        .unwrap()
        .points(&[2.0], &[0.0], &mut [&mut value])
        .unwrap();
    assert_eq!(value, [7.0]);
    let error = world.expression("f(1) + g").unwrap_err();
    assert_eq!(
        (
            error.problems()[0].file.as_str(),
            error.problems()[0].column
        ),
        ("expression", 8)
    );
}

#[test]
fn control_characters_in_a_file_do_not_reach_the_terminal() {
    for text in [
        "fields.height = '1 + \u{1b}[2J'",
        "\"\\u001b[2J\" = 1",
        "fields.height = \"in_biome('\\u001b[2J')\"",
    ] {
        assert!(
            !World::parse("test", text)
                .unwrap_err()
                .to_string()
                .contains('\u{1b}'),
            "{text}"
        );
    }
}
