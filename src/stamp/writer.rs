//! Carries out the write decision.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::decide::{Cause, Preview, Step, describe_drift, next_step, rivals};
use super::fight::Fight;
use super::{Change, Journal, LastApplied, Refusal, Rendered, Retry, StampError, Verb};
use crate::cache::{ReadError, Source};
use crate::cluster::{ApiError, Client};
use crate::metrics::METRICS;
use crate::object::{Detail, Digest, Key, Kind, Live, Version, changed_paths, meta};

/// What is remembered of one stamped object from pass to pass.
#[derive(Debug, Default)]
pub struct Ledger {
    pub last: Option<LastApplied>,
    /// The version of our last write. No older copy is ever acted on.
    written: Option<(Arc<Kind>, Version)>,
    fight: Option<Box<Fight>>,
    /// When to look again, though nothing changes.
    pub due: Option<Instant>,
}

pub struct Stamped {
    pub live: Live,
    /// Describes a fight over the object.
    pub contested: Option<String>,
}

/// Writes objects of one kind, as one tenant.
pub struct Writer<'a> {
    pub tenant: &'a Client,
    pub source: &'a Source,
    pub journal: &'a mut Journal,
}

impl Writer<'_> {
    pub async fn stamp(
        &mut self,
        rendered: &Rendered,
        ledger: &mut Ledger,
        retry: &mut Retry,
    ) -> Result<Stamped, Refusal> {
        ledger.due = None;
        let live = self.read(rendered, ledger).await?;
        if let (None, Some(live), true) = (ledger.last, &live, rendered.is_secret()) {
            ledger.last = LastApplied::by_comparison(rendered, live);
        }
        let state = live.as_ref().map(|live| live.snapshot.clone());
        let identity = self.tenant.identity().to_vec();
        let subject = || Digest::of(&(rendered.digest, &identity, state.as_ref().map(|live| (&live.uid, live.stored))));
        let live = retry.attempt(subject, self.settle(rendered, live, ledger)).await?;
        ledger.due = ledger.due.or_else(|| ledger.fight.as_ref()?.reported_until(Instant::now()));
        Ok(Stamped { live, contested: ledger.due.and(ledger.fight.as_ref()).map(|fight| fight.describe()) })
    }

    async fn read(&self, rendered: &Rendered, ledger: &mut Ledger) -> Result<Option<Live>, ReadError> {
        self.source.include(&rendered.owner).await?;
        let written = ledger.written.as_ref().filter(|(kind, _)| kind == self.source.kind());
        let found = self.source.get(&rendered.key, written.map_or(Version::ANY, |(_, version)| *version)).await;
        if let Err(ReadError::VersionTooLarge(_)) = found {
            // The cluster may have been restored to an earlier state, and never get there.
            ledger.written = None;
        }
        Ok(found?.map(Live::from))
    }

    async fn settle(
        &mut self,
        rendered: &Rendered,
        mut live: Option<Live>,
        ledger: &mut Ledger,
    ) -> Result<Live, StampError> {
        let is_revert = ledger.last.is_some_and(|last| last.rendered == rendered.digest);
        let mut step = next_step(rendered, live.as_ref(), ledger.last.as_ref());
        if !is_revert {
            ledger.fight = None;
        } else if let (Some(fight), Step::Create | Step::Apply(_) | Step::DryRun) = (&mut ledger.fight, &step)
            && let Some(until) = fight.hold(Instant::now())
        {
            count("held");
            ledger.due = Some(until);
            return live.ok_or_else(|| StampError::Contested(fight.describe()));
        }
        if step == Step::Create {
            if let Some(created) = self.create(rendered).await? {
                return self.remember(rendered, created, is_revert.then(|| "it was deleted".into()), ledger);
            }
            live = self.get(&rendered.key).await?;
            step = next_step(rendered, live.as_ref(), ledger.last.as_ref());
        }
        let live = live.ok_or(StampError::Stale)?;
        let (live, cause) = match step {
            Step::Create => return Err(StampError::Stale),
            Step::Keep => {
                count("unchanged");
                return Ok(live);
            }
            Step::Refuse(holder) => {
                count("refused");
                return Err(StampError::Conflict(holder));
            }
            Step::Apply(cause) => (live, cause),
            Step::DryRun => match self.review(rendered, live, ledger).await? {
                (live, true) => (live, Cause::Differs),
                (live, false) => return Ok(live),
            },
        };
        let (applied, paths) = self.apply(rendered, &live, cause).await?;
        let drift = (is_revert && !paths.is_empty()).then(|| describe_drift(&live, &paths));
        self.remember(rendered, applied, drift, ledger)
    }

    /// `None` if the name is taken.
    async fn create(&mut self, rendered: &Rendered) -> Result<Option<Live>, StampError> {
        let mut body = rendered.body.clone();
        // A version that no object has makes the apply create-only.
        meta::set(&mut body, "resourceVersion", "1");
        let created = match self.write(&rendered.key, self.tenant.apply(self.source.kind(), &rendered.key, &body)).await
        {
            Err(error) if error.is_conflict() => return Ok(None),
            reply => reply?,
        };
        count("created");
        self.note(Verb::Created, "it did not exist", None, Some(&created), rendered.is_secret());
        Ok(Some(created))
    }

    /// Asks the server whether an apply would matter. Returns the live object that the answer is about.
    async fn review(
        &mut self,
        rendered: &Rendered,
        mut live: Live,
        ledger: &mut Ledger,
    ) -> Result<(Live, bool), StampError> {
        let preview = self.dry_run(rendered, &live).await?;
        if preview.result.snapshot.version > live.snapshot.version {
            let caught_up = self.source.get(&rendered.key, preview.result.snapshot.version).await?;
            live = caught_up.filter(|newer| newer.uid == live.snapshot.uid).ok_or(StampError::Stale)?.into();
        }
        let mut paths = preview.differences(rendered, &live);
        if !paths.is_empty() && !preview.confirms_any(rendered, &paths) {
            preview.drop_volatile(&self.dry_run(rendered, &live).await?, &mut paths);
        }
        if paths.is_empty() {
            if self.has_leftovers(&live, &preview).await? {
                return Ok((live, true));
            }
            count("dry_run_equal");
        } else if rendered.only_warns_of_drift() && (ledger.last.is_some() || is_all_drift(&live, &paths)) {
            count("drift_reported");
            let object = rendered.stamped_ref(self.source.kind());
            self.journal
                .drift
                .push(format!("Object [{object}] has drifted and is left so: {}", describe_drift(&live, &paths)));
        } else {
            return Ok((live, true));
        }
        let entry = if preview.is_settled(&live) { LastApplied::owned } else { LastApplied::shared };
        ledger.last = Some(entry(rendered, &live));
        Ok((live, false))
    }

    pub(super) async fn dry_run(&self, rendered: &Rendered, live: &Live) -> Result<Preview, StampError> {
        let reply =
            self.tenant.rehearsing().apply(self.source.kind(), &rendered.key, &rendered.over(&live.value)).await;
        Ok(Preview::new(parse_value(&reply.map_err(stale_on_conflict)?)?, self.source.kind()))
    }

    /// Returns the object as it now is, and the paths that changed.
    async fn apply(
        &mut self,
        rendered: &Rendered,
        live: &Live,
        cause: Cause,
    ) -> Result<(Live, Vec<String>), StampError> {
        let handed_over = self.take_over(rendered, live).await?;
        let applied = if self.tenant.rehearses() && handed_over.is_some() {
            self.foresee_takeover(rendered, live).await?
        } else {
            let body = rendered.over(&handed_over.as_ref().unwrap_or(live).value);
            let request = self.tenant.apply(self.source.kind(), &rendered.key, &body);
            self.write(&rendered.key, request).await.map_err(stale_on_conflict)?
        };
        let paths = changed_paths(&live.value, &applied.value);
        count(if paths.is_empty() { "applied_equal" } else { "patched" });
        if !paths.is_empty() {
            self.note(Verb::Patched, cause.words(), Some(live), Some(&applied), rendered.is_secret());
        }
        Ok((applied, paths))
    }

    fn remember(
        &self,
        rendered: &Rendered,
        reply: Live,
        drift: Option<String>,
        ledger: &mut Ledger,
    ) -> Result<Live, StampError> {
        let label = rendered.owner.kind.watch_label();
        if meta::label(&reply.value, label).is_none() {
            return Err(StampError::LabelRemoved(label));
        }
        ledger.last = Some(LastApplied::owned(rendered, &reply));
        ledger.written = Some((self.source.kind().clone(), reply.snapshot.version));
        if let Some(drift) = drift {
            ledger.fight = Some(Fight::after_revert(ledger.fight.take(), drift, Instant::now()));
        }
        Ok(reply)
    }

    /// Deletes this very object. Returns false if it had gone already.
    pub async fn delete(&mut self, live: &Live, cause: &str) -> Result<bool, ApiError> {
        let outcome = self.tenant.delete(self.source.kind(), &live.snapshot.key, &live.snapshot.uid).await;
        let is_deleted = match outcome {
            Err(error) if error.is_not_found() || error.is_conflict() => false,
            outcome => outcome.map(|_| true)?,
        };
        if !self.tenant.rehearses() {
            self.source.forget(&live.snapshot);
        }
        if is_deleted {
            count("deleted");
            self.note(Verb::Deleted, cause, Some(live), None, false);
        }
        Ok(is_deleted)
    }

    /// Reads from the server itself.
    pub async fn get(&self, key: &Key) -> Result<Option<Live>, ApiError> {
        Ok(self.tenant.get(self.source.kind(), key, Version::ANY).await?.map(|reply| self.parse(&reply)))
    }

    pub fn parse(&self, reply: &str) -> Live {
        Live::parse(reply, self.source.kind(), Detail::Stamped)
    }

    /// Sends a request that changes the object, unless it is only rehearsed.
    pub async fn write(
        &self,
        key: &Key,
        request: impl Future<Output = Result<String, ApiError>>,
    ) -> Result<Live, ApiError> {
        if self.tenant.rehearses() { Ok(self.parse(&request.await?)) } else { self.source.write(key, request).await }
    }

    pub fn note(&mut self, verb: Verb, cause: &str, before: Option<&Live>, after: Option<&Live>, is_secret: bool) {
        let Some(either) = after.or(before) else { return };
        // Only a patch's paths and a rehearsal need the content.
        let content = |live: Option<&Live>| {
            live.filter(|_| verb == Verb::Patched || self.tenant.rehearses()).map(|live| live.value.clone())
        };
        let change = Change {
            verb,
            object: self.source.kind().stamped_ref(&either.snapshot.key),
            cause: cause.into(),
            before: content(before),
            after: content(after),
            is_secret: is_secret || self.source.kind().is_secret(),
        };
        self.journal.changes.push(change);
    }
}

/// With nothing remembered, a difference is drift only if another manager made it.
fn is_all_drift(live: &Live, paths: &[String]) -> bool {
    live.snapshot.stored.is_some() && paths.chunks(1).all(|path| !rivals(live, path).is_empty())
}

pub(super) fn parse_value(reply: &str) -> Result<Value, ApiError> {
    serde_json::from_str(reply).map_err(|error| ApiError::BadReply(error.to_string()))
}

/// A guard failed: the object was deleted, replaced or edited since it was read.
pub(super) fn stale_on_conflict(error: ApiError) -> StampError {
    let is_replaced = error.code() == Some(422) && error.to_string().contains("metadata.uid");
    if error.is_conflict() || is_replaced { StampError::Stale } else { error.into() }
}

fn count(outcome: &'static str) {
    METRICS.write_decisions.get_or_create(&[("outcome", outcome)]).inc();
}
