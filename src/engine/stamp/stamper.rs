//! Carries out the write decision.

use super::contention::Contention;
use super::decide::{Decision, DryRunResult, decide, describe_drift, is_all_drift};
use super::layout::{Holder, Layout};
use super::plan::{UpdatePlan, UpdatePlanner, suits_apply};
use super::previous::Previous;
use super::writer::Write;
use super::{LastApplied, LastWrite, ObjectState, Rendered, StampError, Writer};
use crate::engine::retry::{RecentFailure, Retry};
use crate::engine::status::EventReason;
use crate::engine::{BoxFuture, WriteCause};
use crate::object::{Digest, LiveObject, Tracked, changed_paths, meta, sharers};

pub struct Stamped {
    pub live: LiveObject,
    /// Describes a fight over the object.
    pub contested: Option<String>,
    /// Whether `live` has drifted, and is left so until the fight lets up.
    pub is_held: bool,
}

/// The work on one object.
pub struct Stamper<'a, 'w> {
    pub writer: Writer<'w>,
    pub rendered: &'a Rendered,
    pub state: &'a mut ObjectState,
    pub last_write: LastWrite,
    /// It has to succeed before an object that is not the owner's yet is made so.
    pub before_claiming: Option<BoxFuture<'a, Result<(), StampError>>>,
}

/// What dry runs have shown.
enum Review {
    Settled,
    /// The object has to be updated: by the plan, if one was made. Otherwise an apply has been seen to work.
    Differs(Option<UpdatePlan>),
}

impl Stamper<'_, '_> {
    pub async fn stamp(self, retry: &mut Retry) -> Result<Stamped, RecentFailure> {
        self.state.due = None;
        let live = self.state.read(&self.writer, &self.rendered.key).await?;
        if live.as_ref().is_some_and(|live| self.rendered.is_overruled_by_keep(live)) {
            let Self { writer, rendered, state, last_write, before_claiming } = self;
            return Stamper { writer, rendered: &rendered.kept(), state, last_write, before_claiming }
                .stamp_over(live, retry)
                .await;
        }
        self.stamp_over(live, retry).await
    }

    async fn stamp_over(mut self, live: Option<LiveObject>, retry: &mut Retry) -> Result<Stamped, RecentFailure> {
        let rendered = self.rendered;
        if self.state.last.is_none()
            && rendered.is_secret()
            && let Some(live) = &live
        {
            self.state.last = LastApplied::by_comparison(rendered, live);
        }
        let state = live.as_ref().map(|live| live.snapshot.clone());
        let executor = self.writer.executor;
        let account = self.writer.account;
        let subject = || {
            let state =
                state.as_ref().map(|live| (&live.uid, live.stored, live.is_shared.then_some(live.version.to_string())));
            Digest::of(&(rendered.digest, account.to_string(), state))
        };
        let live = retry.attempt(executor, subject, self.converge(live)).await?;
        let state = self.state;
        if state.last.is_some_and(|last| last.rendered == rendered.digest) {
            state.previous = Some(Previous::of(rendered, &live));
        }
        let is_held = state.due.is_some();
        state.due = state.due.or_else(|| state.contention.as_ref()?.reported_until(executor.now().instant));
        Ok(Stamped {
            live,
            is_held,
            contested: state.due.and(state.contention.as_ref()).map(|contention| contention.describe()),
        })
    }

    async fn converge(&mut self, mut live: Option<LiveObject>) -> Result<LiveObject, StampError> {
        let rendered = self.rendered;
        let is_revert = self.state.last.is_some_and(|last| last.rendered == rendered.digest);
        let mut decision = decide(rendered, live.as_ref(), self.state.last.as_ref());
        if !is_revert {
            self.state.contention = None;
        } else if matches!(decision, Decision::Create | Decision::Edit(_) | Decision::DryRun)
            && let Some(contention) = &mut self.state.contention
            && let Some(until) = contention.hold(self.writer.executor.now().instant)
        {
            self.writer.journal.decided("held");
            self.state.due = Some(until);
            return live.ok_or_else(|| StampError::Contested(contention.describe()));
        }
        if decision == Decision::Create {
            if let Some(created) = self.writer.create(rendered).await? {
                self.writer.journal.decided("created");
                self.writer.note_creation(WriteCause::Missing, rendered, &created);
                return self.remember(created, true, is_revert.then(|| "it was deleted".into()));
            }
            live = self.writer.get(&rendered.key).await?;
            decision = decide(rendered, live.as_ref(), self.state.last.as_ref());
        }
        let live = live.ok_or(StampError::Stale)?;
        if let Some(confirmation) = self.before_claiming.take()
            && matches!(decision, Decision::Edit(WriteCause::Unclaimed))
        {
            confirmation.await?;
        }
        let former = live.snapshot.clone();
        self.change(live, decision, is_revert).await.map_err(|error| {
            let former = LiveObject::from(former);
            if self.touches_a_secret(&former, &changed_paths(&former.value, &rendered.body)) {
                error.without_values_of(&former.value, rendered)
            } else {
                error
            }
        })
    }

