//! Plans each owner with dry runs, and says how the outcome differs from what the owner has now.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::OptionFuture;
use indicatif::ProgressBar;
use serde_json::Value;

use crate::api::{Condition, ConditionStatus, OwnerKind, ResourceStatus, Status};
use crate::cluster::cache::{Cache, CacheSettings, MissPolicy};
use crate::cluster::{Client, Discovery, RemoteClusters};
use crate::engine::program::Catalog;
use crate::engine::{
    EvaluationOptions, Mode, ObjectChange, Owner, OwnerPlan, OwnerState, Requeue, ResourceGraph, plan_with_dry_runs,
};
use crate::executor::{Live, Services, WatchHandles};
use crate::object::{OwnerKey, meta};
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
    /// What it would wait for. Later resources may change once that has happened.
    pub awaits: Option<String>,
    /// The resources that read, at any remove, an output that changes or may, each with the resource that has it.
    pub downstream: BTreeMap<String, String>,
    /// The API version and kind of each object that it renders.
    pub kinds: Vec<(String, String)>,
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
        let services = self.services(owners.len());
        let progress = ProgressBar::new(0);
        let mut diffs = OwnerDiffs::new();
        for _ in 0..MAX_GENERATIONS {
            progress.inc_length(owners.len() as u64);
            let each = futures::stream::iter(owners)
                .map(|(kind, object)| diff_owner(&services, self.catalog, Owner::new(kind, object).restored()));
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

    fn services(&self, owners: usize) -> Services {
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
            owners: Box::new(|_| None),
            live_interval: Duration::ZERO,
            options: EvaluationOptions::immediate(Mode::DryRun),
            impersonates: !self.as_self,
        }
    }
}

async fn diff_owner(services: &Services, catalog: &Catalog, owner: Owner) -> (OwnerKey, OwnerDiff) {
    const TRIES: usize = 5;
    const PAUSE: Duration = Duration::from_millis(100);
    let mut state = OwnerState::default();
    let mut watch_handles = WatchHandles::default();
    let mut tries = 0;
    let diff = loop {
        let live = Live::new(services, &owner.id, &mut watch_handles, None);
        let plan = plan_with_dry_runs(&live, catalog, &owner, &mut state).await;
        let awaited = live.into_awaited();
        match plan {
            Ok(plan) => break OwnerDiff::new(plan, &owner.status),
            Err(Requeue::Wait | Requeue::NeedsFinalizer) => {
                OptionFuture::from(awaited).await;
            }
            Err(Requeue::Retry { cause, .. }) if tries == TRIES => {
                break OwnerDiff { failure: Some(cause), ..OwnerDiff::default() };
            }
            Err(Requeue::Retry { at, .. }) => {
                tries += 1;
                tokio::time::sleep_until(at.unwrap_or_else(|| Instant::now() + PAUSE).into()).await;
            }
        }
    };
    (owner.id, diff)
}

impl OwnerDiff {
    fn new(OwnerPlan { status: next, changes, rendered_resources, .. }: OwnerPlan, now: &Status) -> Self {
        let new_condition = |status| {
            let is_new = |condition: &&Condition| {
                now.conditions.get(&condition.kind).is_none_or(|old| old.reason != condition.reason)
            };
            let found = next.conditions.about_stamping().filter(is_new).find(|condition| condition.status == status);
            found.map(|condition| condition.message.clone())
        };
        let mut failure = new_condition(ConditionStatus::False);
        let stops_being_ready =
            now.conditions.readiness() == ConditionStatus::True && next.conditions.readiness() != ConditionStatus::True;
        // Where nothing is written, no controller will report anything new, so the owner would wait for ever.
        if failure.is_none() && changes.is_empty() && stops_being_ready {
            let cause = next.conditions.ready().map_or("", |ready| &ready.message);
            failure = Some(format!("it would stop being Ready: {cause}"));
        }
        let awaits = new_condition(ConditionStatus::Unknown).filter(|_| !changes.is_empty());
        let objects = rendered_resources.iter().filter_map(|rendered| rendered.object.as_ref().ok());
        let mut kinds: Vec<_> =
            objects.map(|object| (meta::api_version(object).into(), meta::kind(object).into())).collect();
        kinds.dedup();
        Self { failure, awaits, downstream: downstream(&changes, &next, now), kinds, changes }
    }
}

fn downstream(changes: &[ObjectChange], next: &Status, now: &Status) -> BTreeMap<String, String> {
    // For each resource whose outputs may change, this has the resource at which that begins.
    let mut origins = BTreeMap::<&str, &str>::new();
    let mut found = BTreeMap::new();
    for resource in ResourceGraph::of(next).in_order() {
        let inherited = resource.inputs.iter().find_map(|input| origins.get(&*input.name).copied());
        if let Some(origin) = inherited {
            found.insert(resource.name.clone(), origin.into());
        }
        if !resource.outputs.is_empty() && (inherited.is_some() || may_get_new_outputs(resource, changes, now)) {
            origins.insert(&resource.name, inherited.unwrap_or(&resource.name));
        }
    }
    found
}

/// An object whose spec is written may get new outputs from its controller, which no dry run shows.
fn may_get_new_outputs(resource: &ResourceStatus, changes: &[ObjectChange], now: &Status) -> bool {
    let Some(old) = now.resource(&resource.name) else { return false };
    let digests =
        |resource: &ResourceStatus| Vec::from_iter(resource.outputs.iter().map(|output| output.digest.clone()));
    let has_a_new_spec = |change: &ObjectChange| {
        let is_its_own =
            resource.stamped_objects().any(|(reference, _)| reference.object.to == change.object.object.to);
        is_its_own && change.paths.as_ref().is_none_or(|paths| paths.iter().any(|path| path.starts_with("/spec")))
    };
    digests(old) != digests(resource) || changes.iter().any(has_a_new_spec)
}

fn stamped_owner(change: &ObjectChange, catalog: &Catalog) -> Option<(OwnerKind, Value)> {
    let after = change.after.as_ref()?.published()?;
    Some((catalog.owner_kind(meta::api_version(after), meta::kind(after))?, after.clone()))
}
