//! `platen workload list`.

use anyhow::Result;
use clap_complete::ArgValueCandidates;
use serde_json::{Value, json};

use super::explain;
use crate::api::OwnerKind;
use crate::cli::follow::follow;
use crate::cli::output::{Format, age, print, printable, table};
use crate::cli::server::Server;
use crate::cli::{ClusterArgs, completion};
use crate::engine::Owner;
use crate::inspect::lineage::{CommitProgress, commit_progress};
use crate::inspect::{self, Objects, state};
use crate::language::as_text;
use crate::object::meta;

#[derive(clap::Args)]
pub struct Args {
    /// The namespace [default: that of the context]
    #[arg(short, long, add = ArgValueCandidates::new(completion::namespaces))]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// List only those with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Show them again whenever that changes
    #[arg(short, long)]
    watch: bool,
    /// Print them as data
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// The Workloads, and the instances of each defined kind that the user may list.
async fn listed(server: &Server, namespace: Option<&str>, selector: Option<&str>) -> Result<Vec<Owner>> {
    let mut owners = Vec::new();
    for (owner_kind, kind) in inspect::owner_kinds(server).await {
        if owner_kind.family() != OwnerKind::WORKLOAD || !(kind.namespaced || namespace.is_none()) {
            continue;
        }
        match server.list(&kind, namespace, selector).await {
            Ok(objects) => owners.extend(objects.into_iter().map(|object| Owner::new(owner_kind, object))),
            Err(error) if owner_kind.is_defined() => {
                eprintln!("{}", printable(&format!("warning: cannot list {owner_kind}s: {error}")));
            }
            Err(error) => return Err(explain(error, "list Workloads")),
        }
    }
    Ok(owners)
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.cluster.connect().await?;
    let server = Server::new(&client);
    let namespace = (!args.all_namespaces).then(|| args.namespace.as_deref().unwrap_or(client.default_namespace()));
    let show = async || Ok(text(&args, listed(&server, namespace, args.selector.as_deref()).await?));
    if !args.watch {
        return print(&show().await?);
    }
    let kinds = inspect::owner_kinds(&server).await.into_iter().filter(|(it, _)| it.family() == OwnerKind::WORKLOAD);
    follow(&client, kinds.map(|(_, kind)| kind).collect(), namespace, show).await
}

fn text(args: &Args, owners: Vec<Owner>) -> String {
    let owners = owners.into_iter();
    let state = |owner: &Owner| state::in_a_word(state::readiness(owner));
    let data = |owner: Owner| {
        json!({
            "kind": owner.id.kind.name(),
            "namespace": owner.namespace(), "name": owner.id.key.name, "chain": owner.blueprint_name(),
            "state": state(&owner), "outputs": owner.status.outputs, "blocker": state::blocker(&owner),
            "commits": commit_progress(&owner.status),
        })
    };
    let commits =
        |owner: &Owner| Vec::from_iter(commit_progress(&owner.status).iter().map(CommitProgress::briefly)).join(", ");
    let has_commits = owners.as_slice().iter().any(|owner| !commits(owner).is_empty());
    let row = |owner: Owner| {
        let outputs =
            Vec::from_iter(owner.status.outputs.iter().map(|(name, value)| format!("{name}={:.80}", as_text(value))));
        let name = if args.all_namespaces { owner.id.key.to_string() } else { owner.id.key.name.to_string() };
        let name = if owner.id.kind.is_defined() { format!("{}/{name}", owner.id.kind.noun()) } else { name };
        let created = meta::text(&owner.object()["metadata"]["creationTimestamp"]).parse().ok();
        let chain = owner.blueprint_name().unwrap_or_default().into();
        let blocker = state::blocker(&owner).unwrap_or_default();
        [name, chain, state(&owner).into(), age(created), commits(&owner), outputs.join(" "), format!("{blocker:.160}")]
    };
    match args.output {
        Some(format) => format.write(&owners.map(data).collect::<Value>()),
        None if has_commits => {
            table(["NAME", "CHAIN", "STATE", "AGE", "COMMIT", "OUTPUTS", "BLOCKED BY"], owners.map(row))
        }
        None => {
            let rows = owners
                .map(row)
                .map(|[name, chain, state, age, _, outputs, blocker]| [name, chain, state, age, outputs, blocker]);
            table(["NAME", "CHAIN", "STATE", "AGE", "OUTPUTS", "BLOCKED BY"], rows)
        }
    }
}
