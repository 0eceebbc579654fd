//! Creates and deletes runs, as the tenant.

use jiff::Timestamp;

use super::history::{NextRun, RunHistory};
use super::identity::{DesiredRun, Reruns, Run, is_kept};
use super::prune::{RunFacts, plan};
use super::retention::Retention;
use crate::api::Concurrency;
use crate::engine::stamp::{Deletion, OnDelete, Rendered, StampError, Writer, is_kept_by_hand};
use crate::engine::{MetricEvent, Operation, WriteCause};
use crate::object::meta;

/// Makes sure that the run which is wanted has been started, once. `confirm` checks, against the
/// server, that all it was rendered from is current.
pub async fn advance<F: Future<Output = Result<(), StampError>>>(
    history: &mut RunHistory<'_>,
    rendered: &Rendered,
    writer: &mut Writer<'_>,
    confirm: impl Fn() -> F,
) -> Result<(), StampError> {
    // Each round learns something. More of them mean that the cache is far behind.
    const ROUNDS: usize = 6;
    for _ in 0..ROUNDS {
        match history.next() {
            NextRun::Keep => return Ok(()),
            NextRun::Recognise => history.recognise(recognise(history, rendered, writer).await?),
            NextRun::Verify(key) => history.verify(writer.get(&key).await?),
            NextRun::Start { sequence, cause } => {
                confirm().await?;
                start(history, rendered, writer, sequence, cause).await?;
            }
        }
    }
    Err(StampError::Stale)
}

async fn start(
    history: &mut RunHistory<'_>,
    rendered: &Rendered,
    writer: &mut Writer<'_>,
    sequence: i64,
    cause: WriteCause,
) -> Result<(), StampError> {
    let desired = history.desired;
    let reruns = history.record.as_ref().map_or(desired.reruns(), |record| desired.reruns().or_those_of(record));
    let key = desired.key(rendered, sequence);
    let body = desired.body(rendered, sequence, reruns);
    let run = match writer.send(&key, Operation::Create(&body)).await {
        Ok(run) => {
            writer.journal.metric_events.push(MetricEvent::RunCreated);
            writer.note_creation(cause, rendered, &run);
            run
        }
        // Another replica got there first, or our own reply was lost.
        Err(error) if error.is_conflict() => writer.get(&key).await?.ok_or(StampError::Stale)?,
        Err(error) => return Err(error.into()),
    };
    if !desired.includes(&run.value) || desired.run(run.clone(), true).sequence < sequence {
        let advice = "is not the run that is wanted: delete it, or give the template a generateName";
        return Err(StampError::Conflict(advice.into()));
    }
    history.add(run);
    Ok(())
}

/// Gives each run the owner's reference, which a restore leaves out, or takes it from one that is kept by
/// hand or that is now to go in order.
pub async fn take_back(
    history: &mut RunHistory<'_>,
    rendered: &Rendered,
    writer: &mut Writer<'_>,
) -> Result<(), StampError> {
    let references = rendered.body["metadata"].get("ownerReferences");
    for run in history.runs.iter_mut().filter(|run| run.exists && !meta::is_deleting(&run.live.value)) {
        let has_one = meta::controller(&run.live.value).is_some();
        let is_kept = OnDelete::of(&run.live.value) == Some(OnDelete::Keep);
        let (references, cause) = match references {
            Some(references) if !has_one && !is_kept => (Some(references.clone()), WriteCause::Unclaimed),
            Some(_) if has_one && is_kept_by_hand(&run.live) => (None, WriteCause::Kept),
            None if has_one && rendered.needs_finalizer && !rendered.key.namespace.is_empty() => {
                (None, WriteCause::Rendered)
            }
            _ => continue,
        };
        run.live = writer.set_references(&run.live, references, cause).await?;
    }
    Ok(())
}

/// The name of Cartographer's newest run, if it is what is rendered now.
async fn recognise(
    history: &RunHistory<'_>,
    rendered: &Rendered,
    writer: &Writer<'_>,
) -> Result<Option<String>, StampError> {
    let desired = history.desired;
    let find = |expected| {
        history
            .unnumbered()
            .find(|run| DesiredRun::agrees(rendered, &run.live.value, expected))
            .map(|run| run.name().to_owned())
    };
    if let Some(name) = find(&rendered.body) {
        return Ok(Some(name));
    }
    // Defaults, normal forms or a webhook may be all that differs.
    let mut probe = desired.body(rendered, 1, Reruns::default());
    meta::set(&mut probe, "name", format!("probe-{}", desired.digest.short()));
    let mut expected = writer.ask(&meta::key(&probe), Operation::Create(&probe)).await?.value;
    meta::set(&mut expected, "name", &*rendered.key.name);
    Ok(find(&expected))
}

/// Whether a user has asked, by either annotation, that the run never be deleted.
fn must_stay(run: &Run) -> bool {
    is_kept(&run.live.value) || is_kept_by_hand(&run.live)
}

/// Deletes the runs that are past their limits or superseded, and tells `forget` of each. Returns when the next one
/// expires.
pub async fn prune(
    history: &RunHistory<'_>,
    writer: &mut Writer<'_>,
    policy: &Retention,
    mut forget: impl FnMut(&Run),
) -> Result<Option<Timestamp>, StampError> {
    let desired = history.desired;
    let counts = |run: &&Run| run.exists && !meta::is_deleting(&run.live.value) && !desired.has_left(&run.live.value);
    let runs: Vec<&Run> = history.runs.iter().filter(counts).collect();
    let [current, latest_success] =
        [history.current(), history.latest_success()].map(|run| run.map(|run| &run.live.snapshot.uid));
    let candidates: Vec<RunFacts> = runs
        .iter()
        .map(|run| RunFacts {
            labels: meta::labels(&run.live.value),
            outcome: run.settled_outcome(desired.kind),
            created: Timestamp::from_second(run.created).unwrap_or_default(),
            is_current: current == Some(&run.live.snapshot.uid),
            is_latest_success: latest_success == Some(&run.live.snapshot.uid),
            is_kept: must_stay(run),
        })
        .collect();
    let plan = plan(&candidates, policy, writer.executor.now().time);
    let is_superseded = |run: &&Run| {
        history.record.as_ref().is_some_and(|record| run.sequence < record.sequence)
            && !(must_stay(run) || meta::is_deleting(&run.live.value))
    };
    if desired.render_context.concurrency() == Concurrency::Replace {
        for run in history.unfinished().filter(is_superseded) {
            writer.delete(&run.live, WriteCause::Superseded).await?;
            forget(run);
        }
    }
    for expired in plan.expired {
        if writer.delete(&runs[expired.index].live, WriteCause::Pruned(expired.cause)).await? != Deletion::WasGone {
            writer.journal.metric_events.push(MetricEvent::RunPruned(expired.limit));
        }
        forget(runs[expired.index]);
    }
    Ok(plan.next_expiry)
}
