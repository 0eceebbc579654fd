use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// Until when this process may write. It is a deadline, not a flag, so that a process which was
/// frozen finds it closed when it wakes, before it has heard from anyone.
#[derive(Clone, Debug)]
pub struct Fence(watch::Sender<Instant>);

impl Fence {
    pub fn closed() -> Self {
        Self(watch::Sender::new(Instant::now()))
    }

    pub fn always_open() -> Self {
        const DECADES: Duration = Duration::from_secs(30 * 365 * 24 * 3600);
        Self(watch::Sender::new(Instant::now() + DECADES))
    }

    pub fn open_until(&self, deadline: Instant) {
        self.0.send_replace(deadline);
    }

    pub fn close(&self) {
        self.open_until(Instant::now());
    }

    pub fn is_open(&self) -> bool {
        Instant::now() < *self.0.borrow()
    }

    pub async fn opened(&self) {
        // The sender is our own, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|deadline| Instant::now() < *deadline).await;
    }

    pub async fn shut(&self) {
        let mut deadlines = self.0.subscribe();
        while self.is_open() {
            let deadline = *deadlines.borrow_and_update();
            tokio::select! {
                () = sleep_until(deadline) => {}
                _ = deadlines.changed() => {}
            }
        }
    }
}
