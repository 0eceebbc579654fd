//! Works out this shard's part of a plan, in the background.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::OptionFuture;
use tokio::task::JoinHandle;
use tracing::info;

use crate::api::{Plan, Progress, RolloutStatus, Step};
use crate::engine::program::{Catalog, Program};
use crate::engine::rollout::{Standing, add_to_plan, describe_plan};
use crate::engine::{Forecast, Interruption, Owner, forecast};
use crate::executor::{Holdings, Live};
use crate::object::{Key, OwnerKey};
use crate::operator::Operator;

/// Enough for ytt to take them in batches.
const AT_ONCE: usize = 128;
const TRIES: usize = 3;

#[derive(Default)]
pub struct Planner {
    is_needed: bool,
    work: Option<Work>,
}

/// It is given up when it is dropped.
struct Work {
    attempt: i64,
    task: JoinHandle<()>,
    outcome: Arc<OnceLock<Outcome>>,
}

#[derive(Default)]
struct Outcome {
    plan: Plan,
    deletions: HashMap<Key, Vec<String>>,
}

impl Drop for Work {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Planner {
    /// Begins the plan that this status needs. No status says which deletions a plan foresaw, so after a restart
    /// one that had any is made again.
    pub fn follow(
        &mut self,
        operator: &Arc<Operator>,
        catalog: &Arc<Catalog>,
        stored: &RolloutStatus,
        shard: &str,
        owners: &[Arc<Standing>],
    ) {
        let progress = &stored.progress;
        let has_reported =
            stored.shards.iter().any(|it| it.name == shard && it.attempt == progress.attempt && it.plan.is_some());
        let is_under_way = progress.step != Step::Done && progress.stop.is_none();
        self.is_needed = is_under_way && progress.plan.as_ref().map_or(!has_reported, |plan| plan.deleted > 0);
        self.work.take_if(|work| work.attempt != progress.attempt || !is_under_way);
        if self.is_needed && self.work.is_none() && catalog.revision(&progress.target).is_some() {
            let (outcome, target) = (Arc::new(OnceLock::new()), progress.target.clone());
            let owners =
                owners.iter().filter(|owner| owner.may_move_to(&target)).map(|owner| owner.key.clone()).collect();
            let task =
                operator.errands.spawn(make_plan(operator.clone(), catalog.clone(), target, owners, outcome.clone()));
            self.work = Some(Work { attempt: progress.attempt, task, outcome });
        }
    }

    pub fn is_busy(&self) -> bool {
        self.is_needed && self.plan().is_none()
    }

    pub fn plan(&self) -> Option<&Plan> {
        self.work.as_ref()?.outcome.get().map(|outcome| &outcome.plan)
    }

    /// None where this plan deletes more than the one that was let through.
    pub fn foreseen(&self, owner: &Key, progress: &Progress) -> Vec<String> {
        let outcome = self.work.as_ref().and_then(|work| work.outcome.get());
        let agreed = outcome.filter(|it| progress.plan.as_ref().is_some_and(|plan| it.plan.deleted <= plan.deleted));
        agreed.and_then(|outcome| outcome.deletions.get(owner)).cloned().unwrap_or_default()
    }
}

async fn make_plan(
    operator: Arc<Operator>,
    catalog: Arc<Catalog>,
    target: String,
    owners: Vec<Key>,
    done: Arc<OnceLock<Outcome>>,
) {
    let Some(revision) = catalog.revision(&target) else { return };
    let (kind, began, mut outcome) = (revision.owner_kind, Instant::now(), Outcome::default());
    let each = owners.into_iter().map(|key| async {
        let id = OwnerKey { kind, key };
        let forecast = match revision.program() {
            Ok(program) => operator
                .supervisor
                .oversee(foresee(&operator, &catalog, program, &id))
                .await
                .map_err(|it| it.to_string()),
            Err(failure) => Err(failure.message),
        };
        (id.key, forecast)
    });
    let mut forecasts = futures::stream::iter(each).buffer_unordered(AT_ONCE);
    while let Some((key, forecast)) = forecasts.next().await {
        match forecast {
            Ok(Some(Forecast { plan, deletions, .. })) => {
                add_to_plan(&mut outcome.plan, &plan);
                outcome.deletions.extend((!deletions.is_empty()).then_some((key, deletions)));
            }
            Ok(None) => outcome.plan.unknown += 1,
            Err(cause) => add_to_plan(
                &mut outcome.plan,
                &Plan { failing: 1, failures: vec![format!("[{key}]: {cause}")], ..Plan::default() },
            ),
        }
        tokio::task::coop::consume_budget().await;
    }
    info!(revision = target, seconds = began.elapsed().as_secs_f32(), "planned: {}", describe_plan(&outcome.plan));
    done.get_or_init(|| outcome);
    operator.triggers.review_blueprint(kind, &revision.spec.blueprint.name);
}

/// `None` where each try ended early.
async fn foresee(operator: &Operator, catalog: &Catalog, program: &Program, id: &OwnerKey) -> Option<Forecast> {
    let Some(snapshot) = operator.triggers.owner(id) else { return Some(Forecast::default()) };
    let (owner, mut holdings, mut tries) = (Owner::new(id.kind, snapshot.value()), Holdings::default(), 0);
    while tries < TRIES {
        let live = Live::for_a_plan(&operator.services, id, &mut holdings);
        match forecast(&live, catalog, program, &owner).await {
            Ok(forecast) => return Some(forecast),
            Err(Interruption::Wait) => drop(OptionFuture::from(live.into_awaited()).await),
            Err(_) => {
                tries += 1;
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
    None
}
