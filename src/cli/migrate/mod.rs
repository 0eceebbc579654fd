//! `platen migrate`: from Cartographer, and back. Every step can be repeated.

mod check;
mod cluster;
mod finish;
mod kapp;
mod revert;
mod rights;
mod start;

use std::process::ExitCode;

use anyhow::Result;

use super::{ClusterArgs, YttArgs, exit_code};
use crate::object::Key;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List what would change, run again or fail, and print the missing rights as YAML. It writes nothing
    Check {
        #[command(flatten)]
        ytt: YttArgs,
        #[command(flatten)]
        cluster: ClusterArgs,
    },
    /// Save what is replaced, stop Cartographer, and start Platen
    Start {
        /// The operator's image
        #[arg(long, value_name = "REF", required_unless_present = "no_operator")]
        image: Option<String>,
        /// Install only the CRDs, where Helm or GitOps is to bring the operator
        #[arg(long, conflicts_with = "image")]
        no_operator: bool,
        /// Go on though `check` has findings
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        ytt: YttArgs,
        #[command(flatten)]
        cartographer: CartographerArgs,
    },
    /// Stop Platen, and put Cartographer back as it was
    Revert {
        /// Go on though objects would lose fields that Cartographer does not have, or owners are paused or pinned
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        cartographer: CartographerArgs,
    },
    /// Remove Cartographer for good, and leave the CRDs and all that was stamped. There is no `revert` after this
    Finish {
        /// Only list what would be changed
        #[arg(long)]
        dry_run: bool,
        /// Go on though no Deployment of Platen is available
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        cartographer: CartographerArgs,
    },
}

#[derive(clap::Args)]
pub struct CartographerArgs {
    /// Cartographer's Deployment
    #[arg(long, value_name = "NAMESPACE/NAME", default_value = "cartographer-system/cartographer-controller", value_parser = deployment)]
    cartographer: Key,
    #[command(flatten)]
    cluster: ClusterArgs,
}

fn deployment(text: &str) -> Result<Key, &'static str> {
    let parts = text.split_once('/').filter(|(namespace, name)| !(namespace.is_empty() || name.is_empty()));
    parts.map(|(namespace, name)| Key::new(namespace, name)).ok_or("expected NAMESPACE/NAME")
}

pub async fn run(verb: Verb) -> Result<ExitCode> {
    let is_done = match verb {
        Verb::Check { ytt, cluster } => check::run(&cluster.connect().await?, &ytt).await?,
        Verb::Start { image, force, ytt, cartographer, .. } => {
            start::run(&cartographer.connect().await?, image.as_deref(), force, &ytt).await?
        }
        Verb::Finish { dry_run, force, cartographer } => {
            finish::run(&cartographer.connect().await?, dry_run, force).await?
        }
        Verb::Revert { force, cartographer } => revert::run(&cartographer.connect().await?, force).await?,
    };
    Ok(exit_code(is_done))
}
