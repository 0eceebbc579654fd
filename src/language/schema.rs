//! What the declarations of params demand of their values.

use jsonschema::{Draft, PatternOptions, Validator};
use serde_json::{Map, Value, json};

use super::as_text;
use crate::api::ParamConstraints;

/// The declarations of one list that demand anything.
#[derive(Clone, Debug, Default)]
pub struct ParamRules(Vec<Rule>);

#[derive(Clone, Debug)]
struct Rule {
    /// The declaration's place in the list.
    index: usize,
    name: String,
    constraints: ParamConstraints,
    schema: Option<Result<Validator, String>>,
}

impl ParamRules {
    /// `is_of_a_crd` says that the params become a defined kind's fields, so that the server enforces CEL rules.
    pub fn new<'a>(declared: impl Iterator<Item = (&'a String, &'a ParamConstraints)>, is_of_a_crd: bool) -> Self {
        let demanding = declared
            .enumerate()
            .filter(|(_, (_, constraints))| constraints.is_required() || constraints.schema.is_some());
        let rule = |(index, (name, constraints)): (usize, (&String, &ParamConstraints))| Rule {
            index,
            name: name.clone(),
            constraints: constraints.clone(),
            schema: constraints.schema.clone().map(|schema| compile(schema, is_of_a_crd)),
        };
        Self(demanding.map(rule).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each schema that is none, with its JSON pointer within the list.
    pub fn diagnostics(&self) -> impl Iterator<Item = (String, String)> {
        self.0
            .iter()
            .filter_map(|rule| Some((format!("/{}/schema", rule.index), rule.schema.as_ref()?.as_ref().err()?.clone())))
    }

    /// What is wrong with these values, in words for someone who has not read the blueprint. `home` is where
    /// the owner sets params.
    pub fn violations(&self, params: &Map<String, Value>, home: &str) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(move |Rule { name, constraints, schema, .. }| {
            let problem = match params.get(name) {
                None if constraints.is_required() => format!("is required: set it in {home}"),
                value => {
                    let error = schema.as_ref()?.as_ref().ok()?.validate(value?).err()?;
                    let place = error.instance_path().as_str();
                    format!("is invalid{}{place}: {error}", if place.is_empty() { "" } else { " at " })
                }
            };
            let about =
                constraints.description.as_ref().map(|text| format!(" ({})", text.trim().trim_end_matches('.')));
            Some(format!("param [{name}]{} {problem}", about.unwrap_or_default()))
        })
    }
}

/// A validator of all but the schema's CEL rules.
pub fn compile(mut schema: Value, is_of_a_crd: bool) -> Result<Validator, String> {
    from_openapi(&mut schema, is_of_a_crd)?;
    // OpenAPI 3.0 builds on this draft.
    let options = jsonschema::options().with_draft(Draft::Draft4).with_pattern_options(PatternOptions::regex());
    options.build(&schema).map_err(|error| {
        format!("it is no valid schema: [{}] is not allowed at {}", as_text(error.instance()), error.instance_path())
    })
}

/// Puts a CRD's own keywords in the terms of JSON Schema, and refuses those that would go unheeded.
fn from_openapi(schema: &mut Value, is_of_a_crd: bool) -> Result<(), String> {
    let Value::Object(keywords) = schema else { return Ok(()) };
    if let Some(unsupported) = ["$ref", "$schema"].iter().find(|it| keywords.contains_key(**it)) {
        return Err(format!("a param's schema cannot have {unsupported}"));
    }
    if keywords.remove("x-kubernetes-validations").is_some() && !is_of_a_crd {
        return Err(
            "a param's schema cannot have x-kubernetes-validations, except in a chain that defines a kind".into()
        );
    }
    if keywords.get("x-kubernetes-list-type").is_some_and(|it| it == "set") && is_of_a_crd {
        keywords.insert("uniqueItems".into(), true.into());
    }
    let is_set = |keyword| keywords.get(keyword).is_some_and(|value| value == true);
    let is_nullable = is_set("nullable");
    let is_int_or_string = is_set("x-kubernetes-int-or-string");
    let mut types = if is_int_or_string {
        vec![json!("integer"), json!("string")]
    } else {
        Vec::from_iter(keywords.get("type").cloned())
    };
    if is_nullable && !types.is_empty() {
        types.push(json!("null"));
    }
    if types.len() > 1 {
        keywords.insert("type".into(), types.into());
    }
    let from_openapi = |inner: &mut Value| from_openapi(inner, is_of_a_crd);
    keywords.iter_mut().try_for_each(|(keyword, inner)| match (&**keyword, inner) {
        ("enum" | "default" | "example", _) => Ok(()),
        ("properties" | "patternProperties" | "dependencies", Value::Object(fields)) => {
            fields.values_mut().try_for_each(from_openapi)
        }
        (_, Value::Array(schemas)) => schemas.iter_mut().try_for_each(from_openapi),
        (_, inner) => from_openapi(inner),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    fn check(constraints: &str, params: &str) -> String {
        let rules =
            ParamRules::new([(&"p".into(), &serde_json::from_value(yaml(constraints)).unwrap())].into_iter(), false);
        let params = yaml(params);
        rules
            .diagnostics()
            .map(|(_, diagnostic)| diagnostic)
            .chain(rules.violations(params.as_object().unwrap(), "spec.params"))
            .collect()
    }

    #[test]
    fn a_violation_names_the_param_the_place_and_the_rule() {
        let ports =
            "schema: {type: array, items: {properties: {port: {x-kubernetes-int-or-string: true, maximum: 9}}}}";
        let cases = [
            (
                "{required: true, description: The host.}",
                "{}",
                "param [p] (The host) is required: set it in spec.params",
            ),
            (
                ports,
                "p: [{port: http}, {port: 10}]",
                "param [p] is invalid at /1/port: 10 is greater than the maximum of 9",
            ),
            (ports, "p: [{port: 9}]", ""),
            ("schema: {type: string, nullable: true}", "p: null", ""),
            ("schema: {type: string}", "p: 1", r#"param [p] is invalid: 1 is not of type "string""#),
            ("schema: {allOf: [{$ref: '#'}]}", "p: 1", "a param's schema cannot have $ref"),
        ];
        for (constraints, params, said) in cases {
            assert_eq!(check(constraints, params), said);
        }
        assert!(check("schema: {type: text}", "{}").starts_with("it is no valid schema"));
    }
}
