//! Feeds an informer: a paged list, then a watch, and again whenever the watch cannot be resumed.
//!
//! kube's watcher would hide bookmarks and the list's version, which reads at a minimum version
//! need, and would stop at an object that does not parse.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use kube::runtime::utils::Backoff;
use kube::runtime::watcher::DefaultBackoff;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use super::StoreEvent;
use super::contents::{Contents, InformerState, Inner};
use crate::api::ApiError;
use crate::cluster::WatchEvent;
use crate::cluster::list::Paging;
use crate::cluster::watch::Watch;
use crate::object::{Identity, Key, LiveObject, Snapshot, Version};

/// A server that is starting refuses requests for a moment. That must not fail every reader.
const REFUSALS_TOLERATED: u32 = 2;
/// A watch that lasted this long was healthy, so its end is no reason to wait.
const HEALTHY_WATCH: Duration = Duration::from_secs(5);
/// The backoff is capped, so that the end of an outage is noticed soon.
const MAX_WAIT_IN_AN_OUTAGE: Duration = Duration::from_secs(8);
/// A watch that has been quiet for this long has told what it missed.
const CAUGHT_UP: Duration = Duration::from_secs(1);

enum NextStep {
    List(Paging),
    Watch(String),
    /// The watch broke. Ask whether the server has got as far as this version.
    Check(String),
    /// The server was away, and etcd may have been restored meanwhile: it would accept a watch from a version
    /// that it has not reached, and say nothing. So a list follows. The watch still has the last states of
    /// what was deleted, which a list lacks.
    CatchUp(String),
}

pub async fn run(contents: Arc<Contents>, at_least: Version) {
    let mut reflector = Reflector { contents: &contents, at_least, refusals: 0 };
    let mut backoff = DefaultBackoff::default();
    let mut next = NextStep::List(Paging::Pages);
    loop {
        let began = Instant::now();
        let was_watching = matches!(next, NextStep::Watch(_));
        let error = reflector.advance(&mut next).await.err();
        if was_watching {
            contents.blind_since.lock().get_or_insert_with(Instant::now);
        }
        let is_outage = error.as_ref().is_some_and(ApiError::is_outage);
        let is_setback = was_watching || error.is_some();
        if let Some(error) = error {
            next = reflector.recover(next, error);
        }
        if was_watching && began.elapsed() >= HEALTHY_WATCH {
            backoff.reset();
        } else if is_setback {
            let wait = backoff.next().unwrap_or(HEALTHY_WATCH);
            sleep(if is_outage { wait.min(MAX_WAIT_IN_AN_OUTAGE.mul_f32(1.0 - fastrand::f32() / 2.0)) } else { wait })
                .await;
        }
    }
}

struct Reflector<'a> {
    contents: &'a Contents,
    at_least: Version,
    refusals: u32,
}

impl Reflector<'_> {
    async fn advance(&mut self, next: &mut NextStep) -> Result<(), ApiError> {
        let Contents { client, query, blind_since, state, .. } = self.contents;
        match next {
            NextStep::List(paging) => {
                *next = NextStep::Watch(self.contents.relist(*paging, self.at_least).await?);
                self.at_least = Version::ANY;
                // Where only the watch is refused, a good list is no recovery.
                if self.refusals <= REFUSALS_TOLERATED || *state.borrow() == InformerState::Filling {
                    self.contents.set_state(InformerState::Ready);
                }
            }
            NextStep::Watch(version) => {
                let watch = client.watch(query, version).await?;
                self.refusals = 0;
                *blind_since.lock() = None;
                self.contents.set_state(InformerState::Ready);
                self.contents.follow(watch, version, Duration::MAX).await?;
            }
            NextStep::Check(version) => {
                let current = client.list_by(Paging::VersionOnly, query, Version::ANY, |_| {}).await?;
                let has_gone_back = Version::parse(&current) < Version::parse(version);
                *next = if has_gone_back { NextStep::List(Paging::Pages) } else { NextStep::Watch(version.clone()) };
            }
            NextStep::CatchUp(version) => {
                let watch = client.watch(query, version).await?;
                timeout(HEALTHY_WATCH, self.contents.follow(watch, version, CAUGHT_UP)).await.unwrap_or(Ok(()))?;
                *next = NextStep::List(Paging::Pages);
            }
        }
        Ok(())
    }

    fn recover(&mut self, failed: NextStep, error: ApiError) -> NextStep {
        let is_expired = error.code() == Some(410) || error.is_version_too_large();
        let is_refusal = !is_expired && !error.is_outage();
        self.refusals += u32::from(is_refusal);
        let next = match failed {
            NextStep::List(_) if error.code() == Some(410) => NextStep::List(Paging::Whole),
            _ if is_expired || is_refusal => NextStep::List(Paging::Pages),
            _ if error.code() == Some(429) => failed,
            NextStep::Watch(version) => NextStep::Check(version),
            NextStep::Check(version) => NextStep::CatchUp(version),
            NextStep::List(_) | NextStep::CatchUp(_) => failed,
        };
        self.contents.report(error, is_refusal && self.refusals > REFUSALS_TOLERATED);
        next
    }
}

