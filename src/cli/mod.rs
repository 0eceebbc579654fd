//! The command line. This is the edge: errors end here, as text and an exit status.

mod arguments;
mod chains;
mod completion;
mod dashboard;
mod diff;
mod eval;
mod files;
mod follow;
mod import;
mod init;
mod install;
mod lint;
mod migrate;
mod nulls;
mod output;
#[cfg(test)]
mod reference;
mod release;
mod render;
mod rollout;
mod run;
mod server;
mod shapes;
mod target;
mod test;
mod tree;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser};
use tokio::signal::unix::{SignalKind, signal};

use crate::api::duration;
use crate::cluster::{Client, load_config};
use crate::ytt::Ytt;

/// The exit status of an error. 1 is for a verdict: findings, failed tests, differences.
const ERROR: u8 = 2;
/// The heading under which help lists the flags that all commands with a cluster share.
const CLUSTER: &str = "Cluster";

/// A supply-chain operator that writes only when something would really change
#[derive(Parser)]
#[command(name = "platen", version)]
enum Command {
    /// Run the operator
    Run(Box<run::Args>),
    /// Write a chain that defines a kind, with a test beside it
    Init(init::Args),
    /// Create, list and follow Workloads, and instances of defined kinds
    #[command(subcommand)]
    Workload(Box<workload::Verb>),
    /// List the supply chains and deliveries, what selects each, and its params
    Chains(chains::Args),
    /// Print the objects that would be stamped, with no cluster
    Render(render::Args),
    /// Find mistakes in blueprints, templates and owners, with no cluster
    Lint(lint::Args),
    /// Print the value of an expression of CEL, with no cluster
    Eval(eval::Args),
    /// Run folders of template tests
    Test(test::Args),
    /// Show what applying files would make the operator write, or with none, what it would write now
    Diff(diff::Args),
    /// Show an owner's chain, and what blocks it
    Tree(tree::Args),
    /// Follow and steer the rollout of a supply chain's or a delivery's edits
    #[command(subcommand)]
    Rollout(Box<rollout::Verb>),
    /// See which release runs where, promote one, or go back
    #[command(subcommand)]
    Release(Box<release::Verb>),
    /// Serve a web page and a read-only JSON API
    Dashboard(dashboard::Args),
    /// Move a cluster over from Cartographer, or back
    #[command(subcommand)]
    Migrate(Box<migrate::Verb>),
    /// Translate another tool's definitions into supply chains, with no cluster
    #[command(subcommand)]
    Import(import::Source),
    /// Print the CustomResourceDefinitions, or JSON Schema
    Crds(install::CrdsArgs),
    /// Print a complete install: the CRDs, the operator and its rights
    Manifests(install::ManifestsArgs),
    /// Print a script of shell completions
    #[command(alias = "completions")]
    Completion { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's own account]
    #[arg(long, value_name = "FILE", help_heading = CLUSTER)]
    kubeconfig: Option<PathBuf>,
    /// The context in the kubeconfig [default: the current one]
    #[arg(long, value_name = "NAME", help_heading = CLUSTER)]
    context: Option<String>,
    /// Act as this user, or as system:serviceaccount:NAMESPACE:NAME
    #[arg(long = "as", value_name = "USER", help_heading = CLUSTER)]
    as_user: Option<String>,
    /// A group of that user. Repeatable
    #[arg(long = "as-group", value_name = "GROUP", requires = "as_user", help_heading = CLUSTER)]
    as_groups: Vec<String>,
    /// How long to wait for the API server to answer one request
    #[arg(long, value_name = "DURATION", default_value = "35s", value_parser = duration::parse, help_heading = CLUSTER)]
    request_timeout: Duration,
}

#[derive(clap::Args)]
struct YttArgs {
    /// The ytt program
    #[arg(long, value_name = "FILE", default_value = "ytt")]
    ytt_path: PathBuf,
}

impl YttArgs {
    fn start(&self) -> Arc<Ytt> {
        const PROCESSES: usize = 4;
        Ytt::new(self.ytt_path.clone(), PROCESSES)
    }
}

impl ClusterArgs {
    async fn connect(&self) -> Result<Client> {
        Client::new(self.config().await?, self.request_timeout).context("cannot set up a client for the cluster")
    }

    async fn config(&self) -> Result<kube::Config> {
        let mut config = load_config(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
        if let Some(name) = &self.as_user {
            let user = &mut config.auth_info;
            user.impersonate = Some(name.clone());
            user.impersonate_groups = Some(self.as_groups.clone());
            user.impersonate_uid = None;
            user.impersonate_user_extra = None;
        }
        Ok(config)
    }
}

fn command() -> clap::Command {
    arguments::with_cluster_flags_last(Command::command())
}

async fn run() -> Result<ExitCode> {
    let done = |()| ExitCode::SUCCESS;
    let words = Vec::from_iter(std::env::args_os());
    if completion::answer(&words)? {
        return Ok(ExitCode::SUCCESS);
    }
    let root = command();
    let words = arguments::behind_the_verb(&root, &words);
    match Command::from_arg_matches(&root.get_matches_from(words))? {
        Command::Run(args) => run::run(*args).await.map(done),
        Command::Workload(verb) => workload::run(*verb).await,
        Command::Init(args) => init::run(&args).map(done),
        Command::Import(source) => import::run(&source).map(done),
        Command::Chains(args) => chains::run(args).await.map(done),
        Command::Migrate(verb) => migrate::run(*verb).await,
        Command::Render(args) => render::run(args).await,
        Command::Lint(args) => lint::run(args).await,
        Command::Eval(args) => eval::run(args).await,
        Command::Test(args) => test::run(args).await,
        Command::Diff(args) => diff::run(args).await,
        Command::Tree(args) => tree::run(args).await.map(done),
        Command::Rollout(verb) => rollout::run(*verb).await,
        Command::Release(verb) => release::run(*verb).await,
        Command::Dashboard(args) => dashboard::run(args).await.map(done),
        Command::Completion { shell } => completion::print_script(shell).map(done),
        Command::Crds(args) => install::crds(&args).map(done),
        Command::Manifests(args) => install::manifests(&args).map(done),
    }
}

pub async fn main() -> ExitCode {
    run().await.unwrap_or_else(|error| match error.downcast_ref::<std::io::Error>() {
        // The reader has gone, as under `| head`.
        Some(error) if error.kind() == std::io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        _ => {
            eprintln!("error: {}", output::printable(&describe(&error)));
            ExitCode::from(ERROR)
        }
    })
}

/// An error and its causes, each once. Some libraries repeat the cause in their own message.
fn describe(error: &anyhow::Error) -> String {
    let parts = error.chain().map(ToString::to_string);
    parts
        .reduce(|said, cause| if said.contains(&cause) { said } else { format!("{said}: {cause}") })
        .unwrap_or_default()
}

fn exit_code(is_good: bool) -> ExitCode {
    if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Ends when the process is asked to stop.
async fn terminated() -> Result<()> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        interrupt = tokio::signal::ctrl_c() => Ok(interrupt?),
    }
}
