//! Leader election on one or more Leases, all of which the leader holds.
//!
//! Clocks are never compared: a lease has expired when it has not changed for its whole duration
//! on this process's clock. The leader stops writing well before that.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use tracing::{info, warn};

use super::{Client, LeaseDeadline, WriteMode};
use crate::api::ApiError;
use crate::object::{Key, Kind, Version, meta};

const LEASE: Duration = Duration::from_secs(15);
/// How long after the start of a renewal the leader may write.
const TERM: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const STANDBY_LOOKS_EVERY: Duration = Duration::from_secs(1);
/// A leader that has had no watch for this long makes way.
const BLINDNESS_BORNE: Duration = Duration::from_secs(15);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Election {
    /// They are taken in this order, so that two processes never each hold one that the other needs.
    leases: Vec<Lease>,
    /// Each joins `leases` if it turns out to exist.
    former: Vec<Lease>,
    identity: String,
    deadline: LeaseDeadline,
}

struct Lease {
    client: Client,
    kind: Arc<Kind>,
    key: Key,
    identity: String,
    /// The lease as last seen, and since when it has been so.
    seen: Option<(Value, Instant)>,
}

impl Election {
    /// Processes compete if they have a Lease in common. Those of `former` count only if they exist.
    pub fn new(
        client: &Client,
        namespace: &str,
        leases: &[String],
        former: &[String],
        deadline: LeaseDeadline,
    ) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "platen".into());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let lease = |name: &String| Lease {
            // The Lease shares the watches' connection, so that a process which has lost them cannot renew.
            client: client.pinged().with_timeout(REQUEST_TIMEOUT),
            kind: Kind::known("coordination.k8s.io/v1", "Lease", "leases", true, false),
            key: Key::new(namespace, name),
            identity: identity.clone(),
            seen: None,
        };
        Self {
            leases: leases.iter().map(lease).collect(),
            former: former.iter().map(lease).collect(),
            identity,
            deadline,
        }
    }

    /// Keeps extending the deadline while this process leads, and stands by while it does not. Only a process
    /// that can see may lead: `blind_for` says for how long it has not.
    pub async fn run(&mut self, blind_for: impl Fn() -> Option<Duration>) {
        let mut was_leading = false;
        loop {
            let began = Instant::now();
            let may_lead = blind_for().is_none_or(|time| was_leading && time < BLINDNESS_BORNE);
            let outcome = if was_leading && !may_lead {
                self.resign().await.map(|()| false)
            } else {
                self.contend(may_lead).await
            };
            match outcome {
                Ok(true) => self.deadline.extend_to(began + TERM),
                Ok(false) => self.deadline.expire(),
                Err(error) => {
                    for lease in &mut self.leases {
                        lease.seen.take_if(|(lease, _)| lease["spec"]["holderIdentity"] == self.identity);
                    }
                    if error.is_conflict() || (error.is_not_found() && was_leading) {
                        // Someone else has written it, so it may be theirs.
                        self.deadline.expire();
                    } else {
                        warn!(lease = self.names(), %error, "the lease could not be read or written");
                    }
                }
            }
            let is_leading = self.deadline.is_ahead();
            if std::mem::replace(&mut was_leading, is_leading) != is_leading {
                info!(
                    lease = self.names(),
                    identity = self.identity,
                    "{}",
                    if is_leading { "leading" } else { "no longer leading" }
                );
            }
            let until = Instant::now() + if is_leading { RENEW_EVERY } else { STANDBY_LOOKS_EVERY };
            // One that has just come to see, as at the start, tries at once.
            while Instant::now() < until && (may_lead || blind_for().is_some()) {
                sleep_until(if may_lead { until } else { Instant::now() + STANDBY_LOOKS_EVERY / 20 }).await;
            }
        }
    }

    /// Hands the leases back, so that a standby need not wait for them to expire.
    pub async fn resign(&mut self) -> Result<(), ApiError> {
        self.deadline.expire();
        for lease in self.leases.iter_mut().rev() {
            lease.release().await?;
        }
        Ok(())
    }

    async fn contend(&mut self, may_lead: bool) -> Result<bool, ApiError> {
        while let Some(former) = self.former.last() {
            let exists = former.read().await?.is_some();
            self.leases.extend(self.former.pop().filter(|_| exists));
        }
        // The later ones are watched meanwhile, so that they all expire together.
        let mut holds_all = may_lead;
        for lease in &mut self.leases {
            holds_all = lease.contend(holds_all).await?;
        }
        Ok(holds_all)
    }

    fn names(&self) -> String {
        Vec::from_iter(self.leases.iter().map(|lease| lease.key.to_string())).join(",")
    }
}

impl Lease {
    async fn release(&mut self) -> Result<(), ApiError> {
        self.seen = None;
        let Some(mut lease) = self.read().await?.filter(|lease| self.holds(lease)) else { return Ok(()) };
        lease["spec"]["holderIdentity"] = "".into();
        self.client.replace(&self.kind, &self.key, &lease).await.map(drop)
    }

    async fn contend(&mut self, may_lead: bool) -> Result<bool, ApiError> {
        let lease = match &self.seen {
            Some((lease, _)) if may_lead && self.holds(lease) => Some(lease.clone()),
            _ => self.read().await?,
        };
        // The holder of a lease that was deleted learns of it only at its next renewal.
        let lease = lease.unwrap_or_else(|| json!({ "spec": { "holderIdentity": self.seen.as_ref().map(|(old, _)| &old["spec"]["holderIdentity"]) } }));
        let since = self
            .seen
            .as_ref()
            .filter(|(seen, _)| seen["spec"] == lease["spec"])
            .map_or_else(Instant::now, |(_, since)| *since);
        let duration = lease["spec"]["leaseDurationSeconds"].as_u64().map_or(LEASE, Duration::from_secs);
        let is_ours = self.holds(&lease);
        let is_free = meta::text(&lease["spec"]["holderIdentity"]).is_empty() || since.elapsed() >= duration;
        if !(may_lead && (is_ours || is_free)) {
            self.seen = Some((lease, since));
            return Ok(false);
        }
        let now = json!(format!("{:.6}", jiff::Timestamp::now()));
        let claim = json!({
            "metadata": { "name": self.key.name, "resourceVersion": lease["metadata"]["resourceVersion"] },
            "spec": {
                "holderIdentity": self.identity,
                "leaseDurationSeconds": LEASE.as_secs(),
                "acquireTime": if is_ours { &lease["spec"]["acquireTime"] } else { &now },
                "renewTime": now,
                "leaseTransitions": lease["spec"]["leaseTransitions"].as_i64().map_or(0, |count| count + i64::from(!is_ours)),
            },
        });
        let reply = match lease.get("metadata") {
            Some(_) => self.client.replace(&self.kind, &self.key, &claim).await?,
            None => self.client.create(&self.kind, &self.key.namespace, &claim, WriteMode::Real).await?.body,
        };
        self.seen = serde_json::from_str(&reply).ok().map(|lease| (lease, Instant::now()));
        Ok(true)
    }

    async fn read(&self) -> Result<Option<Value>, ApiError> {
        let reply = self.client.get(&self.kind, &self.key, Version::ANY).await?;
        reply.map(|json| serde_json::from_str(&json).map_err(|error| ApiError::BadReply(error.to_string()))).transpose()
    }

    fn holds(&self, lease: &Value) -> bool {
        lease["spec"]["holderIdentity"] == self.identity
    }
}
