//! The command line. This is the edge: errors end here, as text and an exit status.

mod install;
mod run;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::cluster::Client;
use crate::duration;

/// The exit status of an error. 1 is for a verdict: findings, failed tests, differences.
const ERROR: u8 = 2;

/// A supply-chain operator that writes only when something would really change
#[derive(Parser)]
#[command(name = "platen", version)]
enum Command {
    /// Run the operator
    Run(Box<run::Args>),
    /// Print the CustomResourceDefinitions
    Crds(install::CrdsArgs),
    /// Print a complete install: the CRDs, the operator and its rights
    Manifests(install::ManifestsArgs),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's own account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context in the kubeconfig [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// How long to wait for the API server to answer one request
    #[arg(long, value_name = "DURATION", default_value = "35s", value_parser = duration::parse)]
    request_timeout: Duration,
}

#[derive(clap::Args)]
struct YttArgs {
    /// The ytt program
    #[arg(long, value_name = "FILE", default_value = "ytt", help_heading = "Options")]
    ytt_path: PathBuf,
}

impl ClusterArgs {
    async fn connect(&self) -> Result<Client> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path).with_context(|| format!("cannot read {}", path.display()))?;
                kube::Config::from_custom_kubeconfig(file, &options).await?
            }
            (None, Some(_)) => kube::Config::from_kubeconfig(&options).await?,
            (None, None) => {
                kube::Config::infer().await.context("cannot find a cluster: set KUBECONFIG or --kubeconfig")?
            }
        };
        Client::new(config, self.request_timeout).context("cannot set up a client for the cluster")
    }
}

pub async fn main() -> ExitCode {
    let done = |()| ExitCode::SUCCESS;
    let result = match Command::parse() {
        Command::Run(args) => run::run(*args).await.map(done),
        Command::Crds(args) => install::crds(&args).map(done),
        Command::Manifests(args) => install::manifests(&args).map(done),
    };
    result.unwrap_or_else(|error| match error.downcast_ref::<std::io::Error>() {
        // As under `| head`.
        Some(error) if error.kind() == std::io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        _ => {
            eprintln!("error: {error:#}");
            ExitCode::from(ERROR)
        }
    })
}

/// Like `print!`, which would panic on a closed pipe.
fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    Ok(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())?)
}

fn allows_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
