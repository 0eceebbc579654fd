//! `platen migrate revert`.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::cluster::{CRD, Cluster, DEPLOYMENT, PLATEN, describe, say};
use crate::api::{API_VERSION, FINALIZER, OwnerKind, annotation};
use crate::engine::program::Catalog;
use crate::object::meta;

pub async fn run(cluster: &Cluster, is_forced: bool) -> Result<bool> {
    let (copies, holders): (Vec<_>, Vec<_>) = cluster.saved().await?.into_iter().unzip();
    let namespace = &cluster.cartographer.namespace;
    let (deployment, others) = copies
        .split_first()
        .with_context(|| format!("no `platen migrate start` has left its copies in [{namespace}]"))?;
    let (crds, webhooks): (Vec<_>, Vec<_>) = others.iter().partition(|copy| meta::kind(copy) == CRD.1);
    let losses = [losses(cluster, &crds).await?, held_owners(cluster).await?].concat();
    losses.iter().try_for_each(|loss| say(loss))?;
    if !(losses.is_empty() || is_forced) {
        eprintln!("Nothing was changed. Take these out first, or lose them with --force.");
        return Ok(false);
    }
    for operator in cluster.list(DEPLOYMENT, None, Some(PLATEN)).await? {
        cluster.stop(&operator).await?;
    }
    for kind in OwnerKind::ALL {
        for owner in cluster.list((API_VERSION, kind.name()), None, None).await? {
            // Cartographer would never take it off.
            let Some(index) = meta::items(&owner["metadata"]["finalizers"]).iter().position(|it| it == FINALIZER)
            else {
                continue;
            };
            let path = format!("/metadata/finalizers/{index}");
            cluster
                .patch(
                    &owner,
                    json!([{ "op": "test", "path": path, "value": FINALIZER }, { "op": "remove", "path": path }]),
                )
                .await?;
        }
    }
    say("Putting Cartographer's CRDs and webhooks back, and starting it")?;
    for crd in crds {
        cluster.put_crd(crd).await?;
    }
    cluster.scale(deployment, &deployment["spec"]["replicas"]).await?;
    for configuration in webhooks {
        cluster.apply(configuration).await?;
    }
    for holder in &holders {
        cluster.delete(holder).await?;
    }
    say("Platen stays installed, with no replicas.").map(|()| true)
}

/// Cartographer knows none of the annotations that hold an owner back, and would write all that they have held.
async fn held_owners(cluster: &Cluster) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for kind in OwnerKind::ALL {
        for owner in cluster.list((API_VERSION, kind.name()), None, None).await? {
            let is_paused = meta::annotation(&owner, annotation::PAUSED) == Some("true");
            let is_pinned =
                [annotation::REVISION, annotation::RELEASE].iter().any(|it| meta::annotation(&owner, it).is_some());
            if is_paused || is_pinned {
                let state = if is_paused { "paused" } else { "pinned" };
                lines.push(format!(
                    "{} is {state}, and Cartographer would write all that this holds back",
                    describe(&owner)
                ));
            }
        }
    }
    Ok(lines)
}

/// Under the old CRDs the server would drop these fields without a word.
async fn losses(cluster: &Cluster, crds: &[&Value]) -> Result<Vec<String>> {
    let mut losses = Vec::new();
    for crd in crds {
        let kind = meta::text(&crd["spec"]["names"]["kind"]);
        let versions = meta::items(&crd["spec"]["versions"]);
        let version = versions.iter().find(|version| API_VERSION.ends_with(meta::text(&version["name"])));
        let is_ours = Catalog::kinds().any(|own| own == kind) || OwnerKind::named(kind).is_some();
        let Some(version) = version.filter(|_| is_ours) else { continue };
        for object in cluster.list((API_VERSION, kind), None, None).await? {
            let fields =
                unknown_fields(&object["spec"], &version["schema"]["openAPIV3Schema"]["properties"]["spec"], "spec");
            if !fields.is_empty() {
                losses.push(format!("{} would lose [{}]", describe(&object), fields.join(", ")));
            }
        }
    }
    Ok(losses)
}

fn unknown_fields(value: &Value, schema: &Value, path: &str) -> Vec<String> {
    let of_field = |(name, field): (&String, &Value)| {
        let path = format!("{path}.{name}");
        match schema["properties"].get(name).or(schema.get("additionalProperties")) {
            Some(schema) => unknown_fields(field, schema, &path),
            None => Vec::from_iter((schema["x-kubernetes-preserve-unknown-fields"] != true).then_some(path)),
        }
    };
    match value {
        Value::Object(fields) if schema.is_object() => fields.iter().flat_map(of_field).collect(),
        Value::Array(items) => items
            .iter()
            .zip(0..)
            .flat_map(|(item, at)| unknown_fields(item, &schema["items"], &format!("{path}[{at}]")))
            .collect(),
        _ => Vec::new(),
    }
}
