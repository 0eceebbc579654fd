//! The annotations by which a template says when its object may be deleted.

use serde_json::Value;

use crate::api::{DeletionPolicy, annotation};
use crate::object::{LiveObject, Role, lists_sharers_in_an_annotation, managers, meta};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnDelete {
    /// It outlives its resource and its owner.
    Keep,
    /// It goes with its owner, even if it is cluster-scoped.
    Delete,
}

impl OnDelete {
    pub fn of(object: &Value) -> Option<Self> {
        match meta::annotation(object, annotation::ON_DELETE)? {
            "keep" => Some(Self::Keep),
            "delete" => Some(Self::Delete),
            _ => None,
        }
    }
}

/// Whether someone other than Platen has set `on-delete: keep` on the object.
pub fn is_kept_by_hand(live: &LiveObject) -> bool {
    const POINTER: &str = "/metadata/annotations/carto.run~1on-delete";
    if OnDelete::of(&live.value) != Some(OnDelete::Keep) || live.snapshot.is_shared {
        return false;
    }
    let entries = live.snapshot.managed_fields();
    managers(&entries)
        .iter()
        .any(|it| matches!(it.role, Role::Other | Role::Restored) && it.fields.touches(&live.value, POINTER))
}

/// Whether the object goes with its owner, and only the owner's finalizer can see to that. `home` is the owner's
/// namespace.
pub fn needs_finalizer(object: &Value, home: &str, deletion: DeletionPolicy) -> bool {
    match (OnDelete::of(object), meta::namespace(object)) {
        (Some(OnDelete::Keep), _) => false,
        _ if deletion == DeletionPolicy::Ordered => true,
        (on_delete, "") => on_delete == Some(OnDelete::Delete),
        (_, namespace) => namespace != home || lists_sharers_in_an_annotation(object),
    }
}

pub fn may_be_replaced(object: &Value) -> bool {
    meta::annotation(object, annotation::ON_IMMUTABLE) == Some("replace")
}

/// What is wrong with these annotations of a rendered object.
pub(super) fn diagnostic(object: &Value) -> Option<String> {
    let given = |key| meta::annotation(object, key);
    let is_shared = given(annotation::SHARED) == Some("true");
    let (key, cause) = match (given(annotation::ON_DELETE), given(annotation::ON_IMMUTABLE)) {
        (Some(_), _) if OnDelete::of(object).is_none() => (annotation::ON_DELETE, "the values are keep and delete"),
        (_, Some(_)) if !may_be_replaced(object) => (annotation::ON_IMMUTABLE, "the one value is replace"),
        (Some("keep"), _) if is_shared => (annotation::ON_DELETE, "a shared object goes with its last owner"),
        (_, Some(_)) if is_shared => (annotation::ON_IMMUTABLE, "a shared object cannot be replaced"),
        _ => return None,
    };
    Some(format!("{key}: {cause}"))
}
