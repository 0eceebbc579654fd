//! Which jobs get the next process. No I/O.
//!
//! Every job first gets a short try, in a batch if it has company. One that outlasts it goes to the slow lane,
//! which has half of the processes at most, so slow programs hold up only each other.

use std::time::{Duration, Instant};

use super::job::YttTask;
use crate::turns::{Pick, Turns};

/// Past this size, a batch saves less than a tenth more.
const BATCH: usize = 32;
/// How long a job waits for others, where more are on their way.
const LINGER: Duration = Duration::from_millis(200);

pub enum Work {
    /// Two or more.
    Batch(Vec<YttTask>),
    Try(YttTask),
    /// One render, with the whole time limit.
    Slow(YttTask),
}

#[derive(Default)]
pub struct Schedule {
    processes: usize,
    running: usize,
    running_slowly: usize,
    quick: Turns<YttTask>,
    slow: Turns<YttTask>,
    /// When the quick lane stops waiting for company.
    due: Option<Instant>,
    /// How many processes each lane has had.
    quick_starts: usize,
    slow_starts: usize,
    was_slow_last: bool,
}

impl Schedule {
    pub fn new(processes: usize) -> Self {
        Self { processes: processes.max(1), ..Self::default() }
    }

    /// Returns when to ask for work again, if this job is the first to wait for company.
    pub fn add(&mut self, job: YttTask, expects_company: bool) -> Option<Instant> {
        let due = if expects_company && !job.runs_alone { job.arrived + LINGER } else { job.arrived };
        let is_first = self.due.is_none();
        self.due = self.due.into_iter().chain([due]).min();
        self.quick.push(&job.namespace.clone(), job.arrived, job);
        (is_first && expects_company).then_some(due)
    }

    pub fn add_slow(&mut self, job: YttTask) {
        self.slow.push(&job.namespace.clone(), job.arrived, job);
    }

    /// Whether a try may go on as a slow run.
    pub fn prolong(&mut self) -> bool {
        let has_room = self.has_room_for_slow();
        self.running_slowly += usize::from(has_room);
        has_room
    }

    pub fn finish(&mut self, was_slow: bool) {
        self.running -= 1;
        self.running_slowly -= usize::from(was_slow);
    }

    pub fn take(&mut self, now: Instant) -> Option<Work> {
        if self.running == self.processes {
            return None;
        }
        let work = if self.was_slow_last {
            self.take_quick(now).or_else(|| self.take_slow())
        } else {
            self.take_slow().or_else(|| self.take_quick(now))
        }?;
        self.was_slow_last = matches!(work, Work::Slow(_));
        self.running += 1;
        self.running_slowly += usize::from(self.was_slow_last);
        Some(work)
    }

    fn has_room_for_slow(&self) -> bool {
        self.running_slowly < (self.processes / 2).max(1)
    }

    fn take_slow(&mut self) -> Option<Work> {
        if !self.has_room_for_slow() {
            return None;
        }
        let job = pop(&mut self.slow, if self.slow_starts.is_multiple_of(2) { Pick::Next } else { Pick::Latest })?;
        self.slow_starts += 1;
        Some(Work::Slow(job))
    }

    fn take_quick(&mut self, now: Instant) -> Option<Work> {
        if self.quick.len() < BATCH && self.due.is_none_or(|due| now < due) {
            return None;
        }
        self.quick_starts += 1;
        // Only the first job of a batch is sure not to be behind an endless one.
        let first = pop(&mut self.quick, if self.quick_starts.is_multiple_of(4) { Pick::Next } else { Pick::Latest });
        let work = first.map(|first| if first.runs_alone { Work::Try(first) } else { self.with_company(first) });
        self.due = (!self.quick.is_empty()).then_some(now);
        work
    }

    fn with_company(&mut self, first: YttTask) -> Work {
        let others = std::iter::from_fn(|| pop(&mut self.quick, Pick::Next)).take(BATCH - 1);
        let (loners, mut batch): (Vec<_>, Vec<_>) = others.partition(|job| job.runs_alone);
        for job in loners {
            self.quick.push(&job.namespace.clone(), job.arrived, job);
        }
        if batch.is_empty() {
            return Work::Try(first);
        }
        batch.insert(0, first);
        Work::Batch(batch)
    }
}

fn pop(lane: &mut Turns<YttTask>, pick: Pick) -> Option<YttTask> {
    std::iter::from_fn(|| lane.pop(pick, |_| true)).find(YttTask::is_wanted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::program::YttProgram;
    use crate::object::Digest;
    use crate::ytt::YttJob;

    fn job(namespace: &str, held: &mut Vec<YttJob>) -> YttTask {
        let (mut job, handle) = YttTask::new(Digest::default(), namespace.into(), YttProgram::new(""), String::new());
        job.arrived += Duration::from_micros(held.len() as u64);
        held.push(handle);
        job
    }

    fn taken(schedule: &mut Schedule, after: Duration) -> Vec<String> {
        let describe = |work| match work {
            Work::Batch(jobs) => format!("{} and {} more", jobs[0].namespace, jobs.len() - 1),
            Work::Try(job) => job.namespace.to_string(),
            Work::Slow(job) => format!("slow {}", job.namespace),
        };
        let now = Instant::now() + after;
        std::iter::from_fn(|| schedule.take(now)).map(describe).collect()
    }

    const SOON: Duration = Duration::from_millis(5);

    #[test]
    fn only_a_job_that_expects_company_waits_for_it() {
        let mut schedule = Schedule::new(4);
        let held = &mut Vec::new();
        let due = schedule.add(job("a", held), true).unwrap();
        schedule.add(job("b", held), true);
        assert!(schedule.take(due - SOON).is_none());
        assert_eq!(taken(&mut schedule, LINGER + SOON), ["b and 1 more"]);
        schedule.add(job("lone", held), false);
        assert_eq!(taken(&mut schedule, SOON), ["lone"]);
    }

    #[test]
    fn an_edit_goes_first_however_many_namespaces_are_slow_or_waiting() {
        let mut schedule = Schedule::new(4);
        let held = &mut Vec::new();
        for number in 0..500 {
            schedule.add_slow(job(&format!("s{number}"), held));
        }
        assert_eq!(taken(&mut schedule, SOON), ["slow s0", "slow s499"]);
        for number in 0..500 {
            schedule.add(job(&format!("q{number}"), held), true);
        }
        schedule.add(job("edit", held), false);
        assert_eq!(taken(&mut schedule, SOON)[0], "edit and 31 more");
        assert!(!schedule.prolong());
    }

    #[test]
    fn a_job_that_nobody_holds_gets_no_process() {
        let mut schedule = Schedule::new(4);
        schedule.add(job("a", &mut Vec::new()), false);
        schedule.add_slow(job("a", &mut Vec::new()));
        assert!(taken(&mut schedule, SOON).is_empty());
    }
}
