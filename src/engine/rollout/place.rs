//! Which revision an owner is rendered from, and when it goes to another.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::timestamp;
use crate::api::{BlueprintParam, BlueprintSpec, Move, MoveState, Progress, Status, Truth, annotation};
use crate::engine::Owner;
use crate::engine::program::{Blueprint, Catalog, Revision};
use crate::engine::status::{Failure, Reason};
use crate::object::meta;

/// All that owners need to know of their blueprint's rollout.
#[derive(Clone, Debug, PartialEq)]
pub struct Heading {
    pub stable: String,
    /// Whether every owner belongs on `stable`.
    pub gathers: bool,
    pub attempt: i64,
    pub deletion_round: i64,
}

impl Heading {
    pub fn of(progress: &Progress) -> Self {
        Self {
            stable: progress.stable.clone(),
            gathers: progress.stable == progress.target || progress.stop.as_ref().is_some_and(|stop| stop.returns),
            attempt: progress.attempt,
            deletion_round: progress.deletion_round,
        }
    }

    /// Whether some owner may now have something to do, though it has not been admitted.
    pub fn is_news_after(&self, earlier: &Self) -> bool {
        self.stable != earlier.stable
            || self.deletion_round != earlier.deletion_round
            || (self.gathers && self != earlier)
    }
}

/// Leave for one owner to move to the target.
#[derive(Clone, Debug, PartialEq)]
pub struct Admission {
    pub target: String,
    pub attempt: i64,
    pub wave: Option<String>,
    /// The UIDs of the objects that the plan saw it delete.
    pub foreseen: Vec<String>,
}

pub enum Place<'a> {
    On(&'a str),
    Pinned(&'a str),
    /// This has to be stored first. Otherwise a restart would render the owner from the revision that it has left.
    Moves(Box<Move>),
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
    let is_waiting = status.condition("Ready").is_some_and(|it| it.reason == Reason::WaitingForRevision.to_string());
    !is_waiting && status.blueprint_ref().is_some_and(|it| it.name == blueprint.name)
}

pub fn place<'a>(
    owner: &'a Owner,
    blueprint: &Blueprint,
    catalog: &'a Catalog,
    admission: Option<&Admission>,
    now: Timestamp,
) -> Result<Place<'a>, Failure> {
    let position = position(&owner.status, &blueprint.name);
    let Some(heading) = catalog.heading(blueprint.owner_kind, &blueprint.name) else {
        return Ok(Place::Nowhere);
    };
    if let Some(pin) = meta::annotation(owner.object(), annotation::REVISION) {
        return check_pin(pin, blueprint, heading, catalog).map(|()| Place::Pinned(pin));
    }
    let Some(position) = position else { return Ok(Place::On(&heading.stable)) };
    let last = owner.status.last_move.as_deref();
    let begin = |to: &str| Move {
        to: to.into(),
        attempt: heading.attempt,
        since: timestamp(now),
        excused: has_an_excuse(&owner.status, position == heading.stable),
        // What an earlier move broke, this one has to mend.
        changed: last.filter(|last| last.state != MoveState::Passed).map(|it| it.changed.clone()).unwrap_or_default(),
        ..Move::default()
    };
    let is_open = |it: &&Admission| {
        let is_current = it.attempt == heading.attempt && Revision::is_named_after(&it.target, &blueprint.name);
        is_current && !heading.gathers && is_served_by(&owner.status, blueprint)
    };
    Ok(match admission.filter(is_open) {
        Some(it) if last.is_none_or(|last| (&last.to, last.attempt) != (&it.target, it.attempt)) => {
            Place::Moves(Move { wave: it.wave.clone(), may_delete: it.foreseen.clone(), ..begin(&it.target) }.into())
        }
        // One that no move brought to where it is has lost its pin. One that a later attempt moved knows better.
        _ if position != heading.stable
            && last.is_none_or(|last| heading.gathers && last.attempt <= heading.attempt) =>
        {
            Place::Moves(begin(&heading.stable).into())
        }
        _ => Place::On(position),
    })
}

/// Whether it was not Ready when it left `stable`, and no earlier move is to blame for that.
fn has_an_excuse(status: &Status, is_on_stable: bool) -> bool {
    let is_ready = status.condition("Ready").is_some_and(|ready| ready.status == Truth::True);
    match &status.last_move {
        Some(last) if !is_on_stable || last.state != MoveState::Passed => last.excused || (last.edited && !is_ready),
        _ => !is_ready,
    }
}

/// Tenants can set a pin, so it must give them nothing that the platform team has not shipped, or has taken away.
fn check_pin(pin: &str, blueprint: &Blueprint, heading: &Heading, catalog: &Catalog) -> Result<(), Failure> {
    let refuse = |cause: &str| {
        Reason::InvalidRevision.because(format!("the annotation {} names [{pin}], which {cause}", annotation::REVISION))
    };
    if pin == heading.stable {
        return Ok(());
    }
    let revision = catalog.revision(pin).filter(|it| it.is_of(blueprint.owner_kind, &blueprint.name));
    let noun = blueprint.owner_kind.blueprint_noun();
    let revision = revision.ok_or_else(|| refuse(&format!("is not a revision of {noun} [{}]", blueprint.name)))?;
    revision.time(annotation::STABLE_SINCE).ok_or_else(|| refuse("has never been stable"))?;
    let today = catalog.revision(&heading.stable).and_then(|stable| stable.program().ok());
    let (then, today) = (&revision.program()?.blueprint.spec, today.map_or(&blueprint.spec, |it| &it.blueprint.spec));
    let account = |spec: &BlueprintSpec| spec.service_account_ref.clone().map(|it| (it.namespace, it.name));
    if account(then) != account(today) {
        return Err(refuse("has another serviceAccountRef than the stable revision"));
    }
    let mut shared =
        then.resources.iter().filter_map(|old| Some((old, today.resources.iter().find(|it| it.name == old.name)?)));
    if fixed(&then.params) != fixed(&today.params) || shared.any(|(old, new)| fixed(&old.params) != fixed(&new.params))
    {
        return Err(refuse("has other fixed params than the stable revision"));
    }
    Ok(())
}

fn fixed(params: &[BlueprintParam]) -> BTreeMap<&str, &Value> {
    params.iter().filter_map(|param| Some((&*param.name, param.value.as_ref()?))).collect()
}
