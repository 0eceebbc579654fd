//! An owner as Cartographer's Go structs gave it to templates, which real ones rely on: empty optional
//! fields left out, quantities in canonical form, and a blank for an unset field that is read by name.

use serde_json::{Map, Value};

use super::quantity;
use crate::api::{OwnerKind, TemplateKind};

/// How Go holds a field.
enum Field {
    /// A string is left out when empty. Unset, it reads as `""`.
    Text,
    /// Written whenever it is set. Unset, it reads as null, as do the next four.
    Pointer,
    /// A list or a map, left out when empty.
    Collection,
    Quantities,
    /// Where it is set, it has these fields.
    Optional(Fields),
    /// A list is left out when empty. Each item has these fields.
    List(Fields),
    /// Always exists, with these fields.
    Always(Fields),
    /// Always exists, with this text unless it is set.
    Defaulted(&'static str),
    /// Always exists, as zero unless it is set.
    Quantity,
}

use Field::*;
type Fields = &'static [(&'static str, Field)];

const METADATA: Field = Always(&[
    ("generateName", Text),
    ("namespace", Text),
    ("uid", Text),
    ("labels", Collection),
    ("annotations", Collection),
    ("ownerReferences", Collection),
    ("finalizers", Collection),
]);
const GIT_REF: Field = Optional(&[("branch", Pointer), ("tag", Pointer), ("commit", Pointer)]);
const SOURCE: Field =
    Optional(&[("git", Optional(&[("url", Pointer), ("ref", GIT_REF)])), ("image", Pointer), ("subPath", Pointer)]);
const KEY_REF: Field = Optional(&[("name", Text), ("optional", Pointer)]);
const VALUE_FROM: Field = Optional(&[
    ("configMapKeyRef", KEY_REF),
    ("secretKeyRef", KEY_REF),
    ("fieldRef", Optional(&[("apiVersion", Text)])),
    ("resourceFieldRef", Optional(&[("containerName", Text), ("divisor", Quantity)])),
]);
const ENV: Field = List(&[("value", Text), ("valueFrom", VALUE_FROM)]);

const WORKLOAD: Fields = &[
    ("params", Collection),
    ("serviceAccountName", Text),
    ("source", SOURCE),
    ("image", Pointer),
    ("build", Always(&[("env", ENV)])),
    ("env", ENV),
    ("resources", Optional(&[("limits", Quantities), ("requests", Quantities), ("claims", Collection)])),
    ("serviceClaims", List(&[("ref", Pointer)])),
];
const DELIVERABLE: Fields = &[("params", Collection), ("serviceAccountName", Text), ("source", SOURCE)];
const RUNNABLE: Fields = &[
    ("inputs", Collection),
    ("serviceAccountName", Text),
    ("runTemplateRef", Always(&[("kind", Defaulted(TemplateKind::Run.name()))])),
    ("selector", Pointer),
    ("retentionPolicy", Pointer),
];

/// How much of what is empty or unset is there to be seen.
#[derive(Clone, Copy, PartialEq)]
pub enum Blanks {
    /// Blank fields are left out, as when Go writes the owner as JSON.
    Omitted,
    /// Every field of the schema whose parent exists, as when a path walks the struct.
    Filled,
}

pub fn typed(kind: OwnerKind, owner: &Value, blanks: Blanks) -> Value {
    let go_structs =
        [(OwnerKind::WORKLOAD, WORKLOAD), (OwnerKind::DELIVERABLE, DELIVERABLE), (OwnerKind::RUNNABLE, RUNNABLE)];
    let spec = go_structs.into_iter().find(|(known, _)| *known == kind).map(|(_, fields)| fields);
    let spec = Always(spec.unwrap_or_default());
    let mut owner = owner.clone();
    convert(&mut owner, &[("metadata", METADATA), ("spec", spec)], blanks);
    owner
}

fn convert(parent: &mut Value, fields: &[(&str, Field)], blanks: Blanks) {
    let Value::Object(parent) = parent else { return };
    for (name, field) in fields {
        let mut value = parent.remove(*name).unwrap_or_else(|| field.unset());
        match (field, &mut value) {
            (Optional(fields) | Always(fields), value) => convert(value, fields, blanks),
            (List(fields), Value::Array(items)) => {
                for item in items.iter_mut() {
                    convert(item, fields, blanks);
                }
            }
            (Quantities, Value::Object(amounts)) => {
                for amount in amounts.values_mut() {
                    quantity::make_canonical(amount);
                }
            }
            (Quantity, amount) => quantity::make_canonical(amount),
            _ => {}
        }
        if blanks == Blanks::Filled || !field.omits(&value) {
            parent.insert((*name).into(), value);
        }
    }
}

impl Field {
    fn unset(&self) -> Value {
        match self {
            Text => "".into(),
            Defaulted(text) => (*text).into(),
            Quantity => "0".into(),
            Always(_) => Map::new().into(),
            Pointer | Collection | Quantities | Optional(_) | List(_) => Value::Null,
        }
    }

    fn omits(&self, value: &Value) -> bool {
        value.is_null() || (matches!(self, Text | Collection | Quantities | List(_)) && crate::object::is_blank(value))
    }
}
