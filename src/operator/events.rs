//! Events on an owner or a blueprint, and the log line that says why each write was made.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use tracing::{info, warn};

use super::folding::{EventHistory, Folded};
use crate::api::ApiError;
use crate::cluster::{Client, WriteMode};
use crate::engine::status::{Event, EventReason};
use crate::engine::{Backoff, ChangeVerb, Journal, MetricEvent, Owner};
use crate::executor::now;
use crate::metrics::METRICS;
use crate::object::{Key, Kind, meta};

const TRIES: u32 = 6;
/// How long a reconcile waits for its events, which keeps a fan-out from getting ahead of them.
const BRIEF_WAIT: Duration = Duration::from_millis(500);
const REQUESTS_AT_ONCE: usize = 128;
/// With the events of this many reconciles unsent, further ones are only logged, apart from deletions.
const MAX_BACKLOG: usize = 4096;

/// What events are about.
#[derive(Clone, Copy)]
pub struct InvolvedObject<'a> {
    /// The log names the object so.
    pub name: &'a (dyn std::fmt::Display + Sync),
    pub api_version: &'a str,
    pub kind: &'a str,
    pub key: &'a Key,
    pub uid: &'a str,
}

/// Sends events after the status, and in the background where they are slow.
pub struct Outbox {
    tasks: TaskTracker,
    requests: Arc<Semaphore>,
}

impl Default for Outbox {
    fn default() -> Self {
        Self { tasks: TaskTracker::new(), requests: Arc::new(Semaphore::new(REQUESTS_AT_ONCE)) }
    }
}

impl Outbox {
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub async fn publish(
        &self,
        client: &Client,
        involved: InvolvedObject<'_>,
        history: &mut EventHistory,
        events: Vec<Event>,
    ) {
        let mut events: Vec<(EventReason, Value)> = events
            .into_iter()
            .filter_map(|event| Some((event.reason.clone(), manifest(involved, history, event)?)))
            .collect();
        if self.len() >= MAX_BACKLOG && !events.is_empty() {
            warn!(owner = %involved.name, "its events are dropped, since too many are waiting to be recorded");
            events.retain(|(reason, _)| *reason == EventReason::StampedObjectRemoved);
        }
        if events.is_empty() {
            return;
        }
        let client = client.clone();
        let key = involved.key.clone();
        let requests = self.requests.clone();
        let sent = self.tasks.spawn(async move {
            for (_, event) in events {
                // That is where kubectl looks for those of cluster-scoped objects.
                let namespace = if key.namespace.is_empty() { "default" } else { &key.namespace };
                if let Err(error) = deliver(&client, namespace, &event, &requests).await {
                    warn!(owner = %key, %error, "an event could not be recorded");
                }
            }
        });
        let _ = tokio::time::timeout(BRIEF_WAIT, sent).await;
    }
}

/// Logs and counts what an evaluation did, and returns the events for it.
pub fn account_for(owner: &Owner, journal: Journal) -> Vec<Event> {
    for metric_event in journal.metric_events {
        count(metric_event);
    }
    for event in journal.release_events.iter().filter(|event| !event.is_warning) {
        info!(owner = %owner.id, "{}", event.message);
    }
    let changes = journal.changes.into_iter().map(|change| {
        let message = format!("{:?} object [{}]", change.verb, change.object);
        let paths = || change.paths.as_ref().map(|paths| paths.join(" "));
        info!(owner = %owner.id, cause = change.cause.to_string(), paths = paths(), "{message}");
        let reason = match change.verb {
            ChangeVerb::Created | ChangeVerb::Patched => EventReason::StampedObjectApplied,
            ChangeVerb::Deleted => EventReason::StampedObjectRemoved,
        };
        Event::normal(reason, message)
    });
    journal.release_events.into_iter().chain(changes).chain(journal.warnings).collect()
}

