//! A value together with which of its fields come from a Secret, however indirectly. What people see follows from it.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use json_patch::jsonptr::Pointer;
use serde_json::{Map, Value};

use super::Kind;

/// Stands in for Secret data wherever people could read it.
pub const MASKED: &str = "<masked>";

/// What a status says of any object, whatever the object is made from.
const IDENTITY: [&[&str]; 8] = [
    &["apiVersion"],
    &["kind"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "uid"],
    &["metadata", "generation"],
    &["metadata", "creationTimestamp"],
    &["metadata", "ownerReferences"],
];

/// Which parts of a JSON value are Secret data.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Secrecy {
    #[default]
    Public,
    /// Every scalar within the value is secret. Its keys and its lengths are not.
    Values,
    /// The keys and the lengths are secret too.
    Whole,
    /// The value is wholly secret, and so is the key that it has in its map.
    Entry,
    /// The fields that are not public, by their key or by their index in a list.
    Fields(Arc<BTreeMap<String, Secrecy>>),
}

impl Secrecy {
    pub fn is_public(&self) -> bool {
        *self == Self::Public
    }

    /// Whether even the keys and the length of the value are secret.
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole | Self::Entry)
    }

    /// What is secret in any object of this kind.
    pub fn of_kind(kind: &Kind) -> Self {
        if !kind.is_secret() {
            return Self::Public;
        }
        // kubectl keeps a copy of the data among the annotations.
        let metadata = Self::from_iter([("annotations", Self::Values)]);
        Self::from_iter([("data", Self::Values), ("stringData", Self::Values), ("metadata", metadata)])
    }

    /// The secrecy of what a program that cannot be followed made from a Secret: only keys that `is_known` are public.
    pub fn opaque(value: &Value, is_known: &dyn Fn(&str) -> bool) -> Self {
        match value {
            Value::Object(fields) => {
                let of_field =
                    |name: &str, field| if is_known(name) { Self::opaque(field, is_known) } else { Self::Entry };
                fields.iter().map(|(name, field)| (name, of_field(name, field))).collect()
            }
            Value::Array(items) => items.iter().map(|item| Self::opaque(item, is_known)).enumerate().collect(),
            _ => Self::Values,
        }
    }

    /// The secrecy of another version of `known`. Only what `known` has in public, in the same place, is public.
    /// `added` is the secrecy of a field that `known` lacks.
    pub fn echo(value: &Value, known: Tracked<&Value>, added: &Self) -> Self {
        match (value, known.value) {
            _ if known.secrecy.is_whole() => known.secrecy,
            (Value::Object(fields), Value::Object(others)) => {
                let of_field = |name: &str, field| {
                    if others.contains_key(name) { Self::echo(field, known.field(name), added) } else { added.clone() }
                };
                fields.iter().map(|(name, field)| (name, of_field(name, field))).collect()
            }
            (Value::Array(items), Value::Array(_)) => items
                .iter()
                .enumerate()
                .map(|(index, item)| (index, Self::echo(item, known.item(index), added)))
                .collect(),
            _ if value == known.value => known.secrecy,
            (Value::Object(_) | Value::Array(_), _) if added.is_whole() => Self::Whole,
            _ => Self::Values,
        }
    }

    pub fn field(&self, name: &str) -> Self {
        match self {
            Self::Fields(fields) => fields.get(name).cloned().unwrap_or_default(),
            Self::Entry => Self::Whole,
            same => same.clone(),
        }
    }

    pub fn item(&self, index: usize) -> Self {
        if self.is_public() { Self::Public } else { self.field(&index.to_string()) }
    }

    /// What is secret in either.
    pub fn union(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Public, only) | (only, Self::Public) => only.clone(),
            (Self::Entry, _) | (_, Self::Entry) => Self::Entry,
            (Self::Fields(a), Self::Fields(b)) => {
                a.keys().chain(b.keys()).map(|name| (name, self.field(name).union(&other.field(name)))).collect()
            }
            _ if self.has_whole_parts() || other.has_whole_parts() => Self::Whole,
            _ => Self::Values,
        }
    }

    /// This secrecy, with the name and the kind of `object` public.
    pub fn except_identity(self, object: &Value) -> Self {
        IDENTITY.iter().fold(self, |secrecy, path| secrecy.except(path, object))
    }

    fn except(self, path: &[&str], value: &Value) -> Self {
        let Some((first, rest)) = path.split_first() else { return Self::Public };
        let mut fields: BTreeMap<String, Self> = match (&self, value) {
            (Self::Fields(fields), _) => (**fields).clone(),
            (Self::Public, _) => return self,
            (_, Value::Object(fields)) => fields.keys().map(|name| (name.clone(), self.field(name))).collect(),
            _ => return self,
        };
        fields.insert(first.to_string(), self.field(first).except(rest, &value[first]));
        fields.into_iter().collect()
    }

    fn has_whole_parts(&self) -> bool {
        if let Self::Fields(fields) = self { fields.values().any(Self::has_whole_parts) } else { self.is_whole() }
    }

    /// A JSON pointer as far as it leads through keys that are public.
    pub fn shown_pointer(&self, pointer: &str) -> String {
        let mut shown = String::new();
        let mut secrecy = self.clone();
        for token in Pointer::parse(pointer).iter().flat_map(|pointer| pointer.tokens()) {
            let below = secrecy.field(&token.decoded());
            if secrecy.is_whole() || below == Self::Entry {
                return format!("{shown}/{MASKED}");
            }
            shown.extend(["/", token.encoded()]);
            secrecy = below;
        }
        shown
    }
}

