//! The apply step. An [`Applier`] is all that stands between what is rendered and the objects in the cluster.
//!
//! [`ClusterApplier`] writes. [`Planner`] only journals what would be written, for `platen diff` and for a rollout.

mod cluster;
mod dry_run;
mod owner_check;
mod planner;
mod replace;

use std::sync::Arc;

use serde_json::Value;

pub use cluster::ClusterApplier;
pub use dry_run::DryRunExecutor;
pub use planner::Planner;

use super::task::ObjectTask;
use super::{EvaluationContext, Progress, StepError};
use crate::api::StampedRef;
use crate::engine::render_cache::RenderCacheEntry;
use crate::engine::resource_state::ResourceState;
use crate::engine::retry::{RecentFailure, Retry};
use crate::engine::runs::RunHistory;
use crate::engine::stamp::{Deletion, Rendered};
use crate::engine::status::Failure;
use crate::engine::{BoxFuture, WriteCause};
use crate::object::{Key, Kind, LiveObject};

/// Each method puts what it has changed, or would change, into the journal.
pub trait Applier: Send + Sync {
    /// Makes the object what is rendered.
    fn apply_object<'f, 'a>(
        &'f mut self,
        task: &'f ObjectTask<'a, 'f>,
        rendered: &'f Rendered,
        state: &'f mut ResourceState,
        progress: &'f mut Progress<'a>,
    ) -> BoxFuture<'f, Result<Applied, StepError>>;

    /// Sends the writes of these objects together. `apply_object` has to follow for each, and takes up what came of it.
    fn write_ahead<'f>(&'f mut self, _: Vec<ObjectWrite<'f, '_>>) -> BoxFuture<'f, ()> {
        Box::pin(async {})
    }

    /// Starts the desired run, unless `history` has it already.
    fn start_run<'f>(
        &'f mut self,
        task: &'f ObjectTask<'_, 'f>,
        rendered: &'f Rendered,
        history: &'f mut RunHistory<'_>,
        state: &'f mut ResourceState,
        progress: &'f mut Progress<'_>,
    ) -> BoxFuture<'f, Result<(), StepError>>;

    /// Deletes the runs that are superseded, or past their retention.
    fn prune_runs<'f>(
        &'f mut self,
        task: &'f ObjectTask<'_, 'f>,
        history: &'f RunHistory<'_>,
        state: &'f mut ResourceState,
        progress: &'f mut Progress<'_>,
    ) -> BoxFuture<'f, Result<(), StepError>>;

    fn delete_orphan<'f>(
        &'f mut self,
        deletion: OrphanDeletion<'f>,
        progress: &'f mut Progress<'_>,
    ) -> BoxFuture<'f, Result<Deletion, RecentFailure>>;
}

/// The object that outputs and health are read from.
pub enum Applied {
    Live(Box<LiveOutcome>),
    /// A guess at the object after a write that no server has seen.
    Estimated {
        object: Value,
        reference: Box<StampedRef>,
    },
}

/// An object as the server has it, with what applying it has shown.
pub struct LiveOutcome {
    pub live: LiveObject,
    pub is_new: bool,
    /// Whether this evaluation has changed more than its metadata.
    pub is_rewritten: bool,
    /// Whether the object has drifted, and is left so until another controller stops undoing it.
    pub is_held: bool,
    pub additions: Option<String>,
    pub cache_entry: Option<RenderCacheEntry>,
    pub contested: Option<Failure>,
    /// Why the object could not go back with its owner to an earlier revision.
    pub stuck: Option<Failure>,
}

impl LiveOutcome {
    pub fn unchanged(live: LiveObject) -> Self {
        Self {
            live,
            is_new: false,
            is_rewritten: false,
            is_held: false,
            additions: None,
            cache_entry: None,
            contested: None,
            stuck: None,
        }
    }
}

pub struct ObjectWrite<'f, 'a> {
    pub task: ObjectTask<'a, 'f>,
    pub rendered: &'f Rendered,
    pub state: &'f mut ResourceState,
}

pub struct OrphanDeletion<'d> {
    pub context: EvaluationContext<'d>,
    pub account: &'d Key,
    pub kind: &'d Arc<Kind>,
    pub live: &'d LiveObject,
    pub cause: WriteCause,
    /// The last failure to delete an orphan of this kind. After one refusal, the others would be refused too.
    pub retry: &'d mut Retry,
}
