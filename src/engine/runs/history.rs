//! What is known of one resource's runs, and what follows from it.

use serde_json::{Map, Value};

use super::identity::{Run, WantedRun};
use crate::api::annotation;
use crate::api::{Concurrency, Outcome, RunRecord, SuccessRecord};
use crate::engine::Cause;
use crate::engine::program::{OutputValues, Outputs};
use crate::object::{Key, LiveObject, Secrecy, Tracked, meta};

pub struct History<'a> {
    pub wanted: &'a WantedRun<'a>,
    /// Oldest first.
    pub runs: Vec<Run>,
    /// The current run, which may be gone.
    pub record: Option<RunRecord>,
    /// Whether the runs that have no digest have been compared with what is rendered.
    has_compared: bool,
    has_verified: bool,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Keep,
    /// See whether Cartographer's newest run is the one that is wanted.
    Recognise,
    /// The cache lacks the current run. Ask the server before drawing conclusions.
    Verify(Key),
    Start {
        sequence: i64,
        cause: Cause,
    },
}

impl<'a> History<'a> {
    /// From the owner's objects, those that were seen being deleted, and what was remembered.
    pub fn new(
        wanted: &'a WantedRun<'a>,
        objects: Vec<LiveObject>,
        departed: Vec<LiveObject>,
        record: Option<RunRecord>,
    ) -> Self {
        let mut history = Self { wanted, runs: Vec::new(), record, has_compared: false, has_verified: false };
        let present = objects.into_iter().map(|live| (live, true));
        for (live, exists) in present.chain(departed.into_iter().map(|live| (live, false))) {
            // A run that the status names is ours, even if a restore gave its owner a new UID.
            let is_named = history.record.as_ref().is_some_and(|record| *record.name == *live.snapshot.key.name);
            if wanted.includes(&live.value) || (is_named && super::is_run(&live.value)) {
                history.runs.push(wanted.run(live, exists));
            }
        }
        history.catch_up();
        history
    }

    pub fn next(&self) -> Next {
        let next = self.next_whatever_is_running();
        if !(matches!(next, Next::Start { .. }) && self.wanted.assignment.concurrency() == Concurrency::Queue) {
            return next;
        }
        let is_in_doubt =
            |record: &&RunRecord| record.outcome == Outcome::Unfinished && !record.gone && !self.has_verified;
        match (self.unfinished().next(), self.record.as_ref().filter(is_in_doubt), self.current()) {
            (Some(_), ..) if self.record.is_some() => Next::Keep,
            (None, Some(record), None) => Next::Verify(Key::new(&self.wanted.key.namespace, &record.name)),
            _ => next,
        }
    }

