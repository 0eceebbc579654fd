//! What is known of one resource's runs, and what follows from it.

use serde_json::{Map, Value};

use super::identity::{DesiredRun, Reruns, Run};
use crate::api::annotation;
use crate::api::{Concurrency, RunOutcome, RunRecord, SuccessRecord};
use crate::engine::WriteCause;
use crate::engine::program::{OutputValues, Outputs};
use crate::object::{Key, LiveObject, Secrecy, Tracked, meta};

pub struct RunHistory<'a> {
    pub desired: &'a DesiredRun<'a>,
    /// The runs, oldest first.
    pub runs: Vec<Run>,
    /// The current run, which may be gone.
    pub record: Option<RunRecord>,
    /// Whether the runs that have no digest have been compared with what is rendered.
    has_compared: bool,
    has_verified: bool,
}

#[derive(Debug, PartialEq)]
pub enum NextRun {
    Keep,
    /// See whether Cartographer's newest run is the one that is wanted.
    Recognise,
    /// The cache lacks the current run. Ask the server before drawing conclusions.
    Verify(Key),
    Start {
        sequence: i64,
        cause: WriteCause,
    },
}

impl<'a> RunHistory<'a> {
    /// Builds the history from the owner's objects, those that were seen being deleted, and what was remembered.
    pub fn new(
        desired: &'a DesiredRun<'a>,
        objects: Vec<LiveObject>,
        departed: Vec<LiveObject>,
        record: Option<RunRecord>,
    ) -> Self {
        let mut history = Self { desired, runs: Vec::new(), record, has_compared: false, has_verified: false };
        let present = objects.into_iter().map(|live| (live, true));
        for (live, exists) in present.chain(departed.into_iter().map(|live| (live, false))) {
            // A run that the status names is ours, even if a restore gave its owner a new UID.
            let is_named = history.record.as_ref().is_some_and(|record| *record.name == *live.snapshot.key.name);
            if desired.includes(&live.value) || (is_named && super::is_run(&live.value)) {
                history.runs.push(desired.run(live, exists));
            }
        }
        history.catch_up();
        history
    }

    pub fn next(&self) -> NextRun {
        let next = self.next_whatever_is_running();
        if !(matches!(next, NextRun::Start { .. }) && self.desired.render_context.concurrency() == Concurrency::Queue) {
            return next;
        }
        let is_in_doubt =
            |record: &&RunRecord| record.outcome == RunOutcome::Unfinished && !record.gone && !self.has_verified;
        match (self.unfinished().next(), self.record.as_ref().filter(is_in_doubt), self.current()) {
            (Some(_), ..) if self.record.is_some() => NextRun::Keep,
            (None, Some(record), None) => NextRun::Verify(Key::new(&self.desired.key.namespace, &record.name)),
            _ => next,
        }
    }

