//! `platen workload`: a developer's commands. The role `edit` in one namespace is enough for all of them.

mod apply;
mod edits;
mod logs;
mod wait;

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::output::{Format, age, print, printable, table};
use super::server::Server;
use super::target::Target;
use super::{ClusterArgs, tree};
use crate::api::{ApiError, OwnerKind};
use crate::cluster::Client;
use crate::engine::Owner;
use crate::inspect;
use crate::inspect::lineage::{CommitProgress, commit_progress};
use crate::inspect::{Objects, state};
use crate::language::as_text;
use crate::object::meta;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Create a Workload, or change what the flags name
    Apply(Box<apply::Args>),
    /// List Workloads and instances, with their state, outputs and what blocks them
    List(ListArgs),
    /// Show a Workload's resources and outputs, and what blocks it
    Get(tree::Args),
    /// Follow the logs of a Workload's Pods, those of its runs included
    Logs(logs::Args),
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// The namespace [default: that of the context]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// List only those with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Print them as data
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Args)]
struct WorkloadArgs {
    /// A Workload's name, or KIND/NAME for an instance of a defined kind, such as webapp/shop
    #[arg(value_name = "[KIND/]NAME")]
    name: String,
    /// Its namespace [default: that of the context]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl WorkloadArgs {
    async fn connect(&self) -> Result<(Client, Target)> {
        let client = self.cluster.connect().await?;
        let namespace = self.namespace.as_deref().unwrap_or(client.default_namespace());
        let target = Target::find(&Server::new(&client), &self.name, namespace).await?;
        Ok((client, target))
    }
}

pub async fn run(verb: Verb) -> Result<ExitCode> {
    match verb {
        Verb::Apply(args) => return apply::run(*args).await,
        Verb::List(args) => list(args).await,
        Verb::Get(args) => tree::run(args).await,
        Verb::Logs(args) => logs::run(args).await,
    }?;
    Ok(ExitCode::SUCCESS)
}

fn explain(error: ApiError, deed: &str) -> anyhow::Error {
    let hint = if error.code() == Some(403) {
        ", which takes the role edit in the namespace, and Platen's roles installed"
    } else {
        ""
    };
    anyhow::Error::new(error).context(format!("cannot {deed}{hint}"))
}

async fn read(client: &Client, Target { id, kind }: &Target) -> Result<Owner> {
    let object = Server::new(client).get(kind, &id.key).await;
    Ok(Owner::new(id.kind, object.map_err(|error| explain(error, &format!("read {id}")))?))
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

async fn list(args: ListArgs) -> Result<()> {
    let client = args.cluster.connect().await?;
    let namespace = (!args.all_namespaces).then(|| args.namespace.as_deref().unwrap_or(client.default_namespace()));
    let owners = listed(&Server::new(&client), namespace, args.selector.as_deref()).await?.into_iter();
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
    print(&match args.output {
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
    })
}
