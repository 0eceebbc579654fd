//! Finds the tags or the expressions in a string.

use super::{Expression, Path};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    /// `$(path)$`
    Tags,
    /// `${expression}`
    Cel,
}

#[derive(Debug)]
pub enum Part {
    Text(String),
    Tag(Path),
    Expression(Expression),
}

impl Syntax {
    /// `None` for text that stands as it is.
    pub(super) fn scan(self, text: &str) -> Option<Vec<Part>> {
        let mut parts = match self {
            Self::Tags => text.contains("$(").then(|| tags(text))?,
            Self::Cel => text.contains("${").then(|| expressions(text))?,
        };
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Some(parts)
    }
}

fn tags(mut text: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once("$(")
        && let Some((tag, after)) = rest.split_once(")$")
    {
        parts.extend([Part::Text(before.into()), Part::Tag(Path::parse(tag))]);
        text = after;
    }
    parts.push(Part::Text(text.into()));
    parts
}

fn expressions(mut text: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once("${") {
        text = if before.ends_with('$') {
            parts.push(Part::Text(format!("{before}{{")));
            rest
        } else {
            let (expression, after) = Expression::until_brace(rest);
            parts.extend([Part::Text(before.into()), Part::Expression(expression)]);
            after
        };
    }
    parts.push(Part::Text(text.into()));
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use crate::api::OwnerKind;
    use crate::language::{Compiled, Context, OwnerView};
    use crate::testing::seeded;

    use super::*;

    fn render(template: Value) -> Result<Value, String> {
        let owner = OwnerView::new(OwnerKind::WORKLOAD, json!({}));
        let rendering = Compiled::new(&template, Syntax::Cel).render(&Context::new(&owner, Default::default()));
        rendering.map(|rendering| rendering.object.shown()).map_err(|error| error.to_string())
    }

    #[test]
    fn an_expression_ends_at_its_own_brace() {
        let template = json!([
            "${{'}': {}}}",
            "${1 // }\n}${2.0}${true}",
            "$${a} $(a)$ $ {",
            "${inputs.?a}",
            "x${reads.?a}",
            "${null}"
        ]);
        assert_eq!(render(template), Ok(json!([{ "}": {} }, "12true", "${a} $(a)$ $ {", null])));
        assert!(render(json!({ "a": "${HOME" })).unwrap_err().starts_with("at /a: column 5 of [HOME]: a } is missing"));
        assert!(render(json!("a${[1]}")).unwrap_err().contains("json.encode"));
    }

    #[test]
    fn a_key_may_have_expressions_and_one_that_has_none_stays_as_it_is() {
        let template = json!({ "${1 + 1}-a": 1, "${inputs.?a}": 2, "${HOME}": 3, "$${b}": 4, "${true}": 5 });
        assert_eq!(render(template), Ok(json!({ "2-a": 1, "${HOME}": 3, "${b}": 4, "true": 5 })));
        assert!(render(json!({ "${'a'}": 1, "a": 2 })).unwrap_err().contains("has this key already"));
        assert!(render(json!({ "${[]}": 1 })).unwrap_err().contains("a key cannot be"));
    }

    const NOISE: &str = r#"([${}'"\\`é\n r(\[\]).?1]|//|\$\{|'''){0,24}"#;

    proptest! {
        #![proptest_config(seeded(20_000))]

        #[test]
        fn any_text_is_scanned_without_a_panic_and_can_be_escaped(text in NOISE) {
            let _ = render(json!(text));
            prop_assert_eq!(render(json!(text.replace("${", "$${"))), Ok(json!(text)));
        }

        #[test]
        fn what_a_string_literal_holds_comes_out_as_it_is(text in NOISE) {
            prop_assert_eq!(render(json!(format!("<${{{}}}>", json!(text)))), Ok(json!(format!("<{text}>"))));
        }
    }
}
