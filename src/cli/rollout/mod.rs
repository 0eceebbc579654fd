//! `platen rollout`: what a blueprint's rollout is doing, and commands to it. All of it has the user's own rights.

mod history;
mod list;
mod status;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap_complete::ArgValueCandidates;
use serde_json::Value;

use super::output::{Format, print, printable};
use super::server::Server;
use super::{ClusterArgs, completion};
use crate::api::{BlueprintStatus, OwnerKind, RolloutStatus, RolloutStep};
use crate::cluster::{Client, WriteMode};
use crate::engine::program::Revision;
use crate::engine::rollout::RolloutCommand;
use crate::inspect::Objects;
use crate::inspect::rollout::revisions;
use crate::object::{Key, Kind, Version, meta, parse_content};

const POLL: Duration = Duration::from_millis(250);
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(10);

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List the supply chains and deliveries that have a rollout, with how far each is
    List {
        /// Print them as data
        #[arg(short, long)]
        output: Option<Format>,
        #[command(flatten)]
        cluster: ClusterArgs,
    },
    /// Show the waves, the counts, the plan and the failing owners
    Status {
        #[command(flatten)]
        target: BlueprintArgs,
        /// Follow it, and exit with 0 when the latest edit has reached every owner, or 1 when it will not
        #[arg(short, long)]
        watch: bool,
        #[command(flatten)]
        ending: status::Ending,
        /// Print status.rollout as data
        #[arg(short, long, conflicts_with = "watch")]
        output: Option<Format>,
    },
    /// List the revisions, with their age and owners
    History {
        #[command(flatten)]
        target: BlueprintArgs,
        /// Show what each one changed
        #[arg(long)]
        diff: bool,
    },
    /// Let no more owners move
    Pause(BlueprintArgs),
    /// Go on after a pause, or try a halted or rolled-back target again
    Resume(BlueprintArgs),
    /// Pass the one gate that is waiting, for this target only
    Approve {
        #[command(flatten)]
        target: BlueprintArgs,
        /// The revision that you mean. It is refused if another is the target [default: the target]
        revision: Option<String>,
    },
    /// Return every owner to the stable revision, or after a complete rollout, to the one before
    Undo {
        #[command(flatten)]
        target: BlueprintArgs,
        /// Return to this revision instead. It becomes stable
        #[arg(long, value_name = "REVISION")]
        to: Option<String>,
    },
    /// Stop waiting for a shard that is no longer run
    Forget {
        #[command(flatten)]
        target: BlueprintArgs,
        /// The shard's name, as `status` shows it
        shard: String,
    },
}

