//! A request that failed is not sent again until its time has come, however often its owner is reconciled.

use std::time::{Duration, Instant};

use super::stamp::StampError;
use super::{Executor, Moment};
use crate::api::ReadError;
use crate::object::Digest;

/// Doubles from a quarter of a second to a ceiling, with jitter so that owners do not retry in step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    pub failures: u32,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(250);
    const CEILING: Duration = Duration::from_secs(120);

    /// When to try again.
    pub fn fail(&mut self, now: Moment) -> Instant {
        let delay = (Self::FIRST * (1 << self.failures.min(16))).min(Self::CEILING);
        self.failures = self.failures.saturating_add(1);
        now.after_about(delay)
    }
}

#[derive(Clone, Debug)]
pub struct RecentFailure {
    pub error: StampError,
    /// How often this same attempt has failed.
    pub failures: u32,
    pub retry_at: Option<Instant>,
}

impl<E: Into<StampError>> From<E> for RecentFailure {
    fn from(error: E) -> Self {
        Self { error: error.into(), failures: 0, retry_at: None }
    }
}

/// The last failure of one sort of attempt, and what that attempt was about.
#[derive(Debug, Default)]
pub struct Retry(Option<Box<(Digest, RecentFailure)>>);

impl Retry {
    /// Does `work`, unless it failed a moment ago for the same subject.
    pub async fn attempt<T>(
        &mut self,
        executor: &dyn Executor,
        subject: impl Fn() -> Digest,
        work: impl Future<Output = Result<T, StampError>>,
    ) -> Result<T, RecentFailure> {
        self.0 = self.0.take().filter(|last| last.0 == subject());
        let last = self.0.as_ref().map(|last| &last.1);
        if let Some(refusal) = last.filter(|refusal| refusal.retry_at.is_some_and(|at| executor.now().instant < at)) {
            return Err(refusal.clone());
        }
        let mut backoff = Backoff { failures: last.map_or(0, |refusal| refusal.failures) };
        match work.await {
            Ok(done) => {
                self.0 = None;
                Ok(done)
            }
            // These have a time of their own for the next try.
            Err(error @ (StampError::Stale | StampError::Contested(_) | StampError::Read(ReadError::Filling))) => {
                Err(error.into())
            }
            Err(error) => {
                let refusal =
                    RecentFailure { error, retry_at: Some(backoff.fail(executor.now())), failures: backoff.failures };
                self.0 = Some(Box::new((subject(), refusal.clone())));
                Err(refusal)
            }
        }
    }

    pub fn has_failed(&self) -> bool {
        self.0.is_some()
    }

    /// Lets the next attempt go ahead at once.
    pub fn hasten(&mut self) {
        if let Some(last) = &mut self.0 {
            last.1.retry_at = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_a_ceiling_and_vary() {
        let mut backoff = Backoff::default();
        let instant = Instant::now();
        let at = |micros| Moment { instant, time: jiff::Timestamp::from_microsecond(micros).unwrap() };
        let delays: Vec<_> = (0..100).map(|micros| backoff.fail(at(micros)) - instant).collect();
        assert!(delays[0] <= Backoff::FIRST && delays[..8].is_sorted());
        assert!(delays[10..].iter().all(|delay| (Backoff::CEILING / 2..=Backoff::CEILING).contains(delay)));
        assert!(delays[10..].iter().any(|delay| *delay != delays[10]));
    }
}
