//! The pass of a Runnable.

use serde::Deserialize;
use serde_json::Value;

use super::pass::{Halt, Interruption, Pass, settle};
use super::report::Realized;
use super::wanted::Wanted;
use super::watchlist::Dependency;
use crate::api::{ObjectSelector, OwnerKind, Status, TemplateKind};
use crate::blueprint::{Assignment, Origin};
use crate::cluster::{Client, Query};
use crate::object::{Detail, Key, Live, Version};
use crate::stamp::StampError;

impl<'a> Pass<'a> {
    pub(super) async fn run_runnable(&mut self) -> Result<Status, Interruption> {
        let account = Key::new(self.owner.namespace(), self.owner.service_account_name().unwrap_or("default"));
        let tenant = match settle(self.tenant(&account).await)? {
            Ok(tenant) => tenant,
            Err(failure) => {
                self.allow_for_lag(&failure)?;
                return Ok(self.report.without_account(None, &failure));
            }
        };
        let mut wanted = Wanted::default();
        let realized = match settle(self.assign(&tenant).await)? {
            Ok(assignment) => {
                let mut memory = self.memory.take("");
                let realized = self.fulfil(&assignment, None, &tenant, &mut memory, &mut wanted).await;
                self.memory.restore(memory);
                realized?
            }
            Err(failure) => {
                self.allow_for_lag(&failure)?;
                Realized::failed(None, failure)
            }
        };
        let orphans = match realized.stamped {
            Some(_) => self.delete_orphans(&wanted, &tenant).await?,
            None => self.owner.status.orphans.clone(),
        };
        Ok(self.report.of_runnable(realized, orphans))
    }

    async fn assign(&mut self, tenant: &Client) -> Result<Assignment<'a>, Halt> {
        let name = self.owner.run_template_name().unwrap_or_default();
        self.depend_on(Dependency::blueprint(OwnerKind::Runnable, name));
        let mut assignment = Assignment::of_runnable(self.owner, self.catalog.template(TemplateKind::Run, name)?);
        if let Ok(selector) = ObjectSelector::deserialize(&self.owner.object()["spec"]["selector"]) {
            let wanted = format!("{}/{}", selector.resource.api_version, selector.resource.kind);
            let unresolved = |cause: &dyn std::fmt::Display| {
                assignment.cannot_render(format!("unable to resolve selector for [{wanted}]: {cause}"))
            };
            let (selected, origin) = match self.find_selected(&selector, tenant).await {
                Ok(Ok(found)) => found,
                Ok(Err(0)) => return Err(unresolved(&"no object has these labels").into()),
                Ok(Err(_)) => return Err(unresolved(&"more than one object has these labels").into()),
                Err(error) => return Err(self.halt(error.into(), |error| unresolved(error))),
            };
            if origin.kind.is_secret() {
                assignment.secrets.add(&selected["data"]);
            }
            assignment.set("selected", selected);
            assignment.origins.push(origin);
        }
        Ok(assignment)
    }

    /// The one object that the selector finds, or how many it found instead.
    ///
    /// One informer of metadata serves every selector of a kind. The content is read as the tenant,
    /// and only when the version has moved.
    async fn find_selected(
        &mut self,
        selector: &ObjectSelector,
        tenant: &Client,
    ) -> Result<Result<(Value, Origin), usize>, StampError> {
        let (services, namespace) = (self.services, self.owner.namespace());
        let kind =
            services.discovery.kind(&services.client, &selector.resource.api_version, &selector.resource.kind).await?;
        self.depend_on(Dependency::any(&kind, namespace));
        let source = self.source(Query::all(kind.clone(), Detail::Metadata), namespace, tenant)?;
        let mut found = source.list(namespace, Version::ANY).await?;
        found.retain(|object| selector.matches(&object.labels()));
        let [only] = &found[..] else { return Ok(Err(found.len())) };
        let selected =
            match self.memory.selected.clone().filter(|held| held.uid == only.uid && held.version >= only.version) {
                Some(held) => held,
                None => {
                    let reply = tenant.get_or_list(&kind, &only.key).await?.ok_or(StampError::Stale)?;
                    self.memory.selected.insert(Live::parse(&reply, &kind, Detail::Content).snapshot).clone()
                }
            };
        Ok(Ok((selected.value(), Origin { kind, key: selected.key.clone(), version: selected.version })))
    }
}
