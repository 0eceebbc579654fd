//! Whether another schema for a kind's `spec` would harm a stored instance: take a field from it, or make it invalid.

use std::collections::HashMap;

use jsonschema::Validator;
use serde_json::{Value, json};

use super::spec_schema::PRESERVE;
use crate::api::Reason;
use crate::engine::status::Failure;
use crate::language::{Budget, Expression, Variable, compile_schema, declare_doubles, fill_defaults, parts};
use crate::object::{Tracked, meta};

const MAX_NAMED: usize = 3;

/// Takes instances one by one, so that they need not all be in memory.
pub struct HarmCheck<'a> {
    current: SpecSchema<'a>,
    next: SpecSchema<'a>,
    /// The first instances that would be harmed, each with how.
    named: Vec<String>,
    count: usize,
}

impl<'a> HarmCheck<'a> {
    pub fn new(current: &'a Value, next: &'a Value) -> Self {
        Self { current: SpecSchema::new(current), next: SpecSchema::new(next), named: Vec::new(), count: 0 }
    }

    pub fn add(&mut self, instance: &Value) {
        let Some(harm) = self.harm_to(instance.get("spec").cloned().unwrap_or_else(|| json!({}))) else { return };
        self.count += 1;
        if self.named.len() < MAX_NAMED {
            self.named.push(format!("[{}] {harm}", meta::key(instance)));
        }
    }

    /// The refusal of the new schema, if any instance would be harmed.
    pub fn refusal(&self) -> Option<Failure> {
        let more =
            if self.count > MAX_NAMED { format!("; and {} more", self.count - MAX_NAMED) } else { String::new() };
        let message =
            format!("the params would harm stored instances, so nothing is changed: {}{more}", self.named.join("; "));
        (self.count > 0).then(|| Failure::new(Reason::BreakingChange, message))
    }

    fn harm_to(&mut self, mut spec: Value) -> Option<String> {
        let stored = spec.clone();
        if let Some(field) = prune(&mut spec, self.next.json, self.current.json) {
            return Some(format!("would lose spec{field}"));
        }
        fill_defaults(&mut spec, self.next.json);
        // The server lets an instance that is invalid already stay so.
        let problem = self.next.problem(&mut spec).filter(|_| self.current.problem(&mut stored.clone()).is_none())?;
        Some(format!("would be invalid at {problem}"))
    }
}

/// The first of the schema's CEL rules that a spec breaks.
pub fn broken_rule<'a>(schema: &'a Value, spec: &Value) -> Option<&'a str> {
    SpecSchema::new(schema).broken_rule(&mut spec.clone(), schema)
}

/// Drops from the value what `next` has no place for. Returns the path of the first such field that was not at the
/// default of `current`.
fn prune(value: &mut Value, next: &Value, current: &Value) -> Option<String> {
    match value {
        Value::Object(fields) if next["type"] == "object" => {
            let mut lost = None;
            fields.retain(|name, field| {
                let [next_field, current_field] =
                    [next, current].map(|it| it["properties"].get(name).or(it.get("additionalProperties")));
                let current_field = current_field.unwrap_or(&Value::Null);
                let own = match next_field {
                    Some(next_field) => prune(field, next_field, current_field),
                    None => (next[PRESERVE] != true && !is_the_default(field, current_field)).then(String::new),
                };
                lost = lost.take().or(own.map(|below| format!(".{name}{below}")));
                next_field.is_some() || next[PRESERVE] == true
            });
            lost
        }
        Value::Array(items) => items.iter_mut().enumerate().find_map(|(index, item)| {
            prune(item, &next["items"], &current["items"]).map(|below| format!("[{index}]{below}"))
        }),
        _ => None,
    }
}

fn is_the_default(value: &Value, schema: &Value) -> bool {
    schema.get("default").cloned().is_some_and(|mut default| {
        fill_defaults(&mut default, schema);
        default == *value
    })
}

