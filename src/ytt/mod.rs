//! Runs the real `ytt`, in batches where there is much to do, and shares its processes fairly among namespaces.

mod batch;
mod job;
mod process;

mod schedule;
mod single;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{sleep_until, timeout};

use batch::Batch;
use job::YttTask;
use process::YttError;
use schedule::{Schedule, Work};

use crate::engine::YttCall;
use crate::metrics::METRICS;
use crate::object::{Digest, Name, yaml};

pub use job::YttJob;

/// A job that takes longer is a slow one. A usual program takes a hundredth of it.
const TRY_LIMIT: Duration = Duration::from_millis(400);

const MAX_RECENT_BYTES: u64 = 2 << 20;
/// An output counts as at least this large, so that a fan-out does not keep thousands that no one will ask for.
const LEAST_WEIGHT: usize = 4 << 10;

pub struct Ytt {
    binary: PathBuf,
    schedule: Mutex<Schedule>,
    /// The latest outputs by their inputs, so that mending an object that keeps drifting, or retrying a write, runs
    /// nothing.
    recent: Cache<Digest, Arc<str>>,
}

impl Ytt {
    pub fn new(binary: PathBuf, processes: usize) -> Arc<Self> {
        let recent = Cache::builder()
            .max_capacity(MAX_RECENT_BYTES)
            .weigher(|_, json: &Arc<str>| u32::try_from(json.len().max(LEAST_WEIGHT)).unwrap_or(u32::MAX))
            // The default policy may refuse a new output, which an evaluation that has waited for it is about to ask
            // for.
            .eviction_policy(EvictionPolicy::lru())
            .build();
        Arc::new(Self { binary, schedule: Mutex::new(Schedule::new(processes)), recent })
    }

    /// Starts a render for an owner in `namespace`. If it `expects_company`, it waits a moment for a batch to fill.
    pub fn submit(self: &Arc<Self>, call: YttCall, namespace: &Name, expects_company: bool) -> YttJob {
        if let Some(json) = self.recent.get(&call.digest) {
            return YttJob::done(call.digest, json);
        }
        let values = yaml::to_json(&call.context.to_value());
        let (job, held) = YttTask::new(call.digest, namespace.clone(), call.program.clone(), values);
        if let Some(due) = self.schedule.lock().add(job, expects_company) {
            let ytt = self.clone();
            tokio::spawn(async move {
                sleep_until(due.into()).await;
                ytt.dispatch();
            });
        }
        self.dispatch();
        held
    }

    /// The documents that ytt makes of a file and a file of data values. Both may have plain comments.
    pub async fn preprocess(&self, template: &str, values: &str) -> Result<Vec<Value>, YttError> {
        let files = [("template.yml", template), ("values.yml", values)];
        single::evaluate(&self.binary, &files, "--ignore-unknown-comments", "").await
    }

    fn dispatch(self: &Arc<Self>) {
        let mut schedule = self.schedule.lock();
        while let Some(work) = schedule.take(Instant::now()) {
            tokio::spawn(self.clone().carry_out(work));
        }
    }

    async fn carry_out(self: Arc<Self>, work: Work) {
        let mut is_slow = matches!(work, Work::Slow(_));
        match work {
            Work::Batch(jobs) => self.run_together(jobs).await,
            Work::Try(job) | Work::Slow(job) => self.run_alone(job, &mut is_slow).await,
        }
        self.schedule.lock().finish(is_slow);
        self.dispatch();
    }

    async fn run_alone(&self, job: YttTask, is_slow: &mut bool) {
        METRICS.count_ytt_process(if *is_slow { "slow" } else { "single" });
        let run = async {
            let mut render = pin!(single::render(&self.binary, &job.program.text, &job.values));
            if !*is_slow && let Ok(result) = timeout(TRY_LIMIT, &mut render).await {
                return Some(result);
            }
            *is_slow = *is_slow || self.schedule.lock().prolong();
            if *is_slow { Some(render.await) } else { None }
        };
        let result = tokio::select! {
            result = run => result,
            () = job.cancelled() => return METRICS.count_ytt_render("cancelled"),
        };
        match result {
            Some(result) => self.finish(job, result),
            None => self.schedule.lock().add_slow(job),
        }
    }

    /// A job that fails or stalls here is blamed for nothing. It is run again by itself.
    async fn run_together(&self, jobs: Vec<YttTask>) {
        METRICS.count_ytt_process("batch");
        let Ok(mut batch) = Batch::start(&self.binary, jobs.iter().map(|job| (&job.program, &*job.values))) else {
            for job in jobs {
                self.requeue(job, true);
            }
            return;
        };
        let mut jobs = jobs.into_iter();
        for job in jobs.by_ref() {
            match timeout(TRY_LIMIT, batch.next()).await {
                Ok(Ok(Some(object))) => self.finish(job, Ok(object)),
                Ok(Ok(None)) => self.requeue(job, true),
                Ok(Err(_)) => {
                    self.requeue(job, true);
                    break;
                }
                Err(_) => {
                    self.schedule.lock().add_slow(job);
                    break;
                }
            }
        }
        batch.end().await;
        let mut unreached: Vec<YttTask> = jobs.collect();
        unreached.sort_by_key(|job| job.arrived);
        for job in unreached {
            self.requeue(job, false);
        }
    }

    fn requeue(&self, mut job: YttTask, runs_alone: bool) {
        job.runs_alone = runs_alone;
        self.schedule.lock().add(job, false);
    }

    fn finish(&self, job: YttTask, result: Result<Value, YttError>) {
        METRICS.count_ytt_render(if result.is_ok() { "done" } else { "failed" });
        let output = result.map(|object| Arc::from(object.to_string()));
        if let Ok(json) = &output {
            self.recent.insert(job.inputs, Arc::clone(json));
            // moka evicts only every so many writes, and those may be of 2 MiB each.
            self.recent.run_pending_tasks();
        }
        job.finish(output);
    }
}
