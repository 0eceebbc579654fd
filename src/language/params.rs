//! The params that one template, or a blueprint's own expressions, get for one owner.

use serde_json::{Map, Value};

use super::structural::{declare_doubles, fill_defaults, has_numbers};
use crate::api::{BlueprintParam, OwnerParam, TemplateParam};

pub struct Params {
    pub values: Map<String, Value>,
    /// The same with a double wherever a schema says `number`, if that makes a difference.
    pub with_doubles: Option<Value>,
}

impl Params {
    /// `entries` are the blueprint's, and then the resource's.
    pub fn new<'a>(
        template: &'a [TemplateParam],
        entries: impl Iterator<Item = &'a BlueprintParam> + Clone,
        owner: &[OwnerParam],
    ) -> Self {
        let mut values = resolve(template, entries.clone(), owner);
        let terms = template.iter().map(|it| (&it.name, &it.terms)).chain(entries.map(|it| (&it.name, &it.terms)));
        let schemas: Vec<_> = terms.filter_map(|(name, terms)| Some((name, terms.schema.as_ref()?))).collect();
        // A default that is filled in stays, so the nearest schema goes first.
        for (name, schema) in schemas.iter().rev() {
            if let Some(value) = values.get_mut(*name) {
                fill_defaults(value, schema);
            }
        }
        let (mut copy, mut differs) = (None, false);
        for (name, schema) in schemas.iter().filter(|(_, schema)| has_numbers(schema)) {
            let copy = copy.get_or_insert_with(|| Value::from(values.clone()));
            differs |= copy.get_mut(name).is_some_and(|value| declare_doubles(value, schema));
        }
        Self { values, with_doubles: copy.filter(|_| differs) }
    }
}

/// Later wins: the template's defaults, the blueprint's entries, the resource's, the owner's values.
/// The owner's value is ignored where the last entry gave a `value` rather than a `default`.
/// An entry that is `required` takes away what earlier ones gave.
fn resolve<'a>(
    template: &[TemplateParam],
    blueprint_then_resource: impl Iterator<Item = &'a BlueprintParam>,
    owner: &[OwnerParam],
) -> Map<String, Value> {
    let defaults = template.iter().filter_map(|param| Some((param.name.clone(), param.default.clone()?)));
    let (mut params, mut fixed) = (Map::from_iter(defaults), std::collections::HashSet::new());
    for param in blueprint_then_resource {
        match param.value.as_ref().or(param.default.as_ref()) {
            None if param.terms.required => params.remove(&param.name),
            given => params.insert(param.name.clone(), given.cloned().unwrap_or_default()),
        };
        if param.value.is_some() {
            fixed.insert(&param.name);
        } else {
            fixed.remove(&param.name);
        }
    }
    let allowed = owner.iter().filter(|param| !fixed.contains(&param.name));
    params.extend(allowed.map(|param| (param.name.clone(), param.value.clone())));
    params
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_last_entry_decides_whether_the_owner_may_override() {
        let template: Vec<_> = from_value(json!([{ "name": "untouched", "default": "template" }])).unwrap();
        let entries: Vec<BlueprintParam> = from_value(json!([
            { "name": "reopened", "value": "blueprint" },
            { "name": "closed", "default": "blueprint" },
            { "name": "undeclared", "default": "blueprint" },
            { "name": "reopened", "default": "resource" },
            { "name": "closed", "value": "resource" },
        ]))
        .unwrap();
        let owner = ["reopened", "closed", "own"].map(|name| OwnerParam { name: name.into(), value: "owner".into() });
        let expected = json!({
            "untouched": "template", "undeclared": "blueprint", "reopened": "owner", "closed": "resource", "own": "owner",
        });
        assert_eq!(Value::from(resolve(&template, entries.iter(), &owner)), expected);
    }

    #[test]
    fn a_schema_fills_in_defaults_at_any_depth_and_says_what_is_a_double() {
        let port = json!({ "properties": { "port": { "default": 80 }, "weight": { "type": "number", "default": 1 } } });
        let schema = json!({ "properties": { "all": { "items": port }, "named": { "default": { "a": {} }, "additionalProperties": port } } });
        let template: Vec<_> = from_value(json!([{ "name": "p", "default": {}, "schema": schema }])).unwrap();
        let owner = [OwnerParam { name: "p".into(), value: json!({ "all": [{ "port": 1 }, { "port": null }] }) }];
        let Params { values, with_doubles } = Params::new(&template, [].iter(), &owner);
        let filled = json!({ "port": 80, "weight": 1 });
        assert_eq!(values["p"], json!({ "all": [{ "port": 1, "weight": 1 }, filled], "named": { "a": filled } }));
        assert_eq!(with_doubles.unwrap()["p"]["all"][0], json!({ "port": 1, "weight": 1.0 }));
    }
}
