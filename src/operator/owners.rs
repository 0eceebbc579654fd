//! The controller of owners: it keeps what this process knows of each, and runs its reconciles.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::events::InvolvedObject;
use super::queue::Ticket;
use super::reconcile::{OwnerMemory, Reconcile, ReconcileOutcome};
use super::{Context, RolloutController};
use crate::api::OwnerKind;
use crate::metrics::METRICS;
use crate::object::{OwnerKey, Snapshot};

pub struct OwnerController {
    context: Arc<Context>,
    rollouts: Arc<RolloutController>,
    /// An owner's entry is taken out while it is being reconciled.
    memories: Mutex<HashMap<OwnerKey, Box<OwnerMemory>>>,
}

impl OwnerController {
    pub fn new(context: Arc<Context>, rollouts: Arc<RolloutController>) -> Self {
        Self { context, rollouts, memories: Mutex::default() }
    }

    pub async fn serve(self: Arc<Self>, kind: OwnerKind, ticket: Ticket) {
        let owner = OwnerKey { kind, key: ticket.key.clone() };
        // An owner that has moved is rendered straight away, so that a halt finds none that has moved in name only.
        for _ in 0..2 {
            let began = Instant::now();
            let outcome = self.reconcile(&owner, &ticket).await;
            METRICS.reconciles.get_or_create(&[("kind", kind.name()), ("result", outcome.name())]).inc();
            METRICS.reconcile_duration.get_or_create(&[("kind", kind.name())]).observe(began.elapsed().as_secs_f64());
            if outcome != ReconcileOutcome::Moved {
                return;
            }
        }
        self.context.registry().enqueue(kind, &owner.key, ticket.priority);
    }

    pub fn forget_writes(&self) {
        for memory in self.memories.lock().values_mut() {
            memory.state.forget_writes();
        }
    }

    async fn reconcile(&self, id: &OwnerKey, ticket: &Ticket) -> ReconcileOutcome {
        let context = &*self.context;
        let informer = context.registry().informer_of(id);
        let snapshot = informer.as_ref().and_then(|informer| informer.peek(&id.key));
        let mut memory = self.take_memory(id, snapshot.as_deref());
        let Some((informer, snapshot)) = informer.zip(snapshot) else {
            for informer in context.services.cache.informers() {
                informer.evict(id);
            }
            context.triggers.review_rollouts(id.kind, None, false);
            return ReconcileOutcome::Gone;
        };

        let owner = &context.read_owner(id.kind, &snapshot);
        memory.state.admission = self.rollouts.admission(owner);
        let mut reconcile = Reconcile::new(context, ticket, owner, informer, &mut memory);
        let outcome = reconcile.run(snapshot.whole).await;
        let events = reconcile.events;

        context.triggers.review_rollouts(id.kind, Some(owner), outcome == ReconcileOutcome::Failing);
        let involved = InvolvedObject {
            name: id,
            api_version: owner.api_version(),
            kind: id.kind.name(),
            key: &id.key,
            uid: owner.uid(),
        };
        context.outbox.publish(&context.services.client, involved, &mut memory.events, events).await;
        self.memories.lock().insert(id.clone(), memory);
        outcome
    }

    /// What was known of an owner that is gone, or that was made again, is dropped.
    fn take_memory(&self, id: &OwnerKey, owner: Option<&Snapshot>) -> Box<OwnerMemory> {
        let Context { services, triggers, .. } = &*self.context;
        let mut memory = self.memories.lock().remove(id).unwrap_or_default();
        if owner.is_none_or(|owner| owner.uid != memory.uid) {
            memory.watch_handles.release(id, &services.watchlist);
            *memory = OwnerMemory::default();
            memory.uid = owner.map(|owner| owner.uid.clone()).unwrap_or_default();
        }
        memory.state.leaves_its_objects = triggers.is_orphaning(id);
        memory.state.add_departed(triggers.take_departed(id));
        memory
    }
}