fn count(metric_event: MetricEvent) {
    // A tenant can make a line of stages as long as it likes, and must not make as many series.
    const MAX_STAGE: i64 = 10;
    let of_stage = |delivery, stage: i64| [("delivery", delivery), ("stage", stage.clamp(0, MAX_STAGE).to_string())];
    match metric_event {
        MetricEvent::Decision(outcome) => METRICS.write_decisions.get_or_create(&[("outcome", outcome)]).inc(),
        MetricEvent::RunCreated => METRICS.runs_created.inc(),
        MetricEvent::RunPruned(limit) => METRICS.runs_pruned.get_or_create(&[("limit", limit)]).inc(),
        MetricEvent::ReleaseCreated => METRICS.releases_created.inc(),
        MetricEvent::ReleaseFailed { delivery, stage } => {
            METRICS.release_failures.get_or_create(&of_stage(delivery, stage)).inc()
        }
        MetricEvent::ReleaseVerified { delivery, stage, lead_time } => {
            return METRICS
                .release_lead_time
                .get_or_create(&of_stage(delivery, stage))
                .observe(lead_time.as_secs_f64());
        }
    };
}

/// The Event to send. `None` where the object has had too many.
fn manifest(
    InvolvedObject { name, api_version, kind, key, uid }: InvolvedObject,
    history: &mut EventHistory,
    event: Event,
) -> Option<Value> {
    if event.is_warning {
        warn!(owner = %name, reason = event.reason.to_string(), "{}", event.message);
    }
    let Folded { id, count, message } = history.fold(&event, Instant::now(), unique_time())?;
    let time = now().timestamp();
    let prefix = key.name[..key.name.floor_char_boundary(230)].trim_end_matches(['.', '-']);
    Some(json!({
        "metadata": { "name": format!("{prefix}.{id:x}") },
        "involvedObject": {
            "apiVersion": api_version, "kind": kind, "namespace": key.namespace, "name": key.name, "uid": uid,
        },
        "type": if event.is_warning { "Warning" } else { "Normal" },
        "reason": event.reason.to_string(),
        "message": message,
        "source": { "component": kind },
        "count": count,
        "firstTimestamp": time,
        "lastTimestamp": time,
    }))
}

/// An Event's name is fixed, so a retry cannot make it twice.
async fn deliver(client: &Client, namespace: &str, event: &Value, requests: &Semaphore) -> Result<(), ApiError> {
    let mut backoff = Backoff::default();
    loop {
        let permit = requests.acquire().await;
        match send(client, namespace, event).await {
            Err(error) if error.is_outage() && backoff.failures < TRIES => drop(permit),
            Err(error) if error.is_conflict() => return Ok(()),
            outcome => return outcome,
        }
        tokio::time::sleep_until(backoff.fail(now()).into()).await;
    }
}

async fn send(client: &Client, namespace: &str, event: &Value) -> Result<(), ApiError> {
    let kind = Kind::event();
    let mut event = event.clone();
    if event["count"] != 1 {
        let set = |field| json!({ "op": "add", "path": format!("/{field}"), "value": event[field] });
        let patch = ["count", "message", "lastTimestamp"].map(set);
        match client.patch(&kind, &Key::new(namespace, meta::name(&event)), &patch, WriteMode::Real).await {
            Err(error) if error.is_not_found() => {}
            // The role of Platen 0.1 allows only new events.
            Err(error) if error.code() == Some(403) => {
                event["metadata"]["name"] =
                    format!("{}{:x}", meta::name(&event), event["count"].as_u64().unwrap_or(0)).into();
                event["count"] = 1.into();
            }
            reply => return reply.map(drop),
        }
    }
    client.create(&kind, namespace, &event, WriteMode::Real).await.map(drop)
}

/// Nanoseconds that never repeat in this process, so that events sort by name as they happened.
fn unique_time() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_max(jiff::Timestamp::now().as_nanosecond() as i64, Relaxed);
    LAST.fetch_add(1, Relaxed)
}
