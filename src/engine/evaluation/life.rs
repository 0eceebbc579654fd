//! The deletions that a template asks for: of an object that cannot be changed, and of one that goes with its owner.

use super::job::Job;
use super::orphans::AWAITS_APPROVAL;
use super::{Evaluation, Halt, Interruption};
use crate::api::{FINALIZER, Orphan, ReadError, Status, Written};
use crate::engine::inventory::ObjectId;
use crate::engine::retry::Refusal;
use crate::engine::stamp::{OnDelete, Rendered, StampError, Writer, is_kept_by_hand, may_be_replaced, needs_finalizer};
use crate::engine::state::ResourceState;
use crate::engine::status::{Failure, Reason};
use crate::engine::wanted::Wanted;
use crate::engine::{Cause, Need, premise};
use crate::object::{Digest, Key, LiveObject, meta};

impl<'a> Evaluation<'a> {
    /// Whether it has made way for a new object. It does so only where the server would create that one, so that
    /// what it refused was the change and not the content.
    pub(super) async fn delete_to_replace(
        &mut self,
        job: &Job<'a, '_>,
        rendered: &Rendered,
        refusal: &Refusal,
        state: &mut ResourceState,
        wanted: &Wanted<'a>,
    ) -> Result<bool, Halt> {
        // An admission policy blames no field, and is not to be got round.
        let blames_a_field = matches!(&refusal.error, StampError::Api(it) if it.code() == Some(422) && it.blamed_fields().next().is_some());
        if !(blames_a_field && may_be_replaced(&rendered.body)) {
            return Ok(false);
        }
        let (executor, id) = (self.executor, ObjectId::new(job.kind, &rendered.key));
        let mut writer = job.writer(executor, &mut self.journal);
        let deletion = async {
            let live = state.object.read(&writer, &rendered.key).await?;
            let is_kept = |live: &_| is_kept_by_hand(live) && OnDelete::of(&rendered.body) != Some(OnDelete::Keep);
            let Some(live) = live.filter(|live| self.inventory.vouches_for(&id, live, self.owner) && !is_kept(live))
            else {
                return Ok(false);
            };
            writer.check_successor(&live, &rendered.body).await?;
            if self.trial.as_mut().is_some_and(|trial| trial.holds(&live.snapshot.uid, true)) {
                let stamped_ref = job.kind.reference_to(&live);
                self.held_replacements.push(Orphan {
                    stamped_ref,
                    message: AWAITS_APPROVAL.into(),
                    ..Orphan::default()
                });
                return Ok(false);
            }
            self.confirmations
                .confirm(executor, premise::of_run(job.assignment, wanted.blueprint, job.account))
                .await?;
            writer.delete(&live, Cause::Immutable).await.map(|_| true)
        };
        let subject = || Digest::of(&(rendered.digest, job.account.to_string()));
        let deleted = state.deletions.attempt(executor, subject, deletion).await;
        deleted.map_err(|refusal| self.refuse_job(refusal, job, &rendered.key))
    }

    pub(super) fn check_finalizer(&mut self, rendered: &Rendered) -> Result<(), Halt> {
        let is_needed = needs_finalizer(&rendered.body);
        self.may_need_finalizer |= is_needed;
        if is_needed && self.executor.terms().sets_finalizers && !meta::has_finalizer(self.owner.object(), FINALIZER) {
            return Err(Halt::Interrupted(Interruption::NeedsFinalizer));
        }
        Ok(())
    }

    /// For an owner that is being deleted. Only an outage keeps it waiting.
    pub(super) async fn finalize(&mut self) -> Result<Status, Interruption> {
        let blueprint = self.owner.blueprint_name().and_then(|name| self.catalog.blueprint(self.owner.id.kind, name));
        let revision = self.owner.status.revision.as_ref().and_then(|name| self.catalog.revision(name)?.program().ok());
        let blueprint = revision.map(|program| &*program.blueprint).or(blueprint);
        let own = || Key::new(self.owner.namespace(), self.owner.service_account_name().unwrap_or("default"));
        let account = blueprint.map_or_else(own, |blueprint| blueprint.account(self.owner));
        if let Err(halt) = self.delete_what_goes_with_the_owner(&account).await {
            self.report.warn("OrphanNotDeleted", &format!("its cluster-scoped objects may stay: {}", halt.failure()?));
        }
        Ok(self.owner.status.clone())
    }

    async fn delete_what_goes_with_the_owner(&mut self, account: &Key) -> Result<(), Halt> {
        let mut leaves_its_objects =
            self.state.leaves_its_objects || meta::has_finalizer(self.owner.object(), "orphan");
        let (mut doomed, mut first_failure) = (Vec::new(), None);
        let entries: Vec<Written> = self.inventory.entries().map(|(_, entry)| entry.clone()).collect();
        for entry in entries {
            match self.find(&entry, entry.run, account).await {
                Ok(Some((kind, live))) if self.inventory.vouches_for(&ObjectId::of(&entry), &live, self.owner) => {
                    // The garbage collector may have been and gone. It leaves the other objects without their references.
                    leaves_its_objects |= kind.namespaced
                        && !(entry.run || live.snapshot.is_shared || OnDelete::of(&live.value) == Some(OnDelete::Keep))
                        && meta::controller(&live.value).is_none();
                    doomed.extend(needs_finalizer(&live.value).then_some((kind, live)));
                }
                Ok(_) => {}
                Err(refusal) => first_failure = first_failure.or(Some(self.give_up(refusal)?)),
            }
        }
        if leaves_its_objects {
            return Ok(());
        } else if !doomed.is_empty() && !self.is_in_a_terminating_namespace().await? {
            // A namespace's deletion may take the account first, and leaves its rights over cluster-scoped objects.
            self.check_account(account).await?;
        }
        // A resource comes after all that it uses.
        let position = |live: &LiveObject| {
            self.owner.status.resources.iter().position(|it| meta::is_of_resource(&live.value, &it.name))
        };
        doomed.sort_by_key(|(_, live)| std::cmp::Reverse(position(live)));
        for (kind, live) in &doomed {
            let mut writer = Writer { executor: self.executor, kind, account, journal: &mut self.journal };
            if let Err(error) = writer.release(live, self.owner.uid(), Cause::OwnerDeleted).await {
                first_failure = first_failure.or(Some(self.give_up(error.into())?));
            }
        }
        first_failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// The server itself is asked: this follows the namespace's deletion more closely than its watch event may.
    async fn is_in_a_terminating_namespace(&mut self) -> Result<bool, Halt> {
        let key = &Key::cluster_scoped(self.owner.namespace());
        match self.executor.observe_one(Need::Namespace(key)).await {
            Ok(namespace) => Ok(namespace.is_none_or(|namespace| meta::is_deleting(&namespace.value))),
            Err(ReadError::Api(error)) if error.is_outage() => self.give_up(error.into()).map(|_| false),
            Err(_) => Ok(false),
        }
    }

    /// The failure, unless another try may do better.
    fn give_up(&mut self, refusal: Refusal) -> Result<Failure, Halt> {
        let is_outage = matches!(&refusal.error, StampError::Api(error) if error.is_outage());
        match self.halt(refusal, |error| Reason::UnknownError.because(error.to_string())) {
            Halt::Failed(it) if is_outage => {
                Err(Halt::Interrupted(Interruption::Retry { at: self.due, cause: it.message }))
            }
            Halt::Failed(failure) => Ok(failure),
            interrupted => Err(interrupted),
        }
    }
}
