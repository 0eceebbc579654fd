//! Which key is served next. No I/O, and no clock.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::Priority::{self, Bulk, Urgent};
use super::load::{Load, PATIENCE, Running};
use crate::object::Key;
use crate::turns::{Pick, Turns};

/// Bulk work that has waited for this long gets every other start.
const AGED: Duration = Duration::from_secs(1);
/// Fewer owners than this are served sooner one by one than in a batch.
const COMPANY: usize = 4;

#[derive(Default)]
pub struct QueueState {
    workers: usize,
    waiting: HashMap<Key, Priority>,
    /// They may hold keys that have since moved up or been served. `waiting` has the truth.
    lanes: [Turns<Key>; 2],
    /// How many keys each lane has handed out.
    starts: [usize; 2],
    was_urgent_last: bool,
    running: HashMap<Key, Running>,
    /// The reconciles that stepped aside, and want a worker again. They go before any new start.
    returning: VecDeque<(Key, oneshot::Sender<()>)>,
    due: HashMap<Key, Instant>,
    timers: BTreeSet<(Instant, Key)>,
}

impl QueueState {
    pub fn new(workers: usize) -> Self {
        Self { workers, ..Self::default() }
    }

    pub fn add(&mut self, key: &Key, priority: Priority, now: Instant) {
        if self.waiting.get(key).is_none_or(|waiting| priority < *waiting) {
            self.waiting.insert(key.clone(), priority);
            self.lanes[priority as usize].push(&key.namespace, now, key.clone());
        }
    }

    pub fn add_at(&mut self, key: &Key, at: Instant) {
        if self.due.get(key).is_none_or(|due| at < *due) {
            self.cancel_timer(key);
            self.due.insert(key.clone(), at);
            self.timers.insert((at, key.clone()));
        }
    }

