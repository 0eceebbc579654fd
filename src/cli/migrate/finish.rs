//! `platen migrate finish`. It deletes only what is Cartographer's alone: never a CRD, and never a namespace.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::cluster::{CRD, Cluster, DEPLOYMENT, PLATEN, describe, say};
use super::kapp;
use crate::api::GROUP;
use crate::object::{Key, meta};

pub async fn run(cluster: &Cluster, is_dry_run: bool, is_forced: bool) -> Result<bool> {
    let (copies, holders): (Vec<_>, Vec<_>) = cluster.saved().await?.into_iter().unzip();
    let namespace = &cluster.cartographer.namespace;
    let saved =
        copies.first().with_context(|| format!("no `platen migrate start` has left its copies in [{namespace}]"))?;
    let deployment = cluster.find(DEPLOYMENT, &meta::key(saved)).await?;
    if let Some(obstacle) = obstacle(cluster, deployment.as_ref(), is_forced).await? {
        eprintln!("Nothing was changed: {obstacle}.");
        return Ok(false);
    }

    for crd in
        cluster.list(CRD, None, None).await?.iter().filter(|it| it["spec"]["group"] == GROUP && kapp::would_delete(it))
    {
        say(&format!("Taking kapp's labels off {}", describe(crd)))?;
        if !is_dry_run {
            cluster.patch(crd, kapp::release(crd)).await?;
        }
    }
    // The copy of the Deployment goes last, so that a run which is cut off can be repeated.
    let doomed = leftovers(cluster, &copies).await?.into_iter().chain(deployment).chain(holders.into_iter().rev());
    for object in doomed {
        say(&format!("Deleting {}", describe(&object)))?;
        if !is_dry_run {
            cluster.delete(&object).await?;
        }
    }
    say(&if is_dry_run {
        "That was a dry run, and nothing was changed.".into()
    } else {
        format!(
            "Cartographer is removed. [{namespace}] can go too. Never delete its release's manifest: that has the CRDs."
        )
    })?;
    Ok(true)
}

async fn obstacle(cluster: &Cluster, cartographer: Option<&Value>, is_forced: bool) -> Result<Option<&'static str>> {
    if cartographer.is_some_and(|deployment| deployment["spec"]["replicas"] != 0) {
        return Ok(Some("something has scaled Cartographer up again. Stop that, and run `platen migrate start` again"));
    }
    let operators = cluster.list(DEPLOYMENT, None, Some(PLATEN)).await?;
    let is_available =
        operators.iter().any(|it| it["status"]["availableReplicas"].as_u64().is_some_and(|count| count > 0));
    Ok((!(is_available || is_forced))
        .then_some("no Deployment of Platen is available. If it runs elsewhere, give --force"))
}

/// The Services of Cartographer's webhooks, and the bindings that give rights to its account and to nobody else.
async fn leftovers(cluster: &Cluster, copies: &[Value]) -> Result<Vec<Value>> {
    let namespace = &*cluster.cartographer.namespace;
    let mut found = Vec::new();
    for hook in copies.iter().flat_map(|copy| meta::items(&copy["webhooks"])) {
        let key = Key::new(namespace, meta::text(&hook["clientConfig"]["service"]["name"]));
        let service = cluster.find(("v1", "Service"), &key).await?;
        found.extend(service.filter(|service| !found.contains(service)));
    }
    let account = copies.iter().find_map(|copy| copy["spec"]["template"]["spec"]["serviceAccountName"].as_str());
    if let Some(account) = account.filter(|name| *name != "default") {
        let alone = json!([{ "kind": "ServiceAccount", "namespace": namespace, "name": account }]);
        let bindings = cluster.list(("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"), None, None).await?;
        found.extend(bindings.into_iter().filter(|binding| binding["subjects"] == alone));
    }
    Ok(found)
}
