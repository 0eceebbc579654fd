//! The entries of `managedFields`, sorted by whose they are.

use serde_json::Value;

use super::{FieldSet, meta};
use crate::api::FIELD_MANAGER;

/// The server gives this name whatever an object held while it had no `managedFields`.
const UNATTRIBUTED: &str = "before-first-apply";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Platen's apply, which removes what it no longer sends.
    Applied,
    /// Stamped by a create or an update, where no apply reaches: by Platen, by Cartographer or by a restore.
    Stamped,
    Unattributed,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Manager<'a> {
    pub name: &'a str,
    pub role: Role,
    pub applies: bool,
    pub fields: FieldSet<'a>,
}

impl Manager<'_> {
    pub fn is_ours(&self) -> bool {
        matches!(self.role, Role::Applied | Role::Stamped)
    }
}

pub fn managers(entries: &[Value]) -> Vec<Manager<'_>> {
    let name = |entry| Value::get(entry, "manager").map_or("", meta::text);
    // One manager has an entry for each version of the API that it wrote in.
    let stampers: Vec<&str> = entries.iter().filter(|entry| FieldSet::of(entry).has_stamp_labels()).map(name).collect();
    let manager = |entry| {
        let (name, fields, applies) = (name(entry), FieldSet::of(entry), entry["operation"] == "Apply");
        let role = match name {
            FIELD_MANAGER if applies => Role::Applied,
            FIELD_MANAGER => Role::Stamped,
            UNATTRIBUTED => Role::Unattributed,
            _ if stampers.contains(&name) => Role::Stamped,
            _ => Role::Other,
        };
        Manager { name, role, applies, fields }
    };
    entries.iter().map(manager).collect()
}