#[derive(clap::Args)]
pub struct BlueprintArgs {
    /// A supply chain or a delivery: NAME, or where both have that name, csc/NAME or cd/NAME
    #[arg(add = ArgValueCandidates::new(completion::blueprints))]
    blueprint: String,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// A blueprint that has a `rollout`, as it was last read.
struct RolloutBlueprint {
    client: Client,
    kind: OwnerKind,
    object: Value,
}

pub async fn run(verb: Verb) -> Result<ExitCode> {
    match verb {
        Verb::List { output, cluster } => list::show(&cluster.connect().await?, output).await,
        Verb::Status { target, watch: true, ending, .. } => {
            return status::watch(RolloutBlueprint::find(target).await?, &ending).await;
        }
        Verb::Status { target, output, .. } => status::show(&RolloutBlueprint::find(target).await?, output).await,
        Verb::History { target, diff } => history::show(&RolloutBlueprint::find(target).await?, diff).await,
        Verb::Pause(target) => give(target, |_| RolloutCommand::Pause).await,
        Verb::Resume(target) => give(target, |_| RolloutCommand::Resume).await,
        Verb::Approve { target, revision } => {
            give(target, |status| RolloutCommand::Approve(revision.unwrap_or_else(|| status.progress.target.clone())))
                .await
        }
        Verb::Undo { target, to } => give(target, |_| RolloutCommand::Undo(to)).await,
        Verb::Forget { target, shard } => give(target, |_| RolloutCommand::Forget(shard)).await,
    }?;
    Ok(ExitCode::SUCCESS)
}

async fn give(target: BlueprintArgs, command: impl FnOnce(&RolloutStatus) -> RolloutCommand) -> Result<()> {
    let mut rollout_blueprint = RolloutBlueprint::find(target).await?;
    let mut status = rollout_blueprint.rollout()?;
    let command = command(&status);
    if command == RolloutCommand::Undo(None) {
        // The operator may not have seen the latest edit yet, and that is the one to undo.
        match status::pending_edit(&rollout_blueprint, &status).await {
            Some(Ok(revision)) => status.pending = Some(revision),
            Some(Err(cause)) if status.progress.step == RolloutStep::Done => {
                bail!(
                    "cannot undo: the latest edit has made no revision, so no owner has it: {cause}. To go further back, give --to"
                )
            }
            _ => {}
        }
    }
    let revisions =
        if matches!(command, RolloutCommand::Undo(_)) { rollout_blueprint.revisions().await? } else { Vec::new() };
    command.check(&status, &Vec::from_iter(&revisions)).with_context(|| format!("cannot {command}"))?;
    let (text, patch) = command.as_patch(&rollout_blueprint.object, status.progress.serial, jiff::Timestamp::now());
    rollout_blueprint.annotate(&patch).await?;
    if let Some(earlier) = RolloutCommand::pending(&rollout_blueprint.object, &status.progress) {
        eprintln!("{}", printable(&format!("warning: this replaces [{earlier}], which no operator had taken")));
    }
    let began = Instant::now();
    while began.elapsed() < ACKNOWLEDGEMENT {
        tokio::time::sleep(POLL).await;
        rollout_blueprint.refresh().await?;
        if let Some(now) =
            rollout_blueprint.rollout().ok().filter(|it| it.progress.last_command.as_ref() == Some(&text))
        {
            return print(&printable(&format!("{}: {}\n", now.phase, now.message)));
        }
    }
    print("The command is stored, and no operator has carried it out yet. A later command would replace it.\n")
}

impl RolloutBlueprint {
    async fn find(BlueprintArgs { blueprint, cluster }: BlueprintArgs) -> Result<Self> {
        let client = cluster.connect().await?;
        let (given, name) =
            blueprint.split_once('/').map_or((None, &*blueprint), |(kind, name)| (Some(kind.to_lowercase()), name));
        let is_meant = |kind: &OwnerKind| {
            let own = Kind::own(kind.blueprint_kind());
            given
                .as_ref()
                .is_none_or(|it| [&*own.name.to_lowercase(), &own.plural, kind.blueprint_short_name()].contains(&&**it))
        };
        let mut found = Vec::new();
        let mut refusal = None;
        for kind in OwnerKind::CHAINED.into_iter().filter(is_meant) {
            let own = Kind::own(kind.blueprint_kind());
            match client.get(&own, &Key::cluster_scoped(name), Version::ANY).await {
                Ok(json) => found.extend(json.map(|json| (kind, parse_content(&json, &own)))),
                Err(error) => refusal = Some(error),
            }
        }
        let exists = !found.is_empty();
        found.retain(|(_, object)| object["spec"].get("rollout").is_some());
        match (found.pop(), refusal) {
            (Some(_), _) if !found.is_empty() => {
                bail!("a supply chain and a delivery are called [{name}]: say csc/{name} or cd/{name}")
            }
            (Some((kind, object)), _) => Ok(Self { client, kind, object }),
            (None, _) if exists => bail!("[{name}] has no spec.rollout, so its edits reach every owner at once"),
            (None, Some(error)) => Err(error).with_context(|| format!("cannot read [{blueprint}]")),
            (None, None) => bail!("no supply chain or delivery is called [{blueprint}]"),
        }
    }

    fn name(&self) -> &str {
        meta::name(&self.object)
    }

    /// Whether its status is about its current spec.
    fn is_observed(&self) -> bool {
        self.object["status"]["observedGeneration"] == self.object["metadata"]["generation"]
    }

    async fn refresh(&mut self) -> Result<()> {
        let kind = Kind::own(self.kind.blueprint_kind());
        let key = meta::key(&self.object);
        self.object =
            Server::new(&self.client).get(&kind, &key).await.with_context(|| format!("cannot read [{key}]"))?;
        Ok(())
    }

    fn rollout(&self) -> Result<RolloutStatus> {
        let status = BlueprintStatus::of(&self.object);
        let cause = status.conditions.ready().map_or("", |ready| &ready.message);
        let cause = if cause.is_empty() { "is the operator running?" } else { cause };
        status.rollout.as_deref().cloned().with_context(|| format!("[{}] has no revision yet: {cause}", self.name()))
    }

    async fn revisions(&self) -> Result<Vec<Revision>> {
        revisions(&Server::new(&self.client), self.kind, self.name()).await.context("cannot list revisions")
    }

    async fn annotate(&self, patch: &[Value]) -> Result<()> {
        match self
            .client
            .patch(&Kind::own(self.kind.blueprint_kind()), &meta::key(&self.object), &patch, WriteMode::Real)
            .await
        {
            Err(error) if error.code() == Some(422) => bail!(RolloutCommand::OVERTAKEN),
            reply => reply.map(drop).with_context(|| format!("cannot annotate [{}]", self.name())),
        }
    }
}
