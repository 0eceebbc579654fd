//! The requests that owners may have under way beyond one each. No owner ever waits for them, so one whose webhook hangs
//! costs the others some speed at most.

use futures::StreamExt;
use tokio::sync::Semaphore;

use crate::engine::BoxFuture;

const FOR_ONE_OWNER: usize = 15;
const FOR_ALL: usize = 4 * FOR_ONE_OWNER;

pub struct SpareRequests(Semaphore);

impl Default for SpareRequests {
    fn default() -> Self {
        Self(Semaphore::new(FOR_ALL))
    }
}

impl SpareRequests {
    pub fn batch_size(&self) -> usize {
        1 + self.0.available_permits().min(FOR_ONE_OWNER)
    }

    pub async fn run_together(&self, writes: Vec<BoxFuture<'_, ()>>) {
        let permits = Vec::from_iter((1..writes.len()).map_while(|_| self.0.try_acquire().ok()));
        futures::stream::iter(writes).for_each_concurrent(1 + permits.len(), |write| write).await;
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn batches_that_hang_leave_others_to_write_one_by_one() {
        let spare = SpareRequests::default();
        let hanging = || Vec::from_iter((0..=FOR_ONE_OWNER).map(|_| std::future::pending().boxed()));
        let mut batches = [(); 4].map(|()| spare.run_together(hanging()).boxed());
        for batch in &mut batches {
            assert_eq!(spare.batch_size(), 16);
            assert_eq!(batch.now_or_never(), None);
        }
        assert_eq!(spare.batch_size(), 1);
        futures::executor::block_on(spare.run_together(vec![async {}.boxed(), async {}.boxed()]));
        drop(batches);
        assert_eq!(spare.batch_size(), 16);
    }
}
