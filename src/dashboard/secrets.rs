//! Secrets are masked before they enter the cache, so their values are never held or served.

use base64::prelude::*;
use serde_json::Value;

use crate::api::ApiError;
use crate::object::{MASKED, meta};

/// A Secret, or a list of them, with its keys only.
pub fn mask(json: &str) -> Result<String, ApiError> {
    // The parser's message could quote the text.
    let mut reply: Value = serde_json::from_str(json).map_err(|_| ApiError::BadReply("it is not JSON".into()))?;
    match reply.get_mut("items") {
        Some(Value::Array(items)) => {
            for item in items.iter_mut() {
                mask_one(item);
            }
        }
        _ => mask_one(&mut reply),
    }
    Ok(reply.to_string())
}

fn mask_one(secret: &mut Value) {
    // The mask is in base64, so that the object is still a Secret to Kubernetes' own clients.
    replace_data(secret, &BASE64_STANDARD.encode(MASKED));
    // kubectl, kapp and others keep a copy of the whole object in an annotation.
    let is_a_copy = |key: &str, text: &str| {
        key.contains("last-applied") || ["data\"", "Data\"", "data:", "Data:"].iter().any(|field| text.contains(field))
    };
    if let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
        for (_, text) in annotations.iter_mut().filter(|(key, text)| is_a_copy(key, meta::text(text))) {
            *text = MASKED.into();
        }
    }
}

pub fn replace_data(secret: &mut Value, replacement: &str) {
    if let Some(Value::Object(data)) = secret.get_mut("data") {
        for value in data.values_mut() {
            *value = replacement.into();
        }
    }
}
