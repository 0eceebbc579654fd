//! What a process does while another leads.

use std::collections::HashMap;
use std::time::Duration;

use super::Operator;
use crate::api::{OwnerKind, Status};
use crate::cluster::ListQuery;
use crate::cluster::cache::CacheReader;
use crate::executor::Services;
use crate::object::{Detail, Kind};

impl Operator {
    /// While another process leads, keeps running the informers that this one would need.
    pub(super) async fn stand_by(&self) {
        const REVIEW: Duration = Duration::from_secs(30);
        let mut warm = Vec::new();
        loop {
            self.deadline.passed().await;
            // The other leader's status will know better.
            self.records.lock().values_mut().for_each(|record| record.state.forget_writes());
            self.rollouts.forget();
            while !self.deadline.is_ahead() {
                let readers = self.readers_in_use().await;
                drop(std::mem::replace(&mut warm, readers));
                let _ = tokio::time::timeout(REVIEW, self.deadline.extended()).await;
            }
            self.resync_all();
            warm.clear();
        }
    }

    async fn readers_in_use(&self) -> Vec<CacheReader> {
        let Services { client, discovery, cache, .. } = &self.services;
        let mut readers: HashMap<ListQuery, CacheReader> = HashMap::new();
        for kind in OwnerKind::ALL {
            for owner in self.triggers.all_owners(kind) {
                let status = Status::read(owner.value()["status"].take());
                let mut queries = vec![ListQuery::all(Kind::service_account(), Detail::Metadata)];
                for named in status.stamped_refs().map(|reference| &reference.object.to) {
                    let stamped = discovery.kind(client, &named.api_version, &named.kind).await;
                    queries.extend(
                        stamped.map(|stamped| ListQuery::all(stamped, Detail::Stamped).labelled(kind.watch_label())),
                    );
                }
                let found = queries
                    .into_iter()
                    .filter_map(|query| cache.reader(query, &owner.key.namespace, || Ok(client.clone())).ok());
                readers.extend(found.map(|reader| (reader.query().clone(), reader)));
                tokio::task::coop::consume_budget().await;
            }
        }
        readers.into_values().collect()
    }
}
