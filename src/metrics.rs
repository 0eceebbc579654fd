//! Prometheus metrics. Every label has a small fixed set of values, or names a kind or a blueprint: never a tenant.

use std::sync::LazyLock;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::api::{OwnerCounts, RolloutStatus};
use crate::object::Digest;

type Labels<const N: usize, V = &'static str> = [(&'static str, V); N];

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    pub reconciles: Family<Labels<2>, Counter>,
    pub reconcile_duration: Family<Labels<1>, Histogram>,
    pub queue_depth: Family<Labels<2>, Gauge>,
    pub write_decisions: Family<Labels<1>, Counter>,
    pub api_requests: Family<Labels<2>, Counter>,
    informers: Family<Labels<2, String>, Gauge>,
    informer_objects: Family<Labels<1, String>, Gauge>,
    informer_bytes: Family<Labels<1, String>, Gauge>,
    pub runs_created: Counter,
    pub runs_pruned: Family<Labels<1>, Counter>,
    pub releases_created: Counter,
    pub release_lead_time: Family<Labels<2, String>, Histogram>,
    pub release_failures: Family<Labels<2, String>, Counter>,
    ytt_processes: Family<Labels<1>, Counter>,
    ytt_renders: Family<Labels<1>, Counter>,
    rollout_phase: Family<Labels<3, String>, Gauge>,
    rollout_owners: Family<Labels<3, String>, Gauge>,
    rollout_awaited_shard: Family<Labels<3, String>, Gauge>,
    pub leader: Gauge,
    pub shard: Family<Labels<1, String>, Gauge>,
    registry: Registry,
    scrape: parking_lot::Mutex<()>,
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("platen");
        macro_rules! metric {
            ($name:literal, $help:literal) => {
                metric!($name, $help, Default::default())
            };
            ($name:literal, $help:literal, $metric:expr) => {
                register(&mut registry, $name, $help, $metric)
            };
        }
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let up_to_days: fn() -> Histogram = || Histogram::new(exponential_buckets(1.0, 3.0, 13));
        Self {
            reconciles: metric!("reconciles", "Reconciles, by kind and result"),
            reconcile_duration: metric!(
                "reconcile_duration_seconds",
                "Time for one reconcile",
                Family::new_with_constructor(seconds)
            ),
            queue_depth: metric!("queue_depth", "Objects waiting for a reconcile, by kind and priority"),
            write_decisions: metric!("write_decisions", "Decisions about stamped objects, by outcome"),
            api_requests: metric!("api_requests", "Requests to the API server, by verb and result"),
            informers: metric!("informers", "Running informers, by resource and state"),
            informer_objects: metric!("informer_objects", "Objects held in informers, by resource"),
            informer_bytes: metric!("informer_bytes", "Compressed JSON held in informers, by resource"),
            runs_created: metric!("runs_created", "Runs created"),
            runs_pruned: metric!("runs_pruned", "Runs pruned, by the limit that they exceeded"),
            releases_created: metric!("releases_created", "Releases made, apart from the copies of stages"),
            release_lead_time: metric!(
                "release_lead_time_seconds",
                "Time from the making of a release until a stage has verified it",
                Family::new_with_constructor(up_to_days)
            ),
            release_failures: metric!("release_failures", "Releases that have failed, by delivery and stage"),
            ytt_processes: metric!("ytt_processes", "ytt processes started, by mode"),
            ytt_renders: metric!("ytt_renders", "Renders by ytt, by result"),
            rollout_phase: metric!("rollout_phase", "1 for the phase that each blueprint's rollout is in"),
            rollout_owners: metric!("rollout_owners", "Owners of each blueprint that has a rollout, by state"),
            rollout_awaited_shard: metric!(
                "rollout_awaited_shard",
                "1 while a rollout waits for the report of a shard"
            ),
            leader: metric!("leader", "1 while this process may write, 0 while it stands by"),
            shard: metric!("shard", "1 for the shard that this process serves"),
            registry,
            scrape: Default::default(),
        }
    }

    pub fn count_ytt_process(&self, mode: &'static str) {
        self.ytt_processes.get_or_create(&[("mode", mode)]).inc();
    }

    pub fn count_ytt_render(&self, result: &'static str) {
        self.ytt_renders.get_or_create(&[("result", result)]).inc();
    }

    /// All metrics in the OpenMetrics text format, given each informer's resource, state, objects and bytes, and
    /// each rollout's kind of blueprint, blueprint, status and the shard that it waits for.
    pub fn encode_with(
        &self,
        informers: impl Iterator<Item = (String, &'static str, (usize, usize))>,
        rollouts: impl Iterator<Item = (&'static str, String, Box<RolloutStatus>, Option<String>)>,
    ) -> String {
        let _one_scrape_at_a_time = self.scrape.lock();
        self.informers.clear();
        self.informer_objects.clear();
        self.informer_bytes.clear();
        for (resource, state, (objects, bytes)) in informers {
            let resource = [("resource", resource)];
            self.informers.get_or_create(&[resource[0].clone(), ("state", state.into())]).inc();
            self.informer_objects.get_or_create(&resource).inc_by(objects as i64);
            self.informer_bytes.get_or_create(&resource).inc_by(bytes as i64);
        }
        self.rollout_phase.clear();
        self.rollout_owners.clear();
        self.rollout_awaited_shard.clear();
        for (kind, blueprint, status, awaited_shard) in rollouts {
            let labels = |name, value| [("kind", kind.into()), ("blueprint", blueprint.clone()), (name, value)];
            self.rollout_phase.get_or_create(&labels("phase", status.phase.to_string())).set(1);
            for shard in &status.shards {
                let is_awaited = awaited_shard.as_ref() == Some(&shard.name);
                self.rollout_awaited_shard
                    .get_or_create(&labels("shard", shard_label(&shard.name)))
                    .set(is_awaited.into());
            }
            let OwnerCounts { total, updated, passed, failing, excused } = status.owners;
            for (state, count) in
                [("total", total), ("updated", updated), ("passed", passed), ("failing", failing), ("excused", excused)]
            {
                self.rollout_owners.get_or_create(&labels("state", state.into())).set(count as i64);
            }
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}

/// A shard without a name of its own is called after its namespaces, and those are tenants.
pub fn shard_label(name: &str) -> String {
    if name.contains("namespace/") { format!("namespaces-{}", Digest::of(&name).short()) } else { name.into() }
}

fn register<M: prometheus_client::registry::Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}
