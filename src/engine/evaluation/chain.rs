//! The evaluation of a Workload or a Deliverable.

use std::time::Duration;

use jiff::Timestamp;

use super::resource::Scope;
use super::{Evaluation, Requeue, StepError};
use crate::api::{ReadError, Status};
use crate::engine::desired::{DesiredSet, FailedResource};
use crate::engine::program::{
    Blueprint, Chain, Node, Outputs, Program, ReadContext, ReadFailure, Reads, Template, TemplateChoice,
};
use crate::engine::rollout::RolloutPolicy;
use crate::engine::state::ResourceState;
use crate::engine::status::{Failure, FailureSource, Reason, ResourceResult};
use crate::engine::{ReadRequest, WatchKey, grace};
use crate::object::{Digest, Key, Kind, meta};

impl<'a> Evaluation<'a> {
    pub(super) async fn chain(&mut self) -> Result<Status, Requeue> {
        let blueprint = match self.select() {
            Ok(blueprint) => blueprint,
            Err(failure) => return self.without_program(failure, None),
        };
        if let Some(status) = self.await_former_blueprint(blueprint) {
            return Ok(status);
        }
        let has_revisions = self.catalog.rollout_target(blueprint.owner_kind, &blueprint.name).is_some();
        if let Some(rollout) =
            blueprint.spec.rollout.as_ref().filter(|_| has_revisions || self.executor.options().awaits_revisions)
        {
            return self.revised(blueprint, &RolloutPolicy::new(rollout)).await;
        }
        let status = match self.catalog.program(blueprint) {
            Ok(program) => self.follow(program).await?,
            Err(failure) => self.without_program(failure, Some(blueprint))?,
        };
        Ok(Status { revision: None, last_move: None, ..status })
    }

    pub(super) fn without_program(&mut self, failure: Failure, chosen: Option<&Blueprint>) -> Result<Status, Requeue> {
        let failure = self.stopped_by(failure)?;
        Ok(self.report.without_blueprint(chosen, &failure))
    }

    pub(super) async fn follow(&mut self, program: &'a Program) -> Result<Status, Requeue> {
        let blueprint = &*program.blueprint;
        let account = blueprint.account(self.owner);
        self.make_room().await?;
        let mut chain = Chain::new(self.owner, program, self.budget.clone());
        if let Err(error) = self.prepare(program, &mut chain, &account).await {
            let failure = self.stopped_by(error)?;
            return Ok(self.report.without_resources(Some(blueprint), &failure));
        }
        let mut scope = Scope { account, desired: DesiredSet::of(blueprint), objects: 0 };
        for node in &program.nodes {
            self.make_room().await?;
            self.node(node, &mut chain, &mut scope).await?;
        }
        let (outputs, failure) = chain.blueprint_outputs();
        if let Some(failure) = failure {
            self.note_unrendered(&failure);
            self.report.add_failure(failure);
        }
        let is_in_program = |name: &str| program.nodes.iter().any(|node| node.resource.name == name);
        self.state.resources.retain(|state| state.name.as_deref().is_some_and(is_in_program));
        let orphans = self.delete_orphans(&scope).await?;
        Ok(self.report.of_chain(blueprint, outputs, orphans))
    }

    /// All that has to be in order before the first resource: the params, the account and the reads.
    async fn prepare(&mut self, program: &Program, chain: &mut Chain<'a>, account: &Key) -> Result<(), StepError> {
        program.check_params(self.owner)?;
        self.check_account(account).await?;
        if program.blueprint.spec.reads.is_empty() {
            return Ok(());
        }
        let (executor, context, afresh) = (self.executor, &chain.context(), self.state.reads_afresh);
        let reader = ReadContext { executor, context, namespace: self.owner.namespace(), account, afresh };
        let fetched = Reads::fetch(reader, &program.blueprint).await;
        chain.reads = fetched.map_err(|(read, why)| {
            let failure = |cause: &dyn std::fmt::Display| {
                Reason::ReadFailed
                    .because(format!("unable to read the {} of [{}] as [{account}]: {cause}", read.kind, read.name))
            };
            match why {
                ReadFailure::Failed(error) => self.error(error.into(), |error| failure(error)),
                ReadFailure::Missing(_) => failure(&why).blaming(Some(FailureSource::Selector)).into(),
                ReadFailure::Name(_) | ReadFailure::TooLarge(_) => failure(&why).into(),
            }
        })?;
        Ok(self.await_kinds(&chain.reads.absent_groups, account).await?)
    }

    /// Sees to it that the owner is evaluated again when a kind in one of these groups is installed.
    async fn await_kinds(&mut self, groups: &[String], account: &Key) -> Result<(), Requeue> {
        /// Discovery lists a kind a moment after its CRD is there.
        const UNTIL_SERVED: Duration = Duration::from_secs(15);
        if groups.is_empty() {
            return Ok(());
        }
        let (kind, now) = (&Kind::definition(), self.executor.now());
        self.executor.watch(WatchKey::any(kind, ""));
        let definitions = match self.executor.observe(ReadRequest::Candidates { kind, account }).await {
            Ok(definitions) => definitions,
            Err(ReadError::Filling) => return Err(Requeue::Wait),
            Err(_) => {
                self.back_off();
                return Ok(());
            }
        };
        let is_of_a_group =
            |name: &str| name.split_once('.').is_some_and(|(_, group)| groups.iter().any(|it| it == group));
        for definition in definitions.iter().filter(|it| is_of_a_group(&it.key.name)) {
            let created = meta::text(&definition.metadata()["creationTimestamp"]).parse::<Timestamp>();
            if created.is_ok_and(|created| now.time.duration_since(created).unsigned_abs() < UNTIL_SERVED) {
                self.come_again(now.instant + Duration::from_secs(1));
            }
        }
        Ok(())
    }

