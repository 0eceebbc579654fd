//! An owner as one line of the list. Lines are worked out once for each cached list, not for each visit.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{OwnerKind, Truth};
use crate::engine::Owner;
use crate::object::meta;

#[derive(Serialize)]
pub struct Row {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub state: Truth,
    reason: String,
    blueprint: String,
    created: String,
    /// Its blueprint and templates, each as `Kind/name`.
    #[serde(skip)]
    pub uses: Vec<String>,
    #[serde(skip)]
    searchable: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub namespace: String,
    /// Words that must all be found.
    q: String,
    kind: String,
    pub state: String,
    uses: String,
    /// From 1.
    pub page: usize,
}

impl Row {
    pub fn new(kind: OwnerKind, object: Value) -> Self {
        let owner = Owner::new(kind, object);
        let (key, blueprint, ready) =
            (&owner.id.key, owner.blueprint_name().unwrap_or_default(), owner.status.conditions.last());
        let templates = owner.status.resources.iter().filter_map(|resource| Some(&resource.template_ref.as_ref()?.to));
        let mut uses: Vec<_> = templates.map(|template| format!("{}/{}", template.kind, template.name)).collect();
        uses.push(format!("{}/{blueprint}", kind.blueprint_kind()));
        uses.sort();
        uses.dedup();
        let reason = ready.map(|ready| ready.reason.clone()).unwrap_or_default();
        Self {
            kind: kind.name(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            state: ready.map(|ready| ready.status).unwrap_or_default(),
            searchable: format!("{key} {blueprint} {reason}").to_lowercase(),
            reason,
            blueprint: blueprint.into(),
            created: meta::text(&owner.object()["metadata"]["creationTimestamp"]).into(),
            uses,
        }
    }
}

impl Filter {
    /// Tests all but the state, which is counted before it is filtered by.
    pub fn test(&self) -> impl Fn(&&Row) -> bool {
        let words: Vec<String> = self.q.split_whitespace().map(str::to_lowercase).collect();
        move |row| {
            (self.kind.is_empty() || self.kind == row.kind)
                && (self.uses.is_empty() || row.uses.contains(&self.uses))
                && words.iter().all(|word| row.searchable.contains(word))
        }
    }
}