    async fn change(
        &mut self,
        mut live: LiveObject,
        decision: Decision,
        is_revert: bool,
    ) -> Result<LiveObject, StampError> {
        let (cause, plan) = match decision {
            Decision::Create => return Err(StampError::Stale),
            Decision::Keep => {
                self.writer.journal.decided("unchanged");
                return Ok(live);
            }
            Decision::Refuse(holder) => {
                self.writer.journal.decided("refused");
                return Err(StampError::Conflict(holder));
            }
            Decision::Edit(cause) => (cause, self.plan_if_in_doubt(&live).await?),
            Decision::DryRun => match self.review(&mut live).await? {
                Review::Settled => return Ok(live),
                Review::Differs(None) if !is_revert => (WriteCause::Differs, self.plan_if_in_doubt(&live).await?),
                Review::Differs(plan) => (WriteCause::Differs, plan),
            },
            Decision::Follow { has_joined } => {
                if let Review::Differs(_) = self.review(&mut live).await? {
                    return Err(self.disagree(&live).await?);
                } else if has_joined {
                    return Ok(live);
                }
                (WriteCause::Joined, self.plan_if_in_doubt(&live).await?)
            }
        };
        if plan.as_ref().is_some_and(|plan| plan.changes_nothing) {
            self.writer.journal.decided("dry_run_equal");
            let is_applied = self.layout(&live).is_applied;
            return self.remember(live, is_applied, None);
        }
        let (written, is_applied) = self.edit(&live, plan).await?;
        let paths = changed_paths(&live.value, &written.value);
        self.writer.journal.decided(if paths.is_empty() { "applied_equal" } else { "patched" });
        if !paths.is_empty() {
            let is_secret = self.touches_a_secret(&live, &paths);
            let after = if is_secret { self.rendered.echo(&written.value) } else { Tracked::public(&written.value) };
            self.writer.note_patch(cause.clone(), &live, after.owned(), is_secret);
        }
        let is_drift = is_revert && cause != WriteCause::Joined && !paths.is_empty();
        self.remember(written, is_applied, is_drift.then(|| describe_drift(self.rendered, &live, &paths)))
    }

    /// Returns the object as it now is, and whether an apply made it so.
    async fn edit(&mut self, live: &LiveObject, plan: Option<UpdatePlan>) -> Result<(LiveObject, bool), StampError> {
        let write = plan.as_ref().map_or(Write::Apply, UpdatePlan::write);
        let refusal = match (self.writer.write(self.rendered, live, write).await, write) {
            (Err(StampError::Api(refusal)), Write::Apply) if refusal.may_be_beyond_apply() => refusal,
            (written, _) => return Ok((written?, matches!(write, Write::Apply))),
        };
        let plan = self.plan(live, &self.layout(live), true).await.map_err(|error| error.or_clearer(refusal))?;
        Ok((self.writer.write(self.rendered, live, plan.write()).await?, false))
    }

    /// Asks the server whether a write would matter. `live` becomes the object that the answer is about.
    async fn review(&mut self, live: &mut LiveObject) -> Result<Review, StampError> {
        let rendered = self.rendered;
        let (preview, plan) = self.preview(live).await?;
        if preview.result.snapshot.version > live.snapshot.version {
            let caught_up = self.writer.read(&rendered.key, preview.result.snapshot.version).await?;
            let is_the_same = |newer: &LiveObject| {
                newer.snapshot.uid == live.snapshot.uid && plan.is_none() && !newer.snapshot.is_shared
            };
            *live = caught_up.filter(is_the_same).ok_or(StampError::Stale)?;
        }
        let mut paths = preview.differences(rendered, live);
        if !paths.is_empty() && !preview.confirms_any(rendered, &paths) {
            let write = plan.as_ref().map_or(Write::Apply, UpdatePlan::write);
            preview.drop_volatile(&self.writer.dry_run(rendered, live, write).await?, &mut paths);
        }
        if paths.is_empty() {
            if let Some(plan) = self.plan_for_leftovers(live, plan).await? {
                return Ok(Review::Differs(Some(plan)));
            }
            self.writer.journal.decided("dry_run_equal");
        } else if rendered.only_warns_of_drift()
            && (self.state.last.is_some_and(|last| last.rendered == rendered.digest) || is_all_drift(live, &paths))
        {
            self.writer.journal.decided("drift_reported");
            let object = rendered.stamped_ref(self.writer.kind);
            let drift = describe_drift(rendered, live, &paths);
            self.writer.journal.warn(
                EventReason::StampedObjectDrifted,
                format!("Object [{object}] has drifted and is left so: {drift}"),
            );
        } else {
            return Ok(Review::Differs(plan));
        }
        self.state.last = Some(LastApplied::new(rendered, live, preview.is_settled(live)));
        Ok(Review::Settled)
    }

