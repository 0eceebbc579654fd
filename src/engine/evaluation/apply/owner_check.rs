//! Whether an owner still asks for what it asked for, before each of a series of deletions.
//!
//! An owner's status names all its objects, so fetching it for each would cost the square of their number. For a large
//! one, the server is therefore asked before every so many, and in between whenever the cache has seen a change.

use crate::engine::ReadRequest;
use crate::engine::evaluation::EvaluationContext;
use crate::engine::precondition::{self, PreconditionChecker};
use crate::engine::program::Blueprint;
use crate::engine::stamp::StampError;
use crate::object::Version;

/// The server is asked about this often for all of an owner's objects.
const CONFIRMATIONS: usize = 16;

#[derive(Default)]
pub struct OwnerCheck {
    /// The cache's version of the owner when the server last confirmed it.
    cached: Option<Version>,
    deletions_left: usize,
}

impl OwnerCheck {
    pub async fn confirm(
        &mut self,
        EvaluationContext { executor, owner, .. }: EvaluationContext<'_>,
        blueprint: Option<&Blueprint>,
        checker: &PreconditionChecker,
    ) -> Result<(), StampError> {
        let deletions = owner.status.stamped_refs().count() / CONFIRMATIONS;
        let mut cached = None;
        if deletions > 1 {
            let found = executor.observe(ReadRequest::CachedOwner(&owner.id)).await?;
            cached = found.first().map(|owner| owner.version);
        }
        if self.deletions_left > 0 && cached.is_some() && cached == self.cached {
            self.deletions_left -= 1;
            return checker.confirm(executor, precondition::of_blueprint(blueprint)).await;
        }
        checker.confirm(executor, precondition::of_owner(owner, blueprint)).await?;
        *self = Self { cached, deletions_left: deletions.saturating_sub(1) };
        Ok(())
    }
}
