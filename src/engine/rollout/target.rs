//! Which revision an owner is rendered from, and when it goes to another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::history::has_reached_owners;
use super::{Admission, timestamp};
use crate::api::{
    BlueprintParam, BlueprintSpec, Changed, ConditionStatus, MoveState, OwnerMove, Reason, RolloutProgress, Status,
    annotation,
};
use crate::engine::Owner;
use crate::engine::program::{Blueprint, Catalog, Revision};
use crate::engine::status::Failure;
use crate::object::meta;

/// All that owners need to know of their blueprint's rollout.
#[derive(Clone, Debug, PartialEq)]
pub struct RolloutTarget {
    pub stable: String,
    target: String,
    /// Whether every owner belongs on `stable`.
    pub all_belong_on_stable: bool,
    pub attempt: i64,
    pub approved_deletions: Arc<BTreeSet<String>>,
    is_assumed: bool,
}

impl RolloutTarget {
    pub fn of(progress: &RolloutProgress) -> Self {
        Self {
            stable: progress.stable.clone(),
            all_belong_on_stable: progress.all_belong_on_stable(),
            attempt: progress.attempt,
            target: progress.target.clone(),
            approved_deletions: progress.approved_deletions.clone().into(),
            is_assumed: progress.assumed,
        }
    }

    /// Whether some owner may now have something to do, though it has not been admitted.
    pub fn is_news_after(&self, earlier: &Self) -> bool {
        self.stable != earlier.stable
            || !self.approved_deletions.is_subset(&earlier.approved_deletions)
            || (self.all_belong_on_stable
                && (earlier.all_belong_on_stable, earlier.attempt, earlier.is_assumed)
                    != (true, self.attempt, self.is_assumed))
    }
}

pub enum Placement<'a> {
    On(&'a str),
    Pinned(&'a str),
    /// This has to be stored first. Otherwise a restart would render the owner from the revision that it has left.
    Moves(Box<OwnerMove>),
    /// The blueprint has no revision yet.
    Nowhere,
}

/// The revision that the status commits the owner to, if that is one of this blueprint's.
pub(super) fn position<'a>(status: &'a Status, blueprint: &str) -> Option<&'a str> {
    let name = status.last_move.as_ref().map(|it| &*it.to).or(status.revision.as_deref());
    name.filter(|name| Revision::is_named_after(name, blueprint))
}

/// Whether the status says how the owner does under this blueprint, and not that it has been without one.
pub fn is_served_by(status: &Status, blueprint: &Blueprint) -> bool {
    let is_waiting = status.conditions.ready_has_reason(&Reason::WaitingForRevision);
    !is_waiting && status.blueprint_ref().is_some_and(|it| it.name == blueprint.name)
}

pub fn place<'a>(
    owner: &'a Owner,
    blueprint: &Blueprint,
    catalog: &'a Catalog,
    admission: Option<&Admission>,
    now: Timestamp,
) -> Result<Placement<'a>, Failure> {
    let position = position(&owner.status, &blueprint.name);
    let Some(rollout_target) = catalog.rollout_target(blueprint.owner_kind, &blueprint.name) else {
        return Ok(Placement::Nowhere);
    };
    if let Some(pin) = meta::annotation(owner.object(), annotation::REVISION) {
        return check_pin(pin, blueprint, rollout_target, catalog).map(|()| Placement::Pinned(pin));
    }
    let last = owner.status.last_move.as_deref();
    let is_credible = |name: &&str| {
        last.is_none_or(|last| !last.restored) || may_be_restored_to(name, blueprint, rollout_target, catalog)
    };
    let Some(position) = position.filter(is_credible) else { return Ok(Placement::On(&rollout_target.stable)) };
    let is_on_stable = position == rollout_target.stable;
    let begin = |to: &str| OwnerMove {
        to: to.into(),
        attempt: rollout_target.attempt,
        since: timestamp(now),
        excused: has_an_excuse(&owner.status, is_on_stable),
        changed: last.map(|last| still_in_question(last, is_on_stable)).unwrap_or_default(),
        deletes: !is_on_stable && last.is_some_and(|last| last.deletes),
        ..OwnerMove::default()
    };
    let is_open = |it: &&Admission| {
        let is_current = it.attempt == rollout_target.attempt && Revision::is_named_after(&it.target, &blueprint.name);
        is_current && !rollout_target.all_belong_on_stable && is_served_by(&owner.status, blueprint)
    };
    Ok(match admission.filter(is_open) {
        Some(it) if last.is_none_or(|last| (&last.to, last.attempt) != (&it.target, it.attempt)) => {
            Placement::Moves(OwnerMove { wave: it.wave.clone(), ..begin(&it.target) }.into())
        }
        // The blueprint's revisions were deleted, so what is taken for stable may be an edit that was halted.
        _ if rollout_target.is_assumed && catalog.revision(position).is_none() => Placement::On(position),
        // One that no move brought to where it is has lost its pin. One that a later attempt moved knows better.
        _ if !is_on_stable
            && last
                .is_none_or(|last| rollout_target.all_belong_on_stable && last.attempt <= rollout_target.attempt) =>
        {
            Placement::Moves(begin(&rollout_target.stable).into())
        }
        _ => Placement::On(position),
    })
}

