//! The evaluation of a Runnable.

use std::sync::Arc;

use serde::Deserialize;

use super::resource::Scope;
use super::{Evaluation, Halt, Interruption};
use crate::api::{ObjectSelector, OwnerKind, Status, TemplateKind};
use crate::engine::program::{Assignment, Origin, without_masks};
use crate::engine::stamp::StampError;
use crate::engine::status::{Culprit, Realized, Reason};
use crate::engine::wanted::Wanted;
use crate::engine::{Dependency, Need, Versions};
use crate::object::{Key, Secrecy, Snapshot, Tracked, Version};

enum Selection {
    One(Tracked, Origin),
    None,
    Several,
}

impl<'a> Evaluation<'a> {
    pub(super) async fn runnable(&mut self) -> Result<Status, Interruption> {
        self.make_room().await?;
        let account = Key::new(self.owner.namespace(), self.owner.service_account_name().unwrap_or("default"));
        if let Err(halt) = self.check_account(&account).await {
            let failure = self.stopped_by(halt)?;
            return Ok(self.report.without_resources(None, &failure));
        }
        let mut scope = Scope { account, wanted: Wanted::default(), objects: 0 };
        let realized = match self.assign(&scope.account).await {
            Ok(mut assignment) => {
                let mut state = self.state.take(None);
                let realized = self.realize(&mut assignment, None, &mut state, &mut scope).await;
                self.state.restore(state);
                realized?
            }
            Err(halt) => Realized::failed(None, self.stopped_by(halt)?),
        };
        let orphans = match realized.stamped {
            Some(_) => self.delete_orphans(&scope).await?,
            None => self.owner.status.orphans.clone(),
        };
        Ok(self.report.of_runnable(realized, orphans))
    }

    async fn assign(&mut self, account: &Key) -> Result<Assignment<'a>, Halt> {
        let name = self.owner.run_template_name().unwrap_or_default();
        self.executor.depend_on(Dependency::blueprint(OwnerKind::Runnable, name));
        let template = self.catalog.template(TemplateKind::Run, name)?;
        if let Some(mistake) = template.first_mistake() {
            return Err(Reason::InvalidBlueprint.because(mistake).into());
        }
        let mut assignment = Assignment::of_runnable(self.owner, template, self.budget.clone());
        let Ok(selector) = ObjectSelector::deserialize(&self.owner.object()["spec"]["selector"]) else {
            return Ok(assignment);
        };
        let wanted = format!("{}/{}", selector.resource.api_version, selector.resource.kind);
        let unresolved = |cause: &dyn std::fmt::Display| {
            let failure = assignment.cannot_render(format!("unable to resolve selector for [{wanted}]: {cause}"));
            failure.blaming(Some(Culprit::Selector))
        };
        let (selected, origin) = match self.find_selected(&selector, account).await {
            Ok(Selection::One(selected, origin)) => (selected, origin),
            Ok(Selection::None) => return Err(unresolved(&"no object has these labels").into()),
            Ok(Selection::Several) => return Err(unresolved(&"more than one object has these labels").into()),
            Err(error) => return Err(self.halt(error.into(), |error| unresolved(error))),
        };
        assignment.context.set("selected", selected);
        assignment.origins.push(origin);
        Ok(assignment)
    }

    /// One informer of metadata serves every selector of a kind. The content is read as the tenant,
    /// and only when the version has moved.
    async fn find_selected(&mut self, selector: &ObjectSelector, account: &Key) -> Result<Selection, StampError> {
        let (executor, resource) = (self.executor, &selector.resource);
        let kind = &executor.discover(&resource.kind, Versions::Only(&resource.api_version)).await?;
        executor.depend_on(Dependency::any(kind, self.owner.namespace()));
        let mut found = executor.observe(Need::Candidates { kind, account }).await?;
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
                let fresh = executor.observe(Need::Selected { kind, key: &only.key, account }).await?.pop();
                self.state.selected.insert((fresh.ok_or(StampError::Stale)?, only.version)).0.clone()
            }
        };
        let origin =
            Origin { kind: kind.clone(), key: selected.key.clone(), version: selected.version, is_fresh: false };
        Ok(Selection::One(Tracked::new(without_masks(&selected.value()).into_owned(), Secrecy::of_kind(kind)), origin))
    }
}
