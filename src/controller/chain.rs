//! The pass of a Workload or a Deliverable.

use super::claims::Claims;
use super::memory::ResourceMemory;
use super::pass::{Interruption, Pass, settle};
use super::report::Realized;
use super::watchlist::Dependency;
use crate::api::Status;
use crate::blueprint::{Blueprint, Chain, Choice, Failure};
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
        let tenant = match settle(self.tenant(&blueprint.account(self.owner)).await)? {
            Ok(tenant) => tenant,
            Err(failure) => {
                self.allow_for_lag(&failure)?;
                return Ok(self.report.without_account(Some(blueprint), &failure));
            }
        };
        let mut chain = Chain::new(self.owner, blueprint, self.catalog);
        let mut claims = Claims::of(blueprint);
        for (index, resource) in blueprint.spec.resources.iter().enumerate() {
            let mut memory = self.memory.take(&resource.name);
            let realized = self.realize(chain.choose(index), blueprint, &tenant, &mut memory, &mut claims).await;
            self.memory.restore(memory);
            let realized = realized?;
            if realized.stamped.is_none() && !realized.passes_through {
                claims.spare(&resource.name, self.owner.status.resource(&resource.name));
            }
            self.report.add_resource(resource, &realized);
            if let Ok(outputs) = realized.outputs {
                chain.provide(&resource.name, outputs);
            }
        }
        self.memory
            .resources
            .retain(|memory| blueprint.spec.resources.iter().any(|resource| *resource.name == *memory.name));
        let orphans = self.delete_orphans(&claims, &tenant).await?;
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
        claims: &mut Claims<'_>,
    ) -> Result<Realized<'a>, Interruption> {
        let mut realized = match choice {
            Err(failure) => Realized::failed(None, failure),
            Ok(Choice::PassThrough(outputs)) => Realized::passed_through(outputs),
            Ok(Choice::Stamp(assignment)) => self.fulfil(&assignment, Some(blueprint), tenant, memory, claims).await?,
        };
        if let Some(outputs) = realized.outputs.as_ref().ok().filter(|outputs| outputs.is_secret) {
            let digest = crate::object::Digest::of(&outputs.values);
            realized.has_new_secret = memory.secret_outputs.replace(digest).is_some_and(|last| last != digest);
        }
        Ok(realized)
    }
}
