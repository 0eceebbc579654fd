//! `platen diff`: the operator's own evaluation of each owner, with every action a dry run.

mod edit;
mod report;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::future::OptionFuture;
use indicatif::ProgressBar;
use serde_json::Value;

use edit::Affected;

use super::files::FileArgs;
use super::lint::Schemas;
use super::output::{Format, print};
use super::{ClusterArgs, YttArgs};
use crate::api::{API_VERSION, Condition, OwnerKind, Truth};
use crate::cluster::cache::{Cache, CacheSettings, MissPolicy};
use crate::cluster::{Client, Discovery};
use crate::engine::program::Catalog;
use crate::engine::status::ALL_HEALTHY;
use crate::engine::{Change, Interruption, Journal, Owner, OwnerState, evaluate};
use crate::executor::{DryRun, Holdings, Live, Services};
use crate::object::{OwnerKey, meta};

const AT_ONCE: usize = 8;
/// From this many owners on, listing each kind once costs less than reading each object.
const MANY_OWNERS: usize = 100;
/// An owner can stamp an owner, as a Workload does a Runnable.
const MAX_GENERATIONS: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// Look only at owners in this namespace [default: all]. It is also that of owners in files that name none
    #[arg(short, long)]
    namespace: Option<String>,
    /// Make the dry runs with your own rights, and not as each owner's service account
    #[arg(long)]
    as_self: bool,
    /// Print the changes as data
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    ytt: YttArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// What would happen to one owner.
#[derive(Default)]
struct Forecast {
    changes: Vec<Change>,
    /// A failure that the owner does not have now.
    failure: Option<String>,
    /// What it would wait for. Later resources may change once that has happened.
    awaits: Option<String>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut manifests = if args.files.paths.is_empty() { Vec::new() } else { args.files.load()? };
    let schemas = Schemas::new()?;
    let refusals: String =
        manifests.iter().flat_map(|manifest| schemas.check(manifest)).map(|finding| finding.describe()).collect();
    if !refusals.is_empty() {
        bail!("the API server would refuse the files:\n{}", refusals.trim_end());
    }
    manifests.retain(|manifest| manifest.is_ours());
    let client = args.cluster.connect().await?;
    let files = (!args.files.paths.is_empty()).then_some(&manifests[..]);
    let Affected { catalog, owners: mut pending, rollouts } =
        edit::affected(&client, files, args.namespace.as_deref()).await?;
    let services = services(client, &args, pending.len());

    let (progress, mut forecasts) = (ProgressBar::new(0), BTreeMap::<OwnerKey, Forecast>::new());
    for _ in 0..MAX_GENERATIONS {
        progress.inc_length(pending.len() as u64);
        let evaluations =
            futures::stream::iter(pending).map(|(kind, object)| foresee(&services, &catalog, Owner::new(kind, object)));
        let done: Vec<_> = evaluations.buffer_unordered(AT_ONCE).inspect(|_| progress.inc(1)).collect().await;
        pending = done.iter().flat_map(|(_, forecast)| &forecast.changes).filter_map(stamped_owner).collect();
        forecasts.extend(done);
    }
    progress.finish_and_clear();

    print(&match args.output {
        Some(format) => format.write(&report::data(&forecasts, &rollouts)),
        None => report::text(&forecasts, &rollouts),
    })?;
    let any = |has: fn(&Forecast) -> bool| forecasts.values().any(has);
    Ok(if any(|one| one.failure.is_some()) {
        super::ERROR.into()
    } else {
        super::verdict(!any(|one| !one.changes.is_empty()))
    })
}

fn services(client: Client, args: &Args, owners: usize) -> Services {
    let settings = CacheSettings {
        policy: if owners < MANY_OWNERS { MissPolicy::Direct } else { MissPolicy::Backfill },
        declared: Vec::new(),
        per_namespace: args.namespace.is_some(),
        keep: None,
        on_change: Arc::new(|_, _| {}),
    };
    Services {
        cache: Cache::new(client.clone(), settings),
        client,
        discovery: Discovery::default(),
        ytt: args.ytt.start(),
        watchlist: Arc::default(),
        reads: Default::default(),
        owners: Box::new(|_| None),
        live_interval: Duration::ZERO,
        terms: Default::default(),
        impersonates: !args.as_self,
    }
}

async fn foresee(services: &Services, catalog: &Catalog, owner: Owner) -> (OwnerKey, Forecast) {
    const TRIES: usize = 5;
    let (mut state, mut holdings, mut tries) = (OwnerState::default(), Holdings::default(), 0);
    let forecast = loop {
        let live = Live::new(services, &owner.id, &mut holdings, None);
        let evaluated = evaluate(&DryRun::new(&live), catalog, &owner, &mut state).await;
        let awaited = live.finish(&evaluated).awaited;
        match evaluated.status {
            Ok(status) => break forecast(evaluated.journal, &status.conditions, &owner.status.conditions),
            Err(Interruption::Wait | Interruption::NeedsFinalizer) => drop(OptionFuture::from(awaited).await),
            Err(Interruption::Retry { cause, .. }) if tries == TRIES => {
                break Forecast { failure: Some(cause), ..Forecast::default() };
            }
            Err(Interruption::Retry { at, .. }) => {
                tries += 1;
                tokio::time::sleep_until(at.unwrap_or_else(|| Instant::now() + Duration::from_millis(100)).into())
                    .await;
            }
        }
        // Nothing was written, so nothing may be remembered as written.
        state.forget_writes();
        state.unrecorded.clear();
    };
    (owner.id, forecast)
}

fn forecast(
    Journal { mut changes, postponed, .. }: Journal,
    conditions: &[Condition],
    current: &[Condition],
) -> Forecast {
    changes.extend(postponed);
    let about_stamping = conditions
        .iter()
        .filter(|condition| ![ALL_HEALTHY, "StampedObjectCondition", "Ready"].contains(&&*condition.kind));
    let is_news = |condition: &&Condition| {
        !current.iter().any(|old| (&old.kind, &old.reason) == (&condition.kind, &condition.reason))
    };
    let said = |status| {
        about_stamping
            .clone()
            .filter(is_news)
            .find(|condition| condition.status == status)
            .map(|condition| condition.message.clone())
    };
    Forecast { failure: said(Truth::False), awaits: said(Truth::Unknown).filter(|_| !changes.is_empty()), changes }
}

fn stamped_owner(change: &Change) -> Option<(OwnerKind, Value)> {
    let after = change
        .content
        .derive(|content| content.after.as_ref())
        .published()?
        .filter(|after| after["apiVersion"] == API_VERSION)?;
    Some((OwnerKind::named(meta::kind(after))?, after.clone()))
}
