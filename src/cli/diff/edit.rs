//! The cluster as it would be with the files applied, and the owners that this concerns.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::api::{OwnerKind, TemplateKind};
use crate::cli::files::{Manifest, PLACEHOLDER_UID};
use crate::cli::server::Server;
use crate::cluster::Client;
use crate::engine::Owner;
use crate::engine::program::Catalog;
use crate::inspect::{self, Objects};
use crate::object::{Kind, OwnerKey, Version, meta};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// With no files, every owner is concerned.
pub async fn affected(
    client: &Client,
    files: Option<&[Manifest]>,
    namespace: Option<&str>,
) -> Result<(Catalog, Vec<(OwnerKind, Value)>)> {
    let server = Server::new(client);
    let before = inspect::catalog(&server).await.context("cannot list blueprints and templates")?;
    let mut after = before.clone();
    let (owners, edits): (Vec<&Manifest>, Vec<_>) =
        files.unwrap_or_default().iter().partition(|manifest| manifest.owner_kind().is_some());
    edits.iter().for_each(|manifest| after.insert(&manifest.value));

    let mut concerned = BTreeMap::new();
    for kind in OwnerKind::ALL.into_iter().filter(|_| files.is_none() || !edits.is_empty()) {
        let listed = server.list(&Kind::own(kind.name()), namespace, None).await;
        for object in listed.with_context(|| format!("cannot list {kind}s"))? {
            let owner = Owner::new(kind, object.clone());
            let is_concerned =
                files.is_none() || [&before, &after].iter().any(|catalog| uses_any(&owner, catalog, &edits));
            if is_concerned && object.get("spec").is_some() && !meta::is_deleting(owner.object()) {
                concerned.insert(owner.id, object);
            }
        }
    }
    for (manifest, kind) in owners.into_iter().filter_map(|manifest| Some((manifest, manifest.owner_kind()?))) {
        let edited = manifest.as_if_stored(namespace.unwrap_or(client.default_namespace()));
        let id = OwnerKey { kind, key: meta::key(&edited) };
        let live = client
            .get(&Kind::own(kind.name()), &id.key, Version::ANY)
            .await
            .with_context(|| format!("cannot read {id}"))?;
        concerned.insert(id, applied_over(edited, live.and_then(|json| serde_json::from_str(&json).ok())));
    }
    Ok((after, concerned.into_iter().map(|(id, object)| (id.kind, object)).collect()))
}

fn uses_any(owner: &Owner, catalog: &Catalog, edits: &[&Manifest]) -> bool {
    let mut named = edits.iter().map(|edit| (edit.kind(), meta::name(&edit.value)));
    if owner.id.kind == OwnerKind::Runnable {
        return named.any(|edit| edit == (TemplateKind::Run.name(), owner.run_template_name().unwrap_or_default()));
    }
    let blueprints = catalog.select(owner).map_or_else(|unselected| unselected.involved, |blueprint| vec![blueprint]);
    named.any(|(kind, name)| {
        blueprints.iter().any(|blueprint| match TemplateKind::named(kind) {
            Some(kind) => blueprint.uses(kind, name),
            None => (kind, name) == (owner.id.kind.blueprint_kind(), &*blueprint.name),
        })
    })
}

/// As by `kubectl apply`: the file's spec, and its labels and annotations beside those that others set.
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
