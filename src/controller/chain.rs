//! The pass of a Workload or a Deliverable.

use std::time::Instant;

use super::grace;
use super::memory::ResourceMemory;
use super::pass::{Interruption, Pass, settle};
use super::report::Realized;
use super::wanted::{Failed, Wanted};
use super::watchlist::Dependency;
use crate::api::Status;
use crate::blueprint::{Blueprint, Chain, Choice, Failure, Template};
use crate::cluster::Client;

impl<'a> Pass<'a> {
    pub(super) async fn run_chain(&mut self) -> Result<Status, Interruption> {
        let blueprint = match self.select() {
            Ok(blueprint) => blueprint,
            Err((failure, chosen)) => {
                self.allow_for_lag(&failure)?;
                return Ok(self.report.without_blueprint(chosen, &failure));
            }
        };
        let (now, grace) = (jiff::Timestamp::now(), self.services.blueprint_grace);
        if let Some((former, until)) = grace::wait(&self.owner.status, blueprint, self.catalog, grace, now) {
            self.depend_on(Dependency::blueprint(blueprint.owner_kind, &former.name));
            self.come_again(Instant::now() + until.duration_since(now).unsigned_abs());
            let status = self.report.without_blueprint(None, &grace::explain(&former, blueprint, until));
            return Ok(Status { former_blueprint: Some(former), ..status });
        }
        let tenant = match settle(self.tenant(&blueprint.account(self.owner)).await)? {
            Ok(tenant) => tenant,
            Err(failure) => {
                self.allow_for_lag(&failure)?;
                return Ok(self.report.without_account(Some(blueprint), &failure));
            }
        };
        let mut chain = Chain::new(self.owner, blueprint, self.catalog);
        let mut wanted = Wanted::of(blueprint);
        for (index, resource) in blueprint.spec.resources.iter().enumerate() {
            let mut memory = self.memory.take(&resource.name);
            let mut choice = chain.choose(index);
            if let Ok(Choice::Stamp(assignment)) = &mut choice {
                assignment.lost = self.report.lost_inputs(resource, &assignment.awaited);
            }
            let lost = if let Ok(Choice::Stamp(assignment)) = &choice { assignment.lost.clone() } else { Vec::new() };
            let realized = self.realize(choice, blueprint, &tenant, &mut memory, &mut wanted).await;
            self.memory.restore(memory);
            let realized = realized?;
            if realized.stamped.is_none() && !realized.passes_through {
                let previous =
                    self.owner.status.resource(&resource.name).filter(|previous| previous.stamped_ref.is_some());
                let had_template = |template: &Template| {
                    previous.and_then(|it| it.template_ref.as_ref()).is_some_and(|it| it.to.name == template.name)
                };
                let is_new = previous.is_none() || !realized.template.is_none_or(had_template);
                wanted.fail(Failed { resource: &resource.name, template: realized.template, is_new });
            }
            self.report.add_resource(resource, &realized, &lost);
            if let Ok(outputs) = realized.outputs {
                chain.provide(&resource.name, outputs);
            }
        }
        self.memory
            .resources
            .retain(|memory| blueprint.spec.resources.iter().any(|resource| *resource.name == *memory.name));
        let orphans = self.delete_orphans(&wanted, &tenant).await?;
        Ok(self.report.of_chain(blueprint, orphans))
    }

    /// The blueprint that is ready to be used, or why there is none, with the one that was chosen all the same.
    fn select(&mut self) -> Result<&'a Blueprint, (Failure, Option<&'a Blueprint>)> {
        let selection = self.catalog.select(self.owner);
        for blueprint in selection.as_ref().map_or_else(|unselected| &unselected.involved[..], std::slice::from_ref) {
            self.depend_on(Dependency::blueprint(blueprint.owner_kind, &blueprint.name));
        }
        let blueprint = selection.map_err(|unselected| (unselected.failure, None))?;
        self.catalog.check_templates(blueprint).map(|()| blueprint).map_err(|failure| (failure, Some(blueprint)))
    }

    async fn realize(
        &mut self,
        choice: Result<Choice<'a>, Failure>,
        blueprint: &Blueprint,
        tenant: &Client,
        memory: &mut ResourceMemory,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Interruption> {
        let mut realized = match choice {
            Err(failure) => Realized::failed(None, failure),
            Ok(Choice::PassThrough(outputs)) => Realized::passed_through(outputs),
            Ok(Choice::Stamp(assignment)) => self.fulfil(&assignment, Some(blueprint), tenant, memory, wanted).await?,
        };
        if let Some(outputs) = realized.outputs.as_ref().ok().filter(|outputs| outputs.is_secret) {
            let digest = crate::object::Digest::of(&outputs.values);
            realized.has_new_secret = memory.secret_outputs.replace(digest).is_some_and(|last| last != digest);
        }
        Ok(realized)
    }
}
