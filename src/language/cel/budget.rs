use super::Fault;

pub const MAX_BYTES: usize = 64 << 20;
pub const OF_BYTES: Fault = Fault::OverBudget("64 MiB handled");

/// What is left for one rendering, or for one expression by itself.
#[derive(Debug)]
pub struct Budget {
    steps: usize,
    bytes: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { steps: 1_000_000, bytes: MAX_BYTES }
    }
}

impl Budget {
    pub(super) fn step(&mut self, steps: usize) -> Result<(), Fault> {
        self.steps = self.steps.checked_sub(steps).ok_or(Fault::OverBudget("a million steps"))?;
        Ok(())
    }

    /// For each value that is read through or made. What could be large is paid for before it is made.
    pub(super) fn handle(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or(OF_BYTES)?;
        Ok(())
    }
}
