//! An owner as one line of the list. Lines are worked out once for each cached list, not for each visit.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::labels::{in_words, state_label};
use crate::api::{ConditionStatus, OwnerKind};
use crate::engine::Owner;
use crate::engine::program::{Catalog, Program};
use crate::inspect::state::{has_reached_resources, is_behind, readiness};
use crate::object::meta;

const NOT_RECONCILED: &str = "NotReconciledYet";

#[derive(Serialize)]
pub struct Row {
    /// A defined kind has its group too.
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub state: ConditionStatus,
    reason: String,
    label: String,
    blueprint: String,
    created: String,
    /// The owner's blueprint and templates, each as `Kind/name`, as far as its status says.
    #[serde(skip)]
    named: Vec<String>,
    /// The owner as JSON, where it was stopped before its resources, so that its status does not say.
    #[serde(skip)]
    unreached: Option<(OwnerKind, String)>,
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
    pub uses: String,
    /// Pages are counted from 1.
    pub page: usize,
}

impl Row {
    pub fn new(kind: OwnerKind, object: Value) -> Self {
        let owner = Owner::new(kind, object);
        let key = &owner.id.key;
        let blueprint = owner.blueprint_name().unwrap_or_default();
        let templates = owner.status.resources.iter().filter_map(|resource| Some(&resource.template_ref.as_ref()?.to));
        let mut uses: Vec<_> = templates.map(|template| format!("{}/{}", template.kind, template.name)).collect();
        uses.push(format!("{}/{blueprint}", kind.blueprint_kind()));
        uses.sort();
        uses.dedup();
        let (reason, label) = match owner.status.conditions.ready() {
            Some(ready) if !is_behind(&owner) => {
                (ready.reason.to_string(), state_label(ready.status, &ready.reason, !kind.has_chain()))
            }
            _ => (NOT_RECONCILED.into(), in_words(NOT_RECONCILED)),
        };
        let names_what_it_uses = !kind.has_chain() || (has_reached_resources(&owner.status) && !is_behind(&owner));
        Self {
            kind: kind.qualified_name(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            state: readiness(&owner),
            searchable: format!("{key} {blueprint} {reason}").to_lowercase(),
            reason,
            label,
            blueprint: blueprint.into(),
            created: meta::text(&owner.object()["metadata"]["creationTimestamp"]).into(),
            named: uses,
            unreached: (!names_what_it_uses).then(|| (kind, owner.object().to_string())),
        }
    }
}

/// Which blueprint and templates each owner uses.
#[derive(Default)]
pub struct BlueprintUsage<'a> {
    /// The catalog is absent where the user may not read it.
    catalog: Option<&'a Catalog>,
    programs: HashMap<(OwnerKind, &'a str), Program>,
}

impl<'a> BlueprintUsage<'a> {
    pub fn new(catalog: Option<&'a Catalog>) -> Self {
        Self { catalog, ..Self::default() }
    }

    pub fn of<'r>(&mut self, row: &'r Row) -> Cow<'r, [String]> {
        self.work_out(row).map_or(Cow::Borrowed(&row.named[..]), Cow::Owned)
    }

    fn work_out(&mut self, row: &Row) -> Option<Vec<String>> {
        let ((kind, json), catalog) = row.unreached.as_ref().zip(self.catalog)?;
        let owner = Owner::new(*kind, serde_json::from_str(json).ok()?);
        let blueprint = catalog.select(&owner).ok()?;
        let program = self
            .programs
            .entry((*kind, &blueprint.name))
            .or_insert_with(|| Program::link(blueprint.clone().into(), catalog));
        let all = program.templates_for(&owner.view).chain([format!("{}/{}", kind.blueprint_kind(), blueprint.name)]);
        Some(BTreeSet::from_iter(all).into_iter().collect())
    }
}

impl Filter {
    /// Tests all but the state, which is counted before it is filtered by.
    pub fn test(&self, mut usage: BlueprintUsage) -> impl FnMut(&&Row) -> bool {
        let words: Vec<String> = self.q.split_whitespace().map(str::to_lowercase).collect();
        move |row| {
            (self.kind.is_empty() || self.kind == row.kind)
                && (self.uses.is_empty() || usage.of(row).contains(&self.uses))
                && words.iter().all(|word| row.searchable.contains(word))
        }
    }
}
