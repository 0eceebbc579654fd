//! Fields of an owner's schema that the owner left out.
//!
//! Real templates read them, and expect what Cartographer's Go structs gave: null, or `""` for a
//! plain string. A child of an absent parent is still an error.

use serde_json::{Map, Value};

use crate::api::OwnerKind;

/// What an unset field reads as.
enum Unset {
    Text,
    Null,
    /// Null; where it is set, it has these fields.
    Optional(Fields),
    /// Null; where it is set, each item has these fields.
    List(Fields),
    /// Always exists, with these fields.
    Always(Fields),
}

use Unset::*;
type Fields = &'static [(&'static str, Unset)];

const METADATA: Unset = Always(&[
    ("generateName", Text),
    ("namespace", Text),
    ("uid", Text),
    ("labels", Null),
    ("annotations", Null),
    ("ownerReferences", Null),
    ("finalizers", Null),
]);
const GIT_REF: Unset = Optional(&[("branch", Null), ("tag", Null), ("commit", Null)]);
const SOURCE: Unset =
    Optional(&[("git", Optional(&[("url", Null), ("ref", GIT_REF)])), ("image", Null), ("subPath", Null)]);
const KEY_REF: Unset = Optional(&[("name", Text), ("optional", Null)]);
const VALUE_FROM: Unset = Optional(&[
    ("configMapKeyRef", KEY_REF),
    ("secretKeyRef", KEY_REF),
    ("fieldRef", Optional(&[("apiVersion", Text)])),
    ("resourceFieldRef", Optional(&[("containerName", Text), ("divisor", Null)])),
]);
const ENV: Unset = List(&[("value", Text), ("valueFrom", VALUE_FROM)]);

const WORKLOAD: Fields = &[
    ("params", Null),
    ("serviceAccountName", Text),
    ("source", SOURCE),
    ("image", Null),
    ("build", Always(&[("env", ENV)])),
    ("env", ENV),
    ("resources", Optional(&[("limits", Null), ("requests", Null), ("claims", Null)])),
    ("serviceClaims", List(&[("ref", Null)])),
];
const DELIVERABLE: Fields = &[("params", Null), ("serviceAccountName", Text), ("source", SOURCE)];
const RUNNABLE: Fields = &[
    ("inputs", Null),
    ("serviceAccountName", Text),
    ("runTemplateRef", Always(&[("kind", Text)])),
    ("selector", Null),
    ("retentionPolicy", Null),
];

/// `owner` with every unset field of its schema filled in.
pub fn fill(kind: OwnerKind, owner: &Value) -> Value {
    let mut filled = owner.clone();
    fill_fields(&mut filled, &[("metadata", METADATA), ("spec", Always(kind.pick(WORKLOAD, DELIVERABLE, RUNNABLE)))]);
    filled
}

fn fill_fields(parent: &mut Value, fields: &[(&str, Unset)]) {
    let Value::Object(parent) = parent else { return };
    for (name, unset) in fields {
        let field = parent.entry(*name).or_insert_with(|| match unset {
            Text => "".into(),
            Always(_) => Map::new().into(),
            Null | Optional(_) | List(_) => Value::Null,
        });
        match (unset, field) {
            (Optional(fields) | Always(fields), field) => fill_fields(field, fields),
            (List(fields), Value::Array(items)) => items.iter_mut().for_each(|item| fill_fields(item, fields)),
            _ => {}
        }
    }
}
