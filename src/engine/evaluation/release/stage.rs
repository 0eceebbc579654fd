//! A Deliverable that follows another owner: it takes a release, is rendered from it, and judges it.

use jiff::Timestamp;

use super::store::{ReleaseStep, Write};
use super::upstream::Upstream;
use crate::api::{ConditionStatus, PendingRelease, Promotion, Reason, ReleasePhase, ReleaseStatus};
use crate::engine::evaluation::error::{Requeue, StepError};
use crate::engine::executor::Mode;
use crate::engine::journal::MetricEvent;
use crate::engine::program::{Chain, Node};
use crate::engine::release::{
    self, History, ReleaseInput, ReleaseRequest, StageHealth, StagePolicy, Step, StoredRelease, Trial, Verdict,
};
use crate::engine::status::{Event, EventReason, Failure, ResourceResult, shorten};

pub struct Stage {
    policy: StagePolicy,
    history: History,
    request: Option<ReleaseRequest>,
    pub input: ReleaseInput,
    /// The worst of the resources so far.
    health: StageHealth,
}

impl Stage {
    pub async fn begin(mut step: ReleaseStep<'_, '_>, policy: StagePolicy) -> Result<Self, StepError> {
        let request = ReleaseRequest::of(step.context.owner);
        let mut history = step.read_history().await?;
        // A rollout's plan is about its edit alone.
        if step.context.mode() != Mode::CacheOnly {
            move_on(&mut step, &policy, request.as_ref(), &mut history).await?;
        }
        step.tell_rollout_of_a_move(history.present());
        let Some(present) = history.present() else { return Err(waiting(&step, &policy, &history).into()) };
        let input = ReleaseInput::of(present);
        Ok(Self { policy, history, request, input, health: StageHealth::Healthy })
    }

    /// What a resource says while one before it is on its way may still be about the last release.
    pub fn see(&mut self, node: &Node, result: &ResourceResult, chain: &Chain, now: Timestamp) {
        if result.is_healthy(now) || matches!(self.health, StageHealth::Failed(_)) {
            return;
        }
        let is_believed = !result.is_doubted(now) && node.dependencies.iter().all(|earlier| chain.is_done(earlier));
        let error = result.failure().filter(|failure| failure.is_error()).map(|failure| &failure.message);
        let describe = |state: &str, cause: &str| {
            format!("resource [{}] {state}: {cause}", node.resource.name).trim_end_matches(": ").to_owned()
        };
        match error.or(result.applied.as_ref().and_then(|applied| applied.failure.as_ref())) {
            Some(cause) if is_believed => self.health = StageHealth::Failed(describe("has failed", cause)),
            _ if self.health == StageHealth::Healthy => {
                let health = result.applied.as_ref().map(|applied| &*applied.health.message);
                let cause = result.failure().map(|failure| &*failure.message).or(health).unwrap_or_default();
                self.health = StageHealth::Pending(describe("is not known to be healthy", cause));
            }
            _ => {}
        }
    }

    pub async fn conclude(mut self, mut step: ReleaseStep<'_, '_>) -> Result<(), Requeue> {
        let now = step.context.now();
        let deploying =
            self.history.present().filter(|present| present.status.phase == ReleasePhase::Deploying).cloned();
        if let Some((present, reported)) = deploying.zip(step.report.present.as_mut()) {
            let previous = &step.context.owner.status.conditions;
            match (Trial { policy: &self.policy, health: &self.health, previous, now: now.time }).judge(reported) {
                Verdict::Open(due) => step.progress.scheduler.requeue_at(now.instant_of(due)),
                Verdict::Verified => self.finish(&mut step, &present, None).await?,
                Verdict::Failed(cause) => self.finish(&mut step, &present, Some(shorten(&cause))).await?,
            }
        }
        step.tidy(&self.history, self.policy.history_limit, self.request.as_ref().map(|request| &*request.id)).await
    }

    /// Stores the verdict. What follows from it is for the next evaluation, which comes at once.
    async fn finish(
        &mut self,
        step: &mut ReleaseStep<'_, '_>,
        present: &StoredRelease,
        failure: Option<String>,
    ) -> Result<(), Requeue> {
        let now = step.context.now();
        let (delivery, stage) = (step.blueprint.name.clone(), present.status.stage);
        let (phase, event, metric_event) = match &failure {
            None => (
                ReleasePhase::Verified,
                Event::normal(EventReason::ReleaseVerified, format!("Verified {present}")),
                MetricEvent::ReleaseVerified {
                    delivery,
                    stage,
                    lead_time: now.time.duration_since(present.created_at).try_into().unwrap_or_default(),
                },
            ),
            Some(cause) => (
                ReleasePhase::Failed,
                Event::warning(
                    EventReason::Condition(Reason::ReleaseFailed),
                    format!("The {present} has failed: {cause}"),
                ),
                MetricEvent::ReleaseFailed { delivery, stage },
            ),
        };
        let message = failure.unwrap_or_default();
        let status = ReleaseStatus { phase, finished_at: Some(now.time), message, ..present.status.clone() };
        if step.write(Write::Update(present, status), Vec::new(), &mut self.history).await? {
            step.announce(event);
            step.progress.journal.metric_events.push(metric_event);
            step.progress.scheduler.requeue_at(now.instant);
        }
        Ok(())
    }
}

/// Takes the release that the stage should be on, as far as its account may read that.
async fn move_on(
    step: &mut ReleaseStep<'_, '_>,
    policy: &StagePolicy,
    request: Option<&ReleaseRequest>,
    history: &mut History,
) -> Result<(), Requeue> {
    let mut upstream = Upstream::read(step, policy).await?;
    let decide = |upstream: &Upstream| {
        release::decide(history, &upstream.history, request, (policy.promotion, policy.on_failure))
    };
    let mut decision = decide(&upstream);
    let copied = if let Step::Take(next) = &decision.step { Some(&next.to).filter(|_| !next.is_own) } else { None };
    if let Some(refused) = upstream.check_rights(step, policy, copied).await {
        upstream = refused;
        decision = decide(&upstream);
    }
    step.report.note(decision.trouble);
    step.carry_out(decision.step, history).await?;
    if policy.kubeconfig_secret.is_some() {
        step.report.pending = pending(step, &upstream, history);
    }
    step.report.upstream = Some(upstream.state);
    Ok(())
}

/// No command can see into another cluster, so the status says what waits there.
fn pending(step: &ReleaseStep, upstream: &Upstream, history: &History) -> Option<PendingRelease> {
    let Some(newest) = upstream.history.newest_verified() else {
        let last_known = step.context.owner.status.pending_release.as_deref().filter(|_| !upstream.is_known);
        return last_known.filter(|pending| !history.is_on(&pending.id)).cloned();
    };
    let is_newer = history.present().is_none_or(|present| newest.is_newer_than(present));
    is_newer.then(|| PendingRelease { id: newest.id.clone(), made_from: newest.made_from.clone() })
}

fn waiting(step: &ReleaseStep, policy: &StagePolicy, history: &History) -> Failure {
    let upstream = step.report.upstream.as_ref().filter(|state| state.status != ConditionStatus::True);
    let cause = match (history.lost(), upstream) {
        (Some(lost), _) => format!("the Release [{}] that it was on has been deleted: promote one", lost.name),
        (_, Some(state)) => state.message.clone(),
        _ if policy.promotion == Promotion::Manual => "it takes one with `platen release promote`".into(),
        _ => format!("{} has verified none", policy.upstream),
    };
    Failure::new(Reason::WaitingForRelease, format!("nothing is stamped or deleted until it has a release: {cause}"))
}