    /// Whether the run that is wanted waits for an earlier one to finish.
    pub fn is_queued(&self) -> bool {
        matches!(self.next_whatever_is_running(), Next::Start { .. }) && self.next() == Next::Keep
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Run> {
        let is_ours = |run: &&Run| run.exists && !self.wanted.has_left(&run.live.value);
        self.runs.iter().filter(is_ours).filter(|run| run.settled_outcome(self.wanted.kind) == Outcome::Unfinished)
    }

    fn next_whatever_is_running(&self) -> Next {
        let Some(record) = &self.record else {
            let has_candidates = self.unnumbered().next().is_some();
            return match (has_candidates, self.has_compared) {
                (true, false) => Next::Recognise,
                (true, true) => Next::Start { sequence: 1, cause: Cause::RunDiffers },
                (false, _) => Next::Start { sequence: 1, cause: Cause::FirstRun },
            };
        };
        let start = |cause| Next::Start { sequence: record.sequence.saturating_add(1), cause };
        let current = self.current();
        match &record.digest {
            None if record.sequence == 0 && !self.has_compared && current.is_some() => return Next::Recognise,
            digest if *digest != Some(self.wanted.digest.to_string()) => return start(Cause::Rendered),
            _ if self.wanted.rerun().is_some_and(|asked| record.rerun.as_deref() != Some(asked)) => {
                return start(Cause::RerunAsked);
            }
            _ => {}
        }
        match current {
            Some(run) if run.exists => Next::Keep,
            _ if record.outcome == Outcome::Succeeded => Next::Keep,
            _ if !record.gone && !self.has_verified => Next::Verify(Key::new(&self.wanted.key.namespace, &record.name)),
            Some(_seen_deleted) if !record.expires => start(Cause::RunDeleted),
            _ => Next::Keep,
        }
    }

    pub fn current(&self) -> Option<&Run> {
        let record = self.record.as_ref()?;
        self.runs.iter().rfind(|run| run.name() == record.name && run.sequence == record.sequence)
    }

    /// Cartographer's newest runs. Timestamps have whole seconds, so there may be several.
    pub fn unnumbered(&self) -> impl Iterator<Item = &Run> {
        let theirs =
            || self.runs.iter().filter(|run| run.exists && run.sequence == 0 && !self.wanted.has_left(&run.live.value));
        let newest = theirs().map(|run| run.created).max();
        theirs().filter(move |run| Some(run.created) == newest)
    }

    /// Takes the answer to `Next::Recognise`.
    pub fn recognise(&mut self, name: Option<String>) {
        self.has_compared = true;
        if let Some(name) = name {
            let record = self
                .record
                .get_or_insert_with(|| RunRecord { rerun: self.wanted.rerun().map(Into::into), ..Default::default() });
            (record.name, record.digest) = (name, Some(self.wanted.digest.to_string()));
            self.catch_up();
        }
    }

    /// Takes the answer to `Next::Verify`.
    pub fn verify(&mut self, found: Option<LiveObject>) {
        self.has_verified = true;
        if let Some(record) = &mut self.record {
            record.gone = true;
        }
        if let Some(live) = found {
            self.add(live);
        }
    }

    pub fn add(&mut self, live: LiveObject) {
        self.runs.retain(|run| run.live.snapshot.uid != live.snapshot.uid);
        self.runs.push(self.wanted.run(live, true));
        self.catch_up();
    }

    /// The run whose outputs count, unless it is gone and only its record is left.
    pub fn latest_success(&self) -> Option<&Run> {
        let success = self.record.as_ref()?.latest_success.as_ref()?;
        self.runs.iter().rfind(|run| run.name() == success.name && run.sequence == success.sequence)
    }

    pub fn remembered_outputs(&self) -> Option<OutputValues> {
        let success = self.record.as_ref()?.latest_success.as_ref()?;
        let values: Map<String, Value> = serde_json::from_str(success.outputs.as_ref()?).ok()?;
        let secrecy = if success.has_secret_outputs { Secrecy::Whole } else { Secrecy::Public };
        Some(values.into_iter().map(|(name, value)| (name, Tracked::new(value, secrecy.clone()))).collect())
    }

    pub fn remember_outputs(&mut self, outputs: &Outputs) {
        if let Some(success) = self.record.as_mut().and_then(|record| record.latest_success.as_mut()) {
            success.outputs = Some(outputs.to_map().expose().to_string());
            success.has_secret_outputs = outputs.is_secret();
            success.secret |= outputs.is_secret();
        }
    }

    /// Brings the record up to date with the runs.
    fn catch_up(&mut self) {
        self.runs.sort_by_key(|run| (run.order(), run.exists, run.live.snapshot.version));
        let newest =
            self.runs.last().filter(|run| run.sequence > self.record.as_ref().map_or(0, |record| record.sequence));
        let current = newest.or_else(|| self.current());
        let mut record = match (self.record.clone(), current) {
            (None, None) => return,
            (record, _) => record.unwrap_or_default(),
        };
        if let Some(run) = current {
            let said = |key| meta::annotation(&run.live.value, key).map(String::from);
            if run.sequence > 0 {
                (record.digest, record.rerun) = (said(annotation::RUN_DIGEST), said(annotation::RUN_RERUN));
            }
            record.gone &= !run.exists && newest.is_none();
            record.expires = !run.live.value["spec"]["ttlSecondsAfterFinished"].is_null();
            (record.name, record.sequence, record.outcome) = (run.name().into(), run.sequence, run.outcome);
        }
        record.latest_success = self.find_success(&record);
        self.record = Some(record);
    }

    fn find_success(&self, record: &RunRecord) -> Option<SuccessRecord> {
        let template = self.wanted.assignment.template.id();
        let is_runnable = self.wanted.assignment.site.resource.is_none();
        let is_refuted = |success: &SuccessRecord| {
            self.runs.iter().any(|run| run.exists && run.name() == success.name && run.outcome != Outcome::Succeeded)
        };
        let remembered = record.latest_success.clone();
        let remembered =
            remembered.filter(|success| (is_runnable || success.template == template) && !is_refuted(success));
        let successes =
            self.runs.iter().filter(|run| run.outcome == Outcome::Succeeded && !self.wanted.has_left(&run.live.value));
        match successes.max_by_key(|run| (run.order(), run.name() == record.name)) {
            Some(run)
                if remembered.as_ref().is_none_or(|success| run.order() > (success.sequence, success.created)) =>
            {
                let template =
                    meta::annotation(&run.live.value, annotation::RUN_TEMPLATE).map_or(template, String::from);
                Some(SuccessRecord {
                    name: run.name().into(),
                    sequence: run.sequence,
                    created: run.created,
                    template,
                    secret: false,
                    outputs: None,
                    has_secret_outputs: false,
                })
            }
            _ => remembered,
        }
    }
}

/// Of this process's record and the status's, which another replica may have written, the one that knows more.
pub fn later_record(remembered: Option<RunRecord>, reported: Option<&RunRecord>) -> Option<RunRecord> {
    let progress = |record: &RunRecord| {
        (
            record.sequence,
            record.outcome != Outcome::Unfinished,
            record.latest_success.as_ref().map(|success| success.sequence),
        )
    };
    match (remembered, reported) {
        (Some(remembered), Some(reported)) if progress(reported) > progress(&remembered) => Some(reported.clone()),
        (remembered, reported) => remembered.or_else(|| reported.cloned()),
    }
}
