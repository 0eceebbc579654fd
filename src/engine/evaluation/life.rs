//! The deletions that a template asks for: of an object that cannot be changed, and of one that goes with its owner.

use super::orphans::AWAITS_APPROVAL;
use super::task::ObjectTask;
use super::{Evaluation, Requeue, StepError};
use crate::api::{FINALIZER, InventoryEntry, Orphan, ReadError, Status};
use crate::engine::desired::DesiredSet;
use crate::engine::inventory::ObjectId;
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::{OnDelete, Rendered, StampError, Writer, is_kept_by_hand, may_be_replaced, needs_finalizer};
use crate::engine::state::ResourceState;
use crate::engine::status::{Failure, Reason};
use crate::engine::{ReadRequest, WriteCause, precondition};
use crate::object::{Digest, Key, LiveObject, meta};

impl<'a> Evaluation<'a> {
    /// Whether it has made way for a new object. It does so only where the server would create that one, so that
    /// what it refused was the change and not the content.
    pub(super) async fn delete_to_replace(
        &mut self,
        task: &ObjectTask<'a, '_>,
        rendered: &Rendered,
        refusal: &RecentFailure,
        state: &mut ResourceState,
        desired: &DesiredSet<'a>,
    ) -> Result<bool, StepError> {
        // An admission policy blames no field, and is not to be got round.
        let blames_a_field = matches!(&refusal.error, StampError::Api(it) if it.code() == Some(422) && it.blamed_fields().next().is_some());
        if !(blames_a_field && may_be_replaced(&rendered.body)) {
            return Ok(false);
        }
        let (executor, id) = (self.executor, ObjectId::new(task.kind, &rendered.key));
        let mut writer = task.writer(executor, &mut self.journal);
        let deletion = async {
            let live = state.object.read(&writer, &rendered.key).await?;
            let is_kept = |live: &_| is_kept_by_hand(live) && OnDelete::of(&rendered.body) != Some(OnDelete::Keep);
            let Some(live) = live.filter(|live| self.inventory.owns(&id, live, self.owner) && !is_kept(live)) else {
                return Ok(false);
            };
            writer.check_successor(&live, &rendered.body).await?;
            if self.analysis.as_mut().is_some_and(|analysis| analysis.holds(&live.snapshot.uid, true)) {
                let stamped_ref = task.kind.reference_to(&live);
                self.held_replacements.push(Orphan {
                    stamped_ref,
                    message: AWAITS_APPROVAL.into(),
                    ..Orphan::default()
                });
                return Ok(false);
            }
            self.preconditions
                .confirm(executor, precondition::of_run(task.render_context, desired.blueprint, task.account))
                .await?;
            writer.delete(&live, WriteCause::Immutable).await.map(|_| true)
        };
        let subject = || Digest::of(&(rendered.digest, task.account.to_string()));
        let deleted = state.deletions.attempt(executor, subject, deletion).await;
        deleted.map_err(|refusal| self.refuse_job(refusal, task, &rendered.key))
    }

    pub(super) fn check_finalizer(&mut self, rendered: &Rendered) -> Result<(), StepError> {
        let is_needed = needs_finalizer(&rendered.body);
        self.may_need_finalizer |= is_needed;
        if is_needed && self.executor.options().sets_finalizers && !meta::has_finalizer(self.owner.object(), FINALIZER)
        {
            return Err(StepError::Interrupted(Requeue::NeedsFinalizer));
        }
        Ok(())
    }

    /// For an owner that is being deleted. Only an outage keeps it waiting.
    pub(super) async fn finalize(&mut self) -> Result<Status, Requeue> {
        let blueprint = self.owner.blueprint_name().and_then(|name| self.catalog.blueprint(self.owner.id.kind, name));
        let revision = self.owner.status.revision.as_ref().and_then(|name| self.catalog.revision(name)?.program().ok());
        let blueprint = revision.map(|program| &*program.blueprint).or(blueprint);
        let own = || Key::new(self.owner.namespace(), self.owner.service_account_name().unwrap_or("default"));
        let account = blueprint.map_or_else(own, |blueprint| blueprint.account(self.owner));
        if let Err(error) = self.delete_what_goes_with_the_owner(&account).await {
            self.report.warn("OrphanNotDeleted", &format!("its cluster-scoped objects may stay: {}", error.failure()?));
        }
        Ok(self.owner.status.clone())
    }

    async fn delete_what_goes_with_the_owner(&mut self, account: &Key) -> Result<(), StepError> {
        let mut leaves_its_objects =
            self.state.leaves_its_objects || meta::has_finalizer(self.owner.object(), "orphan");
        let (mut expired, mut first_failure) = (Vec::new(), None);
        let entries: Vec<InventoryEntry> = self.inventory.entries().map(|(_, entry)| entry.clone()).collect();
        for entry in entries {
            match self.find(&entry, entry.run, account).await {
                Ok(Some((kind, live))) if self.inventory.owns(&ObjectId::of(&entry), &live, self.owner) => {
                    // The garbage collector may have been and gone. It leaves the other objects without their references.
                    leaves_its_objects |= kind.namespaced
                        && !(entry.run || live.snapshot.is_shared || OnDelete::of(&live.value) == Some(OnDelete::Keep))
                        && meta::controller(&live.value).is_none();
                    expired.extend(needs_finalizer(&live.value).then_some((kind, live)));
                }
                Ok(_) => {}
                Err(refusal) => first_failure = first_failure.or(Some(self.give_up(refusal)?)),
            }
        }
        if leaves_its_objects {
            return Ok(());
        } else if !expired.is_empty() && !self.is_in_a_terminating_namespace().await? {
            // A namespace's deletion may take the account first, and leaves its rights over cluster-scoped objects.
            self.check_account(account).await?;
        }
        // A resource comes after all that it uses.
        let position = |live: &LiveObject| {
            self.owner.status.resources.iter().position(|it| meta::is_of_resource(&live.value, &it.name))
        };
        expired.sort_by_key(|(_, live)| std::cmp::Reverse(position(live)));
        for (kind, live) in &expired {
            let mut writer = Writer { executor: self.executor, kind, account, journal: &mut self.journal };
            if let Err(error) = writer.release(live, self.owner.uid(), WriteCause::OwnerDeleted).await {
                first_failure = first_failure.or(Some(self.give_up(error.into())?));
            }
        }
        first_failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// The server itself is asked: this follows the namespace's deletion more closely than its watch event may.
    async fn is_in_a_terminating_namespace(&mut self) -> Result<bool, StepError> {
        let key = &Key::cluster_scoped(self.owner.namespace());
        match self.executor.observe_one(ReadRequest::Namespace(key)).await {
            Ok(namespace) => Ok(namespace.is_none_or(|namespace| meta::is_deleting(&namespace.value))),
            Err(ReadError::Api(error)) if error.is_outage() => self.give_up(error.into()).map(|_| false),
            Err(_) => Ok(false),
        }
    }

    /// The failure, unless another try may do better.
    fn give_up(&mut self, refusal: RecentFailure) -> Result<Failure, StepError> {
        let is_outage = matches!(&refusal.error, StampError::Api(error) if error.is_outage());
        match self.error(refusal, |error| Reason::UnknownError.because(error.to_string())) {
            StepError::Failed(it) if is_outage => {
                Err(StepError::Interrupted(Requeue::Retry { at: self.due, cause: it.message }))
            }
            StepError::Failed(failure) => Ok(failure),
            interrupted => Err(interrupted),
        }
    }
}
