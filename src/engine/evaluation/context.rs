//! What every step of an evaluation may read.

use std::sync::Arc;

use super::Requeue;
use crate::api::ReadError;
use crate::engine::program::Catalog;
use crate::engine::{Executor, Mode, Moment, Owner, ReadRequest, WatchKey};
use crate::language::OwnerBudget;
use crate::object::{Key, Kind, Snapshot};

#[derive(Clone, Copy)]
pub struct EvaluationContext<'a> {
    pub executor: &'a dyn Executor,
    pub catalog: &'a Catalog,
    pub owner: &'a Owner,
    pub budget: &'a OwnerBudget,
}

impl EvaluationContext<'_> {
    pub fn now(self) -> Moment {
        self.executor.now()
    }

    pub fn mode(self) -> Mode {
        self.executor.options().mode
    }

    /// Lets other work run, and ends the evaluation where it has grown large and has to wait for its turn.
    pub async fn make_room(self) -> Result<(), Requeue> {
        let bytes = self.budget.footprint() + OwnerBudget::footprint_of(self.owner.memory);
        if self.executor.make_room(bytes).await { Ok(()) } else { Err(Requeue::Wait) }
    }

    /// Reads and watches the metadata of the owner's namespace, if it has one.
    pub async fn watch_namespace(self) -> Result<Option<Arc<Snapshot>>, ReadError> {
        match self.owner.namespace() {
            "" => Ok(None),
            name => self.watch_metadata(&Kind::namespace(), &Key::cluster_scoped(name)).await,
        }
    }

    /// Reads the metadata of a service account or a namespace, and has the owner evaluated again when that changes.
    pub async fn watch_metadata(self, kind: &Arc<Kind>, key: &Key) -> Result<Option<Arc<Snapshot>>, ReadError> {
        self.executor.watch(WatchKey::object(kind, key));
        Ok(self.executor.observe(ReadRequest::Metadata { kind, key }).await?.pop())
    }
}
