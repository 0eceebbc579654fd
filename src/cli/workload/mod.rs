//! `platen workload`: a developer's commands. The role `edit` in one namespace is enough for all of them.

mod apply;
mod change;
mod checks;
mod edits;
mod list;
mod logs;
mod pods;
mod steer;
mod trouble;
mod wait;

use std::process::ExitCode;

use anyhow::Result;
use clap_complete::ArgValueCandidates;
use serde_json::{Value, json};

use super::output::printable;
use super::server::Server;
use super::target::Target;
use super::{ClusterArgs, completion, exit_code, tree};
use crate::api::{ApiError, annotation};
use crate::cluster::Client;
use crate::engine::Owner;
use crate::inspect::Objects;
use wait::{Patience, WaitArgs};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Create a Workload or change it, by flags or from files
    Apply(Box<apply::Args>),
    /// List Workloads and instances, with their state, outputs and what blocks them
    List(list::Args),
    /// Show a Workload's resources and outputs, what blocks it, and the trouble of its Pods
    Get(tree::Args),
    /// Follow the logs of a Workload's Pods, those of its runs included
    Logs(logs::Args),
    /// Follow a Workload, and exit with 0 once it is Ready, or with 1 if it fails or time runs out
    Wait {
        #[command(flatten)]
        target: WorkloadArgs,
        #[command(flatten)]
        patience: Patience,
    },
    /// Stop all writing for a Workload
    Pause(WorkloadArgs),
    /// Go on after a pause
    Resume {
        #[command(flatten)]
        target: WorkloadArgs,
        #[command(flatten)]
        wait: WaitArgs,
    },
    /// Start a Workload's runs again, or those of one resource
    Rerun {
        #[command(flatten)]
        target: WorkloadArgs,
        /// The resource, as `get` shows it [default: every one that makes runs]
        resource: Option<String>,
        #[command(flatten)]
        wait: WaitArgs,
    },
    /// Delete a Workload and what it stamped, and wait until it has gone
    Delete {
        #[command(flatten)]
        target: WorkloadArgs,
        #[command(flatten)]
        patience: Patience,
    },
}

#[derive(clap::Args)]
pub struct WorkloadArgs {
    /// A Workload's name, or KIND/NAME for an instance of a defined kind, such as webapp/shop
    #[arg(value_name = "[KIND/]NAME", add = ArgValueCandidates::new(completion::owners))]
    name: String,
    /// Its namespace [default: that of the context]
    #[arg(short, long, add = ArgValueCandidates::new(completion::namespaces))]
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
    let done = |()| true;
    let is_good = match verb {
        Verb::Apply(args) => apply::run(*args).await,
        Verb::List(args) => list::run(args).await.map(done),
        Verb::Get(args) => tree::show(args, trouble::report).await.map(done),
        Verb::Logs(args) => logs::run(args).await.map(done),
        Verb::Wait { target, patience } => {
            let (client, target) = target.connect().await?;
            wait::until_ready(&client, &target, patience.timeout).await
        }
        Verb::Pause(target) => steer::pause(&target).await.map(done),
        Verb::Resume { target, wait } => steer::resume(&target, &wait).await,
        Verb::Rerun { target, resource, wait } => steer::rerun(&target, resource.as_deref(), &wait).await,
        Verb::Delete { target, patience } => steer::delete(&target, patience.timeout).await,
    };
    is_good.map(exit_code)
}

fn explain(error: ApiError, deed: &str) -> anyhow::Error {
    let hint = if error.code() == Some(403) {
        ", which takes the role edit in the namespace, and Platen's roles installed"
    } else {
        ""
    };
    anyhow::Error::new(error).context(format!("cannot {deed}{hint}"))
}

fn warn(text: &str) {
    eprintln!("warning: {}", printable(text));
}

async fn read(client: &Client, Target { id, kind }: &Target) -> Result<Owner> {
    let object = Server::new(client).get(kind, &id.key).await;
    Ok(Owner::new(id.kind, object.map_err(|error| explain(error, &format!("read {id}")))?))
}

/// The annotation that goes with an edit of metadata. No generation would tell that the operator has seen that.
fn reconcile_request() -> Value {
    json!({ annotation::RECONCILE: jiff::Timestamp::now().to_string() })
}