impl<K: ToString> FromIterator<(K, Secrecy)> for Secrecy {
    fn from_iter<I: IntoIterator<Item = (K, Secrecy)>>(fields: I) -> Self {
        let secret = fields.into_iter().filter(|(_, secrecy)| !secrecy.is_public());
        let secret: BTreeMap<_, _> = secret.map(|(key, secrecy)| (key.to_string(), secrecy)).collect();
        if secret.is_empty() { Self::Public } else { Self::Fields(secret.into()) }
    }
}

/// It cannot be serialized, and prints masked, so a status, an event or a log gets it only through a method below.
#[derive(Clone, Default)]
pub struct Tracked<V = Value> {
    value: V,
    secrecy: Secrecy,
}

impl<V> Tracked<V> {
    pub fn new(value: V, secrecy: Secrecy) -> Self {
        Self { value, secrecy }
    }

    pub fn public(value: V) -> Self {
        Self::new(value, Secrecy::Public)
    }

    pub fn secrecy(&self) -> &Secrecy {
        &self.secrecy
    }

    /// Whether any part of it is secret.
    pub fn is_secret(&self) -> bool {
        !self.secrecy.is_public()
    }

    /// The value is for rendering and deciding, never for people.
    pub fn into_parts(self) -> (V, Secrecy) {
        (self.value, self.secrecy)
    }
}

impl Tracked<&Value> {
    pub fn field(&self, name: &str) -> Self {
        Self::new(&self.value[name], self.secrecy.field(name))
    }

    pub fn item(&self, index: usize) -> Self {
        Self::new(&self.value[index], self.secrecy.item(index))
    }

    pub fn owned(self) -> Tracked {
        Tracked::new(self.value.clone(), self.secrecy)
    }
}

impl<V: Borrow<Value>> Tracked<V> {
    /// The value is for rendering and deciding, never for people.
    pub fn expose(&self) -> &Value {
        self.value.borrow()
    }

    pub fn view(&self) -> Tracked<&Value> {
        Tracked::new(self.expose(), self.secrecy.clone())
    }

    /// The value, unless any part is secret. Even a digest of such a value would let a reader test guesses.
    pub fn published(&self) -> Option<&Value> {
        self.secrecy.is_public().then(|| self.expose())
    }

    /// The value, or if any part is secret, the mask.
    pub fn shown(&self) -> Value {
        self.published().cloned().unwrap_or(MASKED.into())
    }

    pub fn has_secret_keys(&self) -> bool {
        let view = self.view();
        match (view.value, &self.secrecy) {
            (_, Secrecy::Public | Secrecy::Values) => false,
            (_, Secrecy::Entry) | (Value::Object(_), Secrecy::Whole) => true,
            (Value::Object(fields), _) => fields.keys().any(|name| view.field(name).has_secret_keys()),
            (Value::Array(items), _) => (0..items.len()).any(|index| view.item(index).has_secret_keys()),
            _ => false,
        }
    }

