//! `platen workload apply`. Every owner is checked before any is written.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap_complete::ArgValueCandidates;
use serde_json::{Value, json};

use super::change::Change;
use super::edits::Edits;
use super::wait::{self, WaitArgs};
use super::{checks, explain, warn};
use crate::api::{OwnerKind, Status};
use crate::cli::diff::differ::Differ;
use crate::cli::diff::edit::follow_rollouts;
use crate::cli::files::{FileArgs, Manifest};
use crate::cli::output::{print, printable};
use crate::cli::server::Server;
use crate::cli::target::Target;
use crate::cli::{ClusterArgs, YttArgs, chains, completion};
use crate::cluster::Client;
use crate::engine::Owner;
use crate::engine::program::Catalog;
use crate::inspect;
use crate::object::{Key, OwnerKey, Version, group_of, meta, parse_content};

#[derive(clap::Args)]
pub struct Args {
    /// A Workload's name, or KIND/NAME for an instance of a defined kind, such as webapp/shop
    #[arg(value_name = "[KIND/]NAME", required_unless_present = "paths", conflicts_with = "paths")]
    #[arg(add = ArgValueCandidates::new(completion::owners))]
    name: Option<String>,
    #[command(flatten)]
    files: FileArgs,
    /// Its namespace [default: that of the context]
    #[arg(short, long, add = ArgValueCandidates::new(completion::namespaces))]
    namespace: Option<String>,
    /// Show what would change, and change nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[command(flatten)]
    wait: WaitArgs,
    #[command(flatten)]
    ytt: YttArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    edits: Edits,
}

pub async fn run(args: Args) -> Result<bool> {
    let client = &args.cluster.connect().await?;
    let mut changes = Vec::new();
    for (target, file) in targets(&args, client).await? {
        args.edits.check_for(target.id.kind)?;
        changes.push(starting_point(client, target, file).await?);
    }
    let catalog = readable_catalog(client).await;
    let catalog = catalog.inspect_err(|error| warn(&format!("its params are not checked: {error:#}"))).ok();

    let mut outcomes = Vec::new();
    for change in &mut changes {
        apply_flags(client, change, &args.edits, catalog.as_ref()).await;
        let owner = Owner::new(change.target.id.kind, change.desired.clone());
        if let Some(problem) = catalog.as_ref().and_then(|catalog| checks::problem(&owner, &args.edits, catalog)) {
            let subject = if args.name.is_some() { String::new() } else { format!("{}: ", owner.id) };
            eprintln!("error: {}", printable(&(subject + &problem)));
            return Ok(false);
        }
        outcomes.push(change.dry_run(client).await?);
    }
    for (change, stored) in changes.iter().zip(outcomes) {
        let Some(stored) = stored else {
            print(&printable(&format!("{} is unchanged.\n", change.target.id)))?;
            continue;
        };
        print(&change.describe(&stored))?;
        if let Some(catalog) = &catalog {
            let differ = Differ { client, catalog, ytt: args.ytt.start(), is_in_one_namespace: true, as_self: true };
            print(&change.consequences(&differ, stored.clone()).await)?;
        }
        if !args.dry_run {
            change.write(client, &stored).await?;
            print(if change.live.is_some() { "Changed.\n" } else { "Created.\n" })?;
        }
    }

    let began = Instant::now();
    let mut are_all_ready = true;
    for change in changes.iter().filter(|_| args.wait.wait) {
        let time_left = args.wait.patience.timeout.saturating_sub(began.elapsed());
        are_all_ready &= wait::until_ready(client, &change.target, time_left).await?;
    }
    Ok(are_all_ready)
}

