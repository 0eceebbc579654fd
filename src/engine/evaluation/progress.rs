//! What the steps of an evaluation add to as they go.

use super::render::Renderer;
use super::{EvaluationContext, Scheduler};
use crate::api::{FINALIZER, InventoryEntry};
use crate::engine::desired::DesiredSet;
use crate::engine::rollout::HealthAnalysis;
use crate::engine::{Inventory, Journal, Mode, Requeue};
use crate::object::meta;

pub struct Progress<'a> {
    context: EvaluationContext<'a>,
    pub scheduler: Scheduler<'a>,
    pub journal: Journal,
    pub inventory: Inventory,
    /// The entries of the inventory that are in no stored status yet. They outlast an evaluation that ends early.
    unrecorded: &'a mut Vec<InventoryEntry>,
    pub desired: DesiredSet<'a>,
    /// This is present while the owner's move to its revision is being judged.
    pub analysis: Option<HealthAnalysis>,
}

impl<'a> Progress<'a> {
    pub fn new(
        context: EvaluationContext<'a>,
        scheduler: Scheduler<'a>,
        unrecorded: &'a mut Vec<InventoryEntry>,
    ) -> Self {
        Self {
            context,
            scheduler,
            journal: Journal::default(),
            inventory: Inventory::new(&context.owner.status, unrecorded, context.owner.namespace()),
            unrecorded,
            desired: DesiredSet::default(),
            analysis: None,
        }
    }

    pub fn add_to_inventory(&mut self, entry: InventoryEntry) {
        let is_new = self.inventory.record(entry.clone());
        if is_new {
            self.context.executor.wrote(&entry);
            self.unrecorded.push(entry);
        }
    }

    /// An owner gets its finalizer before an object that needs it is written.
    pub fn require_finalizer(&mut self) -> Result<(), Requeue> {
        let owner = self.context.owner;
        self.desired.may_need_finalizer = true;
        let has_it = meta::has_finalizer(owner.object(), FINALIZER) && !owner.has_the_finalizer_of_kro();
        if has_it || self.context.mode() != Mode::Reconcile { Ok(()) } else { Err(Requeue::NeedsFinalizer) }
    }

    /// Whether a rollout holds the deletion of this object until someone approves it.
    pub fn awaits_approval(&mut self, uid: &str, is_a_replacement: bool) -> bool {
        self.analysis.as_mut().is_some_and(|analysis| analysis.holds(uid, is_a_replacement))
    }

    pub fn renderer(&mut self) -> Renderer<'_, 'a> {
        Renderer { context: self.context, scheduler: &mut self.scheduler, journal: &mut self.journal }
    }
}