    /// The value with each secret part masked.
    pub fn public_form(&self) -> Value {
        self.public_form_beside(&Value::Null, "")
    }

    /// The public form for one side of a diff: a mask names its `side` where `other` has something else.
    pub fn public_form_beside(&self, other: &Value, side: &str) -> Value {
        let view = self.view();
        let mask = |value: &Value, other: &Value| {
            if value == other || other.is_null() { Value::from(MASKED) } else { format!("{MASKED} ({side})").into() }
        };
        match view.value {
            value if value.is_null() || self.secrecy.is_public() => value.clone(),
            Value::Object(fields) if !self.secrecy.is_whole() => {
                let shown = |name: &String| match view.field(name) {
                    field if field.secrecy == Secrecy::Entry => (MASKED.into(), mask(field.value, &other[name])),
                    field => (name.clone(), field.public_form_beside(&other[name], side)),
                };
                Value::Object(fields.keys().map(shown).collect())
            }
            Value::Array(items) if !self.secrecy.is_whole() => {
                (0..items.len()).map(|index| view.item(index).public_form_beside(&other[index], side)).collect()
            }
            value => mask(value, other),
        }
    }
}

/// Makes a map.
impl<K: Into<String>> FromIterator<(K, Tracked)> for Tracked {
    fn from_iter<I: IntoIterator<Item = (K, Tracked)>>(entries: I) -> Self {
        let mut values = Map::new();
        let mut secret = Vec::new();
        for (key, Tracked { value, secrecy }) in entries {
            let key = key.into();
            if !secrecy.is_public() {
                secret.push((key.clone(), if secrecy == Secrecy::Entry { Secrecy::Whole } else { secrecy }));
            }
            values.insert(key, value);
        }
        Self::new(values.into(), secret.into_iter().collect())
    }
}

impl<V: Borrow<Value>> fmt::Debug for Tracked<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.public_form())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rendered() -> Tracked {
        let data =
            [("host", Tracked::public(json!("db"))), ("password", Tracked::new(json!("hunter2"), Secrecy::Values))];
        let tokens = Tracked::new(json!({ "tangerine": "reader" }), Secrecy::Whole);
        Tracked::from_iter([("data", Tracked::from_iter(data)), ("tokens", tokens)])
    }

    #[test]
    fn only_the_secret_fields_of_a_value_are_masked() {
        let rendered = rendered();
        assert_eq!(rendered.public_form(), json!({ "data": { "host": "db", "password": MASKED }, "tokens": MASKED }));
        assert_eq!(
            (rendered.shown(), rendered.view().field("data").field("host").shown()),
            (json!(MASKED), json!("db"))
        );
        assert!(!format!("{rendered:?}").contains("hunter2") && rendered.has_secret_keys());
        let pointers = ["/data/password", "/tokens/tangerine/role"].map(|it| rendered.secrecy().shown_pointer(it));
        assert_eq!(pointers, ["/data/password", "/tokens/<masked>"]);
    }

    #[test]
    fn a_live_object_is_public_only_where_it_is_what_was_rendered_in_public() {
        let live = json!({ "metadata": { "name": "a" }, "data": { "host": "db", "password": "x" }, "status": { "echo": "x" } });
        let shown = |added| {
            Tracked::new(&live, Secrecy::echo(&live, rendered().view(), added).except_identity(&live)).public_form()
        };
        let expected = json!({ "metadata": { "name": "a" }, "data": { "host": "db", "password": MASKED }, "status": { "echo": MASKED } });
        assert_eq!(shown(&Secrecy::Values), expected);
        assert!(!shown(&Secrecy::Entry).to_string().contains("echo"));
    }

    #[test]
    fn each_side_of_a_diff_says_which_masked_values_differ() {
        let [before, after] = ["hunter2", "hunter3"].map(|a| Tracked::new(json!({ "a": a, "b": 1 }), Secrecy::Values));
        assert_eq!(
            before.public_form_beside(after.expose(), "before"),
            json!({ "a": "<masked> (before)", "b": MASKED })
        );
    }
}
