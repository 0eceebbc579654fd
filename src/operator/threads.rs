//! Reconciles have threads of their own, so that the Lease, the probes and the watches never wait for one.

use std::cell::Cell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::block_in_place;
use tracing::error;

/// A reconcile that has computed for this long gets a thread to itself, and the system shares the cores out.
const HEAVY: Duration = Duration::from_millis(10);
const MAX_SHARED_THREADS: usize = 8;
/// This is the exit status of any Rust program whose main thread panics.
const EXIT_ON_PANIC: i32 = 101;

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Dropping it drops every task, which kills each ytt.
pub struct Threads {
    runtime: Option<Runtime>,
    pub handle: Handle,
}

impl Threads {
    pub fn start() -> std::io::Result<Self> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let shared = (cores - 1).clamp(1, MAX_SHARED_THREADS);
        let runtime =
            Builder::new_multi_thread().worker_threads(shared).thread_name("reconcile").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // A task may not wait for a runtime.
        let runtime = self.runtime.take();
        let _ = thread::spawn(|| runtime.map(|runtime| runtime.shutdown_timeout(Duration::from_secs(1)))).join();
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("Platen has a bug, and panicked: its log says where")]
pub struct Panicked;

/// Knows since when each thread has been computing for a reconcile.
#[derive(Default)]
pub struct Supervisor(Mutex<HashMap<ThreadId, Instant>>);

impl Supervisor {
    /// Contains a panic of `work`, and keeps its computing out of the way of other tasks. `is_heavy` says whether
    /// the same work was heavy last time, so that it never gets to the shared threads, and is set to whether it is now.
    pub async fn oversee<T>(&self, is_heavy: &mut bool, work: impl Future<Output = T>) -> Result<T, Panicked> {
        let mut work = pin!(work);
        let mut spent = Duration::ZERO;
        let was_heavy = *is_heavy;
        std::future::poll_fn(|context| {
            let thread = thread::current().id();
            let cpu_time_before = cpu_time();
            self.0.lock().insert(thread, Instant::now());
            IS_CONTAINED.set(true);
            let mut step = || catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context)));
            let outcome = if spent < HEAVY && !was_heavy { step() } else { block_in_place(step) };
            IS_CONTAINED.set(false);
            self.0.lock().remove(&thread);
            spent += cpu_time().saturating_sub(cpu_time_before);
            *is_heavy = spent >= HEAVY;
            outcome.map_or(Poll::Ready(Err(Panicked)), |step| step.map(Ok))
        })
        .await
    }

    /// How long a reconcile has computed without once waiting for anything.
    pub fn longest_step(&self) -> Duration {
        self.0.lock().values().map(Instant::elapsed).max().unwrap_or_default()
    }
}

/// The CPU time that this thread has used. By the wall clock, any reconcile would be heavy on a busy or throttled node,
/// and each thread that it got for that would keep a heap of its own.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Outside a reconcile, a panic would leave the operator running without a watch, a queue or its probes.
pub fn exit_on_uncontained_panic() {
    std::panic::set_hook(Box::new(|panic| {
        // A panic's message may quote Secret data.
        error!(location = panic.location().map(ToString::to_string), "a panic: please report this bug");
        if !IS_CONTAINED.get() {
            std::process::exit(EXIT_ON_PANIC);
        }
    }));
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};

    use super::*;

    #[test]
    fn a_panic_ends_only_its_own_reconcile() {
        let supervisor = Supervisor::default();
        futures::executor::block_on(async {
            assert_eq!(supervisor.oversee(&mut false, async { [0][..].split_at(2).0.len() }).await, Err(Panicked));
            assert_eq!(supervisor.oversee(&mut false, async { 1 }).await, Ok(1));
        });
        assert_eq!(supervisor.longest_step(), Duration::ZERO);
    }

    fn compute_for(time: Duration) {
        let end = cpu_time() + time;
        while cpu_time() < end {}
    }

    #[test]
    fn a_reconcile_is_heavy_for_what_it_computes_and_not_for_being_kept_from_a_core() {
        let is_heavy = |work: fn(Duration)| {
            let mut is_heavy = false;
            futures::executor::block_on(Supervisor::default().oversee(&mut is_heavy, async { work(2 * HEAVY) }))
                .unwrap();
            is_heavy
        };
        assert_eq!([is_heavy(compute_for), is_heavy(thread::sleep)], [true, false]);
    }

    #[test]
    fn heavy_reconciles_hold_up_no_other_task_and_one_that_never_yields_shows() {
        let threads = Threads::start().unwrap();
        let supervisor = Arc::new(Supervisor::default());
        let (began, beginnings) = mpsc::channel();
        let stick = |_| {
            let (release, released) = mpsc::channel::<()>();
            let supervisor = supervisor.clone();
            let began = began.clone();
            let work = async move {
                compute_for(HEAVY);
                tokio::task::yield_now().await;
                began.send(()).unwrap();
                released.recv()
            };
            threads.handle.spawn(async move { supervisor.oversee(&mut false, work).await });
            release
        };
        let _releases: Vec<_> = (0..=MAX_SHARED_THREADS).map(stick).collect();
        for _ in 0..=MAX_SHARED_THREADS {
            beginnings.recv_timeout(Duration::from_secs(90)).unwrap();
        }
        assert!(supervisor.longest_step() > Duration::ZERO);
    }
}
