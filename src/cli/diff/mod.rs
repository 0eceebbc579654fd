//! `platen diff`: what the operator would write.

pub(super) mod differ;
pub(super) mod edit;
mod findings;
mod outlook;
pub(super) mod report;
mod summary;

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::json;

use clap_complete::ArgValueCandidates;
use differ::{Differ, OwnerDiff};
use edit::{Affected, OwnerFilter};
use report::Notes;
use summary::Summary;

use super::files::{FileArgs, Manifest};
use super::lint::{Schemas, check_instance};
use super::output::{Format, print};
use super::{ClusterArgs, YttArgs, completion};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// Look only at owners in this namespace [default: all]. It is also that of owners in files that name none
    #[arg(short, long, add = ArgValueCandidates::new(completion::namespaces))]
    namespace: Option<String>,
    /// Look only at the cluster's owners that have these labels, such as tier=canary
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Make the dry runs with your own rights, and not as each owner's service account
    #[arg(long)]
    as_self: bool,
    /// Show each distinct change once, with its owners [default: on a terminal]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    summary: Option<bool>,
    /// Print the changes as data, or as a comment for a pull request
    #[arg(short, long)]
    output: Option<Output>,
    #[command(flatten)]
    ytt: YttArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Output {
    Yaml,
    Json,
    Markdown,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let manifests = if args.files.paths.is_empty() { Vec::new() } else { args.files.load()? };
    let schemas = Schemas::new()?;

    refuse(manifests.iter().flat_map(|manifest| schemas.check(manifest)))?;
    let client = &args.cluster.connect().await?;
    let files = (!args.files.paths.is_empty()).then_some(&manifests[..]);
    let scope = OwnerFilter { namespace: args.namespace.as_deref(), selector: args.selector.as_deref() };
    let Affected { catalog, owners, rollouts, findings } = edit::affected(client, files, scope).await?;
    let is_about_platen = |manifest: &Manifest| manifest.is_ours() || manifest.owner_kind(&catalog).is_some();
    ensure!(files.is_none_or(|all| all.iter().any(is_about_platen)), args.files.nothing_read("object of carto.run"));
    refuse(manifests.iter().flat_map(|manifest| check_instance(manifest, &catalog)))?;

    let ytt = args.ytt.start();
    let is_in_one_namespace = args.namespace.is_some();
    let as_self = args.as_self;
    let diffs = Differ { client, catalog: &catalog, ytt, is_in_one_namespace, as_self }.diff(owners).await;

    let notes = Notes { rollouts, findings, estimated: diffs.values().filter(|it| it.is_estimated).count() };
    let summary = || Summary::of(&diffs, &notes);
    let data = || if args.summary == Some(true) { json!(summary()) } else { report::data(&diffs, &notes) };
    print(&match args.output {
        Some(Output::Yaml) => Format::Yaml.write(&data()),
        Some(Output::Json) => Format::Json.write(&data()),
        Some(Output::Markdown) => summary().markdown(),
        None if args.summary.unwrap_or(std::io::stdout().is_terminal()) => summary().text(),
        None => report::text(&diffs, &notes),
    })?;
    let any = |has: fn(&OwnerDiff) -> bool| diffs.values().any(has);
    Ok(if any(|one| one.failure.is_some()) || notes.findings.iter().any(|finding| finding.is_new) {
        super::ERROR.into()
    } else {
        super::exit_code(!any(|one| !one.changes.is_empty() || one.unchecked.is_some()))
    })
}

fn refuse(findings: impl Iterator<Item = super::lint::Finding>) -> Result<()> {
    let refusals: String = findings.map(|finding| finding.describe()).collect();
    ensure!(refusals.is_empty(), "the API server would refuse the files:\n{}", refusals.trim_end());
    Ok(())
}