/// The objects that the next move is judged on, beside those that it changes: all that differs from `stable`, and
/// what an earlier move broke.
fn still_in_question(last: &OwnerMove, is_on_stable: bool) -> Vec<Changed> {
    match (is_on_stable, last.state) {
        (false, _) => last.changed.clone(),
        (true, MoveState::Passed) => Vec::new(),
        (true, _) => {
            last.changed.iter().map(|it| Changed { on_stable: None, as_on_stable: true, ..it.clone() }).collect()
        }
    }
}

/// Whether it was not Ready when it left `stable`, and no earlier move is to blame for that.
fn has_an_excuse(status: &Status, is_on_stable: bool) -> bool {
    let is_ready = status.conditions.readiness() == ConditionStatus::True;
    match &status.last_move {
        Some(last) if !is_on_stable || last.state != MoveState::Passed => last.excused || (last.edited && !is_ready),
        _ => !is_ready,
    }
}

/// Tenants can set a pin, so it must give them nothing that the platform team has not shipped, or has taken away.
fn check_pin(
    pin: &str,
    blueprint: &Blueprint,
    rollout_target: &RolloutTarget,
    catalog: &Catalog,
) -> Result<(), Failure> {
    let refuse = |cause: &str| {
        Failure::new(
            Reason::InvalidRevision,
            format!("the annotation {} names [{pin}], which {cause}", annotation::REVISION),
        )
    };
    if pin == rollout_target.stable {
        return Ok(());
    }
    let revision = catalog.revision(pin).filter(|it| it.is_of(blueprint.owner_kind, &blueprint.name));
    let noun = blueprint.owner_kind.blueprint_noun();
    let revision = revision.ok_or_else(|| refuse(&format!("is not a revision of {noun} [{}]", blueprint.name)))?;
    revision.time(annotation::STABLE_SINCE).ok_or_else(|| refuse("has never been stable"))?;
    let today = catalog.revision(&rollout_target.stable).and_then(|stable| stable.program().ok());
    let today = today.map_or(&blueprint.spec, |it| &it.blueprint.spec);
    other_rights(&revision.program()?.blueprint.spec, today).map_or(Ok(()), |cause| Err(refuse(cause)))
}

/// Tenants can write the record that a restored owner's move is read from, so it is held to the same.
fn may_be_restored_to(name: &str, blueprint: &Blueprint, rollout_target: &RolloutTarget, catalog: &Catalog) -> bool {
    let spec_of = |name| Some(&catalog.revision(name)?.program().ok()?.blueprint.spec);
    let revision = catalog.revision(name).filter(|it| it.is_of(blueprint.owner_kind, &blueprint.name));
    let is_like =
        |other| spec_of(name).zip(spec_of(other)).is_some_and(|(own, other)| other_rights(own, other).is_none());
    revision.is_some_and(|it| {
        has_reached_owners(it) && (is_like(&rollout_target.stable) || is_like(&rollout_target.target))
    })
}

fn other_rights(then: &BlueprintSpec, today: &BlueprintSpec) -> Option<&'static str> {
    let account = |spec: &BlueprintSpec| spec.service_account_ref.clone().map(|it| (it.namespace, it.name));
    if then.may_cross_namespaces() && !today.may_cross_namespaces() {
        return Some("has crossNamespace, unlike the stable revision");
    }
    if account(then) != account(today) {
        return Some("has another serviceAccountRef than the stable revision");
    }
    let mut shared =
        then.resources.iter().filter_map(|old| Some((old, today.resources.iter().find(|it| it.name == old.name)?)));
    if fixed(&then.params) != fixed(&today.params) || shared.any(|(old, new)| fixed(&old.params) != fixed(&new.params))
    {
        return Some("has other fixed params than the stable revision");
    }
    None
}

fn fixed(params: &[BlueprintParam]) -> BTreeMap<&str, &Value> {
    params.iter().filter_map(|param| Some((&*param.name, param.value.as_ref()?))).collect()
}
