//! One pass over one owner, and what its steps share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;

use parking_lot::Mutex;

use super::inventory::Inventory;
use super::memory::Memory;
use super::report::Report;
use super::watchlist::{Dependency, Watchlist};
use crate::api::{OwnerKind, Status, Written};
use crate::blueprint::{Catalog, Failure, Owner, Reason, timestamp};
use crate::cache::{Cache, Informer, ReadError, Source};
use crate::cluster::{ApiError, Client, Discovery, Query};
use crate::object::{Detail, Key, Kind, Version};
use crate::stamp::{Journal, Refusal, StampError};
use crate::template::Ytt;

/// An outage is reported only once this many tries have failed, since most end sooner.
const QUIET_TRIES: u32 = 3;

/// What every pass uses.
pub struct Services {
    pub client: Client,
    pub discovery: Discovery,
    pub cache: Cache,
    pub ytt: Arc<Ytt>,
    pub watchlist: Arc<Watchlist>,
    /// How often to look again at what was read live.
    pub live_interval: Duration,
    pub blueprint_grace: Duration,
    /// False only where a person rehearses a pass with their own rights.
    pub impersonates: bool,
}

/// Why a pass ended with nothing to report yet.
pub enum Interruption {
    /// Begin again when this is done. The worker is free meanwhile.
    Wait(BoxFuture<'static, ()>),
    /// Begin again shortly: what was read is out of date, or the server is unwell.
    Retry { at: Option<Instant>, cause: String },
}

/// Why a step did not finish.
pub(super) enum Halt {
    Failed(Failure),
    Interrupted(Interruption),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Sets apart what ends the whole pass from what is only to be reported.
pub(super) fn settle<T>(result: Result<T, Halt>) -> Result<Result<T, Failure>, Interruption> {
    match result {
        Ok(done) => Ok(Ok(done)),
        Err(Halt::Failed(failure)) => Ok(Err(failure)),
        Err(Halt::Interrupted(interruption)) => Err(interruption),
    }
}

pub struct Pass<'a> {
    pub(super) services: &'a Services,
    pub(super) catalog: &'a Catalog,
    pub(super) owner: &'a Owner,
    pub(super) memory: &'a mut Memory,
    pub(super) report: Report<'a>,
    pub(super) inventory: Inventory,
    /// What is written and in no status yet. Whoever waits for the pass may record it meanwhile.
    unrecorded: &'a Mutex<Vec<Written>>,
    pub journal: Journal,
    /// When to come again, though nothing changes.
    pub(super) due: Option<Instant>,
    pub(super) informers: Vec<Arc<Informer>>,
    dependencies: Vec<Dependency>,
    /// The wait after trouble that no one request is to blame for. It is drawn once for each pass.
    setback: Option<Instant>,
}

impl<'a> Pass<'a> {
    pub fn new(
        services: &'a Services,
        catalog: &'a Catalog,
        owner: &'a Owner,
        memory: &'a mut Memory,
        unrecorded: &'a Mutex<Vec<Written>>,
    ) -> Self {
        Self {
            services,
            catalog,
            owner,
            memory,
            report: Report::new(owner, timestamp()),
            inventory: Inventory::new(&owner.status, &unrecorded.lock()),
            unrecorded,
            journal: Journal::default(),
            due: None,
            informers: Vec::new(),
            dependencies: Vec::new(),
            setback: None,
        }
    }

    /// Brings the owner's objects up to date, and returns what its status should be.
    pub async fn run(&mut self) -> Result<Status, Interruption> {
        let outcome = match self.owner.id.kind {
            _ if self.owner.is_paused() => Ok(self.report.paused()),
            OwnerKind::Runnable => self.run_runnable().await,
            _ => self.run_chain().await,
        };
        self.hold_on(outcome.is_ok() && self.report.has_stamped_all());
        outcome.map(|status| Status { inventory: self.inventory.beyond(&status), ..status })
    }

    pub(super) fn record(&mut self, entry: Written) {
        if self.inventory.record(entry.clone()) {
            self.unrecorded.lock().push(entry);
        }
    }

    /// Keeps what this pass used. After a pass that did not get everywhere, what earlier ones used stays too.
    fn hold_on(&mut self, is_complete: bool) {
        let (memory, informers) = (&mut *self.memory, std::mem::take(&mut self.informers));
        if is_complete {
            for unused in memory.dependencies.extract_if(.., |held| !self.dependencies.contains(held)) {
                self.services.watchlist.remove(unused, &self.owner.id);
            }
            memory.informers.clear();
        }
        memory.informers.retain(|held| !informers.iter().any(|used| Arc::ptr_eq(held, used)));
        memory.informers.extend(informers);
    }

    /// Whether the pass ended without trouble that calls for backing off.
    pub(super) fn was_smooth(&self) -> bool {
        self.setback.is_none()
    }

