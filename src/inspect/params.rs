//! A blueprint's params, as someone who writes an owner needs to know them.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::engine::program::{Blueprint, Catalog, param_declarations};
use crate::language::ParamDeclaration;

#[derive(Clone, Default, Serialize)]
pub struct Param {
    pub name: String,
    /// The type that the schema gives, or else that of the value.
    #[serde(rename = "type")]
    pub sort: Option<String>,
    /// What it is unless the owner sets it. Absent where resources fix it differently.
    pub value: Option<Value>,
    /// No resource takes the owner's value.
    pub fixed: bool,
    pub required: bool,
    pub description: Option<String>,
    pub schema: Option<Value>,
}

impl Param {
    fn set(&mut self, ParamDeclaration { value, is_fixed, constraints, .. }: ParamDeclaration) {
        self.value = value.cloned();
        self.fixed = is_fixed;
        self.required = constraints.is_required();
        self.description = constraints.description.clone().or(self.description.take());
        self.schema = constraints.schema.clone().or(self.schema.take());
        let of_value = value.and_then(|value| match value {
            Value::Null => None,
            Value::Bool(_) => Some("boolean"),
            Value::Number(_) => Some("number"),
            Value::String(_) => Some("string"),
            Value::Array(_) => Some("array"),
            Value::Object(_) => Some("object"),
        });
        self.sort =
            self.schema.as_ref().and_then(|it| it["type"].as_str()).or(of_value).map(Into::into).or(self.sort.take());
    }
}

/// The params, sorted by name. Where resources differ, a param is shown as the first one has it that lets an owner set
/// it.
pub fn params(blueprint: &Blueprint, catalog: &Catalog) -> Vec<Param> {
    let mut all = BTreeMap::<&str, Param>::new();
    // A chain may have only outputs.
    let resources =
        blueprint.spec.resources.iter().map(Some).chain(blueprint.spec.resources.is_empty().then_some(None));
    for resource in resources {
        let mut own = BTreeMap::<&str, Param>::new();
        let templates = blueprint.templates().filter(|(user, ..)| resource.is_some_and(|it| it.name == user.name));
        let templates = templates.filter_map(|(_, kind, name)| catalog.template(kind, name).ok());
        // A resource with options may use any of its templates.
        let of_templates = templates.flat_map(|template| param_declarations(None, None, Some(template)));
        for declared in of_templates.chain(param_declarations(Some(blueprint), resource, None)) {
            own.entry(declared.name).or_default().set(declared);
        }
        for (name, param) in own {
            if all.get(name).is_none_or(|known| (known.fixed && !param.fixed) || (param.required && !known.required)) {
                all.insert(name, Param { name: name.into(), ..param });
            } else if let Some(known) = all.get_mut(name).filter(|known| known.fixed && known.value != param.value) {
                known.value = None;
            }
        }
    }
    all.into_values().collect()
}
