//! Creates and deletes runs, as the tenant.

use jiff::Timestamp;

use super::history::{History, Next};
use super::identity::{Run, is_kept};
use super::prune::{Candidate, plan};
use super::retention::Policy;
use crate::metrics::METRICS;
use crate::object::meta;
use crate::stamp::{StampError, Verb, Writer};

/// Makes sure that the run which is wanted has been started, once. `confirm` checks, against the
/// server, that all it was rendered from is current.
pub async fn advance<F: Future<Output = Result<(), StampError>>>(
    history: &mut History<'_>,
    writer: &mut Writer<'_>,
    confirm: impl Fn() -> F,
) -> Result<(), StampError> {
    // Each round learns something. More of them mean that the cache is far behind.
    const ROUNDS: usize = 6;
    for _ in 0..ROUNDS {
        match history.next() {
            Next::Keep => return Ok(()),
            Next::Recognise => history.recognise(recognise(history, writer).await?),
            Next::Verify(key) => history.verify(writer.get(&key).await?),
            Next::Start { sequence, cause } => {
                confirm().await?;
                start(history, writer, sequence, cause).await?;
            }
        }
    }
    Err(StampError::Stale)
}

async fn start(
    history: &mut History<'_>,
    writer: &mut Writer<'_>,
    sequence: i64,
    cause: &str,
) -> Result<(), StampError> {
    let series = history.series;
    // Removing the annotation asks for nothing, so its last value is carried on.
    let rerun = series.rerun().or(history.record.as_ref().and_then(|record| record.rerun.as_deref()));
    let key = series.key(sequence);
    let body = series.body(sequence, rerun);
    let run = match writer.send(&key, writer.tenant.create(series.kind, &key.namespace, &body)).await {
        Ok(run) => {
            METRICS.runs_created.inc();
            writer.note(Verb::Created, cause, None, Some(&run), series.rendered.is_secret());
            run
        }
        // Another replica got there first, or our own reply was lost.
        Err(error) if error.is_conflict() => writer.get(&key).await?.ok_or(StampError::Stale)?,
        Err(error) => return Err(error.into()),
    };
    if !series.includes(&run.value) || series.run(run.clone(), true).sequence < sequence {
        let advice = "is not the run that is wanted: delete it, or give the template a generateName";
        return Err(StampError::Conflict(advice.into()));
    }
    history.add(run);
    Ok(())
}

/// The name of Cartographer's newest run, if it is what is rendered now.
async fn recognise(history: &History<'_>, writer: &Writer<'_>) -> Result<Option<String>, StampError> {
    let series = history.series;
    let find = |expected| {
        history.unnumbered().find(|run| series.agrees(&run.live.value, expected)).map(|run| run.name().to_owned())
    };
    if let Some(name) = find(&series.rendered.body) {
        return Ok(Some(name));
    }
    // Defaults, normal forms or a webhook may be all that differs.
    let mut probe = series.body(1, None);
    meta::set(&mut probe, "name", format!("probe-{}", series.digest.short()));
    let mut expected = writer
        .parse(&writer.tenant.rehearsing().create(series.kind, &series.rendered.key.namespace, &probe).await?.body)
        .value;
    meta::set(&mut expected, "name", &*series.rendered.key.name);
    Ok(find(&expected))
}

/// Deletes the runs that are past their limits, and tells `forget` of each. Returns when the next one expires.
pub async fn prune(
    history: &History<'_>,
    writer: &mut Writer<'_>,
    policy: &Policy,
    mut forget: impl FnMut(&Run),
) -> Result<Option<Timestamp>, StampError> {
    let series = history.series;
    let counts = |run: &&Run| run.exists && !meta::is_deleting(&run.live.value) && !series.has_left(&run.live.value);
    let runs: Vec<&Run> = history.runs.iter().filter(counts).collect();
    let [current, latest_success] =
        [history.current(), history.latest_success()].map(|run| run.map(|run| &run.live.snapshot.uid));
    let candidates: Vec<Candidate> = runs
        .iter()
        .map(|run| Candidate {
            labels: meta::labels(&run.live.value),
            outcome: run.settled_outcome(series.kind),
            created: Timestamp::from_second(run.created).unwrap_or_default(),
            is_current: current == Some(&run.live.snapshot.uid),
            is_latest_success: latest_success == Some(&run.live.snapshot.uid),
            is_kept: is_kept(&run.live.value),
        })
        .collect();
    let plan = plan(&candidates, policy, Timestamp::now());
    for doomed in plan.doomed {
        if writer.delete(&runs[doomed.index].live, &doomed.cause).await? {
            METRICS.runs_pruned.get_or_create(&[("limit", doomed.limit)]).inc();
        }
        forget(runs[doomed.index]);
    }
    Ok(plan.next_expiry)
}
