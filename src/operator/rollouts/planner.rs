//! Works out this shard's part of a rollout's plan, in the background.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::OptionFuture;
use tokio_util::task::AbortOnDropHandle;
use tracing::info;

use crate::api::RolloutProgress;
use crate::engine::program::{Catalog, Program, Revision};
use crate::engine::rollout::{OwnerImpact, OwnerRolloutState, ShardPlan, describe_plan};
use crate::engine::{Requeue, plan_revision};
use crate::executor::{Live, WatchHandles};
use crate::object::{Key, OwnerKey};
use crate::operator::Context;
use crate::operator::blueprints::BlueprintReview;

/// This many owners are planned at once, which is enough for ytt to take them in batches.
const AT_ONCE: usize = 128;
const TRIES: usize = 3;
const RETRY_AFTER: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct RolloutPlanner {
    planning: Option<Planning>,
}

struct Planning {
    attempt: i64,
    outcome: Arc<OnceLock<ShardPlan>>,
    _task: AbortOnDropHandle<()>,
}

impl RolloutPlanner {
    /// Begins the plan that this attempt needs, and gives up one that is no longer needed.
    pub fn follow(
        &mut self,
        context: &Arc<Context>,
        BlueprintReview { catalog, blueprint, .. }: BlueprintReview,
        progress: &RolloutProgress,
        owners: &[Arc<OwnerRolloutState>],
    ) {
        let is_needed = ShardPlan::is_needed(progress);
        self.planning.take_if(|planning| planning.attempt != progress.attempt || !is_needed);
        if is_needed && self.planning.is_none() && catalog.revision(&progress.target).is_some() {
            let target = progress.target.clone();
            let owners = owners.iter().filter(|owner| owner.may_move_to(&target));
            let owners =
                owners.map(|owner| OwnerKey { kind: blueprint.served_kind(), key: owner.key.clone() }).collect();
            let outcome = Arc::new(OnceLock::new());
            let task =
                context.tasks.spawn(plan_shard(context.clone(), catalog.clone(), target, owners, outcome.clone()));
            self.planning = Some(Planning { attempt: progress.attempt, outcome, _task: AbortOnDropHandle::new(task) });
        }
    }

    pub fn plan(&self) -> Option<&ShardPlan> {
        self.planning.as_ref()?.outcome.get()
    }
}

async fn plan_shard(
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    target: String,
    owners: Vec<OwnerKey>,
    outcome: Arc<OnceLock<ShardPlan>>,
) {
    let Some(revision) = catalog.revision(&target) else { return };
    let began = Instant::now();
    let mut plan = ShardPlan::default();
    let impacts = owners.into_iter().map(|id| impact_on(&context, &catalog, revision, id));
    let mut impacts = futures::stream::iter(impacts).buffer_unordered(AT_ONCE);
    while let Some((key, impact)) = impacts.next().await {
        plan.add(key, impact);
        tokio::task::coop::consume_budget().await;
    }
    info!(revision = target, seconds = began.elapsed().as_secs_f32(), "planned: {}", describe_plan(&plan.counts));
    outcome.get_or_init(|| plan);
    context.triggers.review_blueprint(revision.owner_kind, &revision.spec.blueprint.name);
}

async fn impact_on(context: &Context, catalog: &Catalog, revision: &Revision, id: OwnerKey) -> (Key, OwnerImpact) {
    let impact = match revision.program() {
        Ok(program) => {
            let planned = context.supervisor.oversee(&mut false, plan_owner(context, catalog, program, &id)).await;
            planned.unwrap_or_else(|panicked| OwnerImpact::failing(&id.key, &panicked.to_string()))
        }
        Err(failure) => OwnerImpact::failing(&id.key, &failure.message),
    };
    (id.key, impact)
}

async fn plan_owner(context: &Context, catalog: &Catalog, program: &Program, id: &OwnerKey) -> OwnerImpact {
    let mut watch_handles = WatchHandles::default();
    let mut tries = 0;
    while tries < TRIES {
        let Some(snapshot) = context.registry().owner(id) else { return OwnerImpact::default() };
        let owner = context.read_owner(id.kind, &snapshot);
        let executor = Live::cache_only(&context.services, id, &mut watch_handles);
        let requeue = match plan_revision(&executor, catalog, program, &owner).await {
            Ok(plan) => return OwnerImpact::of(&plan, &owner),
            Err(requeue) => requeue,
        };
        // Many owners wait at once, so none keeps what it has parsed.
        drop(owner);
        if let Requeue::Wait = requeue {
            OptionFuture::from(executor.into_awaited()).await;
        } else {
            tries += 1;
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }
    OwnerImpact::unknown()
}
