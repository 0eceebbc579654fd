//! An estimate of the memory that parsed JSON takes. A small map takes eighty times the length of its text.

use serde_json::Value;

/// The most that one object may take: an owner, or what a template renders.
pub const MAX_OBJECT_MEMORY: usize = 16 << 20;

const VALUE: usize = size_of::<Value>();
/// A node of a B-tree has room for eleven entries, and is about half full.
const NODE: usize = 11 * (size_of::<String>() + VALUE) + 16;
const ENTRIES_IN_A_NODE: usize = 6;

/// The memory of the value and all within it.
pub fn memory_of(value: &Value) -> usize {
    let within: usize = match value {
        Value::Array(items) => items.iter().map(memory_of).sum(),
        Value::Object(fields) => fields.values().map(memory_of).sum(),
        _ => 0,
    };
    own_memory_of(value) + within
}

/// The memory of the value, without that of its fields and items.
pub fn own_memory_of(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.len() * VALUE,
        Value::Object(fields) => {
            fields.len().div_ceil(ENTRIES_IN_A_NODE) * NODE + fields.keys().map(String::len).sum::<usize>()
        }
        _ => 0,
    }
}
