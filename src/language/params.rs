use serde_json::{Map, Value};

use crate::api::{BlueprintParam, OwnerParam, TemplateParam};

/// Later wins: the template's defaults, the blueprint's entries, the resource's, the owner's values.
/// The owner's value is ignored where the last entry gave a `value` rather than a `default`.
/// An entry that is `required` takes away what earlier ones gave.
pub fn resolve_params<'a>(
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
        assert_eq!(Value::from(resolve_params(&template, entries.iter(), &owner)), expected);
    }
}
