//! Whose object it is. All owners share one field manager, so the server will not tell them apart.

use crate::api::kro;
use serde_json::Value;

use super::Rendered;
use crate::api::{annotation, label};
use crate::object::{OwnerKey, is_shared, meta, sharers};

#[derive(Debug, PartialEq)]
pub enum Ownership {
    Ours,
    /// The object is ours to have, but it lacks our reference or our label: restored from a backup, left by an
    /// earlier owner of the same name, stripped, or to be adopted.
    Unclaimed,
    /// Shared, and another owner came first.
    Follows {
        has_joined: bool,
    },
    /// Says who has it.
    Theirs(String),
}

pub fn ownership(rendered: &Rendered, live: &Value) -> Ownership {
    if is_shared(live)
        && let Some(ownership) = of_shared(rendered, live)
    {
        return ownership;
    }
    let controller = meta::controller(live);
    match (meta::owner(live), controller) {
        (Some(owner), _) if owner == rendered.owner => {
            let has_reference = controller.map(|reference| &reference["uid"])
                == meta::controller(&rendered.body).map(|reference| &reference["uid"]);
            let has_label = meta::label(live, owner.kind.watch_label()).is_some();
            let is_cluster_scoped = rendered.key.namespace.is_empty();
            if has_label && (has_reference || is_cluster_scoped) { Ownership::Ours } else { Ownership::Unclaimed }
        }
        // Two owners that both adopted an object, and gave it no reference, would take it from each other for ever.
        (Some(_), None)
            if rendered.adopts()
                && !rendered.key.namespace.is_empty()
                && !rendered.needs_finalizer
                && meta::label(live, label::OWNER_NAMESPACE).is_none() =>
        {
            Ownership::Unclaimed
        }
        (Some(owner), _) => Ownership::Theirs(format!("belongs to {owner}")),
        (None, Some(controller)) if controller["uid"] == rendered.owner_uid => Ownership::Unclaimed,
        (None, Some(controller)) => {
            let kind = meta::text(&controller["kind"]);
            let name = meta::text(&controller["name"]);
            Ownership::Theirs(format!("is controlled by {kind} [{name}]"))
        }
        (None, None) if rendered.adopts() || is_left_by_kro(live, &rendered.owner_uid) => Ownership::Unclaimed,
        (None, None) => Ownership::Theirs(format!(
            "was not stamped by Platen: to take it over, annotate the object in the template with {}: \"true\"",
            annotation::ADOPT
        )),
    }
}

/// `None` if no owner shares it any more, and this one does not want to.
fn of_shared(rendered: &Rendered, live: &Value) -> Option<Ownership> {
    let sharers = sharers(live);
    let is_us = |sharer: &crate::object::Sharer| sharer.owner == rendered.owner;
    let has_joined = sharers.iter().any(|sharer| sharer.uid == rendered.owner_uid);
    let has_our_labels =
        || label::OF_A_RESOURCE.iter().all(|key| meta::label(live, key) == meta::label(&rendered.body, key));
    Some(match sharers.iter().find(|sharer| !is_us(sharer)) {
        Some(other) if !rendered.is_shared() => Ownership::Theirs(format!("is shared by {}", other.owner)),
        None if !rendered.is_shared() => return sharers.first().map(|_| Ownership::Unclaimed),
        Some(_) if !sharers.first().is_some_and(is_us) => Ownership::Follows { has_joined },
        _ if has_joined && has_our_labels() => Ownership::Ours,
        _ => Ownership::Unclaimed,
    })
}

/// Whether kro's label says that the object is of the instance with this UID.
pub fn is_left_by_kro(object: &Value, owner_uid: &str) -> bool {
    meta::label(object, kro::INSTANCE_ID) == Some(owner_uid)
}

/// Whether an object is this very owner's, and not that of an earlier one of the same name.
pub fn is_ours(object: &Value, owner: &OwnerKey, owner_uid: &str) -> bool {
    meta::owner(object).as_ref() == Some(owner)
        && meta::controller(object).is_none_or(|reference| reference["uid"] == owner_uid)
}
