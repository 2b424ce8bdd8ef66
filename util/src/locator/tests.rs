use proptest::prelude::*;

use super::*;

/// The steps of a locator, each in its plainest spelling.
fn spelled(text: &str) -> Vec<String> {
    let chain = parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    chain.steps.iter().map(Step::to_string).collect()
}

#[test]
fn signs_inside_a_value_belong_to_it() {
    for text in [
        r#"Don't "x""#,
        r#""a" or "b""#,
        "Next >>",
        "a>>b",
        "1 = 1",
        "/docs/",
        ":)",
    ] {
        let steps = parse(&format!("text={text}")).unwrap().steps;
        assert_eq!(steps, [Step::Text(Words::loose(text))]);
    }
    for css in [
        "input[name=q]",
        r#"a[title="x >> y=1"]"#,
        "a[title=':visible']",
        r"#a\>\>b",
        "first",
    ] {
        assert_eq!(parse(css).unwrap().steps, [Step::Css(css.into())]);
    }
    for script in ["a >> 1", "f(' >> text=x')", "a >> b == 1"] {
        let chain = parse(&format!("js={script}")).unwrap();
        assert_eq!((chain.start, chain.steps), (Some(Start::Script(script.into())), vec![]));
    }
}

#[test]
fn other_spellings_mean_the_same() {
    for (text, steps) in [
        ("\u{feff} Role=Button:Buy now\r\n", &["role=button:Buy now"][..]),
        ("role=button:", &["role=button"]),
        (r#"role=button[name="Buy"]"#, &[r#"role=button:"Buy""#]),
        (r#"role=button "Buy""#, &[r#"role=button:"Buy""#]),
        ("role=button[name='Buy'i]", &["role=button:Buy"]),
        ("role=heading[level=2][name=/^a/i]", &["role=heading[level=2]:/^a/i"]),
        (r#"role=radio:"A"[checked]"#, &[r#"role=radio[checked=true]:"A""#]),
        ("data-testid=a >> last", &["testid=a", "nth=-1"]),
        ("ul>>li>>first", &["css=ul", "css=li", "nth=0"]),
        ("'Log in' >> ..", &[r#"text="Log in""#, "xpath=.."]),
        ("li >> has=text=a >> b", &["css=li", "has=(text=a)", "css=b"]),
        (
            "li >> has=(a:not(b) >> text=c (d))",
            &["css=li", r#"has=(css=a:not(b) >> text="c (d)"i)"#],
        ),
        ("node=7 >> a", &["css=a"]),
        ("js=f() >> text=a", &["text=a"]),
    ] {
        assert_eq!(spelled(text), steps);
    }
}

#[test]
fn an_error_names_its_place() {
    for (text, column, cause) in [
        ("", 1, "a step is missing"),
        ("a >> ", 6, "a step is missing"),
        ("text=", 6, "a value is missing"),
        ("é >> nth=x", 10, "nth= takes a number"),
        ("nth=0", 1, "filters the step before it"),
        ("name=q", 1, "[name=…]"),
        ("node=x", 6, "takes a number"),
        ("at=1", 4, "takes X,Y"),
        ("a >> js=b", 6, "only be the first"),
        ("a:has-text('b')", 2, ">> has-text="),
        ("getByRole('button')", 1, "role=button:Buy"),
        ("role=button Buy", 12, "expected a colon"),
        ("role=button[shiny]", 13, "a role takes"),
        ("a >> has=(b", 12, "expected `)`"),
        ("a >> has=(a >> has=(a >> has=(a >> has=a)))", 40, "nests 3 deep"),
        (&["a"; 33].join(">>"), 97, "32 steps"),
        (&"a".repeat(LONGEST + 1), 1, "bytes at most"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.column == column && error.cause.contains(cause), "{text}: {error}");
    }
}

fn words() -> impl Strategy<Value = Words> {
    let mode = prop_oneof![Just(Mode::Loose), Just(Mode::Exact)];
    (r#"([aé "'\\/()\[\]=:]| >> ){0,8}"#, mode).prop_map(|(text, mode)| Words { text, mode })
}

fn search() -> impl Strategy<Value = Step> {
    let role = |name| Role {
        role: "tab".into(),
        name,
        states: vec![("selected".into(), "true".into())],
    };
    prop_oneof![
        r#"a(\[b="[ >=)]{0,4}"\]|:not\(c\)| > d){0,3}"#.prop_map(Step::Css),
        words().prop_map(Step::Text),
        words().prop_map(Step::Label),
        proptest::option::of(words()).prop_map(role).prop_map(Step::Role),
    ]
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        search(),
        words().prop_map(Step::HasText),
        any::<i32>().prop_map(Step::Nth),
        proptest::collection::vec(search(), 1..3).prop_map(Step::Has),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn written_steps_read_back(first in search(), later in proptest::collection::vec(any_step(), 0..5)) {
        let steps = [vec![first], later].concat();
        let text = steps.iter().map(Step::to_string).collect::<Vec<_>>().join(" >> ");
        prop_assert_eq!(parse(&text), Ok(Chain { start: None, steps }), "{}", text);
    }

    #[test]
    fn any_text_gives_steps_or_a_place_within_it(text in r#"(has=|role=|js=|text=|nth=|>>|[aé\u{a0} "'\\/()\[\]=:i1]){0,14}"#) {
        match parse(&text) {
            Ok(chain) => prop_assert!(chain.start.is_some() || !chain.steps[0].is_filter()),
            Err(error) => prop_assert!(error.column <= text.chars().count() + 1),
        }
    }
}
