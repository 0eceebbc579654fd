//! The deadline that keeps a process which has lost its Lease from writing.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// The time until which this process may write. It is a deadline, not a flag, so that a process which was
/// frozen finds it past when it wakes, before it has heard from anyone.
#[derive(Clone, Debug)]
pub struct LeaseDeadline(watch::Sender<Instant>);

impl LeaseDeadline {
    pub fn past() -> Self {
        Self(watch::Sender::new(Instant::now()))
    }

    pub fn never() -> Self {
        const DECADES: Duration = Duration::from_secs(30 * 365 * 24 * 3600);
        Self(watch::Sender::new(Instant::now() + DECADES))
    }

    pub fn extend_to(&self, deadline: Instant) {
        self.0.send_replace(deadline);
    }

    pub fn expire(&self) {
        self.extend_to(Instant::now());
    }

    pub fn is_ahead(&self) -> bool {
        Instant::now() < *self.0.borrow()
    }

    pub async fn extended(&self) {
        // The sender is our own, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|deadline| Instant::now() < *deadline).await;
    }

    pub async fn passed(&self) {
        let mut deadlines = self.0.subscribe();
        while self.is_ahead() {
            let deadline = *deadlines.borrow_and_update();
            tokio::select! {
                () = sleep_until(deadline) => {}
                _ = deadlines.changed() => {}
            }
        }
    }
}
