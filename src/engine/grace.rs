//! An owner whose blueprint was deleted waits before another may take it.
//!
//! Blueprints that are pruned and applied again arrive one by one. A general one that comes first
//! would delete all that the owner's own had stamped beyond it.

use std::time::Duration;

use jiff::Timestamp;

use super::program::{Blueprint, Catalog};
use super::status::Failure;
use crate::api::{FormerBlueprint, Reason, Status};

/// The blueprint that stamped what the owner has, if it has anything.
pub fn stamped_by(status: &Status) -> Option<&str> {
    let former = status.former_blueprint.as_ref().map(|former| &*former.name);
    former.or(status.blueprint_ref().map(|current| &*current.name)).filter(|_| status.stamped_refs().next().is_some())
}

/// The time until which `successor` has to wait, if any. The wait begins when it could first have taken the owner.
pub fn wait(
    status: &Status,
    successor: &Blueprint,
    catalog: &Catalog,
    grace: Duration,
    now: Timestamp,
) -> Option<(FormerBlueprint, Timestamp)> {
    let name = stamped_by(status).filter(|name| catalog.blueprint(successor.owner_kind, name).is_none())?;
    let recorded = status.former_blueprint.as_ref().and_then(|former| former.replaceable_since.as_ref()?.parse().ok());
    let since: Timestamp = recorded.unwrap_or(now).min(now);
    let former = FormerBlueprint { name: name.into(), replaceable_since: Some(format!("{since:.3}")) };
    since.checked_add(grace).ok().filter(|until| now < *until).map(|until| (former, until))
}

pub fn explain(former: &FormerBlueprint, successor: &Blueprint, until: Timestamp) -> Failure {
    let noun = successor.owner_kind.blueprint_noun();
    let owner = successor.owner_kind.noun();
    Failure::new(
        Reason::BlueprintDeleted,
        format!(
            "{noun} [{}] was deleted: waiting until {until:.0} for it to come back, before [{}] may take this {owner} \
         and delete what it does not stamp (--blueprint-grace)",
            former.name, successor.name
        ),
    )
}
