//! What was ours in an object when Platen last saw it settled, for the day that its `managedFields` do not tell.

use std::sync::Arc;

use serde_json::Value;

use super::Rendered;
use crate::object::{LiveObject, Manager, Snapshot, managers};

#[derive(Debug)]
pub enum Previous {
    /// It costs nothing, since the informer holds the same copy.
    Tracked(Arc<Snapshot>),
    /// What was rendered, as JSON.
    Untracked(Box<str>),
}

impl Previous {
    pub fn of(rendered: &Rendered, live: &LiveObject) -> Self {
        if Self::is_tracked(live) {
            Self::Tracked(live.snapshot.clone())
        } else {
            Self::Untracked(rendered.body.to_string().into())
        }
    }

    /// Whether its `managedFields` tell which fields are ours.
    pub fn is_tracked(live: &LiveObject) -> bool {
        live.snapshot.stored.is_some() || managers(&live.snapshot.managed_fields()).iter().any(Manager::is_ours)
    }

    /// The fields that were ours, unless the live object's own records are as good.
    pub fn fields(&self, live: &LiveObject) -> Option<Value> {
        let snapshot = match self {
            Self::Untracked(json) => return serde_json::from_str(json).ok(),
            Self::Tracked(snapshot) if snapshot.uid != live.snapshot.uid || live.snapshot.stored.is_some() => {
                return None;
            }
            Self::Tracked(snapshot) if snapshot.is_wholly_applied() => return Some(snapshot.value()),
            Self::Tracked(snapshot) => snapshot,
        };
        if managers(&live.snapshot.managed_fields()).iter().any(Manager::is_ours) {
            return None;
        }
        let object = snapshot.value();
        let entries = snapshot.managed_fields();
        let mut ours = Value::Null;
        for manager in managers(&entries).iter().filter(|manager| manager.is_ours()) {
            json_patch::merge(&mut ours, &manager.fields.project(&object));
        }
        Some(ours)
    }
}
