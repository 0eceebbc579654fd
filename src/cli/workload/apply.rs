//! `platen workload apply`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::edits::Edits;
use super::{WorkloadArgs, explain, wait};
use crate::api::{ApiError, duration};
use crate::cli::diff::differ::Differ;
use crate::cli::diff::edit::follow_rollouts;
use crate::cli::diff::report::action;
use crate::cli::output::{Colour, diff, paint_diff, print, printable};
use crate::cli::server::Server;
use crate::cli::target::Target;
use crate::cli::{YttArgs, chains, exit_code};
use crate::cluster::{Client, WriteMode};
use crate::engine::Owner;
use crate::engine::program::Catalog;
use crate::inspect::{self, Param};
use crate::object::{OwnerKey, Version, input_fields, meta, parse_content, suggest};

#[derive(clap::Args)]
pub struct Args {
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Follow its resources, and exit with 0 once it is Ready, or with 1 if it fails or time runs out
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration::parse)]
    timeout: Duration,
    #[command(flatten)]
    target: WorkloadArgs,
    #[command(flatten)]
    edits: Edits,
    #[command(flatten)]
    ytt: YttArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (client, target @ Target { id, kind }) = &args.target.connect().await?;
    args.edits.check_for(id.kind)?;
    let live = client.get(kind, &id.key, Version::ANY).await.map_err(|error| explain(error, &format!("read {id}")))?;
    let live = live.map(|json| parse_content(&json, kind));
    let catalog = readable_catalog(client)
        .await
        .inspect_err(|error| warn(&format!("its params are not checked: {error:#}")))
        .ok();

    let metadata = json!({ "namespace": id.key.namespace, "name": id.key.name });
    let before = live
        .clone()
        .unwrap_or(json!({ "apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": {} }));
    let edit = |params: &[Param]| {
        let mut after = before.clone();
        args.edits.apply_to(id.kind, &mut after, |name| {
            params.iter().any(|it| it.name == name && it.sort.as_deref() == Some("string"))
        });
        after
    };
    let selected =
        catalog.as_ref().and_then(|it| Some(inspect::params(it.select(&Owner::new(id.kind, edit(&[]))).ok()?, it)));
    let after = edit(selected.as_deref().unwrap_or_default());
    if let Some(params) = &selected {
        warn_of_idle_params(&args.edits, params);
    }
    if let Some(problem) = catalog.as_ref().and_then(|catalog| problem(&Owner::new(id.kind, after.clone()), catalog)) {
        eprintln!("error: {}", printable(&problem));
        return Ok(exit_code(false));
    }

    let write = async |mode| write(client, target, live.as_ref(), &after, mode).await;
    if live.as_ref() == Some(&after) {
        print(&printable(&format!("{id} is unchanged.\n")))?;
    } else {
        let stored = write(WriteMode::DryRun).await?;
        let lines = diff(&live.clone().map(input_fields).unwrap_or_default(), &input_fields(stored.clone()));
        print(&format!("{}\n{}", Colour::Bold.paint(&id.to_string()), paint_diff(&lines)))?;
        if let Some(catalog) = &catalog {
            let differ = Differ { client, catalog, ytt: args.ytt.start(), is_in_one_namespace: true, as_self: true };
            print(&consequences(&differ, id, stored).await)?;
        }
        if !args.dry_run {
            write(WriteMode::Real).await?;
            print(if live.is_some() { "Changed.\n" } else { "Created.\n" })?;
        }
    }
    if !args.wait {
        return Ok(ExitCode::SUCCESS);
    }
    let is_unannounced = before != after && before["spec"] == after["spec"] && live.is_some();
    wait::until_ready(client, target, args.timeout, is_unannounced).await.map(exit_code)
}

fn warn(text: &str) {
    eprintln!("warning: {}", printable(text));
}

async fn readable_catalog(client: &Client) -> Result<Catalog> {
    let server = Server::new(client);
    let mut catalog = chains::catalog(&server).await?;
    follow_rollouts(&server, &mut catalog, &[]).await?;
    Ok(catalog)
}

fn warn_of_idle_params(edits: &Edits, declared: &[Param]) {
    for name in edits.param_names() {
        let hint = || {
            suggest(name, declared.iter().map(|it| &*it.name)).unwrap_or("`platen chains` lists those that are".into())
        };
        match declared.iter().find(|param| param.name == name) {
            Some(param) if param.fixed => {
                warn(&format!("the chain fixes the param [{name}], so this value is ignored"));
            }
            Some(_) => {}
            None => warn(&format!("the param [{name}] is not declared: {}", hint())),
        }
    }
}

/// What the operator would refuse before it stamped anything.
fn problem(owner: &Owner, catalog: &Catalog) -> Option<String> {
    let blueprint = match catalog.select(owner) {
        Ok(blueprint) => blueprint,
        Err(unselected) => {
            return Some(format!("{}: `platen chains` lists the labels that select each", unselected.failure));
        }
    };
    let stable = catalog.rollout_target(owner.id.kind, &blueprint.name).map(|rollout_target| &rollout_target.stable);
    let own = owner
        .status
        .revision
        .iter()
        .chain(stable)
        .filter_map(|name| catalog.revision(name))
        .find(|it| it.is_of(owner.id.kind, &blueprint.name));
    let program = own.map_or_else(|| catalog.program(blueprint), |revision| revision.program()).ok()?;
    program.check_params(owner).err().map(|failure| failure.message)
}

async fn write(
    client: &Client,
    Target { id, kind }: &Target,
    live: Option<&Value>,
    after: &Value,
    mode: WriteMode,
) -> Result<Value> {
    let reply = match live {
        None => client.create(kind, &id.key.namespace, after, mode).await,
        Some(live) => {
            // The operator keeps writing its status, so the version is no guard.
            let guard = json!({ "op": "test", "path": "/metadata/generation", "value": meta::generation(live) });
            let patch =
                Vec::from_iter([guard].into_iter().chain(json_patch::diff(live, after).iter().map(|it| json!(it))));
            client.patch(kind, &id.key, &patch, mode).await
        }
    };
    let is_overtaken =
        |error: &ApiError| matches!(error.code(), Some(409 | 422)) && error.blamed_fields().next().is_none();
    let reply = reply.map_err(|error| {
        let doubt = if is_overtaken(&error) { ", which may have been edited meanwhile" } else { "" };
        explain(error, &format!("write {id}{doubt}"))
    });
    Ok(parse_content(&reply?.body, kind))
}

/// What the change would cause, as far as the user's own rights, and their own ytt, can tell.
async fn consequences(differ: &Differ<'_>, id: &OwnerKey, workload: Value) -> String {
    let mut text = String::new();
    for owner_diff in differ.diff(vec![(id.kind, workload)]).await.values() {
        let changes = owner_diff.changes.iter().map(|change| {
            format!("  {} {}\n", Colour::Yellow.paint(action(change)), printable(&change.object.to_string()))
        });
        text.extend(changes);
        text.extend(owner_diff.awaits.iter().map(|awaited| printable(&format!("  more may follow: {awaited}\n"))));
        text.extend(
            owner_diff
                .failure
                .iter()
                .map(|cause| printable(&format!("  a dry run with your own rights fails: {cause}\n"))),
        );
    }
    text
}
