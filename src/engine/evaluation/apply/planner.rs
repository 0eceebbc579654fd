//! The applier of a plan. It changes nothing, and journals each change that the operator would make.
//!
//! `platen diff` lets it ask the server. A rollout may have 10,000 owners, so there it estimates from the stored
//! digests.

use serde_json::{Map, Value};

use super::{Applied, Applier, ClusterApplier, LiveOutcome, OrphanDeletion};
use crate::engine::evaluation::task::ObjectTask;
use crate::engine::evaluation::{Progress, StepError};
use crate::engine::resource_state::ResourceState;
use crate::engine::retry::RecentFailure;
use crate::engine::runs::{NextRun, RunHistory};
use crate::engine::stamp::{Deletion, LastApplied, Rendered, is_kept_by_hand, may_be_replaced};
use crate::engine::{BoxFuture, ChangeVerb, ObjectChange, WriteCause};
use crate::object::{LiveObject, Tracked, Version};

pub struct Planner {
    /// This sends the dry runs, where the plan may ask the server.
    dry_runs: Option<ClusterApplier>,
    /// Whether an estimated change may lead to others, as a new output would.
    pub has_unknowns: bool,
}

impl Planner {
    /// A planner that sends what the operator would. The evaluation's executor has to be a `DryRunExecutor`.
    pub fn with_dry_runs() -> Self {
        Self { dry_runs: Some(ClusterApplier::default()), has_unknowns: false }
    }

    pub fn with_estimates() -> Self {
        Self { dry_runs: None, has_unknowns: false }
    }

    async fn estimate_object(
        &mut self,
        task: &ObjectTask<'_, '_>,
        rendered: &Rendered,
        progress: &mut Progress<'_>,
    ) -> Result<Applied, StepError> {
        let mut live = None;
        if progress.inventory.get(&task.id(&rendered.key)).is_some() {
            let found = task.writer(&mut progress.journal).read(&rendered.key, Version::ANY).await;
            live = found.map_err(|error| task.step_error(error, &rendered.key, &mut progress.scheduler))?;
        }
        if let Some(live) = live.take_if(|live| is_as_rendered(task, rendered, live)) {
            return Ok(Applied::Live(LiveOutcome::unchanged(live).into()));
        }

        let reference = rendered.stamped_ref(task.kind);
        let change = match &live {
            Some(live) if may_be_replaced(&rendered.body) => {
                ObjectChange::deletion(reference.clone(), &live.snapshot.uid, WriteCause::Immutable)
            }
            _ => estimated_write(task, rendered, live.as_ref()),
        };
        progress.journal.changes.push(change);
        if let Some(live) = &live {
            progress.desired.keep(live);
        }
        self.has_unknowns |= task.kind.has_status && feeds_others(task);
        Ok(Applied::Estimated { object: as_if_written(rendered, live.as_ref()), reference: reference.into() })
    }

    fn estimate_run(&mut self, task: &ObjectTask, rendered: &Rendered, history: &RunHistory, progress: &mut Progress) {
        match history.next() {
            NextRun::Keep => {}
            NextRun::Start { sequence, cause } => {
                let run = task.kind.stamped_ref(&history.desired.key(rendered, sequence));
                progress.journal.changes.push(ObjectChange::without_content(ChangeVerb::Created, run, cause));
                self.has_unknowns |= feeds_others(task);
            }
            NextRun::Recognise | NextRun::Verify(_) => self.has_unknowns = true,
        }
    }
}

