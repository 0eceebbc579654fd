//! Feeds an informer: a paged list, then a watch, and again whenever the watch cannot be resumed.
//!
//! kube's watcher would hide bookmarks and the list's version, which reads at a minimum version
//! need, and would stop at an object that does not parse.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use kube::runtime::utils::Backoff;
use kube::runtime::watcher::DefaultBackoff;
use tokio::time::{Instant, sleep};
use tracing::{debug, warn};

use super::Change;
use super::contents::{Contents, Inner, State, skip_mark};
use crate::api::ApiError;
use crate::cluster::WatchEvent;
use crate::object::{Identity, Key, LiveObject, Snapshot, Version};

/// A server that is starting refuses requests for a moment. That must not fail every reader.
const REFUSALS_TOLERATED: u32 = 2;
/// A watch that lasted this long was healthy, so its end is no reason to wait.
const HEALTHY_WATCH: Duration = Duration::from_secs(5);

pub async fn run(contents: Arc<Contents>, mut at_least: Version) {
    let mut backoff = DefaultBackoff::default();
    let (mut resume_from, mut refusals) = (None, 0);
    loop {
        let began = Instant::now();
        let was_watching = resume_from.is_some();
        let result = match &mut resume_from {
            Some(version) => contents.follow(version, &mut refusals).await,
            None => contents.relist(at_least).await.map(|version| resume_from = Some(version)),
        };
        match result {
            Ok(()) if !was_watching => {
                at_least = Version::ANY;
                // Where only the watch is refused, a good list is no recovery.
                if refusals <= REFUSALS_TOLERATED || *contents.state.borrow() == State::Filling {
                    contents.set_state(State::Ready);
                }
                continue;
            }
            Ok(()) => {}
            Err(error) => {
                let is_expired = error.code() == Some(410) || error.is_version_too_large();
                let is_refusal = !is_expired && !error.is_outage();
                refusals += u32::from(is_refusal);
                if is_expired || is_refusal {
                    resume_from = None;
                }
                contents.report(error, is_refusal && refusals > REFUSALS_TOLERATED);
            }
        }
        if was_watching && began.elapsed() >= HEALTHY_WATCH {
            backoff.reset();
        } else {
            sleep(backoff.next().unwrap_or(HEALTHY_WATCH)).await;
        }
    }
}

impl Contents {
    async fn relist(&self, at_least: Version) -> Result<String, ApiError> {
        let _intake = self.intake.lock().await;
        self.inner.lock().store.begin_list();
        let is_news = *self.state.borrow() != State::Filling;
        let mut listed = HashSet::new();
        let version = self.client.list(&self.query, at_least, |page| {
            for json in page.items() {
                let identity = Identity::of(json);
                let (mut inner, mut key) = (self.inner.lock(), identity.key());
                if inner.store.accept_listed(&key, identity.version()) {
                    self.put(&mut inner, json, is_news);
                }
                // The stored key shares its text with the object.
                key = inner.store.get(&key).map_or(key, |held| held.key.clone());
                listed.insert(key);
            }
        });
        let version = version.await?;
        let mut inner = self.inner.lock();
        for last in inner.store.end_list(&listed, Version::parse(&version)) {
            inner.tell(Change::Missed { last: &last });
        }
        debug!(resource = self.query.kind.resource(), objects = inner.store.len(), "listed");
        Ok(version)
    }

    /// Watches from `version` on, and keeps that up to date, until the server ends the watch.
    async fn follow(&self, version: &mut String, refusals: &mut u32) -> Result<(), ApiError> {
        let mut watch = self.client.watch(&self.query, version).await?;
        *refusals = 0;
        self.set_state(State::Ready);
        while let Some(event) = watch.next().await? {
            let _intake = self.intake.lock().await;
            let (WatchEvent::Put(json) | WatchEvent::Deleted(json) | WatchEvent::Bookmark(json)) = event;
            let identity = Identity::of(json);
            let key: Key = identity.key();
            let mut inner = self.inner.lock();
            match (inner.store.accept_event(&key, identity.version()), event) {
                (true, WatchEvent::Put(_)) => self.put(&mut inner, json, true),
                (true, WatchEvent::Deleted(_)) => match (inner.store.remove(&key), &self.parse(json)) {
                    (Some(_), last) => inner.tell(Change::Deleted { last }),
                    // Platen deleted it, and may want its name again by now.
                    (None, last) if self.wants(last) => inner.tell(Change::Missed { last }),
                    (None, _) => {}
                },
                _ => {}
            }
            drop(inner);
            identity.resource_version.as_ref().clone_into(version);
            self.state.send_modify(|_| {});
        }
        Ok(())
    }

    fn put(&self, inner: &mut Inner, json: &str, is_news: bool) {
        let new = self.parse(json);
        let is_wanted = self.wants(&new);
        let old = if is_wanted { inner.store.put(new.clone()) } else { inner.store.remove(&new.key) };
        if !is_wanted {
            inner.skipped.extend(new.owner.as_ref().map(skip_mark));
        }
        let has_same_owner = is_wanted && !new.is_shared && old.as_ref().is_none_or(|old| old.owner == new.owner);
        match inner.writing.get_mut(&new.key) {
            Some(is_withheld) if has_same_owner => *is_withheld = true,
            _ if is_news && (is_wanted || old.is_some()) => inner.tell(Change::Put { old: old.as_ref(), new: &new }),
            _ => {}
        }
    }

    fn wants(&self, object: &Snapshot) -> bool {
        object.is_shared || self.keep.as_ref().is_none_or(|keep| object.owner.as_ref().is_some_and(|owner| keep(owner)))
    }

    fn parse(&self, json: &str) -> Arc<Snapshot> {
        LiveObject::parse(json, &self.query.kind, self.query.detail).snapshot
    }

    /// An informer that has filled goes on answering through an outage, but not once it is refused for good.
    fn report(&self, error: ApiError, is_lasting: bool) {
        let resource = self.query.kind.resource();
        match error.code() {
            Some(410) => debug!(resource, "the watch has expired; listing again"),
            _ => warn!(resource, %error, "cannot list and watch; trying again"),
        }
        if is_lasting || *self.state.borrow() != State::Ready {
            self.set_state(State::Failed(error));
        }
    }

    fn set_state(&self, state: State) {
        let is_ready = state == State::Ready;
        let old = self.state.send_replace(state);
        // Reads of every object now have another answer.
        if old != State::Filling && is_ready != (old == State::Ready) {
            let inner = self.inner.lock();
            inner.store.within(None).for_each(|new| inner.tell(Change::Put { old: None, new }));
        }
    }
}
