//! What a param's schema does to its value, as a CRD's does to a field: it has defaults, and says what is a double.

use serde_json::Value;

/// Fills in each field that the value lacks, or has as a null that the schema does not allow.
pub fn fill_defaults(value: &mut Value, schema: &Value) {
    if let (Value::Object(fields), Some(properties)) = (&mut *value, schema["properties"].as_object()) {
        for (name, property) in properties {
            let is_unset = fields.get(name).is_none_or(|field| field.is_null() && property["nullable"] != true);
            if let Some(default) = property.get("default").filter(|_| is_unset) {
                fields.insert(name.clone(), default.clone());
            }
        }
    }
    for (part, schema) in parts(value, schema) {
        fill_defaults(part, schema);
    }
}

/// Makes a double of each whole number whose schema says `number`. Returns whether there was any.
pub fn declare_doubles(value: &mut Value, schema: &Value) -> bool {
    if let Some(whole) = value.as_i64().filter(|_| schema["type"] == "number") {
        *value = (whole as f64).into();
        return true;
    }
    parts(value, schema).into_iter().fold(false, |any, (part, schema)| declare_doubles(part, schema) || any)
}

/// Whether the schema says `number` anywhere.
pub fn has_numbers(schema: &Value) -> bool {
    schema.as_object().is_some_and(|keywords| schema["type"] == "number" || keywords.values().any(has_numbers))
}

/// The fields or items of the value that the schema describes, each with its own schema.
pub fn parts<'v, 's>(value: &'v mut Value, schema: &'s Value) -> Vec<(&'v mut Value, &'s Value)> {
    match value {
        Value::Object(fields) => {
            let of_field = |name: &str| schema["properties"].get(name).or(schema.get("additionalProperties"));
            fields.iter_mut().filter_map(|(name, field)| Some((field, of_field(name)?))).collect()
        }
        Value::Array(items) => items.iter_mut().filter_map(|item| Some((item, schema.get("items")?))).collect(),
        _ => Vec::new(),
    }
}
