//! The cluster as it would be with the files applied, and the owners that this concerns.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::findings::{self, BlueprintFinding};
use crate::api::{BlueprintStatus, OwnerKind, REVISION_KIND, TemplateKind};
use crate::cli::files::{Manifest, PLACEHOLDER_UID, admit_instance};
use crate::cli::server::Server;
use crate::cluster::Client;
use crate::engine::Owner;
use crate::engine::program::{Blueprint, Catalog};
use crate::engine::rollout::{RolloutPolicy, RolloutTarget};
use crate::inspect::{self, Objects};
use crate::object::{Kind, OwnerKey, Version, meta};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Which of the cluster's owners are looked at.
#[derive(Clone, Copy, Default)]
pub struct OwnerFilter<'a> {
    pub namespace: Option<&'a str>,
    pub selector: Option<&'a str>,
}

pub struct Affected {
    pub catalog: Catalog,
    pub owners: Vec<(OwnerKind, Value)>,
    /// For each blueprint that has a `rollout` and that the files edit, that in words.
    pub rollouts: Vec<String>,
    pub findings: Vec<BlueprintFinding>,
}

/// With no files, every owner is concerned.
pub async fn affected(
    client: &Client,
    files: Option<&[Manifest]>,
    OwnerFilter { namespace, selector }: OwnerFilter<'_>,
) -> Result<Affected> {
    let server = Server::new(client);
    let before = inspect::catalog(&server).await.context("cannot list blueprints and templates")?;
    let mut after = before.clone();
    let edits =
        Vec::from_iter(files.unwrap_or_default().iter().filter(|it| it.is_ours() && it.owner_kind(&before).is_none()));
    for manifest in &edits {
        after.insert(&manifest.value);
    }

    let rollouts = follow_rollouts(&server, &mut after, &edits).await?;

    let is_edited = |blueprint: &Blueprint| files.is_none() || edits.iter().any(|edit| is_part_of(edit, blueprint));
    let findings = findings::of_blueprints(client, [&before, &after], is_edited).await?;
    let kinds = inspect::owner_kinds(&server).await;
    let is_in_reach = |(owner_kind, kind): &&(OwnerKind, Arc<Kind>)| {
        let is_of_an_edit = || {
            [&before, &after]
                .iter()
                .flat_map(|it| it.definitions())
                .any(|(chain, _)| chain.defined_kind == Some(*owner_kind) && is_edited(chain))
        };
        if owner_kind.is_defined() {
            is_of_an_edit() && (kind.namespaced || namespace.is_none())
        } else {
            files.is_none() || !edits.is_empty()
        }
    };
    let mut concerned = BTreeMap::new();
    for (kind, stored_as) in kinds.iter().filter(is_in_reach) {
        for mut object in
            server.list(stored_as, namespace, selector).await.with_context(|| format!("cannot list {kind}s"))?
        {
            admit_instance(&mut object, &after);
            let owner = Owner::new(*kind, object.clone());
            let is_concerned =
                files.is_none() || [&before, &after].iter().any(|catalog| uses_any(&owner, catalog, &edits));
            if is_concerned && object.get("spec").is_some() && !meta::is_deleting(owner.object()) {
                concerned.insert(owner.id, object);
            }
        }
    }
    for (manifest, kind) in
        files.into_iter().flatten().filter_map(|manifest| Some((manifest, manifest.owner_kind(&after)?)))
    {
        let edited = manifest.as_if_stored(&after, namespace.unwrap_or(client.default_namespace()));
        let id = OwnerKey { kind, key: meta::key(&edited) };
        let live = match kinds.iter().find(|(known, _)| *known == kind) {
            Some((_, kind)) => {
                client.get(kind, &id.key, Version::ANY).await.with_context(|| format!("cannot read {id}"))?
            }
            None => None,
        };
        concerned.insert(id, applied_over(edited, live.and_then(|json| serde_json::from_str(&json).ok())));
    }
    Ok(Affected {
        catalog: after,
        owners: concerned.into_iter().map(|(id, object)| (id.kind, object)).collect(),
        rollouts,
        findings,
    })
}

/// Owners stay on their revisions, unless the files edit their blueprint: then they are shown where it would take them.
pub async fn follow_rollouts(server: &Server, catalog: &mut Catalog, edits: &[&Manifest]) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for kind in OwnerKind::CHAINED {
        if catalog.with_rollouts().all(|blueprint| blueprint.owner_kind != kind) {
            continue;
        }
        let revisions = server.list(&Kind::own(REVISION_KIND), None, None).await.context("cannot list revisions")?;
        for revision in &revisions {
            catalog.insert(revision);
        }
        for live in server.list(&Kind::own(kind.blueprint_kind()), None, None).await? {
            let status = BlueprintStatus::of(&live);
            let name = meta::name(&live);
            let Some((blueprint, status)) = catalog.blueprint(kind, name).zip(status.rollout) else { continue };
            match blueprint.spec.rollout.as_ref().filter(|_| edits.iter().any(|edit| is_part_of(edit, blueprint))) {
                Some(spec) => {
                    let waves: Vec<_> = RolloutPolicy::new(spec).waves.into_iter().map(|wave| wave.name).collect();
                    let noun = kind.blueprint_noun();
                    let waves = waves.join(", ");
                    notes.push(format!(
                        "{noun} [{name}] has a rollout: an edit is planned first, and goes by waves [{waves}]"
                    ));
                }
                None => catalog.set_rollout_target(kind, name, Some(RolloutTarget::of(&status.progress))),
            }
        }
    }
    Ok(notes)
}

fn is_part_of(edit: &Manifest, blueprint: &Blueprint) -> bool {
    let kind = edit.kind();
    let name = meta::name(&edit.value);
    match TemplateKind::named(kind) {
        Some(kind) => blueprint.uses(kind, name),
        None => (kind, name) == (blueprint.owner_kind.blueprint_kind(), &*blueprint.name),
    }
}

fn uses_any(owner: &Owner, catalog: &Catalog, edits: &[&Manifest]) -> bool {
    if !owner.id.kind.has_chain() {
        let mut named = edits.iter().map(|edit| (edit.kind(), meta::name(&edit.value)));
        return named.any(|edit| edit == (TemplateKind::Run.name(), owner.run_template_name().unwrap_or_default()));
    }
    let blueprints = catalog.select(owner).map_or_else(|unselected| unselected.involved, |blueprint| vec![blueprint]);
    edits.iter().any(|edit| blueprints.iter().any(|blueprint| is_part_of(edit, blueprint)))
}

/// Merges as `kubectl apply` does: the file's spec, and its labels and annotations beside those that others set.
fn applied_over(mut edited: Value, live: Option<Value>) -> Value {
    let Some(mut live) = live else {
        meta::set(&mut edited, "uid", PLACEHOLDER_UID);
        edited["status"] = Value::Null;
        return edited;
    };
    let last: Value =
        meta::annotation(&live, LAST_APPLIED).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    for field in ["labels", "annotations"] {
        let mut entries = live["metadata"][field].as_object().cloned().unwrap_or_default();
        entries.retain(|key, _| last["metadata"][field].get(key).is_none());
        entries.extend(edited["metadata"][field].as_object().cloned().unwrap_or_default());
        meta::take(&mut live, field);
        if !entries.is_empty() {
            meta::set(&mut live, field, entries);
        }
    }
    if live["spec"] != edited["spec"] {
        let generation = meta::generation(&live).unwrap_or_default() + 1;
        meta::set(&mut live, "generation", generation);
        live["spec"] = edited["spec"].take();
    }
    live
}
