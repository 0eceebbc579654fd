//! Reads a stored status even where a part of it is malformed, since the rest says what may be deleted.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// All of `stored` that can be read as a `T`.
pub fn read<T: DeserializeOwned + Default>(stored: Value) -> T {
    if let Ok(whole) = T::deserialize(&stored) {
        return whole;
    }
    let sound = sound_parts::<T>(stored, &|whole| whole);
    sound.and_then(|sound| T::deserialize(sound).ok()).unwrap_or_default()
}

/// What is sound of one part of a status. `alone` makes a status of nothing but that part.
fn sound_parts<T: DeserializeOwned>(part: Value, alone: &dyn Fn(Value) -> Value) -> Option<Value> {
    let is_sound = |part: &Value| T::deserialize(alone(part.clone())).is_ok();
    let sound = match part {
        _ if is_sound(&part) => return Some(part),
        Value::Object(fields) => {
            let sound_field = |(name, field): (String, Value)| {
                Some((name.clone(), sound_parts::<T>(field, &|field| alone(json!({ &name: field })))?))
            };
            fields.into_iter().filter_map(sound_field).collect()
        }
        Value::Array(items) => {
            items.into_iter().filter_map(|item| sound_parts::<T>(item, &|item| alone(json!([item])))).collect()
        }
        _ => return None,
    };
    Some(sound).filter(is_sound)
}
