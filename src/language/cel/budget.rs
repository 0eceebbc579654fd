//! What one rendering may cost, and what all of one owner's may cost together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Fault;

const MAX_STEPS: usize = 1_000_000;
pub const MAX_BYTES: usize = 64 << 20;
pub const OF_BYTES: Fault = Fault::OverBudget("64 MiB handled");

const MAX_OWNER_STEPS: usize = 20_000_000;
const MAX_OWNER_BYTES: usize = 1 << 30;
const MAX_OWNER_MEMORY: usize = 96 << 20;
/// About so many copies of an object are in memory while it is compared and written.
const COPIES_IN_A_WRITE: usize = 8;

/// What is left for one rendering, or for one expression by itself.
#[derive(Debug)]
pub struct Budget {
    steps: usize,
    bytes: usize,
    of_steps: Fault,
    of_bytes: Fault,
}

impl Default for Budget {
    fn default() -> Self {
        let of_steps = Fault::OverBudget("a million steps");
        Self { steps: MAX_STEPS, bytes: MAX_BYTES, of_steps, of_bytes: OF_BYTES }
    }
}

impl Budget {
    pub(super) fn step(&mut self, steps: usize) -> Result<(), Fault> {
        self.steps = self.steps.checked_sub(steps).ok_or_else(|| self.of_steps.clone())?;
        Ok(())
    }

    /// Charges for each value that is read through or made. What could be large is paid for before it is made.
    pub(super) fn handle(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or_else(|| self.of_bytes.clone())?;
        Ok(())
    }
}

/// One evaluation of one owner has one of these, whatever its loops multiply. Its copies share what is spent.
#[derive(Clone, Debug, Default)]
pub struct OwnerBudget(Arc<Spent>);

#[derive(Debug, Default)]
struct Spent {
    steps: AtomicUsize,
    bytes: AtomicUsize,
    memory: AtomicUsize,
    largest_object: AtomicUsize,
}

impl OwnerBudget {
    const OF_STEPS: Fault = Fault::OverBudget("20 million steps for one owner");

    /// Does `work` with the budget of one rendering, or with what the owner has left if that is less.
    pub fn spend<T>(&self, work: impl FnOnce(&mut Budget) -> T) -> T {
        let mut budget = Budget::default();
        let steps = MAX_OWNER_STEPS.saturating_sub(self.0.steps.load(Relaxed));
        let bytes = MAX_OWNER_BYTES.saturating_sub(self.0.bytes.load(Relaxed));
        if steps < budget.steps {
            budget.steps = steps;
            budget.of_steps = Self::OF_STEPS;
        }
        if bytes < budget.bytes {
            budget.bytes = bytes;
            budget.of_bytes = Fault::OverBudget("1 GiB handled for one owner");
        }
        let steps = budget.steps;
        let bytes = budget.bytes;
        let result = work(&mut budget);
        self.0.steps.fetch_add(steps - budget.steps, Relaxed);
        self.0.bytes.fetch_add(bytes - budget.bytes, Relaxed);
        result
    }

    /// Charges for work that is no expression's.
    pub fn step(&self, steps: usize) -> Result<(), Fault> {
        if self.0.steps.fetch_add(steps, Relaxed) + steps > MAX_OWNER_STEPS { Err(Self::OF_STEPS) } else { Ok(()) }
    }

    /// Charges for a value that takes this much memory, and that the evaluation keeps.
    pub fn hold(&self, memory: usize) -> Result<(), Fault> {
        self.0.largest_object.fetch_max(memory, Relaxed);
        if self.0.memory.fetch_add(memory, Relaxed) + memory > MAX_OWNER_MEMORY {
            return Err(Fault::OverBudget("96 MiB of objects in memory for one owner"));
        }
        Ok(())
    }

    /// The most memory that the evaluation may come to take, given what it holds so far.
    pub fn footprint(&self) -> usize {
        self.0.memory.load(Relaxed) + Self::footprint_of(self.0.largest_object.load(Relaxed))
    }

    /// What working on one object of this size takes.
    pub fn footprint_of(memory: usize) -> usize {
        COPIES_IN_A_WRITE * memory
    }
}