    /// A dry run of an apply, or where there can be none, of the replacement in the plan that comes with it.
    async fn preview(&mut self, live: &LiveObject) -> Result<(DryRunResult, Option<UpdatePlan>), StampError> {
        if !self.rendered.has_nulls {
            match self.writer.dry_run(self.rendered, live, Write::Apply).await {
                Err(StampError::Api(refusal)) if refusal.may_be_beyond_apply() => {}
                preview => return Ok((preview?, None)),
            }
        }
        let plan = self.plan(live, &self.layout(live), true).await?;
        Ok((self.writer.dry_run(self.rendered, live, plan.write()).await?, Some(plan)))
    }

    /// A plan, if the template may have changed unseen, and fields that it no longer has would outlast an apply.
    async fn plan_for_leftovers(
        &mut self,
        live: &LiveObject,
        plan: Option<UpdatePlan>,
    ) -> Result<Option<UpdatePlan>, StampError> {
        if self.state.last.is_some_and(|last| last.rendered == self.rendered.digest) {
            return Ok(None);
        }
        let layout = self.layout(live);
        let plan = match plan {
            Some(plan) => plan,
            None if layout.held_by(|holder| matches!(holder, Holder::Stamped | Holder::Applied)).is_empty() => {
                return Ok(None);
            }
            None => match self.plan(live, &layout, false).await {
                Err(error) if error.is_about_content() => return Ok(None),
                plan => plan?,
            },
        };
        Ok(plan.drops_leftovers.then_some(plan))
    }

    async fn plan_if_in_doubt(&mut self, live: &LiveObject) -> Result<Option<UpdatePlan>, StampError> {
        let layout = self.layout(live);
        if suits_apply(self.rendered, &layout) {
            return Ok(None);
        }
        match self.plan(live, &layout, false).await {
            // An apply's refusal names the field.
            Err(StampError::Api(error)) if error.is_undecodable() => Ok(None),
            plan => plan.map(Some),
        }
    }

    async fn plan(&mut self, live: &LiveObject, layout: &Layout, must_replace: bool) -> Result<UpdatePlan, StampError> {
        let has_changed = self.state.last.is_some_and(|last| last.rendered != self.rendered.digest);
        let is_blind = has_changed && !layout.is_tracked && self.state.previous.is_none();
        UpdatePlanner { writer: &mut self.writer, rendered: self.rendered, live, layout, is_blind, must_replace }
            .plan()
            .await
    }

    fn touches_a_secret(&self, live: &LiveObject, paths: &[String]) -> bool {
        self.rendered.is_secret() || self.last_write.may_have_left_a_secret(self.rendered, live, paths)
    }

    fn layout(&self, live: &LiveObject) -> Layout {
        let previous = self.state.previous.as_ref().and_then(|previous| previous.fields(live));
        Layout::new(self.rendered.over(&live.value), live, previous.as_ref())
    }

    /// A shared object holds other content. That is a conflict, unless the owner that decides it is gone.
    async fn disagree(&mut self, live: &LiveObject) -> Result<StampError, StampError> {
        let listed = sharers(&live.value);
        let living = self.writer.without_gone_leaders(listed.clone()).await?;
        match living.first() {
            Some(leader) if living.len() == listed.len() => Ok(StampError::Disagrees(leader.owner.clone())),
            _ => self.writer.share_among(live, &living).await.map(|_| StampError::Stale),
        }
    }

    fn remember(
        &mut self,
        live: LiveObject,
        is_applied: bool,
        drift: Option<String>,
    ) -> Result<LiveObject, StampError> {
        let label = self.rendered.owner.kind.watch_label();
        if meta::label(&live.value, label).is_none() {
            return Err(StampError::LabelRemoved(label));
        }
        self.state.last = Some(LastApplied::new(self.rendered, &live, is_applied));
        self.state.written = Some((self.writer.kind.clone(), live.snapshot.version));
        if let Some(drift) = drift {
            self.state.contention =
                Some(Contention::after_revert(self.state.contention.take(), drift, self.writer.executor.now().instant));
        }
        Ok(live)
    }
}
