//! What an evaluation may ask of the queue that runs it.

use crate::engine::BoxFuture;

/// The place among the operator's workers that an evaluation has.
pub trait Worker: Sync {
    /// Whether many owners like this one are on their way, so that it pays to wait for a batch.
    fn has_company(&self) -> bool;

    /// Lends the place to others while the evaluation waits.
    fn step_aside(&self);

    fn resume(&self) -> BoxFuture<'_, ()>;
}
