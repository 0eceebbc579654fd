//! An owner whose blueprint has a `release`: it makes one for each finished change, and can be held on an earlier one.

use jiff::Timestamp;

use super::store::{ReleaseStep, Write};
use crate::api::{OnReleaseFailure, Promotion, ReleasePhase, ReleasePolicy, ReleaseSpec, ReleaseStatus};
use crate::engine::evaluation::error::Requeue;
use crate::engine::executor::Mode;
use crate::engine::journal::MetricEvent;
use crate::engine::lineage::Lineage;
use crate::engine::precondition;
use crate::engine::program::{Chain, Node, Outputs};
use crate::engine::release::{self, Decision, History, MoveCause, ReleaseRequest, Step};
use crate::engine::status::{Event, EventReason, ResourceResult};

pub struct Maker<'a> {
    policy: &'a ReleasePolicy,
    /// This is absent where the Releases cannot be read.
    history: Option<History>,
    request: Option<ReleaseRequest>,
    /// The outputs of the released resource, if that is healthy on its present content.
    finished: Option<Outputs>,
}

impl<'a> Maker<'a> {
    pub async fn begin(mut step: ReleaseStep<'_, 'a>, policy: &'a ReleasePolicy) -> Result<Self, Requeue> {
        let request = ReleaseRequest::of(step.context.owner);
        let mut maker = Self { policy, history: None, request, finished: None };
        if maker.request.is_none() && step.context.mode() != Mode::Reconcile {
            return Ok(maker);
        }
        let history = match step.read_history().await {
            Ok(history) => maker.history.insert(history),
            Err(error) => {
                step.report.note(Some(error.into_failure()?));
                return Ok(maker);
            }
        };
        if let Some(request) = &maker.request {
            let only_when_told = (Promotion::Manual, OnReleaseFailure::Halt);
            let Decision { step: next, trouble } =
                release::decide(history, &History::default(), Some(request), only_when_told);
            step.report.note(trouble);
            step.carry_out(next, history).await?;
        }
        // With no request, the readers get the newest outputs from now on.
        let coming = if maker.request.is_some() { history.present() } else { history.newest() };
        step.tell_rollout_of_a_move(coming);
        Ok(maker)
    }

    pub fn see(&mut self, node: &Node, result: &ResourceResult, now: Timestamp) {
        if node.resource.name == self.policy.resource && result.is_healthy(now) && !result.is_skipped {
            self.finished = result.outputs.clone().ok();
        }
    }

    /// While the owner is held, those that read the released resource get the outputs of the release that it is on.
    pub fn hold_readers_of(&self, resource: &'a str, chain: &mut Chain<'a>) {
        if self.request.is_none() || resource != self.policy.resource {
            return;
        }
        chain.withhold(resource);
        if let Some(present) = self.history.as_ref().and_then(History::present) {
            let made_from = Lineage::Known(present.made_from.clone());
            chain.provide(resource, Outputs { made_from, ..Outputs::given(present.outputs()) });
            chain.set_done(resource);
        }
    }

    pub async fn conclude(mut self, mut step: ReleaseStep<'_, 'a>) -> Result<(), Requeue> {
        let Some(mut history) = self.history.take() else { return Ok(()) };
        let mut is_released = false;
        if let Some(outputs) = &self.finished {
            match release::new_spec(
                step.context.owner,
                &self.policy.resource,
                outputs,
                &history,
                step.context.now().time,
            ) {
                Ok(Some(spec)) => is_released = self.make(&mut step, &spec, outputs, &mut history).await?,
                Ok(None) => is_released = true,
                Err(refusal) => step.report.note(Some(refusal)),
            }
        }
        let next = match history.newest() {
            // Where the last Release was deleted, the one before it is not what the owner runs.
            Some(newest) if self.request.is_none() && (is_released || history.lost().is_none()) => {
                if history.is_on(&newest.id) {
                    Step::stay(&history, None)
                } else {
                    Step::take(&history, newest, MoveCause::Resumed, None)
                }
            }
            _ => Step::Stay,
        };

        step.carry_out(next, &mut history).await?;
        step.tidy(&history, self.policy.history_limit, self.request.as_ref().map(|request| &*request.id)).await
    }

    /// Outputs from a stale cache would pass for a return to earlier content, so the server confirms them.
    async fn make(
        &self,
        step: &mut ReleaseStep<'_, 'a>,
        spec: &ReleaseSpec,
        outputs: &Outputs,
        history: &mut History,
    ) -> Result<bool, Requeue> {
        let owner = step.context.owner;
        let mut status =
            ReleaseStatus { phase: ReleasePhase::Verified, finished_at: Some(spec.created_at), ..Default::default() };
        if self.request.is_none() {
            (status.serial, status.taken_at) = (history.next_serial(), Some(spec.created_at));
        }
        let account = step.blueprint.account(owner);
        let preconditions = precondition::of_origins(&outputs.origins, &account).chain(step.of_owner()).collect();
        let key = release::key_of(&owner.id, &history.next_sequence().to_string());
        let is_made = step.write(Write::Create(key, spec, status), preconditions, history).await?;
        if let Some(made) = history.newest().filter(|_| is_made) {
            step.announce(Event::normal(EventReason::ReleaseCreated, format!("Made {made}")));
            step.progress.journal.metric_events.push(MetricEvent::ReleaseCreated);
        }
        Ok(is_made)
    }
}
