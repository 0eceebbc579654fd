//! The evaluation of a Workload or a Deliverable.

use super::resource::Scope;
use super::{Evaluation, Interruption};
use crate::api::Status;
use crate::engine::program::{Blueprint, Chain, Choice, Node, Outputs, Program, Template};
use crate::engine::state::ResourceState;
use crate::engine::status::{Failure, Realized};
use crate::engine::wanted::{Failed, Wanted};
use crate::engine::{Dependency, grace};
use crate::object::Digest;

impl<'a> Evaluation<'a> {
    pub(super) async fn chain(&mut self) -> Result<Status, Interruption> {
        let program = match self.select() {
            Ok(program) => program,
            Err((failure, chosen)) => {
                let failure = self.stopped_by(failure)?;
                return Ok(self.report.without_blueprint(chosen, &failure));
            }
        };
        let blueprint = &*program.blueprint;
        if let Some(status) = self.await_former_blueprint(blueprint) {
            return Ok(status);
        }
        let account = blueprint.account(self.owner);
        if let Err(halt) = self.check_account(&account).await {
            let failure = self.stopped_by(halt)?;
            return Ok(self.report.without_account(Some(blueprint), &failure));
        }
        let mut scope = Scope { account, wanted: Wanted::of(blueprint) };
        let mut chain = Chain::new(self.owner, program);
        for node in &program.nodes {
            if let Some(outputs) = self.node(node, &chain, &mut scope).await? {
                chain.provide(&node.resource.name, outputs);
            }
        }
        let is_in_program = |name: &str| program.nodes.iter().any(|node| node.resource.name == name);
        self.state.resources.retain(|state| state.name.as_deref().is_some_and(is_in_program));
        let orphans = self.delete_orphans(&scope).await?;
        Ok(self.report.of_chain(blueprint, orphans))
    }

    /// The program to follow, or why there is none, with the blueprint that was chosen all the same.
    fn select(&mut self) -> Result<&'a Program, (Failure, Option<&'a Blueprint>)> {
        let selection = self.catalog.select(self.owner);
        for blueprint in selection.as_ref().map_or_else(|unselected| &unselected.involved[..], std::slice::from_ref) {
            self.executor.depend_on(Dependency::blueprint(blueprint.owner_kind, &blueprint.name));
        }
        let blueprint = selection.map_err(|unselected| (unselected.failure, None))?;
        self.catalog.program(blueprint).map_err(|failure| (failure, Some(blueprint)))
    }

    /// The status for as long as `successor` may not take the owner.
    fn await_former_blueprint(&mut self, successor: &Blueprint) -> Option<Status> {
        let (now, grace) = (self.executor.now(), self.executor.terms().blueprint_grace);
        let (former, until) = grace::wait(&self.owner.status, successor, self.catalog, grace, now.time)?;
        self.executor.depend_on(Dependency::blueprint(successor.owner_kind, &former.name));
        self.come_again(now.instant_of(until));
        let status = self.report.without_blueprint(None, &grace::explain(&former, successor, until));
        Some(Status { former_blueprint: Some(former), ..status })
    }

    /// Realizes and reports one resource. Returns what it gives to later ones.
    async fn node(
        &mut self,
        node: &'a Node,
        chain: &Chain<'a>,
        scope: &mut Scope<'a>,
    ) -> Result<Option<Outputs>, Interruption> {
        let (resource, mut lost) = (&node.resource, Vec::new());
        let mut state = self.state.take(Some(&resource.name));
        let mut realized = match chain.choose(node) {
            Err(failure) => {
                self.note_unrendered(&failure);
                Ok(Realized::failed(None, failure))
            }
            Ok(Choice::PassThrough(outputs)) => Ok(Realized::passed_through(outputs)),
            Ok(Choice::Stamp(mut assignment)) => {
                lost = self.report.lost_inputs(resource, &assignment.awaited);
                assignment.lost.clone_from(&lost);
                self.realize(&assignment, &mut state, scope).await
            }
        };
        realized.iter_mut().for_each(|realized| notice_new_secret(realized, &mut state));
        self.state.restore(state);
        let realized = realized?;
        if realized.stamped.is_none() && !realized.passes_through {
            let is_new = !self.has_an_object_from(&resource.name, realized.template);
            scope.wanted.fail(Failed { resource: &resource.name, template: realized.template, is_new });
        }
        self.report.add_resource(resource, &realized, &lost);
        let Some(assumed) = self.executor.assumed_outputs(&resource.name) else { return Ok(realized.outputs.ok()) };
        let mut values = realized.outputs.unwrap_or_default().values.expose().clone();
        values.extend(assumed.clone());
        Ok(Some(Outputs::given(values)))
    }

    /// With no template given, from any.
    fn has_an_object_from(&self, resource: &str, template: Option<&Template>) -> bool {
        let previous = self.owner.status.resource(resource).filter(|previous| previous.stamped_ref.is_some());
        previous.is_some_and(|previous| {
            template.is_none_or(|template| previous.template_ref.as_ref().is_some_and(|it| it.to.name == template.name))
        })
    }
}

fn notice_new_secret(realized: &mut Realized, state: &mut ResourceState) {
    if let Some(outputs) = realized.outputs.as_ref().ok().filter(|outputs| outputs.values.is_secret()) {
        let digest = Digest::of(outputs.values.expose());
        realized.has_new_secret = state.secret_outputs.replace(digest).is_some_and(|last| last != digest);
    }
}
