//! What a process remembers of each resource of an owner. It is part of the [`OwnerState`](super::OwnerState).

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::render_cache::RenderCacheEntry;
use super::retry::Retry;
use super::stamp::{ObjectState, Passwords};
use crate::api::{RunRecord, StaleStatus};
use crate::object::{Digest, Name};

/// This is a list without spare room, since a map would take more memory for each of 10,000 owners.
#[derive(Default)]
pub struct ResourceStates(Vec<Kept>);

impl ResourceStates {
    /// Takes a resource's state out, to be given back with `restore`.
    pub fn take(&mut self, resource: Option<&str>) -> ResourceState {
        match self.0.iter().position(|state| state.name() == resource) {
            Some(index) => self.0.swap_remove(index).into(),
            None => ResourceState { name: resource.map(Into::into), ..ResourceState::default() },
        }
    }

    pub fn restore(&mut self, resource: ResourceState) {
        self.0.reserve_exact(1);
        self.0.push(resource.into());
    }

    pub fn retain(&mut self, is_in_use: impl Fn(&str) -> bool) {
        self.0.retain(|state| state.name().is_some_and(&is_in_use));
    }

    /// Lets the requests that have failed be tried again at once.
    pub fn hasten(&mut self) {
        self.visit(|resource| {
            resource.writes.hasten();
            resource.deletions.hasten();
        });
    }

    pub fn visit(&mut self, act: fn(&mut ResourceState)) {
        let visited = |kept: Kept| {
            let mut resource = ResourceState::from(kept);
            act(&mut resource);
            for member in resource.members.values_mut() {
                act(member);
            }
            Kept::from(resource)
        };
        self.0 = std::mem::take(&mut self.0).into_iter().map(visited).collect();
    }
}

/// A `ResourceState` between evaluations. Most are of one object that is in order, which needs half the memory.
enum Kept {
    Settled { name: Option<Name>, object: ObjectState, cache_entry: Option<RenderCacheEntry> },
    Whole(Box<ResourceState>),
}

impl Kept {
    fn name(&self) -> Option<&str> {
        match self {
            Self::Settled { name, .. } => name.as_deref(),
            Self::Whole(state) => state.name.as_deref(),
        }
    }
}

impl From<ResourceState> for Kept {
    fn from(state: ResourceState) -> Self {
        // The pattern names every field, so that a new one cannot be lost here.
        match state {
            ResourceState {
                name,
                object,
                cache_entry,
                writes,
                deletions,
                members,
                ytt_failure: None,
                run: None,
                is_patched: false,
                stale_status: None,
                dropped_fields: None,
                passwords: None,
                secret_outputs: None,
            } if !writes.has_failed() && !deletions.has_failed() && members.is_empty() => {
                Self::Settled { name, object, cache_entry }
            }
            _ => Self::Whole(Box::new(state)),
        }
    }
}

impl From<Kept> for ResourceState {
    fn from(kept: Kept) -> Self {
        match kept {
            Kept::Settled { name, object, cache_entry } => Self { name, object, cache_entry, ..Self::default() },
            Kept::Whole(state) => *state,
        }
    }
}

#[derive(Default)]
pub struct ResourceState {
    /// A Runnable's one resource has no name.
    pub name: Option<Name>,
    pub object: ObjectState,
    pub writes: Retry,
    /// The last failure to delete an old run, or an object that has to be replaced.
    pub deletions: Retry,
    pub cache_entry: Option<RenderCacheEntry>,
    pub ytt_failure: Option<Box<FailedYtt>>,
    pub run: Option<Box<RunRecord>>,
    /// Whether the object was patched since the status was stored. Secret data has no digest that would tell.
    pub is_patched: bool,
    /// The doubt that began with the last write, until the status has it.
    pub stale_status: Option<Box<StaleStatus>>,
    /// The fields that the server has dropped, if it has been sent the object since the status was stored.
    pub dropped_fields: Option<Box<[String]>>,
    /// The generated keys of a Secret that has been deleted to be replaced, until its successor has them.
    pub passwords: Option<Box<Passwords>>,
    /// This tells when masked outputs change, which the status cannot.
    pub secret_outputs: Option<Digest>,
    /// The state of each object or series of runs, where the resource has a loop or a List.
    pub members: BTreeMap<String, ResourceState>,
}

impl ResourceState {
    /// Drops the members that are gone, and what was known of the resource while it had a single object.
    pub fn keep_only_members(&mut self, slots: &BTreeSet<&str>) {
        let mut members = std::mem::take(&mut self.members);
        members.retain(|slot, _| slots.contains(slot.as_str()));
        *self = Self { name: self.name.take(), secret_outputs: self.secret_outputs, members, ..Self::default() };
    }
}

/// ytt is not run again for inputs that it has failed on, or not yet.
pub struct FailedYtt {
    pub inputs: Digest,
    pub cause: String,
    pub retry_at: Option<Instant>,
}