    pub fn take(&mut self, now: Instant) -> Option<(Key, Priority)> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.cancel_timer(&key);
            self.add(&key, Bulk, now);
        }
        self.readmit(now);
        if self.lanes.iter().all(Turns::is_empty) {
            return None;
        }
        let has_aged = self.lanes[Bulk as usize].next_arrived().is_some_and(|arrived| arrived + AGED <= now);
        let order = if has_aged && self.was_urgent_last { [Bulk, Urgent] } else { [Urgent, Bulk] };
        let load = self.load(now);
        let (key, priority) = order.into_iter().find_map(|priority| Some((self.pop(priority, &load)?, priority)))?;
        self.starts[priority as usize] += 1;
        self.was_urgent_last = priority == Urgent;
        self.waiting.remove(&key);
        self.cancel_timer(&key);
        self.running.insert(key.clone(), Running { priority, since: Some(now) });
        Some((key, priority))
    }

    /// When `take` may give another answer, though nothing is done.
    pub fn next_change(&self, now: Instant) -> Option<Instant> {
        let is_worker_wanted = !(self.waiting.is_empty() && self.returning.is_empty());
        let turn_slow = self.running.values().filter_map(|running| Some(running.since? + PATIENCE));
        turn_slow.filter(|at| is_worker_wanted && now < *at).chain(self.timers.first().map(|(at, _)| *at)).min()
    }

    pub fn finish(&mut self, key: &Key, now: Instant) {
        self.running.remove(key);
        if let Some(priority) = self.waiting.get(key) {
            self.lanes[*priority as usize].push(&key.namespace, now, key.clone());
        }
        self.readmit(now);
    }

    /// Whether others of the same priority are about to ask ytt for something too.
    pub fn has_company(&self, key: &Key, now: Instant) -> bool {
        let Some(Running { priority, .. }) = self.running.get(key).copied() else { return false };
        let load = self.load(now);
        let coming = if load.has_room_aside(priority, 1) { self.lanes[priority as usize].len() } else { 0 };
        load.of(priority).busy + coming > COMPANY
    }

    pub fn step_aside(&mut self, key: &Key, now: Instant) {
        self.running.entry(key.clone()).and_modify(|running| running.since = None);
        self.readmit(now);
    }

    pub fn ask_back(&mut self, key: &Key, admit: oneshot::Sender<()>, now: Instant) {
        self.returning.push_back((key.clone(), admit));
        self.readmit(now);
    }

    pub fn depth(&self, priority: Priority) -> usize {
        self.waiting.values().filter(|waiting| **waiting == priority).count()
    }

    pub fn outlook(&self) -> (usize, Option<Instant>) {
        (self.waiting.len() + self.running.len(), self.timers.first().map(|(at, _)| *at))
    }

    pub fn is_working(&self) -> bool {
        !self.running.is_empty()
    }

    fn load(&self, now: Instant) -> Load {
        Load::new(self.workers, &self.running, now)
    }

    fn pop(&mut self, priority: Priority, load: &Load) -> Option<Key> {
        let Self { waiting, running, lanes, starts, .. } = self;
        let pick = if starts[priority as usize] % 4 == 3 { Pick::Latest } else { Pick::Next };
        let lane = load.may_start(priority).then_some(&mut lanes[priority as usize])?;
        std::iter::from_fn(|| lane.pop(pick, |namespace| load.may_start_in(namespace)))
            .find(|key| waiting.get(key) == Some(&priority) && !running.contains_key(key))
    }

    fn readmit(&mut self, now: Instant) {
        while !self.returning.is_empty() {
            let load = self.load(now);
            let fits = |(key, _): &(Key, _)| {
                self.running
                    .get(key)
                    .is_none_or(|it| load.has_worker(it.priority) && load.has_worker_for(&key.namespace))
            };
            let Some((key, admit)) = self.returning.iter().position(fits).and_then(|at| self.returning.remove(at))
            else {
                return;
            };
            self.running.entry(key).and_modify(|running| running.since = Some(now));
            let _ = admit.send(());
        }
    }

    fn cancel_timer(&mut self, key: &Key) {
        if let Some(at) = self.due.remove(key) {
            self.timers.remove(&(at, key.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;

    static START: LazyLock<Instant> = LazyLock::new(Instant::now);

    fn at(seconds: u64) -> Instant {
        *START + Duration::from_secs(seconds)
    }

    /// The key's namespace is all of its name but the last character.
    fn key(name: &str) -> Key {
        Key::new(&name[..name.len() - 1], name)
    }

    fn queue(workers: usize, added: &[(&str, Priority)]) -> QueueState {
        let mut state = QueueState::new(workers);
        for (name, priority) in added {
            state.add(&key(name), *priority, at(0));
        }
        state
    }

    fn started(state: &mut QueueState, second: u64) -> Vec<String> {
        std::iter::from_fn(|| state.take(at(second))).map(|(key, _)| key.name.to_string()).collect()
    }

    #[test]
    fn urgent_work_goes_first_and_namespaces_take_turns() {
        let mut state =
            queue(16, &[("a1", Bulk), ("a2", Bulk), ("a3", Bulk), ("b1", Bulk), ("a1", Bulk), ("a3", Urgent)]);
        assert_eq!(started(&mut state, 0), ["a3", "a1", "b1", "a2"]);
    }

    #[test]
    fn neither_a_backlog_nor_a_namespace_takes_every_worker() {
        for (keys, priority) in [(["a1", "b1", "c1", "d1"], Bulk), (["a1", "a2", "a3", "a4"], Urgent)] {
            let mut state = queue(4, &keys.map(|key| (key, priority)));
            assert_eq!(started(&mut state, 0).len(), 3);
            state.add(&key("z1"), Urgent, at(0));
            assert_eq!(started(&mut state, 0), ["z1"]);
        }
    }

    #[test]
    fn a_key_that_is_added_while_it_runs_is_served_again_afterwards() {
        let mut state = queue(4, &[("a1", Bulk)]);
        started(&mut state, 0);
        state.add(&key("a1"), Urgent, at(0));
        assert!(started(&mut state, 0).is_empty());
        state.finish(&key("a1"), at(0));
        assert_eq!(started(&mut state, 0), ["a1"]);
    }

    #[test]
    fn bulk_work_that_has_aged_gets_every_other_start() {
        let mut state = queue(16, &[("b1", Bulk), ("b2", Bulk), ("u1", Urgent), ("u2", Urgent), ("u3", Urgent)]);
        assert_eq!(started(&mut state, 2), ["u1", "b1", "u2", "b2", "u3"]);
    }

    #[test]
    fn any_number_of_namespaces_whose_reconciles_hang_cost_another_one_second() {
        for (namespaces, priority) in [(1, Bulk), (30, Bulk), (300, Bulk), (300, Urgent)] {
            let mut state = QueueState::new(16);
            for name in (0..namespaces).flat_map(|namespace| (0..10).map(move |owner| format!("n{namespace}-{owner}")))
            {
                state.add(&key(&name), priority, at(0));
            }
            for second in 0..5 {
                started(&mut state, second);
            }
            state.add(&key("good1"), priority, at(4));
            assert!([4, 5].iter().any(|second| started(&mut state, *second).contains(&"good1".into())), "{namespaces}");
        }
    }

    #[test]
    fn a_reconcile_that_stepped_aside_lends_its_worker_and_gets_the_next_one() {
        let mut state = queue(1, &[("a1", Bulk), ("b1", Bulk), ("c1", Bulk)]);
        assert_eq!(started(&mut state, 0), ["a1"]);
        state.step_aside(&key("a1"), at(0));
        assert_eq!(started(&mut state, 0), ["b1"]);
        let (admit, mut admitted) = oneshot::channel();
        state.ask_back(&key("a1"), admit, at(0));
        assert!(admitted.try_recv().is_err());
        state.finish(&key("b1"), at(0));
        assert!(admitted.try_recv().is_ok() && started(&mut state, 0).is_empty());
    }

    #[test]
    fn an_edit_during_a_fan_out_expects_no_company() {
        let names: Vec<_> = (0..40).map(|number| format!("n{number}x")).collect();
        let mut state = queue(16, &Vec::from_iter(names.iter().map(|name| (&**name, Bulk)).chain([("edit", Urgent)])));
        started(&mut state, 0);
        assert_eq!(["n0x", "edit"].map(|name| state.has_company(&key(name), at(0))), [true, false]);
    }
}