/// The owner that is named, or each owner of the files with what its file has.
async fn targets(args: &Args, client: &Client) -> Result<Vec<(Target, Option<Value>)>> {
    let server = Server::new(client);
    let namespace = args.namespace.as_deref().unwrap_or(client.default_namespace());
    if let Some(name) = &args.name {
        return Ok(vec![(Target::find(&server, name, namespace).await?, None)]);
    }
    let kinds = inspect::owner_kinds(&server).await;
    let mut found: Vec<(Target, Option<Value>)> = Vec::new();
    for manifest in args.files.load()? {
        let Manifest { value, file, .. } = &manifest;
        let place = format!("{file}:{}: {} [{}]", manifest.line(""), manifest.kind(), meta::name(value));
        let is_it =
            |it: &&(OwnerKind, _)| (it.0.group(), it.0.name()) == (group_of(meta::api_version(value)), manifest.kind());
        let (owner_kind, kind) =
            kinds.iter().find(is_it).with_context(|| format!("{place} is no kind of owner: use kubectl apply"))?;
        let own = Some(meta::namespace(value)).filter(|own| !own.is_empty()).unwrap_or(namespace);
        ensure!(args.namespace.is_none() || own == namespace, "{place} is in [{own}], and -n says [{namespace}]");
        ensure!(!meta::name(value).is_empty(), "{place} has no metadata.name");
        let id = OwnerKey { kind: *owner_kind, key: Key::new(kind.scope(own), meta::name(value)) };
        ensure!(found.iter().all(|(other, _)| other.id != id), "{place} is given twice");
        found.push((Target { id, kind: kind.clone() }, Some(manifest.value)));
    }
    ensure!(!found.is_empty(), args.files.nothing_read("owner"));
    Ok(found)
}

/// A file replaces the whole spec. Its labels and annotations join those that others have set.
async fn starting_point(client: &Client, target: Target, file: Option<Value>) -> Result<Change> {
    let Target { id, kind } = &target;
    let live = client.get(kind, &id.key, Version::ANY).await.map_err(|error| explain(error, &format!("read {id}")))?;
    let live = live.map(|json| parse_content(&json, kind));
    let metadata = json!({ "namespace": id.key.namespace, "name": id.key.name });
    let blank = json!({ "apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": {} });
    let mut desired = live.clone().unwrap_or(blank);
    if let Some(mut file) = file {
        for field in ["labels", "annotations"] {
            if let Some(entries) = meta::take(&mut file, field).filter(|entries| !entries.is_null()) {
                json_patch::merge(&mut desired, &json!({ "metadata": { field: entries } }));
            }
        }
        desired["spec"] = Some(file["spec"].take()).filter(|spec| !spec.is_null()).unwrap_or(json!({}));
    }
    Ok(Change { target, live, desired })
}

/// Whether `--param port=80` is a number or text is for the chain to say.
async fn apply_flags(client: &Client, change: &mut Change, edits: &Edits, catalog: Option<&Catalog>) {
    let kind = change.target.id.kind;
    let before = change.desired.clone();
    edits.apply_to(kind, &mut change.desired, |_| false);
    if edits.param_names().next().is_none() {
        return;
    }
    let texts: Vec<String> = match catalog {
        Some(catalog) => {
            let blueprint = catalog.select(&Owner::new(kind, change.desired.clone())).ok();
            let params = blueprint.iter().flat_map(|blueprint| inspect::params(blueprint, catalog));
            params.filter(|param| param.sort.as_deref() == Some("string")).map(|param| param.name).collect()
        }
        None if kind.is_defined() => {
            let refused = change.refused_fields(client).await;
            refused.iter().filter_map(|field| field.strip_prefix("spec.")).map(Into::into).collect()
        }
        None => known_texts(&before, edits),
    };
    change.desired = before;
    edits.apply_to(kind, &mut change.desired, |name| texts.iter().any(|text| text == name));
}

/// The params that a Workload's status says are text, or that it has as text. It warns where it has to guess.
fn known_texts(workload: &Value, edits: &Edits) -> Vec<String> {
    let params = meta::items(&workload["spec"]["params"]);
    let mut texts = Status::read(workload["status"].clone()).text_params;
    let is_guessed = |name: &str| texts.is_empty() && params.iter().all(|param| param["name"] != name);
    for (name, text) in edits.ambiguous_params().filter(|(name, _)| is_guessed(name)) {
        warn(&format!(
            "the param [{name}] is taken as JSON. If the chain wants text, write --param '{name}=\"{text}\"'"
        ));
    }
    let own = params.iter().filter(|param| param["value"].is_string());
    texts.extend(own.map(|param| meta::text(&param["name"]).to_owned()));
    texts
}

async fn readable_catalog(client: &Client) -> Result<Catalog> {
    let server = Server::new(client);
    let mut catalog = chains::catalog(&server).await?;
    follow_rollouts(&server, &mut catalog, &[]).await?;
    Ok(catalog)
}
