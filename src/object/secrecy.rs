//! Values that know whether they came from a Secret, however indirectly. What people see of one is decided here.

use std::borrow::Cow;
use std::fmt;

use serde_json::{Map, Value};

/// Stands in for Secret data wherever people could read it.
pub const MASKED: &str = "<masked>";

/// It cannot be serialized, and prints masked, so a status, an event or a log gets it only through a method below.
#[derive(Clone, Copy, Default)]
pub struct Tracked<T> {
    value: T,
    is_secret: bool,
}

impl<T> Tracked<T> {
    pub fn new(value: T, is_secret: bool) -> Self {
        Self { value, is_secret }
    }

    pub fn public(value: T) -> Self {
        Self::new(value, false)
    }

    pub fn is_secret(&self) -> bool {
        self.is_secret
    }

    /// For rendering and deciding, never for people.
    pub fn expose(&self) -> &T {
        &self.value
    }

    /// Something that is read or worked out from it. Even a digest is secret: it lets a reader test guesses.
    pub fn derive<'a, U>(&'a self, work: impl FnOnce(&'a T) -> U) -> Tracked<U> {
        Tracked::new(work(&self.value), self.is_secret)
    }

    /// It, unless it is secret.
    pub fn published(self) -> Option<T> {
        (!self.is_secret).then_some(self.value)
    }
}

impl<'a> Tracked<Cow<'a, str>> {
    pub fn shown(self) -> Cow<'a, str> {
        self.published().unwrap_or(MASKED.into())
    }
}

impl Tracked<Map<String, Value>> {
    /// The names are not secret.
    pub fn shown(&self) -> impl Iterator<Item = (String, Value)> {
        self.value
            .iter()
            .map(|(name, value)| (name.clone(), if self.is_secret { MASKED.into() } else { value.clone() }))
    }
}

impl Tracked<[Value; 2]> {
    /// An object before and after. Of a secret one, only what identifies it, and which values differ.
    pub fn shown(self) -> [Value; 2] {
        match self.value {
            [before, after] if self.is_secret => {
                [mask(&before, &after, "before", ""), mask(&after, &before, "after", "")]
            }
            public => public,
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Tracked<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_secret { f.write_str(MASKED) } else { self.value.fmt(f) }
    }
}

fn mask(value: &Value, other: &Value, side: &str, path: &str) -> Value {
    const SHOWN: [&str; 6] = [
        "/apiVersion",
        "/kind",
        "/metadata/name",
        "/metadata/namespace",
        "/metadata/ownerReferences",
        "/metadata/labels/carto.run/",
    ];
    match value {
        Value::Null => Value::Null,
        _ if SHOWN.iter().any(|shown| path == *shown || (shown.ends_with('/') && path.starts_with(shown))) => {
            value.clone()
        }
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name, mask(field, &other[name], side, &format!("{path}/{name}"))))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| mask(item, &other[index], side, &format!("{path}/{index}")))
            .collect(),
        _ if value == other || other.is_null() => MASKED.into(),
        _ => format!("{MASKED} ({side})").into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whatever_is_derived_from_a_secret_is_masked_in_every_form() {
        let object = |value| json!({ "kind": "Secret", "data": { "a": value } });
        let secret = Tracked::new(object("hunter2"), true);
        assert_eq!(secret.derive(|it| it.to_string().len()).published(), None);
        assert_eq!(secret.derive(|it| Cow::from(it.to_string())).shown(), MASKED);
        assert_eq!(format!("{secret:?}"), MASKED);
        let [before, after] = secret.derive(|it| [it.clone(), object("hunter3")]).shown();
        assert_eq!((before, after), (object("<masked> (before)"), object("<masked> (after)")));
        assert_eq!(Tracked::public(Cow::from("plain")).shown(), "plain");
    }
}