    /// Whether the run that is wanted waits for an earlier one to finish.
    pub fn is_queued(&self) -> bool {
        matches!(self.next_whatever_is_running(), NextRun::Start { .. }) && self.next() == NextRun::Keep
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Run> {
        let is_ours = |run: &&Run| run.exists && !self.desired.has_left(&run.live.value);
        self.runs.iter().filter(is_ours).filter(|run| run.settled_outcome(self.desired.kind) == RunOutcome::Unfinished)
    }

    fn next_whatever_is_running(&self) -> NextRun {
        let Some(record) = &self.record else {
            let has_candidates = self.unnumbered().next().is_some();
            return match (has_candidates, self.has_compared) {
                (true, false) => NextRun::Recognise,
                (true, true) => NextRun::Start { sequence: 1, cause: WriteCause::RunDiffers },
                (false, _) => NextRun::Start { sequence: 1, cause: WriteCause::FirstRun },
            };
        };
        let start = |cause| NextRun::Start { sequence: record.sequence.saturating_add(1), cause };
        let current = self.current();
        match &record.digest {
            None if record.sequence == 0 && !self.has_compared && current.is_some() => return NextRun::Recognise,
            digest if *digest != Some(self.desired.digest.to_string()) => return start(WriteCause::Rendered),
            _ if self.desired.reruns().are_news_to(record) => return start(WriteCause::RerunAsked),
            _ => {}
        }
        match current {
            Some(run) if run.exists => NextRun::Keep,
            _ if record.outcome == RunOutcome::Succeeded => NextRun::Keep,
            _ if !record.gone && !self.has_verified => {
                NextRun::Verify(Key::new(&self.desired.key.namespace, &record.name))
            }
            Some(_seen_deleted) if !record.expires => start(WriteCause::RunDeleted),
            _ => NextRun::Keep,
        }
    }

    pub fn current(&self) -> Option<&Run> {
        let record = self.record.as_ref()?;
        self.runs.iter().rfind(|run| run.name() == record.name && run.sequence == record.sequence)
    }

    /// Cartographer's newest runs. Timestamps have whole seconds, so there may be several.
    pub fn unnumbered(&self) -> impl Iterator<Item = &Run> {
        let theirs = || {
            self.runs.iter().filter(|run| run.exists && run.sequence == 0 && !self.desired.has_left(&run.live.value))
        };
        let newest = theirs().map(|run| run.created).max();
        theirs().filter(move |run| Some(run.created) == newest)
    }

    /// Takes the answer to `NextRun::Recognise`.
    pub fn recognise(&mut self, name: Option<String>) {
        self.has_compared = true;
        if let Some(name) = name {
            let Reruns { of_owner, of_resource } = self.desired.reruns();
            let record = self.record.get_or_insert_with(|| RunRecord {
                rerun: of_owner.map(Into::into),
                resource_rerun: of_resource.map(Into::into),
                ..Default::default()
            });
            record.name = name;
            record.digest = Some(self.desired.digest.to_string());
            self.catch_up();
        }
    }

    /// Takes the answer to `NextRun::Verify`.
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
        self.runs.push(self.desired.run(live, true));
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
                record.digest = said(annotation::RUN_DIGEST);
                record.rerun = said(annotation::RUN_RERUN);
                record.resource_rerun = said(annotation::RUN_RESOURCE_RERUN);
            }
            record.gone &= !run.exists && newest.is_none();
            record.expires = !run.live.value["spec"]["ttlSecondsAfterFinished"].is_null();
            record.name = run.name().into();
            record.sequence = run.sequence;
            record.outcome = run.outcome;
        }
        record.latest_success = self.find_success(&record);
        self.record = Some(record);
    }

    fn find_success(&self, record: &RunRecord) -> Option<SuccessRecord> {
        let template = self.desired.render_context.template.id();
        let is_runnable = self.desired.render_context.location.resource.is_none();
        let is_refuted = |success: &SuccessRecord| {
            self.runs.iter().any(|run| run.exists && run.name() == success.name && run.outcome != RunOutcome::Succeeded)
        };
        let remembered = record.latest_success.clone();
        let remembered =
            remembered.filter(|success| (is_runnable || success.template == template) && !is_refuted(success));
        let successes = self
            .runs
            .iter()
            .filter(|run| run.outcome == RunOutcome::Succeeded && !self.desired.has_left(&run.live.value));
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

/// The record that knows more: this process's, or the status's, which another replica may have written.
pub fn later_record(remembered: Option<RunRecord>, reported: Option<&RunRecord>) -> Option<RunRecord> {
    let progress = |record: &RunRecord| {
        (
            record.sequence,
            record.outcome != RunOutcome::Unfinished,
            record.latest_success.as_ref().map(|success| success.sequence),
        )
    };
    match (remembered, reported) {
        (Some(remembered), Some(reported)) if progress(reported) > progress(&remembered) => Some(reported.clone()),
        (remembered, reported) => remembered.or_else(|| reported.cloned()),
    }
}
