//! An owner as one line of the list. Lines are worked out once for each cached list, not for each visit.

use std::sync::Arc;

use futures::future::join_all;
use serde::Serialize;
use serde_json::Value;

use super::labels::owner_label;
use super::read_cache::CachedRead;
use super::visitor::Visitor;
use crate::api::{ApiError, ConditionStatus, MoveState, OwnerKind};
use crate::engine::Owner;
use crate::engine::release::StagePolicy;
use crate::inspect;
use crate::inspect::lineage::{CommitProgress, commit_progress};
use crate::inspect::state::{has_old_resources, in_a_word, is_behind, overall_state};
use crate::object::{Key, Kind, OwnerKey, meta};

const NOT_RECONCILED: &str = "NotReconciledYet";

#[derive(Serialize)]
pub struct Row {
    #[serde(skip)]
    pub id: OwnerKey,
    /// A defined kind has its group too.
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub state: ConditionStatus,
    reason: String,
    label: String,
    pub blueprint: String,
    commit: String,
    created: String,
    /// The owner's blueprint and templates, each as `Kind/name`, as far as its status says.
    #[serde(skip)]
    pub named: Vec<String>,
    /// The owner as JSON, where an edit would reach it by other templates than its status may name.
    #[serde(skip)]
    pub spec: Option<String>,
    /// The owner with its status, while a rollout has not seen it pass.
    #[serde(skip)]
    pub unproven: Option<Box<Owner>>,
    /// The owner in this cluster that it follows.
    #[serde(skip)]
    pub upstream: Option<OwnerKey>,
    #[serde(skip)]
    pub searchable: String,
}

impl Row {
    pub fn new(kind: OwnerKind, object: Value) -> Self {
        let owner = Owner::new(kind, object);
        let Owner { id, status, .. } = &owner;
        let blueprint = owner.blueprint_name().unwrap_or_default();
        let templates = status.resources.iter().filter_map(|resource| Some(&resource.template_ref.as_ref()?.to));
        let mut named: Vec<_> = templates.map(|template| format!("{}/{}", template.kind, template.name)).collect();
        named.push(format!("{}/{blueprint}", kind.blueprint_kind()));
        named.sort();
        named.dedup();
        let ready = status.conditions.ready().filter(|_| !is_behind(&owner));
        let names_what_it_uses = !kind.has_chain()
            || !(has_old_resources(&owner) || status.resources.is_empty() || status.revision.is_some());
        let mut row = Self {
            id: id.clone(),
            kind: kind.qualified_name(),
            namespace: id.key.namespace.to_string(),
            name: id.key.name.to_string(),
            state: overall_state(&owner),
            reason: ready.map_or(NOT_RECONCILED.into(), |ready| ready.reason.to_string()),
            label: owner_label(&owner),
            blueprint: blueprint.into(),
            commit: Vec::from_iter(commit_progress(status).iter().map(CommitProgress::briefly)).join(", "),
            created: meta::text(&owner.object()["metadata"]["creationTimestamp"]).into(),
            named,
            spec: (!names_what_it_uses).then(|| owner.object().to_string()),
            unproven: None,
            upstream: StagePolicy::of(&owner).and_then(|policy| policy.local_upstream().cloned()),
            searchable: String::new(),
        };
        row.searchable = row.words(&owner).join(" ").to_lowercase();
        if status.last_move.as_ref().is_some_and(|last| last.state != MoveState::Passed) {
            row.unproven = Some(owner.into());
        }
        row
    }

    /// All that the line shows, and the owner's revision, wave, release, commits and images.
    fn words(&self, Owner { id, status, .. }: &Owner) -> Vec<String> {
        let shown = [id.kind.name(), &self.blueprint, in_a_word(self.state), &self.reason, &self.label];
        let wave = status.last_move.as_ref().and_then(|last| last.wave.as_deref());
        let places = [status.revision.as_deref(), wave, status.release.as_ref().map(|release| &*release.id)];
        let of_the_release = status.release.iter().flat_map(|release| &release.made_from);
        let commits =
            status.resources.iter().flat_map(|it| &it.made_from).chain(of_the_release).map(|it| &*it.revision);
        let outputs = status.resources.iter().flat_map(|resource| &resource.outputs);
        let images = outputs.filter(|output| output.name == "image").map(|output| &*output.preview);
        let all = shown.into_iter().chain(places.into_iter().flatten()).chain(commits).chain(images);
        let mut words = Vec::from_iter(all.map(String::from).chain([id.key.to_string()]));
        words.dedup();
        words
    }
}

/// The lists of owners that the user may see, with their rows worked out.
pub struct OwnerLists {
    lists: Vec<Arc<CachedRead>>,
    /// Why the other kinds are left out.
    pub hidden: Vec<String>,
}

impl OwnerLists {
    /// It fails only if no kind can be listed.
    pub async fn read(visitor: &Visitor, namespace: &str) -> Result<Self, ApiError> {
        let kinds =
            inspect::owner_kinds(visitor).await.into_iter().filter(|(_, kind)| kind.namespaced || namespace.is_empty());
        let results = join_all(kinds.map(|(owner_kind, kind)| owner_list(visitor, owner_kind, kind, namespace))).await;
        let errors: Vec<&ApiError> = results.iter().filter_map(|result| result.as_ref().err()).collect();
        match errors.first() {
            Some(first) if errors.len() == results.len() => Err((*first).clone()),
            _ => Ok(Self {
                lists: results.iter().flatten().cloned().collect(),
                hidden: errors.iter().map(ToString::to_string).collect(),
            }),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.lists.iter().filter_map(|list| list.rows.get()).flatten()
    }
}

async fn owner_list(
    visitor: &Visitor,
    owner_kind: OwnerKind,
    kind: Arc<Kind>,
    namespace: &str,
) -> Result<Arc<CachedRead>, ApiError> {
    let list = visitor.read_plainly(&kind, Key::new(namespace, ""), ("", "")).await?;
    let source = list.clone();
    let work_out = move || source.items(&kind).map(|object| Row::new(owner_kind, object)).collect();
    list.rows.get_or_init(|| async { tokio::task::spawn_blocking(work_out).await.unwrap_or_default() }).await;
    Ok(list)
}
