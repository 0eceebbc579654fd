//! A blueprint's params, as someone who writes an owner needs to know them.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::api::{BlueprintParam, ParamConstraints};
use crate::engine::program::{Blueprint, Catalog};

#[derive(Clone, Default, Serialize)]
pub struct Param {
    pub name: String,
    /// The schema's, or else that of the value.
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
    fn set(&mut self, value: Option<&Value>, is_fixed: bool, terms: &ParamConstraints) {
        (self.value, self.fixed, self.required) = (value.cloned(), is_fixed, terms.required);
        self.description = terms.description.clone().or(self.description.take());
        self.schema = terms.schema.clone().or(self.schema.take());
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

/// By name. Where resources differ, it is the first that an owner can set.
pub fn params(blueprint: &Blueprint, catalog: &Catalog) -> Vec<Param> {
    let mut all = BTreeMap::<&str, Param>::new();
    for resource in &blueprint.spec.resources {
        let mut own = BTreeMap::<&str, Param>::new();
        let templates = blueprint.templates().filter(|(user, ..)| user.name == resource.name);
        for param in templates.filter_map(|(_, kind, name)| catalog.template(kind, name).ok()).flat_map(|it| &it.params)
        {
            own.entry(&param.name).or_default().set(param.default.as_ref(), false, &param.terms);
        }
        for BlueprintParam { name, value, default, terms } in blueprint.spec.params.iter().chain(&resource.params) {
            own.entry(name).or_default().set(value.as_ref().or(default.as_ref()), value.is_some(), terms);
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
