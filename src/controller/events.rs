//! Events on an owner, and the log line that says why each write was made.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use serde_json::json;
use tracing::{info, warn};

use crate::api::API_VERSION;
use crate::blueprint::{Owner, timestamp};
use crate::cluster::Client;
use crate::object::{Kind, changed_paths};
use crate::stamp::{Backoff, Change, Journal, Verb};

const TRIES: u32 = 6;

#[derive(Debug)]
pub struct Notice {
    is_warning: bool,
    reason: String,
    message: String,
}

impl Notice {
    pub fn normal(reason: &str, message: String) -> Self {
        Self { is_warning: false, reason: reason.into(), message }
    }

    pub fn warning(reason: &str, message: &str) -> Self {
        Self { is_warning: true, reason: reason.into(), message: message.into() }
    }
}

/// Logs what a pass did, and returns the events for it.
pub fn account_for(owner: &Owner, journal: Journal) -> Vec<Notice> {
    let changes = journal.changes.into_iter().map(|Change { verb, object, cause, before, after, .. }| {
        let paths = before.zip(after).map(|(before, after)| changed_paths(&before, &after).join(" "));
        let message = format!("{verb:?} object [{object}]");
        info!(owner = %owner.id, cause, paths, "{message}");
        Notice::normal(if verb == Verb::Deleted { "StampedObjectRemoved" } else { "StampedObjectApplied" }, message)
    });
    changes.chain(journal.drift.iter().map(|drift| Notice::warning("StampedObjectDrifted", drift))).collect()
}

pub async fn publish(client: &Client, owner: &Owner, notices: Vec<Notice>) {
    for Notice { is_warning, reason, message } in notices {
        if is_warning {
            warn!(owner = %owner.id, reason, "{message}");
        }
        let (key, now) = (owner.id.key.clone(), timestamp());
        let prefix = key.name[..key.name.floor_char_boundary(230)].trim_end_matches(['.', '-']);
        let event = json!({
            "metadata": { "name": format!("{prefix}.{:x}", unique_time()) },
            "involvedObject": {
                "apiVersion": API_VERSION, "kind": owner.id.kind.name(), "namespace": key.namespace, "name": key.name, "uid": owner.uid(),
            },
            "type": if is_warning { "Warning" } else { "Normal" },
            "reason": reason,
            "message": message,
            "source": { "component": owner.id.kind.name() },
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        if let Err(mut error) = client.create(&Kind::event(), &key.namespace, &event).await {
            // Its name is fixed, so a retry cannot make it twice. No worker waits for that.
            let client = client.clone();
            tokio::spawn(async move {
                let mut backoff = Backoff::default();
                while error.is_outage() && backoff.failures < TRIES {
                    tokio::time::sleep(backoff.fail()).await;
                    let Err(again) = client.create(&Kind::event(), &key.namespace, &event).await else { return };
                    error = again;
                }
                if !error.is_conflict() {
                    warn!(owner = %key, %error, "an event could not be recorded");
                }
            });
        }
    }
}

/// Nanoseconds that never repeat in this process, so that events sort by name as they happened.
fn unique_time() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_max(jiff::Timestamp::now().as_nanosecond() as i64, Relaxed);
    LAST.fetch_add(1, Relaxed)
}
