//! The operator's own evaluation of owners, with every action a dry run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::OptionFuture;
use indicatif::ProgressBar;
use serde_json::Value;

use crate::api::{API_VERSION, Condition, ConditionStatus, OwnerKind, ResourceStatus, Status};
use crate::cluster::cache::{Cache, CacheSettings, MissPolicy};
use crate::cluster::{Client, Discovery};
use crate::engine::program::Catalog;
use crate::engine::status::ALL_HEALTHY;
use crate::engine::{Journal, ObjectChange, Owner, OwnerState, Requeue, evaluate};
use crate::executor::{DryRun, Live, Services, WatchHandles};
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
    pub async fn foresee(&self, mut owners: Vec<(OwnerKind, Value)>) -> OwnerDiffs {
        let (services, progress, mut forecasts) = (self.services(owners.len()), ProgressBar::new(0), OwnerDiffs::new());
        for _ in 0..MAX_GENERATIONS {
            progress.inc_length(owners.len() as u64);
            let each = futures::stream::iter(owners)
                .map(|(kind, object)| foresee(&services, self.catalog, Owner::new(kind, object).restored()));
            let done: Vec<_> = each.buffer_unordered(AT_ONCE).inspect(|_| progress.inc(1)).collect().await;
            owners = done.iter().flat_map(|(_, forecast)| &forecast.changes).filter_map(stamped_owner).collect();
            forecasts.extend(done);
        }
        progress.finish_and_clear();
        forecasts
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
            large: Default::default(),
            owners: Box::new(|_| None),
            live_interval: Duration::ZERO,
            options: Default::default(),
            impersonates: !self.as_self,
        }
    }
}

async fn foresee(services: &Services, catalog: &Catalog, owner: Owner) -> (OwnerKey, OwnerDiff) {
    const TRIES: usize = 5;
    let (mut state, mut watch_handles, mut tries) = (OwnerState::default(), WatchHandles::default(), 0);
    let forecast = loop {
        let live = Live::new(services, &owner.id, &mut watch_handles, None);
        let evaluated = evaluate(&DryRun::new(&live), catalog, &owner, &mut state).await;
        let awaited = live.finish(&evaluated).awaited;
        match evaluated.status {
            Ok(status) => break forecast(evaluated.journal, &status, &owner.status),
            Err(Requeue::Wait | Requeue::NeedsFinalizer) => drop(OptionFuture::from(awaited).await),
            Err(Requeue::Retry { cause, .. }) if tries == TRIES => {
                break OwnerDiff { failure: Some(cause), ..OwnerDiff::default() };
            }
            Err(Requeue::Retry { at, .. }) => {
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
    Journal { mut changes, postponed, rendered_resources, .. }: Journal,
    next: &Status,
    now: &Status,
) -> OwnerDiff {
    let (conditions, current) = (&next.conditions, &now.conditions);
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
    let rendered = rendered_resources.iter().filter_map(|rendered_resource| rendered_resource.object.as_ref().ok());
    let mut kinds = Vec::from_iter(rendered.map(|it| (meta::text(&it["apiVersion"]).into(), meta::kind(it).into())));
    kinds.dedup();
    let awaits = said(ConditionStatus::Unknown).filter(|_| !changes.is_empty());
    // Where nothing is written, no controller will report anything new, so the owner would wait for ever.
    let ready = |status: &Status| status.condition("Ready").cloned().unwrap_or_default();
    let is_lost =
        changes.is_empty() && ready(now).status == ConditionStatus::True && ready(next).status != ConditionStatus::True;
    let failure = said(ConditionStatus::False)
        .or_else(|| is_lost.then(|| format!("it would stop being Ready: {}", ready(next).message)));
    OwnerDiff { failure, awaits, downstream: downstream(&changes, next, now), kinds, changes }
}

/// An object whose spec is written may get new outputs from its controller, which no dry run shows.
fn downstream(changes: &[ObjectChange], next: &Status, now: &Status) -> BTreeMap<String, String> {
    let (mut origins, mut found) = (BTreeMap::<&str, &str>::new(), BTreeMap::new());
    let digests = |resource: &ResourceStatus| Vec::from_iter(resource.outputs.iter().map(|it| it.digest.clone()));
    for resource in &next.resources {
        let inherited = resource.inputs.iter().find_map(|input| origins.get(&*input.name).copied());
        found.extend(inherited.map(|origin| (resource.name.clone(), origin.into())));
        let has_a_new_spec = |change: &ObjectChange| {
            let is_its_own =
                resource.stamped_objects().any(|(reference, _)| reference.object.to == change.object.object.to);
            is_its_own && change.paths.as_ref().is_none_or(|paths| paths.iter().any(|path| path.starts_with("/spec")))
        };
        let may_differ = now
            .resource(&resource.name)
            .is_some_and(|old| digests(old) != digests(resource) || changes.iter().any(has_a_new_spec));
        origins.extend(
            inherited
                .or(may_differ.then_some(&resource.name))
                .filter(|_| !resource.outputs.is_empty())
                .map(|it| (&*resource.name, it)),
        );
    }
    found
}

fn stamped_owner(change: &ObjectChange) -> Option<(OwnerKind, Value)> {
    let after = change.after.as_ref()?.published().filter(|after| after["apiVersion"] == API_VERSION)?;
    Some((OwnerKind::named(meta::kind(after))?, after.clone()))
}
