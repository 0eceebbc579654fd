//! Events on an owner, and the log line that says why each write was made.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use std::time::Instant;

use serde_json::{Value, json};
use tracing::{info, warn};

use super::Operator;
use super::folding::{EventHistory, Folded};
use crate::api::{API_VERSION, ApiError};
use crate::cluster::{Client, Mode};
use crate::engine::status::Notice;
use crate::engine::{Backoff, Journal, Owner, Tally, Verb};
use crate::executor::now;
use crate::metrics::METRICS;
use crate::object::{Key, Kind, meta};

const TRIES: u32 = 6;

/// Logs and counts what an evaluation did, and returns the events for it.
pub fn account_for(owner: &Owner, journal: Journal) -> Vec<Notice> {
    for tally in journal.tallies {
        match tally {
            Tally::Decision(outcome) => METRICS.write_decisions.get_or_create(&[("outcome", outcome)]).inc(),
            Tally::RunCreated => METRICS.runs_created.inc(),
            Tally::RunPruned(limit) => METRICS.runs_pruned.get_or_create(&[("limit", limit)]).inc(),
        };
    }
    let changes = journal.changes.into_iter().map(|change| {
        let (message, paths) = (format!("{:?} object [{}]", change.verb, change.object), change.paths());
        info!(owner = %owner.id, cause = change.cause.to_string(), paths = paths.map(|paths| paths.join(" ")), "{message}");
        Notice::normal(if change.verb == Verb::Deleted { "StampedObjectRemoved" } else { "StampedObjectApplied" }, message)
    });
    changes.chain(journal.warnings.iter().map(|(reason, message)| Notice::warning(reason, message))).collect()
}

pub async fn publish(operator: &Operator, owner: &Owner, history: &mut EventHistory, notices: Vec<Notice>) {
    let client = &operator.services.client;
    for notice in notices {
        if notice.is_warning {
            warn!(owner = %owner.id, reason = notice.reason, "{}", notice.message);
        }
        let Some(Folded { id, count, message }) = history.fold(&notice, Instant::now(), unique_time()) else {
            continue;
        };
        let Notice { is_warning, reason, .. } = notice;
        let (key, time) = (owner.id.key.clone(), now().timestamp());
        let prefix = key.name[..key.name.floor_char_boundary(230)].trim_end_matches(['.', '-']);
        let event = json!({
            "metadata": { "name": format!("{prefix}.{id:x}") },
            "involvedObject": {
                "apiVersion": API_VERSION, "kind": owner.id.kind.name(), "namespace": key.namespace, "name": key.name, "uid": owner.uid(),
            },
            "type": if is_warning { "Warning" } else { "Normal" },
            "reason": reason,
            "message": message,
            "source": { "component": owner.id.kind.name() },
            "count": count,
            "firstTimestamp": time,
            "lastTimestamp": time,
        });
        if let Err(mut error) = send(client, &key.namespace, &event).await {
            // Its name is fixed, so a retry cannot make it twice. No worker waits for that.
            let client = client.clone();
            operator.spawn_errand(async move {
                let mut backoff = Backoff::default();
                while error.is_outage() && backoff.failures < TRIES {
                    tokio::time::sleep_until(backoff.fail(now()).into()).await;
                    let Err(again) = send(&client, &key.namespace, &event).await else { return };
                    error = again;
                }
                if !error.is_conflict() {
                    warn!(owner = %key, %error, "an event could not be recorded");
                }
            });
        }
    }
}

async fn send(client: &Client, namespace: &str, event: &Value) -> Result<(), ApiError> {
    let (kind, mut event) = (Kind::event(), event.clone());
    if event["count"] != 1 {
        let set = |field| json!({ "op": "add", "path": format!("/{field}"), "value": event[field] });
        let patch = ["count", "message", "lastTimestamp"].map(set);
        match client.patch(&kind, &Key::new(namespace, meta::name(&event)), &patch, Mode::Real).await {
            Err(error) if error.is_not_found() => {}
            // The role of the first release allows only new events.
            Err(error) if error.code() == Some(403) => {
                event["metadata"]["name"] =
                    format!("{}{:x}", meta::name(&event), event["count"].as_u64().unwrap_or(0)).into();
                event["count"] = 1.into();
            }
            reply => return reply.map(drop),
        }
    }
    client.create(&kind, namespace, &event, Mode::Real).await.map(drop)
}

/// Nanoseconds that never repeat in this process, so that events sort by name as they happened.
fn unique_time() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_max(jiff::Timestamp::now().as_nanosecond() as i64, Relaxed);
    LAST.fetch_add(1, Relaxed)
}
