//! Plans each owner with dry runs, and says how the outcome differs from what the owner has now.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::OptionFuture;
use indicatif::ProgressBar;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::outlook::{downstream, endless_wait};
use crate::api::{Condition, ConditionStatus, OwnerKind};
use crate::cli::files::PLACEHOLDER_UID;
use crate::cluster::cache::{Cache, CacheSettings, MissPolicy};
use crate::cluster::{Client, Discovery, RemoteClusters};
use crate::engine::program::Catalog;
use crate::engine::runs::is_run;
use crate::engine::{
    ChangeVerb, EvaluationOptions, Mode, ObjectChange, Owner, OwnerPlan, OwnerState, Requeue, plan_with_dry_runs,
    plan_with_estimates,
};
use crate::executor::{Live, Services, WatchHandles};
use crate::object::{OwnerKey, Tracked, meta};
use crate::ytt::Ytt;

const AT_ONCE: usize = 8;
/// From this many owners on, listing each kind once costs less than reading each object.
const MANY_OWNERS: usize = 100;
/// An owner can stamp an owner, as a Workload does a Runnable.
const MAX_GENERATIONS: usize = 4;

pub type OwnerDiffs = BTreeMap<OwnerKey, OwnerDiff>;

/// What would happen to one owner.
#[derive(Default)]
pub struct OwnerDiff {
    pub changes: Vec<ObjectChange>,
    /// A failure that the owner does not have now.
    pub failure: Option<String>,
    /// Why the user's own rights let only a part of it be checked.
    pub unchecked: Option<String>,
    /// Whether the user may send no dry run for it, so that its changes come from the plan alone.
    pub is_estimated: bool,
    /// What it would wait for. Later resources may change once that has happened.
    pub awaits: Option<String>,
    /// The resources that read, at any remove, an output that changes or may, each with the resource that has it.
    pub downstream: BTreeMap<String, String>,
    /// The API version and kind of each object that it renders.
    pub kinds: Vec<(String, String)>,
    /// All that its status would say is wrong.
    messages: Vec<String>,
}

pub struct Differ<'a> {
    pub client: &'a Client,
    pub catalog: &'a Catalog,
    pub ytt: Arc<Ytt>,
    /// Whether the user's rights may end at the owners' namespace.
    pub is_in_one_namespace: bool,
    /// Whether the dry runs have the user's own rights, and not those of each owner's account.
    pub as_self: bool,
}

impl Differ<'_> {
    pub async fn diff(&self, mut owners: Vec<(OwnerKind, Value)>) -> OwnerDiffs {
        let viewer = Viewer {
            with_dry_runs: self.services(owners.len(), !self.as_self),
            reading: self.services(owners.len(), false),
            name: OnceCell::new(),
            refused: Mutex::default(),
        };
        let progress = ProgressBar::new(0);
        let mut diffs = OwnerDiffs::new();
        for _ in 0..MAX_GENERATIONS {
            progress.inc_length(owners.len() as u64);
            let each = futures::stream::iter(owners)
                .map(|(kind, object)| viewer.diff(self.catalog, Owner::new(kind, object).restored()));
            let done: Vec<_> = each.buffer_unordered(AT_ONCE).inspect(|_| progress.inc(1)).collect().await;
            owners = done
                .iter()
                .flat_map(|(_, owner_diff)| &owner_diff.changes)
                .filter_map(|change| stamped_owner(change, self.catalog))
                .collect();
            diffs.extend(done);
        }
        progress.finish_and_clear();
        diffs
    }

    fn services(&self, owners: usize, impersonates: bool) -> Services {
        let settings = CacheSettings {
            policy: if owners < MANY_OWNERS { MissPolicy::Direct } else { MissPolicy::Backfill },
            declared: Vec::new(),
            per_namespace: self.is_in_one_namespace,
            keep: None,
            on_change: Arc::new(|_, _| {}),
        };
        Services {
            cache: Cache::new(self.client.clone(), settings),
            client: self.client.clone(),
            discovery: Discovery::default(),
            ytt: self.ytt.clone(),
            watchlist: Arc::default(),
            reads: Default::default(),
            remotes: RemoteClusters::none(),
            large: Default::default(),
            spare_requests: Default::default(),
            owners: Box::new(|_| None),
            live_interval: Duration::ZERO,
            options: EvaluationOptions::immediate(Mode::DryRun),
            impersonates,
        }
    }
}

/// The user, who may have fewer rights than the operator. That is no fault of any owner.
struct Viewer {
    with_dry_runs: Services,
    reading: Services,
    name: OnceCell<Option<String>>,
    /// The namespaces in which the user has been refused a dry run.
    refused: Mutex<HashSet<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    DryRuns,
    Estimates,
}

