//! The evaluation of a Runnable.

use std::sync::Arc;

use serde::Deserialize;

use super::resource::Scope;
use super::{Evaluation, Requeue, StepError};
use crate::api::{ObjectSelector, OwnerKind, Status, TemplateKind};
use crate::engine::desired::DesiredSet;
use crate::engine::program::{Origin, RenderContext, without_masks};
use crate::engine::stamp::StampError;
use crate::engine::status::{FailureSource, Reason, ResourceResult};
use crate::engine::{ReadRequest, Versions, WatchKey};
use crate::object::{Key, Secrecy, Snapshot, Tracked, Version};

enum Selection {
    One(Tracked, Origin),
    None,
    Several,
}

impl<'a> Evaluation<'a> {
    pub(super) async fn runnable(&mut self) -> Result<Status, Requeue> {
        self.make_room().await?;
        let account = Key::new(self.owner.namespace(), self.owner.service_account_name().unwrap_or("default"));
        if let Err(error) = self.check_account(&account).await {
            let failure = self.stopped_by(error)?;
            return Ok(self.report.without_resources(None, &failure));
        }
        let mut scope = Scope { account, desired: DesiredSet::default(), objects: 0 };
        let result = match self.assign(&scope.account).await {
            Ok(mut render_context) => {
                let mut state = self.state.take(None);
                let result = self.realize(&mut render_context, None, &mut state, &mut scope).await;
                self.state.restore(state);
                result?
            }
            Err(error) => ResourceResult::failed(None, self.stopped_by(error)?),
        };
        let orphans = match result.stamped {
            Some(_) => self.delete_orphans(&scope).await?,
            None => self.owner.status.orphans.clone(),
        };
        Ok(self.report.of_runnable(result, orphans))
    }

    async fn assign(&mut self, account: &Key) -> Result<RenderContext<'a>, StepError> {
        let name = self.owner.run_template_name().unwrap_or_default();
        self.executor.watch(WatchKey::blueprint(OwnerKind::Runnable, name));
        let template = self.catalog.template(TemplateKind::Run, name)?;
        if let Some(diagnostic) = template.first_diagnostic() {
            return Err(Reason::InvalidBlueprint.because(diagnostic).into());
        }
        let mut render_context = RenderContext::of_runnable(self.owner, template, self.budget.clone());
        let Ok(selector) = ObjectSelector::deserialize(&self.owner.object()["spec"]["selector"]) else {
            return Ok(render_context);
        };
        let desired = format!("{}/{}", selector.resource.api_version, selector.resource.kind);
        let unresolved = |cause: &dyn std::fmt::Display| {
            let failure = render_context.cannot_render(format!("unable to resolve selector for [{desired}]: {cause}"));
            failure.blaming(Some(FailureSource::Selector))
        };
        let (selected, origin) = match self.find_selected(&selector, account).await {
            Ok(Selection::One(selected, origin)) => (selected, origin),
            Ok(Selection::None) => return Err(unresolved(&"no object has these labels").into()),
            Ok(Selection::Several) => return Err(unresolved(&"more than one object has these labels").into()),
            Err(error) => return Err(self.error(error.into(), |error| unresolved(error))),
        };
        render_context.context.set("selected", selected);
        render_context.origins.push(origin);
        Ok(render_context)
    }

    /// One informer of metadata serves every selector of a kind. The content is read as the tenant,
    /// and only when the version has moved.
    async fn find_selected(&mut self, selector: &ObjectSelector, account: &Key) -> Result<Selection, StampError> {
        let (executor, resource) = (self.executor, &selector.resource);
        let kind = &executor.discover(&resource.kind, Versions::Only(&resource.api_version)).await?;
        executor.watch(WatchKey::any(kind, self.owner.namespace()));
        let mut found = executor.observe(ReadRequest::Candidates { kind, account }).await?;
        found.retain(|object| selector.matches(&object.labels()));
        let only = match &found[..] {
            [] => return Ok(Selection::None),
            [only] => only,
            _ => return Ok(Selection::Several),
        };
        let is_current = |(held, seen): &(Arc<Snapshot>, Version)| {
            held.uid == only.uid && (*seen..=held.version).contains(&only.version)
        };
        let selected = match self.state.selected.clone().filter(is_current) {
            Some((held, _)) => held,
            None => {
                let fresh = executor.observe(ReadRequest::Selected { kind, key: &only.key, account }).await?.pop();
                self.state.selected.insert((fresh.ok_or(StampError::Stale)?, only.version)).0.clone()
            }
        };
        let origin =
            Origin { kind: kind.clone(), key: selected.key.clone(), version: selected.version, is_fresh: false };
        Ok(Selection::One(Tracked::new(without_masks(&selected.value()).into_owned(), Secrecy::of_kind(kind)), origin))
    }
}
