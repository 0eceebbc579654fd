//! How people lay YAML out: the keys that say what a thing is come first, and a short map or list takes one line.

use serde_json::Value;

use super::write::{double_quoted, inline};

const FIRST: [&str; 22] = [
    "apiVersion",
    "kind",
    "name",
    "namespace",
    "metadata",
    "defines",
    "serviceAccountRef",
    "crossNamespace",
    "deletion",
    "params",
    "reads",
    "when",
    "forEach",
    "dependsOn",
    "healthRule",
    "type",
    "group",
    "version",
    "image",
    "description",
    "required",
    "default",
];
const LAST: [&str; 2] = ["template", "outputs"];
const MAX_LINE: usize = 72;

pub fn rank(key: &str) -> (Option<usize>, usize) {
    (LAST.iter().position(|last| *last == key), FIRST.iter().position(|first| *first == key).unwrap_or(FIRST.len()))
}

/// The value in flow style, if that is short and has no expression, which would need quotes there.
pub fn flow(value: &Value) -> Option<String> {
    const MAX_DEPTH: usize = 2;
    within_depth(value, MAX_DEPTH)
}

fn within_depth(value: &Value, depth: usize) -> Option<String> {
    let inner = |value| within_depth(value, depth.checked_sub(1)?);
    let text = match value {
        Value::String(text) => scalar(text)?,
        Value::Array(items) if items.len() < MAX_LINE && !items.iter().any(Value::is_object) => {
            format!("[{}]", items.iter().map(inner).collect::<Option<Vec<_>>>()?.join(", "))
        }
        Value::Object(fields) if fields.len() < MAX_LINE => {
            let mut fields = Vec::from_iter(fields);
            fields.sort_by_key(|(key, _)| rank(key));
            let entry = |(key, field): (&String, _)| Some(format!("{}: {}", scalar(key)?, inner(field)?));
            format!("{{{}}}", fields.into_iter().map(entry).collect::<Option<Vec<_>>>()?.join(", "))
        }
        Value::Array(_) | Value::Object(_) => return None,
        Value::Number(number) if number.is_f64() => return None,
        other => other.to_string(),
    };
    (text.len() <= MAX_LINE).then_some(text)
}

fn scalar(text: &str) -> Option<String> {
    let is_special_in_a_flow = text.contains([',', '[', ']', '{', '}', ':', '?']);
    let fits = text.len() <= MAX_LINE && !text.contains("${") && !text.contains(['\n', '"', '\\']);
    fits.then(|| if is_special_in_a_flow { double_quoted(text) } else { inline(text) })
}
