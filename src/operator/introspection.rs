//! What the operator says of itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Operator;
use super::probes::Probes;
use super::queue::Priority;
use crate::api::{OwnerKind, Status};
use crate::cluster::cache::Informer;
use crate::metrics::METRICS;

impl Operator {
    pub(super) fn health(&self) -> Probes {
        Probes {
            has_listed: self.blueprints.get().is_some(),
            blind_for: self.blind_for().unwrap_or_default(),
            longest_step: self.supervisor.longest_step(),
        }
    }

    /// For how long it could not have heard of a change to an owner, a blueprint or a template.
    pub fn blind_for(&self) -> Option<Duration> {
        let Some(blueprints) = self.blueprints.get() else { return Some(Duration::MAX) };
        // A kind whose CRD is gone has nothing to see, and one namespace must not hold up the others.
        let is_excused = |informer: &Informer| match informer.refusal() {
            Some(404) => true,
            Some(_) => informer.query().namespace.is_some() && self.settings.scope.namespaces.len() > 1,
            None => false,
        };
        let owners = OwnerKind::ALL.into_iter().flat_map(|kind| self.triggers.owner_informers(kind));
        owners
            .chain(blueprints.clone())
            .chain(self.rollouts.informer().cloned())
            .filter(|it| !is_excused(it))
            .filter_map(|it| it.blind_for())
            .max()
    }

    /// The metrics, with the gauges brought up to date.
    pub fn metrics(&self) -> String {
        METRICS.leader.set(self.deadline.is_ahead().into());
        for kind in OwnerKind::ALL {
            for (name, priority) in [("urgent", Priority::Urgent), ("bulk", Priority::Bulk)] {
                let depth = self.triggers.queue(kind).depth(priority);
                METRICS.queue_depth.get_or_create(&[("kind", kind.name()), ("priority", name)]).set(depth as i64);
            }
        }
        let informers = self.informers();
        let informers = informers.iter().map(|it| (it.query().kind.resource(), it.state_name(), it.size()));
        let rollouts = OwnerKind::CHAINED.into_iter().flat_map(|kind| {
            let blueprints =
                self.catalog_informer(kind.blueprint_kind()).map(|it| it.peek_all(None)).unwrap_or_default();
            blueprints.into_iter().filter_map(move |blueprint| {
                let status = Status::read(blueprint.value()["status"].take());
                Some((kind.blueprint_kind(), blueprint.key.name.to_string(), status.rollout?))
            })
        });
        METRICS.encode_with(informers, rollouts)
    }

    /// How far it has got: with what it has heard, and with the work that follows from that.
    pub fn progress(&self) -> Value {
        let queues =
            OwnerKind::ALL.map(|kind| self.triggers.queue(kind)).into_iter().chain(&self.triggers.blueprint_queues);
        let (counts, timers): (Vec<_>, Vec<_>) = queues.map(|queue| queue.outlook()).unzip();
        let informer = |informer: &Arc<Informer>| {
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
        };
        json!({
            "ready": self.health().readiness().is_ok(),
            "leading": self.deadline.is_ahead(),
            "work": counts.iter().sum::<usize>() + self.tasks.count() + self.outbox.len(),
            "secondsUntilMoreWork": timers.into_iter().flatten().min().map(|at| at.saturating_duration_since(Instant::now()).as_secs_f32()),
            "informers": self.informers().iter().map(informer).collect::<Value>(),
        })
    }

    pub(super) fn informers(&self) -> Vec<Arc<Informer>> {
        let owners = OwnerKind::ALL.into_iter().flat_map(|kind| self.triggers.owner_informers(kind));
        owners
            .chain(self.blueprints.get().cloned().unwrap_or_default())
            .chain(self.rollouts.informer().cloned())
            .chain(self.services.cache.informers())
            .collect()
    }
}