struct SpecSchema<'a> {
    json: &'a Value,
    structure: Option<Validator>,
    /// The CEL rules that have been met so far, by their source. One that cannot be judged here has no expression.
    rules: HashMap<&'a str, Option<Expression>>,
}

impl<'a> SpecSchema<'a> {
    fn new(json: &'a Value) -> Self {
        Self { json, structure: compile_schema(json.clone(), true).ok(), rules: HashMap::new() }
    }

    /// Where the spec is invalid, and why. It quotes no value.
    fn problem(&mut self, spec: &mut Value) -> Option<String> {
        if let Some(Err(error)) = self.structure.as_ref().map(|structure| structure.validate(spec)) {
            return Some(format!("spec{}: {}", error.instance_path().as_str().replace('/', "."), error.masked()));
        }
        self.broken_rule(spec, self.json).map(|rule| format!("the rule [{rule}]"))
    }

    fn broken_rule(&mut self, value: &mut Value, schema: &'a Value) -> Option<&'a str> {
        for source in meta::items(&schema["x-kubernetes-validations"]).iter().map(|rule| meta::text(&rule["rule"])) {
            // A rule that reads `oldSelf` is about edits, and says nothing of what is stored.
            let compile = || Some(Expression::new(source)).filter(|rule| rule.diagnostic(&["self"]).is_none());
            let Some(rule) = self.rules.entry(source).or_insert_with(compile) else { continue };
            let mut with_doubles = value.clone();
            let has_doubles = declare_doubles(&mut with_doubles, schema);
            let this =
                || Variable { value: Tracked::public(&*value), with_doubles: has_doubles.then_some(&with_doubles) };
            if rule.holds(&|name| (name == "self").then(this), &mut Budget::default()) != Ok(true) {
                return Some(source);
            }
        }
        parts(value, schema)
            .into_iter()
            .filter(|(part, _)| !part.is_null())
            .find_map(|(part, schema)| self.broken_rule(part, schema))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn only_what_an_instance_really_has_can_be_harmed() {
        let object = |fields: &str| yaml(&format!("{{type: object, {fields}}}"));
        let limits = "limits: {type: object, default: {}, properties: {cpu: {type: string, default: '1'}}}";
        let current = object(&format!("properties: {{a: {{type: integer, default: 1, minimum: 0}}, {limits}}}"));
        let rule = |rule: &str| {
            format!("properties: {{a: {{type: integer, x-kubernetes-validations: [{{rule: '{rule}'}}]}}}}")
        };
        let cases = [
            ("{a: 1, limits: {cpu: '1'}}", "properties: {}".into(), ""),
            ("{a: 2}", "properties: {}".into(), "would lose spec.a"),
            (
                "{limits: {cpu: '2'}}",
                "properties: {limits: {type: object, properties: {}}}".into(),
                "would lose spec.limits.cpu",
            ),
            (
                "{limits: {cpu: '2'}}",
                "properties: {limits: {type: object, x-kubernetes-preserve-unknown-fields: true}}".into(),
                "",
            ),
            ("{a: 2}", "properties: {a: {type: string}}".into(), "would be invalid at spec.a"),
            ("{a: 2}", "properties: {a: {type: integer, maximum: 2}}".into(), ""),
            ("{a: -1}", "properties: {a: {type: integer, minimum: 1}}".into(), ""),
            (
                "{}",
                "required: [b], properties: {b: {type: string}}".into(),
                "would be invalid at spec: \"b\" is a required",
            ),
            ("{}", "required: [b], properties: {b: {type: string, default: x}}".into(), ""),
            ("{a: 2}", rule("self < 2"), "would be invalid at the rule [self < 2]"),
            ("{a: 2}", rule("self < 3"), ""),
            ("{a: 2}", rule("self > oldSelf"), ""),
        ];
        for (spec, next, expected) in cases {
            let next = object(&next);
            let harm = HarmCheck::new(&current, &next).harm_to(yaml(spec)).unwrap_or_default();
            assert!(
                harm.starts_with(expected) && harm.is_empty() == expected.is_empty(),
                "{spec} under {next}: {harm}"
            );
        }
    }
}
