//! The entries of `managedFields`, sorted by whose they are.

use serde_json::Value;

use super::{FieldSet, meta};
use crate::api::{FIELD_MANAGER, kro};

/// The server gives this name whatever an object held while it had no `managedFields`.
const UNATTRIBUTED: &str = "before-first-apply";
const CARTOGRAPHER: &str = "cartographer";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Platen's apply, which removes what it no longer sends.
    Applied,
    /// Stamped by a create or an update, where no apply reaches: by Platen or by Cartographer. Or
    /// applied by kro, whose fields no apply of ours removes.
    Stamped,
    /// The object was made again from a backup. That credits the tool with every field, whoever had set it.
    Restored,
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
        matches!(self.role, Role::Applied | Role::Stamped | Role::Restored)
    }
}

pub fn managers(entries: &[Value]) -> Vec<Manager<'_>> {
    let name = |entry| Value::get(entry, "manager").map_or("", meta::text);
    // One manager has an entry for each version of the API that it wrote in.
    let stampers: Vec<&str> = entries.iter().filter(|entry| FieldSet::of(entry).has_stamp_labels()).map(name).collect();
    // An operator sets the owner's reference together with the labels, and a restore leaves it out.
    let has_references = |entry: &&Value| FieldSet::of(entry).field("metadata").field("ownerReferences").exists();
    let referrers: Vec<&str> = entries.iter().filter(has_references).map(name).collect();
    let manager = |entry| {
        let name = name(entry);
        let fields = FieldSet::of(entry);
        let applies = entry["operation"] == "Apply";
        let role = match name {
            FIELD_MANAGER if applies => Role::Applied,
            FIELD_MANAGER | kro::FIELD_MANAGER => Role::Stamped,
            UNATTRIBUTED => Role::Unattributed,
            _ if stampers.contains(&name) && (name == CARTOGRAPHER || referrers.contains(&name)) => Role::Stamped,
            _ if stampers.contains(&name) => Role::Restored,
            _ => Role::Other,
        };
        Manager { name, role, applies, fields }
    };
    entries.iter().map(manager).collect()
}
