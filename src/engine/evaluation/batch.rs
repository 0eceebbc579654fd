//! Which objects are written together.
//!
//! Only neighbours of one kind are. A blueprint may list a Namespace before what is in it, or a ConfigMap before the
//! Deployment that mounts it, without saying that one needs the other.

use super::apply::ObjectWrite;
use super::task::ObjectTask;
use super::{Applier, EvaluationContext};
use crate::engine::desired::DesiredSet;

pub struct Batch<'f, 'a> {
    writes: Vec<ObjectWrite<'f, 'a>>,
    limit: usize,
}

impl<'f, 'a> Batch<'f, 'a> {
    pub fn new(context: EvaluationContext) -> Self {
        Self { writes: Vec::new(), limit: context.executor.batch_size() }
    }

    /// Returns false, and leaves the object out, if that has to wait for those before it.
    pub fn add(&mut self, write: ObjectWrite<'f, 'a>, desired: &DesiredSet) -> bool {
        let goes_with =
            |earlier: &ObjectWrite| earlier.task.kind == write.task.kind && earlier.rendered.key != write.rendered.key;
        let fits = self.writes.len() < self.limit && self.writes.iter().all(goes_with) && is_plain(&write, desired);
        if fits {
            self.writes.push(write);
        }
        fits
    }

    /// Returns how many objects have to be evaluated next, even if one of them ends the evaluation. Otherwise what was
    /// written would be in no inventory, and get no event.
    pub async fn send(self, applier: &mut dyn Applier) -> usize {
        let count = self.writes.len();
        if count > 1 {
            applier.write_ahead(self.writes).await;
        }
        count.max(1)
    }
}

/// Whether nothing has to be checked or done before the object is written. One whose last write has failed goes alone,
/// so that an outage costs one request for each try.
fn is_plain(ObjectWrite { task, rendered, state }: &ObjectWrite, desired: &DesiredSet) -> bool {
    let ObjectTask { context, render_context, kind, .. } = task;
    let is_an_owner = context.catalog.owner_kind(&kind.api_version, &kind.name).is_some();
    let needs_a_step = rendered.needs_finalizer || rendered.generates_passwords() || is_an_owner;
    let is_claimed = desired.has(&task.id(&rendered.key));
    !(render_context.template.makes_runs() || needs_a_step || is_claimed || state.writes.has_failed())
}
