//! `platen migrate check`. What it prints is YAML as a whole: the findings are comments, and the rights follow.

use anyhow::{Context, Result};
use serde_json::json;

use super::cluster::describe;
use super::kapp;
use super::rights::Rights;
use crate::api::{GROUP, OwnerKind};
use crate::cli::YttArgs;
use crate::cli::diff::differ::Differ;
use crate::cli::diff::edit::{self, Affected, OwnerFilter};
use crate::cli::diff::report::{action, totals};
use crate::cli::lint::Schemas;
use crate::cli::output::{plural, print, printable};
use crate::cli::server::Server;
use crate::cluster::Client;
use crate::engine::Owner;
use crate::engine::program::Catalog;
use crate::inspect::Objects;
use crate::object::{Kind, meta, yaml};

/// Whether there is nothing to find.
pub async fn run(client: &Client, ytt: &YttArgs) -> Result<bool> {
    let Affected { catalog, owners, .. } = edit::affected(client, None, OwnerFilter::default()).await?;
    let differ = |as_self| Differ { client, catalog: &catalog, ytt: ytt.start(), is_in_one_namespace: false, as_self };
    let mut diffs = differ(false).diff(owners.clone()).await;
    let mut rights = Rights::new(client);
    let mut hindered = Vec::new();
    for (kind, object) in owners {
        let owner = Owner::new(kind, object.clone());
        let rendered = diffs.get(&owner.id).map_or(&[][..], |owner_diff| &owner_diff.kinds);
        if !rights.suffice_for(&owner, &catalog, rendered).await? {
            hindered.push((kind, object));
        }
    }
    // These owners are shown as they will be once they have their rights, and may turn out to need more.
    diffs.extend(differ(true).diff(hindered.clone()).await);
    for owner in hindered.into_iter().map(|(kind, object)| Owner::new(kind, object)) {
        rights.suffice_for(&owner, &catalog, diffs.get(&owner.id).map_or(&[], |owner_diff| &owner_diff.kinds)).await?;
    }

    let mut findings = refused_objects(&Server::new(client)).await?;
    for (owner, owner_diff) in &diffs {
        findings.extend(owner_diff.changes.iter().map(|change| {
            let paths = change.paths.as_ref().map(|paths| format!(" [{}]", paths.join(", "))).unwrap_or_default();
            format!("{owner}: {} {}{paths}: {}", action(change), change.object, change.cause)
        }));
        findings.extend(owner_diff.failure.iter().map(|failure| format!("{owner} would fail: {failure}")));
        findings.extend(owner_diff.unchecked.iter().map(|refusal| format!("{owner} was not checked: {refusal}")));
    }
    let grants = rights.grants();
    let is_clean = findings.is_empty() && grants.is_empty();
    findings.extend(hazard_of_kapp(&Server::new(client)).await);
    findings.push(totals(&diffs));
    findings.push(
        if grants.is_empty() {
            "No account lacks a right."
        } else {
            "Some accounts lack rights. To give them, apply this:"
        }
        .into(),
    );
    // YAML has more line breaks than Rust.
    let comments = printable(&findings.join("\n")).replace(['\u{2028}', '\u{2029}'], " ");
    let comments = comments.lines().map(|line| format!("# {line}\n"));
    print(
        &comments.chain(grants.iter().map(|grant| format!("---\n{}", yaml::to_manifest(grant)))).collect::<String>(),
    )?;
    Ok(is_clean)
}

/// This keeps nobody from starting, since the harm comes only when Cartographer is uninstalled.
async fn hazard_of_kapp(server: &Server) -> Option<String> {
    let crds = server.list(&Kind::definition(), None, Some("kapp.k14s.io/app")).await.ok()?;
    let count = crds.iter().filter(|crd| crd["spec"]["group"] == GROUP && kapp::would_delete(crd)).count();
    (count > 0).then(|| {
        format!(
            "kapp manages {}. Deleting its app would delete every owner, and all that was stamped.\nPause its PackageInstall, if it has one, and run `platen migrate finish` before you delete the app.",
            plural(count, "CRD")
        )
    })
}

/// Stored objects go on working under the new CRDs, but these could not be applied again.
async fn refused_objects(server: &Server) -> Result<Vec<String>> {
    let schemas = Schemas::new()?;
    let mut findings = Vec::new();
    for kind in Catalog::kinds().chain(OwnerKind::ALL.map(OwnerKind::name)) {
        for object in
            server.list(&Kind::own(kind), None, None).await.with_context(|| format!("cannot list each {kind}"))?
        {
            let bare = json!({ "apiVersion": object["apiVersion"], "kind": kind, "metadata": { "name": meta::name(&object) }, "spec": object["spec"] });
            findings.extend(
                schemas
                    .refusals(&bare)
                    .iter()
                    .map(|it| format!("{} does not fit the new CRD: {it}", describe(&object))),
            );
        }
    }
    Ok(findings)
}
