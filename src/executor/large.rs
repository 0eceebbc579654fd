//! Few evaluations need much memory. Those that do take turns, so that together they stay within the operator's.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::object::Name;

/// An evaluation that may take more memory than this is a large one.
pub const LARGE: usize = 16 << 20;
/// No namespace gets more than one of these, so one tenant cannot keep another's large owner waiting.
const AT_ONCE: usize = 2;

/// A place in the line. The turn has come once it is ready, and is over when its last copy is dropped.
pub type LargePermit = Shared<BoxFuture<'static, Arc<[Option<OwnedSemaphorePermit>; 2]>>>;

pub struct LargeEvaluations {
    all: Arc<Semaphore>,
    by_namespace: Mutex<HashMap<Name, Weak<Semaphore>>>,
}

impl Default for LargeEvaluations {
    fn default() -> Self {
        Self { all: Arc::new(Semaphore::new(AT_ONCE)), by_namespace: Mutex::default() }
    }
}

impl LargeEvaluations {
    pub fn line_up(&self, namespace: &Name) -> LargePermit {
        let mut by_namespace = self.by_namespace.lock();
        by_namespace.retain(|_, own| own.strong_count() > 0);
        let own = by_namespace.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(1)));
        by_namespace.insert(namespace.clone(), Arc::downgrade(&own));
        let all = self.all.clone();
        async move { Arc::new([own.acquire_owned().await.ok(), all.acquire_owned().await.ok()]) }.boxed().shared()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_go_at_once_and_never_two_of_one_namespace() {
        let large = LargeEvaluations::default();
        let [first, second, third, fourth] = ["a", "a", "b", "c"].map(|namespace| large.line_up(&namespace.into()));
        let has_come = |turn: &LargePermit| turn.clone().now_or_never().is_some();
        assert_eq!([&first, &second, &third, &fourth].map(has_come), [true, false, true, false]);
        drop(first);
        assert_eq!([&second, &fourth].map(has_come), [false, true]);
    }
}
