//! Works out this shard's part of a plan, in the background.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::OptionFuture;
use tokio::task::JoinHandle;
use tracing::info;

use crate::api::{RolloutPlan, RolloutProgress};
use crate::engine::program::{Catalog, Program};
use crate::engine::rollout::{OwnerRolloutState, ShardPlan, describe_plan};
use crate::engine::{OwnerPlan, Requeue, forecast};
use crate::executor::{Live, WatchHandles};
use crate::object::{Key, OwnerKey};
use crate::operator::Operator;

/// Enough for ytt to take them in batches.
const AT_ONCE: usize = 128;
const TRIES: usize = 3;

#[derive(Default)]
pub struct RolloutPlanner {
    work: Option<Work>,
}

/// It is given up when it is dropped.
struct Work {
    attempt: i64,
    task: JoinHandle<()>,
    outcome: Arc<OnceLock<ShardPlan>>,
}

impl Drop for Work {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl RolloutPlanner {
    /// Begins the plan that this attempt needs.
    pub fn follow(
        &mut self,
        operator: &Arc<Operator>,
        catalog: &Arc<Catalog>,
        progress: &RolloutProgress,
        owners: &[Arc<OwnerRolloutState>],
    ) {
        let is_needed = ShardPlan::is_needed(progress);
        self.work.take_if(|work| work.attempt != progress.attempt || !is_needed);
        if is_needed && self.work.is_none() && catalog.revision(&progress.target).is_some() {
            let (outcome, target) = (Arc::new(OnceLock::new()), progress.target.clone());
            let owners =
                owners.iter().filter(|owner| owner.may_move_to(&target)).map(|owner| owner.key.clone()).collect();
            let task =
                operator.tasks.spawn(make_plan(operator.clone(), catalog.clone(), target, owners, outcome.clone()));
            self.work = Some(Work { attempt: progress.attempt, task, outcome });
        }
    }

    pub fn plan(&self) -> Option<&ShardPlan> {
        self.work.as_ref()?.outcome.get()
    }
}

async fn make_plan(
    operator: Arc<Operator>,
    catalog: Arc<Catalog>,
    target: String,
    owners: Vec<Key>,
    done: Arc<OnceLock<ShardPlan>>,
) {
    let Some(revision) = catalog.revision(&target) else { return };
    let (kind, began, mut outcome) = (revision.owner_kind, Instant::now(), ShardPlan::default());
    let each = owners.into_iter().map(|key| async {
        let id = OwnerKey { kind, key };
        let forecast = match revision.program() {
            Ok(program) => operator
                .supervisor
                .oversee(&mut false, foresee(&operator, &catalog, program, &id))
                .await
                .map_err(|it| it.to_string()),
            Err(failure) => Err(failure.message),
        };
        (id.key, forecast)
    });
    let mut forecasts = futures::stream::iter(each).buffer_unordered(AT_ONCE);
    while let Some((key, forecast)) = forecasts.next().await {
        let counted = |plan| OwnerPlan { plan, ..OwnerPlan::default() };
        let forecast = match forecast {
            Ok(forecast) => forecast.unwrap_or_else(|| counted(RolloutPlan { unknown: 1, ..RolloutPlan::default() })),
            Err(cause) => counted(RolloutPlan {
                failing: 1,
                failures: vec![format!("[{key}]: {cause}")],
                ..RolloutPlan::default()
            }),
        };
        outcome.add(key, forecast);
        tokio::task::coop::consume_budget().await;
    }
    info!(revision = target, seconds = began.elapsed().as_secs_f32(), "planned: {}", describe_plan(&outcome.counts));
    done.get_or_init(|| outcome);
    operator.triggers.review_blueprint(kind, &revision.spec.blueprint.name);
}

/// `None` where each try ended early.
async fn foresee(operator: &Operator, catalog: &Catalog, program: &Program, id: &OwnerKey) -> Option<OwnerPlan> {
    let (mut watch_handles, mut tries) = (WatchHandles::default(), 0);
    while tries < TRIES {
        let Some(snapshot) = operator.triggers.owner(id) else { return Some(OwnerPlan::default()) };
        let (owner, live) =
            (operator.read_owner(id.kind, &snapshot), Live::for_a_plan(&operator.services, id, &mut watch_handles));
        let outcome = forecast(&live, catalog, program, &owner).await;
        // Many wait at once, so none keeps what it has parsed.
        drop(owner);
        match outcome {
            Ok(forecast) => return Some(forecast),
            Err(Requeue::Wait) => drop(OptionFuture::from(live.into_awaited()).await),
            Err(_) => {
                tries += 1;
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
    None
}
