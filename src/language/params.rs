//! The params that one template, or a blueprint's own expressions, get for one owner.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::structural::{declare_doubles, fill_defaults, has_numbers};
use crate::api::{BlueprintParam, OwnerParam, ParamConstraints, TemplateParam};

/// One entry in a list of params, whether that is a template's, a blueprint's or a resource's.
#[derive(Clone, Copy)]
pub struct ParamDeclaration<'a> {
    pub name: &'a str,
    /// The entry's `value` or its `default`.
    pub value: Option<&'a Value>,
    /// Whether the entry gives a `value`, which an owner cannot override.
    pub is_fixed: bool,
    pub constraints: &'a ParamConstraints,
    is_of_a_template: bool,
}

impl<'a> ParamDeclaration<'a> {
    /// The order of precedence, in which a later entry wins: the template's, the blueprint's, the resource's.
    pub fn in_order(
        template: &'a [TemplateParam],
        blueprint: &'a [BlueprintParam],
        resource: &'a [BlueprintParam],
    ) -> impl Iterator<Item = Self> + Clone {
        template.iter().map(Self::of_template).chain(blueprint.iter().chain(resource).map(Self::of_blueprint))
    }

    fn of_template(param: &'a TemplateParam) -> Self {
        let TemplateParam { name, default, constraints } = param;
        Self { name, value: default.as_ref(), is_fixed: false, constraints, is_of_a_template: true }
    }

    fn of_blueprint(param: &'a BlueprintParam) -> Self {
        let BlueprintParam { name, value, default, constraints } = param;
        let is_fixed = value.is_some();
        Self { name, value: value.as_ref().or(default.as_ref()), is_fixed, constraints, is_of_a_template: false }
    }
}

pub struct Params {
    pub values: Map<String, Value>,
    /// The values with a double wherever a schema says `number`, if that makes a difference.
    pub with_doubles: Option<Value>,
}

impl Params {
    pub fn new<'a>(declarations: impl Iterator<Item = ParamDeclaration<'a>> + Clone, owner: &[OwnerParam]) -> Self {
        let mut values = resolve(declarations.clone(), owner);
        let schemas: Vec<_> =
            declarations.filter_map(|declared| Some((declared.name, declared.constraints.schema.as_ref()?))).collect();
        // A default that is filled in stays, so the nearest schema goes first.
        for (name, schema) in schemas.iter().rev() {
            if let Some(value) = values.get_mut(*name) {
                fill_defaults(value, schema);
            }
        }
        let mut copy = None;
        let mut differs = false;
        for (name, schema) in schemas.iter().filter(|(_, schema)| has_numbers(schema)) {
            let copy = copy.get_or_insert_with(|| Value::from(values.clone()));
            differs |= copy.get_mut(name).is_some_and(|value| declare_doubles(value, schema));
        }
        Self { values, with_doubles: copy.filter(|_| differs) }
    }
}

/// The owner's value wins over every declaration, unless the last of those is fixed.
fn resolve<'a>(declarations: impl Iterator<Item = ParamDeclaration<'a>>, owner: &[OwnerParam]) -> Map<String, Value> {
    let mut params = Map::new();
    let mut fixed = HashSet::new();
    for declared in declarations {
        match declared.value {
            None if declared.is_of_a_template => {}
            None if declared.constraints.required == Some(false) => {}
            // An entry that is required takes away what earlier ones gave.
            None if declared.constraints.is_required() => {
                params.remove(declared.name);
            }
            value => {
                params.insert(declared.name.into(), value.cloned().unwrap_or_default());
            }
        }
        if declared.is_fixed {
            fixed.insert(declared.name);
        } else {
            fixed.remove(declared.name);
        }
    }
    let allowed = owner.iter().filter(|param| !fixed.contains(param.name.as_str()));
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
        assert_eq!(
            Value::from(resolve(ParamDeclaration::in_order(&template, &entries[..3], &entries[3..]), &owner)),
            expected
        );
    }

    #[test]
    fn a_schema_fills_in_defaults_at_any_depth_and_says_what_is_a_double() {
        let port = json!({ "properties": { "port": { "default": 80 }, "weight": { "type": "number", "default": 1 } } });
        let schema = json!({ "properties": { "all": { "items": port }, "named": { "default": { "a": {} }, "additionalProperties": port } } });
        let template: Vec<_> = from_value(json!([{ "name": "p", "default": {}, "schema": schema }])).unwrap();
        let owner = [OwnerParam { name: "p".into(), value: json!({ "all": [{ "port": 1 }, { "port": null }] }) }];
        let Params { values, with_doubles } = Params::new(ParamDeclaration::in_order(&template, &[], &[]), &owner);
        let filled = json!({ "port": 80, "weight": 1 });
        assert_eq!(values["p"], json!({ "all": [{ "port": 1, "weight": 1 }, filled], "named": { "a": filled } }));
        assert_eq!(with_doubles.unwrap()["p"]["all"][0], json!({ "port": 1, "weight": 1.0 }));
    }
}