impl Applier for Planner {
    fn apply_object<'f, 'a>(
        &'f mut self,
        task: &'f ObjectTask<'a, 'f>,
        rendered: &'f Rendered,
        state: &'f mut ResourceState,
        progress: &'f mut Progress<'a>,
    ) -> BoxFuture<'f, Result<Applied, StepError>> {
        Box::pin(async move {
            match &mut self.dry_runs {
                Some(dry_runs) => dry_runs.apply_object(task, rendered, state, progress).await,
                None => self.estimate_object(task, rendered, progress).await,
            }
        })
    }

    fn start_run<'f>(
        &'f mut self,
        task: &'f ObjectTask<'_, 'f>,
        rendered: &'f Rendered,
        history: &'f mut RunHistory<'_>,
        state: &'f mut ResourceState,
        progress: &'f mut Progress<'_>,
    ) -> BoxFuture<'f, Result<(), StepError>> {
        Box::pin(async move {
            match &mut self.dry_runs {
                Some(dry_runs) => dry_runs.start_run(task, rendered, history, state, progress).await?,
                None => self.estimate_run(task, rendered, history, progress),
            }
            Ok(())
        })
    }

    /// An estimate leaves old runs out, since retention would prune them whatever the edit.
    fn prune_runs<'f>(
        &'f mut self,
        task: &'f ObjectTask<'_, 'f>,
        history: &'f RunHistory<'_>,
        state: &'f mut ResourceState,
        progress: &'f mut Progress<'_>,
    ) -> BoxFuture<'f, Result<(), StepError>> {
        match &mut self.dry_runs {
            Some(dry_runs) => dry_runs.prune_runs(task, history, state, progress),
            None => Box::pin(async { Ok(()) }),
        }
    }

    fn delete_orphan<'f>(
        &'f mut self,
        deletion: OrphanDeletion<'f>,
        progress: &'f mut Progress<'_>,
    ) -> BoxFuture<'f, Result<Deletion, RecentFailure>> {
        if let Some(dry_runs) = &mut self.dry_runs {
            return dry_runs.delete_orphan(deletion, progress);
        }
        let snapshot = &deletion.live.snapshot;
        let object = deletion.kind.stamped_ref(&snapshot.key);
        progress.journal.changes.push(ObjectChange::deletion(object, &snapshot.uid, deletion.cause));
        Box::pin(async { Ok(Deletion::Gone) })
    }
}

fn estimated_write(task: &ObjectTask, rendered: &Rendered, live: Option<&LiveObject>) -> ObjectChange {
    let (verb, cause) = if live.is_some() {
        (ChangeVerb::Patched, WriteCause::Rendered)
    } else {
        (ChangeVerb::Created, WriteCause::Missing)
    };
    let change = ObjectChange::without_content(verb, rendered.stamped_ref(task.kind), cause);
    // Only the server could tell what it has made of Secret data.
    if !task.context.mode().keeps_content() || task.is_secret() {
        return change;
    }
    let before = live.map(|live| Tracked::public(rendered_part(&live.value, &rendered.body)));
    ObjectChange { before, after: Some(Tracked::public(rendered.body.clone())), ..change }
}

/// What `live` has in the fields that are rendered. The others may be defaults, so an estimate says nothing of them.
fn rendered_part(live: &Value, rendered: &Value) -> Value {
    match (live, rendered) {
        (Value::Object(live), Value::Object(rendered)) => {
            let field = |(name, field): (&String, &Value)| Some((name.clone(), rendered_part(live.get(name)?, field)));
            Value::Object(rendered.iter().filter_map(field).collect())
        }
        (Value::Array(live), Value::Array(rendered)) => {
            live.iter().zip(rendered).map(|(live, rendered)| rendered_part(live, rendered)).collect()
        }
        _ => live.clone(),
    }
}

fn feeds_others(task: &ObjectTask) -> bool {
    task.render_context.is_read || task.render_context.template.has_outputs()
}

/// Whether the last write was of this rendering. Drift is no concern of a plan.
fn is_as_rendered(task: &ObjectTask, rendered: &Rendered, live: &LiveObject) -> bool {
    let kept = is_kept_by_hand(live).then(|| rendered.kept());
    let rendered = kept.as_ref().unwrap_or(rendered);
    let stored = task.recorded.last_applied.and_then(LastApplied::parse);
    let last = stored.or_else(|| LastApplied::by_comparison(rendered, live));
    last.is_some_and(|last| last.rendered == rendered.digest)
}

/// A guess at the object after the write, to read outputs from. It keeps the old status and what the server filled in.
fn as_if_written(rendered: &Rendered, live: Option<&LiveObject>) -> Value {
    let mut kept = Map::new();
    for field in ["metadata", "spec", "status"] {
        if let Some(value) = live.and_then(|live| live.value.get(field)) {
            kept.insert(field.into(), value.clone());
        }
    }
    let mut object = Value::Object(kept);
    json_patch::merge(&mut object, &live.map_or_else(|| rendered.body.clone(), |live| rendered.over(&live.value)));
    object
}