impl Contents {
    async fn relist(&self, paging: Paging, at_least: Version) -> Result<String, ApiError> {
        let _intake = self.intake.lock().await;
        self.inner.lock().store.begin_list();
        let is_news = *self.state.borrow() != InformerState::Filling;
        let mut listed = HashSet::new();
        let version = self.client.list_by(paging, &self.query, at_least, |page| {
            for json in page.items() {
                let identity = Identity::of(json);
                let mut inner = self.inner.lock();
                let key = identity.key();
                if inner.store.accept_listed(&key, identity.version()) {
                    self.put(&mut inner, json, is_news);
                }
                listed.insert(key);
            }
        });
        let version = version.await?;
        let mut inner = self.inner.lock();
        for last in inner.store.end_list(&listed, Version::parse(&version)) {
            inner.tell(StoreEvent::Missed { last: &last });
        }
        debug!(resource = self.query.kind.resource(), objects = inner.store.len(), "listed");
        Ok(version)
    }

    /// Keeps `version` up to date, until the server ends the watch or it has been `quiet` for so long.
    async fn follow(&self, mut watch: Watch, version: &mut String, quiet: Duration) -> Result<(), ApiError> {
        while let Some(event) = timeout(quiet, watch.next()).await.unwrap_or(Ok(None))? {
            let _intake = self.intake.lock().await;
            let (WatchEvent::Put(json) | WatchEvent::Deleted(json) | WatchEvent::Bookmark(json)) = event;
            let identity = Identity::of(json);
            let key: Key = identity.key();
            let mut inner = self.inner.lock();
            match (inner.store.accept_event(&key, identity.version()), event) {
                (true, WatchEvent::Put(_)) => self.put(&mut inner, json, true),
                (true, WatchEvent::Deleted(_)) => match (inner.store.remove(&key), &self.parse(json)) {
                    (Some(_), last) => inner.tell(StoreEvent::Deleted { last }),
                    // Platen deleted it, and may want its name again by now.
                    (None, last) if self.wants(last) => inner.tell(StoreEvent::Missed { last }),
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
            inner.skip(&new);
        }
        let has_same_owner = is_wanted && !new.is_shared && old.as_ref().is_none_or(|old| old.owner == new.owner);
        match inner.writing.get_mut(&new.key) {
            Some(is_withheld) if has_same_owner => *is_withheld = true,
            _ if is_news && (is_wanted || old.is_some()) => {
                inner.tell(StoreEvent::Put { old: old.as_ref(), new: &new });
            }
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
        if error.code() == Some(410) {
            return debug!(resource, "its version has expired; listing again");
        }
        warn!(resource, %error, "cannot list and watch; trying again");
        if is_lasting || *self.state.borrow() != InformerState::Ready {
            self.set_state(InformerState::Failed(error));
        }
    }

    fn set_state(&self, state: InformerState) {
        let is_ready = state == InformerState::Ready;
        let old = self.state.send_replace(state);
        // Reads of every object now have another answer.
        if old != InformerState::Filling && is_ready != (old == InformerState::Ready) {
            let inner = self.inner.lock();
            for new in inner.store.within(None) {
                inner.tell(StoreEvent::Put { old: None, new });
            }
        }
    }
}