    fn select(&mut self) -> Result<&'a Blueprint, Failure> {
        let selection = self.catalog.select(self.owner);
        for blueprint in selection.as_ref().map_or_else(|unselected| &unselected.involved[..], std::slice::from_ref) {
            self.executor.watch(WatchKey::blueprint(blueprint.owner_kind, &blueprint.name));
        }
        selection.map_err(|unselected| unselected.failure)
    }

    /// The status for as long as `successor` may not take the owner.
    fn await_former_blueprint(&mut self, successor: &Blueprint) -> Option<Status> {
        let (now, grace) = (self.executor.now(), self.executor.options().blueprint_grace);
        let (former, until) = grace::wait(&self.owner.status, successor, self.catalog, grace, now.time)?;
        self.executor.watch(WatchKey::blueprint(successor.owner_kind, &former.name));
        self.come_again(now.instant_of(until));
        let status = self.report.without_blueprint(None, &grace::explain(&former, successor, until));
        Some(Status { former_blueprint: Some(former), ..status })
    }

    /// Realizes and reports one resource, and tells the chain what it gives to later ones.
    async fn node(&mut self, node: &'a Node, chain: &mut Chain<'a>, scope: &mut Scope<'a>) -> Result<(), Requeue> {
        let (resource, mut lost, choice) = (&node.resource, Vec::new(), chain.choose(node));
        let is_loop = matches!(choice, Ok(TemplateChoice::Stamp(_, Some(_))));
        let mut state = self.state.take(Some(&resource.name));
        let mut result = match choice {
            Err(failure) => {
                self.note_unrendered(&failure);
                Ok(ResourceResult::failed(None, failure))
            }
            Ok(TemplateChoice::Hold(render_context, failure)) => {
                self.note_rendered(&render_context, Err(&failure));
                Ok(ResourceResult::failed(Some(render_context.template), failure))
            }
            Ok(TemplateChoice::Skip(render_context)) => {
                // Its `when` decides what is deleted, so all that it read has to be current.
                scope
                    .desired
                    .templates
                    .extend(Some(render_context.template).filter(|template| !template.name.is_empty()));
                scope.desired.origins.extend(render_context.origins);
                state = ResourceState { name: state.name, ..Default::default() };
                Ok(ResourceResult::skipped(None))
            }
            Ok(TemplateChoice::PassThrough(outputs)) => Ok(ResourceResult::passed_through(outputs)),
            Ok(TemplateChoice::Stamp(mut render_context, items)) => {
                lost = self.report.lost_inputs(resource, &render_context.awaited);
                render_context.lost.clone_from(&lost);
                self.realize(&mut render_context, items, &mut state, scope).await
            }
        };
        result.iter_mut().for_each(|result| notice_new_secret(result, &mut state));
        self.state.restore(state);
        let result = result?;
        if result.is_unstamped() {
            let is_new = !self.has_an_object_from(&resource.name, result.template);
            scope.desired.fail(FailedResource { resource: &resource.name, template: result.template, is_new });
        }
        if !result.has_moved_on() {
            scope.desired.lag(&resource.name);
        }
        self.report.add_resource(resource, &result, &lost);
        self.hand_on(&resource.name, result, is_loop, chain);
        Ok(())
    }

    fn hand_on(&self, resource: &'a str, result: ResourceResult, is_loop: bool, chain: &mut Chain<'a>) {
        if result.is_done() || self.executor.options().ignores_depends_on {
            chain.set_done(resource);
        }
        match (result.outputs, self.executor.assumed_outputs(resource)) {
            _ if result.is_skipped && !is_loop => chain.skip(resource),
            (outputs, Some(assumed)) => {
                let mut values = outputs.unwrap_or_default().values;
                values.extend(Outputs::given(assumed.clone()).values);
                chain.provide(resource, Outputs { values, origins: Vec::new() });
            }
            (Ok(outputs), None) => chain.provide(resource, outputs),
            (Err(_), None) => {}
        }
    }

    /// With no template given, from any.
    fn has_an_object_from(&self, resource: &str, template: Option<&Template>) -> bool {
        let previous = self.owner.status.resource(resource).filter(|previous| previous.stamped_ref.is_some());
        previous.is_some_and(|previous| {
            template.is_none_or(|template| previous.template_ref.as_ref().is_some_and(|it| it.to.name == template.name))
        })
    }
}

fn notice_new_secret(result: &mut ResourceResult, state: &mut ResourceState) {
    if let Some(outputs) = result.outputs.as_ref().ok().filter(|outputs| outputs.is_secret()) {
        let digest = Digest::of(outputs.to_map().expose());
        result.has_new_secret = state.secret_outputs.replace(digest).is_some_and(|last| last != digest);
    }
}
