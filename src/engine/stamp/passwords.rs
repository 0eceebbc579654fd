//! The values of a Secret's generated keys.
//!
//! Those keys are ignored paths, so no digest has them, and an edit keeps what the live Secret holds. What is rendered
//! for a key counts only where the Secret lacks it.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::api::annotation;
use crate::object::{Kind, generated_keys, meta};

/// Each value is in base64, as in the Secret's `data`.
#[derive(Clone, Default)]
pub struct Passwords(BTreeMap<String, String>);

impl Passwords {
    /// What `secret` holds for the keys that `rendered` generates.
    pub fn of(secret: &Value, rendered: &Value) -> Self {
        let held = |key: &str| Some((key.into(), secret["data"][key].as_str()?.into()));
        Self(generated_keys(rendered).filter_map(held).collect())
    }

    /// The keys that `rendered` generates, and that have no value here.
    pub fn lacking<'r>(&self, rendered: &'r Value) -> Vec<&'r str> {
        generated_keys(rendered).filter(|key| !self.0.contains_key(*key)).collect()
    }

    pub fn insert(&mut self, key: &str, password: &str) {
        self.0.insert(key.into(), BASE64_STANDARD.encode(password));
    }

    pub(super) fn put_into(&self, secret: &mut Value) {
        let values = Vec::from_iter(generated_keys(secret).filter_map(|key| self.0.get_key_value(key)));
        if let (Value::Object(fields), false) = (secret, values.is_empty()) {
            meta::map_mut(fields, "data")
                .extend(values.into_iter().map(|(key, value)| (key.clone(), value.as_str().into())));
        }
    }
}

/// What is wrong with the annotation `carto.run/generate` of a rendered object.
pub(super) fn diagnostic(object: &Value, kind: &Kind) -> Option<String> {
    let first = generated_keys(object).next()?;
    let is_a_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let cause = if !kind.is_secret() {
        format!("[{first}] can be generated only in a Secret")
    } else if let Some(key) = generated_keys(object).find(|key| !is_a_key(key)) {
        format!("[{key}] is no key of a Secret: list keys with commas between them")
    } else {
        format!("the template sets [{}] too", generated_keys(object).find(|key| object["data"].get(key).is_some())?)
    };
    Some(format!("{}: {cause}", annotation::GENERATE))
}