impl Viewer {
    async fn diff(&self, catalog: &Catalog, owner: Owner) -> (OwnerKey, OwnerDiff) {
        if !self.refused.lock().contains(owner.namespace()) {
            let diff = diff_owner(&self.with_dry_runs, catalog, &owner, Method::DryRuns).await;
            if self.own_refusal(&diff).await.is_none() {
                return (owner.id, diff);
            }
            self.refused.lock().insert(owner.namespace().into());
        }
        let mut diff = diff_owner(&self.reading, catalog, &owner, Method::Estimates).await;
        if let Some(refusal) = self.own_refusal(&diff).await {
            // What could not be read looks as if it had gone.
            diff.changes.retain(|change| change.verb != ChangeVerb::Deleted);
            diff = OwnerDiff { unchecked: Some(refusal), failure: None, awaits: None, ..diff };
        }
        (owner.id, diff)
    }

    /// The server names the user whom it refuses, and that is all that tells the user from an owner's account.
    async fn own_refusal(&self, diff: &OwnerDiff) -> Option<String> {
        let refusals = Vec::from_iter(diff.messages.iter().filter(|message| message.contains("\" cannot ")));
        refusals.first()?;
        let name = self.name.get_or_init(async || self.reading.client.who_am_i().await.ok()).await.as_ref()?;
        let subject = format!("User \"{name}\" cannot ");
        refusals.iter().find_map(|message| Some(message[message.find(&subject)?..].into()))
    }
}

async fn diff_owner(services: &Services, catalog: &Catalog, owner: &Owner, method: Method) -> OwnerDiff {
    const TRIES: usize = 5;
    const PAUSE: Duration = Duration::from_millis(100);
    let mut state = OwnerState::default();
    let mut watch_handles = WatchHandles::default();
    let mut tries = 0;
    loop {
        let live = Live::new(services, &owner.id, &mut watch_handles, None);
        let plan = match method {
            Method::DryRuns => plan_with_dry_runs(&live, catalog, owner, &mut state).await,
            Method::Estimates => plan_with_estimates(&live, catalog, owner).await,
        };
        let awaited = live.into_awaited();
        match plan {
            Ok(plan) => break OwnerDiff::new(plan, owner, method == Method::Estimates),
            Err(Requeue::Wait | Requeue::NeedsFinalizer) => {
                OptionFuture::from(awaited).await;
            }
            Err(Requeue::Retry { cause, .. }) if tries == TRIES => {
                break OwnerDiff { messages: vec![cause.clone()], failure: Some(cause), ..OwnerDiff::default() };
            }
            Err(Requeue::Retry { at, .. }) => {
                tries += 1;
                tokio::time::sleep_until(at.unwrap_or_else(|| Instant::now() + PAUSE).into()).await;
            }
        }
    }
}

impl OwnerDiff {
    fn new(plan: OwnerPlan, owner: &Owner, is_estimated: bool) -> Self {
        let OwnerPlan { status: next, mut changes, rendered_resources, is_inconclusive, .. } = plan;
        let now = &owner.status;
        let new_condition = |status| {
            let is_new = |condition: &&Condition| {
                now.conditions.get(&condition.kind).is_none_or(|old| old.reason != condition.reason)
            };
            let found = next.conditions.about_stamping().filter(is_new).find(|condition| condition.status == status);
            found.map(|condition| condition.message.clone())
        };
        let lacks_only_an_estimate = is_estimated && is_inconclusive && !changes.is_empty();
        let failure = new_condition(ConditionStatus::False).filter(|_| !lacks_only_an_estimate);
        let failure = failure.or_else(|| endless_wait(&changes, &next, now, is_estimated));
        let awaits = new_condition(ConditionStatus::Unknown).filter(|_| !changes.is_empty() && failure.is_none());
        let objects = rendered_resources.iter().filter_map(|rendered| rendered.object.as_ref().ok());
        let mut kinds: Vec<_> =
            objects.map(|object| (meta::api_version(object).into(), meta::kind(object).into())).collect();
        kinds.dedup();
        let conditions = next.resources.iter().flat_map(|it| it.conditions.iter()).chain(next.conditions.iter());
        let messages = conditions.filter(|it| it.status != ConditionStatus::True).map(|it| it.message.clone());
        let messages = messages.chain(next.orphans.iter().map(|orphan| orphan.message.clone())).collect();
        let downstream = downstream(&changes, &next, now);
        let mut diff = Self { failure, awaits, downstream, kinds, messages, is_estimated, ..Self::default() };
        if owner.uid() == PLACEHOLDER_UID {
            hide_run_names(&mut changes, &mut diff.awaits);
        }
        Self { changes, ..diff }
    }
}

/// A run's name is made from its owner's UID, which a new owner does not have yet.
fn hide_run_names(changes: &mut [ObjectChange], awaits: &mut Option<String>) {
    for change in changes {
        let run = change.after.as_ref().map(Tracked::expose).filter(|it| is_run(it));
        if let Some(prefix) = run.and_then(|run| run["metadata"]["generateName"].as_str()) {
            let pattern = format!("{prefix}*");
            let guess = std::mem::replace(&mut change.object.object.to.name, pattern.clone());
            *awaits = awaits.as_ref().map(|text| text.replace(&guess, &pattern));
        }
    }
}

fn stamped_owner(change: &ObjectChange, catalog: &Catalog) -> Option<(OwnerKind, Value)> {
    let after = change.after.as_ref()?.published()?;
    Some((catalog.owner_kind(meta::api_version(after), meta::kind(after))?, after.clone()))
}