    pub(super) fn come_again(&mut self, at: impl Into<Option<Instant>>) {
        self.due = self.due.into_iter().chain(at.into()).min();
    }

    pub(super) fn back_off(&mut self) -> Instant {
        let at = *self.setback.get_or_insert_with(|| Instant::now() + self.memory.backoff.fail());
        self.come_again(at);
        at
    }

    /// To be called before the thing is read, so that no change to it can be missed.
    pub(super) fn depend_on(&mut self, dependency: Dependency) {
        if !self.memory.dependencies.contains(&dependency) {
            self.services.watchlist.add(dependency, &self.owner.id);
            self.memory.dependencies.push(dependency);
        }
        self.dependencies.push(dependency);
    }

    pub(super) fn source(&mut self, query: Query, namespace: &str, reader: &Client) -> Result<Source, ReadError> {
        let source = self.services.cache.source(query, namespace, reader)?;
        match &source {
            Source::Cached(informer) if self.informers.iter().any(|held| Arc::ptr_eq(held, informer)) => {}
            Source::Cached(informer) => self.informers.push(informer.clone()),
            Source::Live(..) => {
                self.come_again(Instant::now() + self.services.live_interval.mul_f32(1.0 - fastrand::f32() / 5.0));
            }
        }
        Ok(source)
    }

    /// Where the objects of one kind that this sort of owner stamps are read.
    pub(super) fn stamped_source(&mut self, kind: Arc<Kind>, tenant: &Client) -> Result<Source, ReadError> {
        let query = Query::all(kind, Detail::Stamped).labelled(self.owner.id.kind.watch_label());
        self.source(query, self.owner.namespace(), tenant)
    }

    /// The metadata of a service account or a namespace.
    pub(super) async fn look_up(
        &mut self,
        kind: Arc<Kind>,
        key: &Key,
    ) -> Result<Option<Arc<crate::object::Snapshot>>, ReadError> {
        self.depend_on(Dependency::object(&kind, key));
        let source = self.source(Query::all(kind, Detail::Metadata), &key.namespace, &self.services.client)?;
        source.get(key, Version::ANY).await
    }

    /// A client with the rights of this account, and no others.
    pub(super) async fn tenant(&mut self, account: &Key) -> Result<Client, Halt> {
        let failure = |cause: &dyn std::fmt::Display| {
            Reason::ServiceAccountError.because(format!("failed to get service account [{account}]: {cause}"))
        };
        match self.look_up(Kind::service_account(), account).await {
            Ok(Some(_)) if !self.services.impersonates => Ok(self.services.client.clone()),
            Ok(Some(_)) => self.services.client.acting_as(account).map_err(|error| failure(&error).into()),
            Ok(None) => Err(failure(&"it does not exist").into()),
            Err(error) => Err(self.halt(error.into(), |error| failure(error))),
        }
    }

    /// Decides whether a refusal is reported, in the words of `describe`, or only waited out.
    pub(super) fn halt(&mut self, refusal: Refusal, describe: impl FnOnce(&StampError) -> Failure) -> Halt {
        let Refusal { error, failures, retry_at } = refusal;
        let failure = describe(&error);
        let retry = |at| Halt::Interrupted(Interruption::Retry { at, cause: failure.message.clone() });
        let is_outage = match &error {
            StampError::Read(ReadError::Filling(filling)) => {
                return Halt::Interrupted(Interruption::Wait(filling.clone().ended().boxed()));
            }
            StampError::Stale | StampError::Api(ApiError::Fenced) => return retry(None),
            StampError::Contested(_) => return failure.into(),
            // The owner that decides a shared object may be about to write the same.
            StampError::Disagrees(_) | StampError::Read(ReadError::VersionTooLarge(_)) => true,
            StampError::Api(cause) | StampError::Read(ReadError::Api(cause) | ReadError::Unwatchable { cause, .. }) => {
                cause.is_outage()
            }
            _ => false,
        };
        let at = retry_at.unwrap_or_else(|| self.back_off());
        let failures = if retry_at.is_some() { failures } else { self.memory.backoff.failures };
        self.come_again(at);
        if is_outage && failures <= QUIET_TRIES {
            return retry(Some(at));
        }
        Halt::Failed(Failure { is_repeat: failures > 1, ..failure })
    }

    /// Things that are applied together arrive by separate watches. Before something is reported
    /// missing, it gets a moment to turn up.
    pub(super) fn allow_for_lag(&mut self, failure: &Failure) -> Result<(), Interruption> {
        const GRACE: Duration = Duration::from_millis(400);
        if !failure.reason.may_be_lag() || self.services.client.rehearses() || self.report.has_said(failure) {
            return Ok(());
        }
        match *self.memory.missing_since.get_or_insert_with(Instant::now) + GRACE {
            until if Instant::now() < until => Err(Interruption::Retry { at: Some(until), cause: failure.to_string() }),
            _ => Ok(()),
        }
    }
}
