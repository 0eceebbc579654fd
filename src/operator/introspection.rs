//! What the operator says of itself: its probes, its metrics, and how far it has got.

use std::time::Instant;

use serde_json::{Value, json};

use super::Context;
use super::probes::Probes;
use super::queue::Priority;
use crate::api::{BlueprintStatus, OwnerKind};
use crate::cluster::cache::Informer;
use crate::engine::rollout::awaited_shard;
use crate::metrics::{METRICS, shard_label};

pub fn probes(context: &Context) -> Probes {
    Probes {
        has_listed: context.catalog_informers.get().is_some(),
        blind_for: context.blind_for().unwrap_or_default(),
        longest_step: context.supervisor.longest_step(),
    }
}

/// The metrics, with the gauges brought up to date.
pub fn metrics(context: &Context) -> String {
    METRICS.leader.set(context.deadline.is_ahead().into());
    METRICS.shard.get_or_create(&[("shard", shard_label(&context.settings.scope.shard().name))]).set(1);
    for (kind, queue) in context.registry().owner_queues() {
        for (name, priority) in [("urgent", Priority::Urgent), ("bulk", Priority::Bulk)] {
            let depth = queue.depth(priority);
            METRICS.queue_depth.get_or_create(&[("kind", kind.name()), ("priority", name)]).set(depth as i64);
        }
    }
    let mut rollouts = Vec::new();
    for kind in OwnerKind::CHAINED.map(OwnerKind::blueprint_kind) {
        for blueprint in context.catalog_informer(kind).map(|informer| informer.peek_all(None)).unwrap_or_default() {
            if let Some(rollout) = BlueprintStatus::of(&blueprint.value()).rollout {
                let awaited = awaited_shard(&rollout);
                rollouts.push((kind, blueprint.key.name.to_string(), rollout, awaited));
            }
        }
    }
    let informers = context.all_informers();
    let informers =
        informers.iter().map(|informer| (informer.query().kind.resource(), informer.state_name(), informer.size()));
    METRICS.encode_with(informers, rollouts.into_iter())
}

/// How far the operator has got: with what it has heard, and with the work that follows from that.
pub fn progress(context: &Context) -> Value {
    let registry = context.registry();
    let queues = registry
        .owner_queues()
        .into_iter()
        .map(|(_, queue)| queue)
        .chain(registry.blueprint_queues().values().cloned());
    let (queued, timers): (Vec<usize>, Vec<_>) = queues.map(|queue| queue.outlook()).unzip();
    let next_timer = timers.into_iter().flatten().min();
    json!({
        "ready": probes(context).readiness().is_ok(),
        "leading": context.deadline.is_ahead(),
        "work": queued.iter().sum::<usize>() + context.tasks.len() + context.outbox.len(),
        "secondsUntilMoreWork": next_timer.map(|at| at.saturating_duration_since(Instant::now()).as_secs_f32()),
        "informers": context.all_informers().iter().map(|informer| describe(informer)).collect::<Value>(),
    })
}

fn describe(informer: &Informer) -> Value {
    let query = informer.query();
    json!({
        "apiVersion": query.kind.api_version,
        "resource": query.kind.plural,
        "namespace": query.namespace,
        "labelSelector": query.labels.join(","),
        "state": informer.state_name(),
        "resourceVersion": informer.version().to_string(),
        "objects": informer.holds_all().then(|| informer.size().0),
    })
}
