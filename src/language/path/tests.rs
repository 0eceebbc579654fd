//! Tests of the JSONPath forms that templates use.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::{any_json, seeded};

fn sample() -> Value {
    json!({
        "spec": {
            "env": [{ "name": "A", "value": "1" }, { "name": "B", "port": 80, "on": true }, { "name": "a)b" }],
            "keys": { "example.com/key": "dotted", "with-dash": null, "*": "star" },
        },
        "only": { "child": { "leaf": 7 } },
    })
}

fn read(path: &str) -> Result<Value, PathError> {
    Path::parse(path).one(&sample()).cloned()
}

#[test]
fn the_forms_that_templates_use_select_one_value() {
    let cases = [
        ("spec.env[0].name", json!("A")),
        (".spec.env[-1].name", json!("a)b")),
        ("{.spec.env[1:2].name}", json!("B")),
        (" $.only.*.leaf ", json!(7)),
        ("..leaf", json!(7)),
        ("spec.env[*].port", json!(80)),
        ("spec.env[0,2].value", json!("1")),
        (r"spec.keys.example\.com/key", json!("dotted")),
        ("spec.keys['example.com/key']", json!("dotted")),
        (r#"spec.keys["example\.com/key"]"#, json!("dotted")),
        ("spec.keys.with-dash", json!(null)),
        (r"spec.keys.\*", json!("star")),
        (r#"spec.env[?(@.name=="A")].value"#, json!("1")),
        ("spec.env[?( @.name == 'a)b' )].name", json!("a)b")),
        ("spec.env[?(@.port>=80)].name", json!("B")),
        ("spec.env[?(@.port<80.5)].name", json!("B")),
        ("spec.env[?(@.on==true)].name", json!("B")),
        ("spec.env[?(@.value)].name", json!("A")),
        ("spec.env[?(@.value!='2')].name", json!("A")),
    ];
    for (path, expected) in cases {
        assert_eq!(read(path), Ok(expected), "{path}");
    }
}

#[test]
fn other_than_one_result_is_an_error_in_the_words_of_the_contract() {
    assert_eq!(read("spec.env[9]").unwrap_err().to_string(), "jsonpath returned empty list: spec.env[9]");
    assert_eq!(read("spec.env[*]").unwrap_err().to_string(), "too many results for the query: spec.env[*]");
}

#[test]
fn a_syntax_error_says_where_and_what() {
    for (path, said) in [("a[", "at the end"), ("a[?(@.b=c)]", "at `=c)]`"), ("a b", "at ` b`"), ("", "empty")] {
        assert!(read(path).unwrap_err().to_string().contains(said), "{path}: {:?}", read(path));
    }
}

#[test]
fn length_nesting_and_cost_have_limits() {
    let limit = |path: String| read(&path).unwrap_err().to_string();
    assert!(limit("a".repeat(3000)).contains("2048"));
    assert!(limit("a[?(@.".repeat(20)).contains("nested deeper"));
    assert!(limit("[0,0,0,0]".repeat(30).replace('0', "'x'")).contains("empty list"));
    let nested = (0..40).fold(json!(1), |inner, _| json!([inner]));
    assert!(matches!(Path::parse(&"[0,0,0,0]".repeat(30)).one(&nested), Err(PathError::TooCostly(_))));
}

/// Every value within `value`, with a path to it in the escaped form and one in the quoted form.
fn addresses(value: &Value, escaped: String, quoted: String, found: &mut Vec<(String, String, Value)>) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                let key: String = key.chars().flat_map(|c| ['\\', c]).collect();
                addresses(field, format!("{escaped}.{key}"), format!("{quoted}['{key}']"), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let from_end = items.len() - index;
                addresses(item, format!("{escaped}[{index}]"), format!("{quoted}[-{from_end}]"), found);
            }
        }
        _ => {}
    }
    found.push((escaped, quoted, value.clone()));
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn every_value_can_be_addressed_in_both_forms(document in any_json()) {
        let mut found = Vec::new();
        addresses(&document, "$".into(), "$".into(), &mut found);
        for (escaped, quoted, value) in found {
            prop_assert_eq!(Path::parse(&escaped).one(&document), Ok(&value));
            prop_assert_eq!(Path::parse(&quoted).one(&document), Ok(&value));
        }
    }

    #[test]
    fn any_text_gives_a_value_or_an_error_that_quotes_it(text in r#"[a-bé.\[\]?()@=<'"*:,0-9\\{} $-]{1,24}"#) {
        if let Err(error) = read(&text) {
            prop_assert!(error.to_string().contains(&text));
        }
    }
}
