//! Writing an owner's status: at the end of a reconcile, and along the way where that takes long.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::info;

use crate::api::{ApiError, FINALIZER, InventoryEntry, Status, annotation, kro};
use crate::cluster::Client;
use crate::cluster::cache::{CacheReader, Informer};
use crate::engine::Owner;
use crate::engine::status::in_progress;
use crate::executor::now;
use crate::object::Version;

/// How long something that was written may stay out of the status.
const RECORD_AFTER: Duration = Duration::from_secs(2);

/// Writes an owner's status, finalizer and record. Each write is guarded by the owner's version.
pub struct StatusWriter<'a> {
    client: &'a Client,
    owners: CacheReader,
    pub owner: &'a Owner,
    /// The owner's version after the last write.
    pub version: Version,
}

impl<'a> StatusWriter<'a> {
    pub fn new(client: &'a Client, owners: Arc<Informer>, owner: &'a Owner) -> Self {
        Self { client, owners: CacheReader::Cached(owners), owner, version: owner.version }
    }

    pub async fn write_if_changed(&mut self, status: &Status) -> Result<(), ApiError> {
        if self.version != self.owner.version || status.is_news_after(&self.owner.status) {
            let key = &self.owner.id.key;
            let stored = status.stored_form(self.owner.id.kind);
            let request = self.client.replace_status(self.owners.kind(), key, self.version, &stored);
            self.version = self.owners.write(key, request).await?.0.snapshot.version;
        }
        Ok(())
    }

    pub async fn set_finalizer(&mut self, is_desired: bool) -> Result<(), ApiError> {
        let former = Vec::from_iter(self.owner.has_the_finalizer_of_kro().then_some(kro::FINALIZER));
        // The owner's watch event brings the next reconcile.
        self.client
            .set_finalizer(self.owners.kind(), self.owner.object(), self.version, (FINALIZER, is_desired), &former)
            .await
            .map(drop)
    }

    /// With no text, the annotation is removed.
    pub async fn set_record(&mut self, text: Option<&str>) -> Result<(), ApiError> {
        let key = &self.owner.id.key;
        let request = self.client.annotate(self.owners.kind(), key, self.version, annotation::RECORD, text);
        self.version = self.owners.write(key, request).await?.0.snapshot.version;
        Ok(())
    }

    async fn record(&mut self, entries: &[InventoryEntry]) -> Result<(), ApiError> {
        let before = self.version;
        self.write_if_changed(&in_progress(self.owner, entries, now())).await?;
        if self.version != before {
            info!(owner = %self.owner.id, "recorded the progress of a slow reconcile");
        }
        Ok(())
    }
}

/// Puts what has been written into the status when an evaluation drags on, so that a kill leaks nothing
/// and people see it getting on.
#[derive(Default)]
pub struct Checkpoint {
    unrecorded_since: Option<Instant>,
}

impl Checkpoint {
    /// Writes checkpoints for as long as the evaluation that it is raced against goes on.
    pub async fn meanwhile(
        &mut self,
        writer: &mut StatusWriter<'_>,
        unrecorded: impl Fn() -> Vec<InventoryEntry>,
    ) -> Infallible {
        let since = self.unrecorded_since.filter(|_| !unrecorded().is_empty()).unwrap_or_else(Instant::now);
        self.unrecorded_since = Some(since);
        tokio::time::sleep_until((since + RECORD_AFTER).into()).await;
        let mut recorded = None;
        loop {
            let entries = unrecorded();
            if Some(entries.len()) > recorded && writer.record(&entries).await.is_ok() {
                recorded = Some(entries.len());
            }
            tokio::time::sleep(RECORD_AFTER).await;
        }
    }

    /// Returns when the owner has to be looked at again, if something is still to be recorded then.
    pub async fn after_requeue(
        &mut self,
        writer: &mut StatusWriter<'_>,
        unrecorded: &mut Vec<InventoryEntry>,
    ) -> Option<Instant> {
        let due = *self.unrecorded_since.get_or_insert_with(Instant::now) + RECORD_AFTER;
        if !unrecorded.is_empty() && Instant::now() < due {
            return Some(due);
        }
        if unrecorded.is_empty() || writer.record(unrecorded).await.is_ok() {
            *unrecorded = Vec::new();
            self.unrecorded_since = None;
        }
        None
    }
}
