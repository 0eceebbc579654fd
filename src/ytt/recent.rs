//! The latest outputs, so that mending an object that keeps drifting, or retrying a write, runs nothing.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::object::Digest;

const MAX_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Recent {
    outputs: HashMap<Digest, Arc<str>>,
    oldest_first: VecDeque<Digest>,
    bytes: usize,
}

impl Recent {
    pub fn get(&self, inputs: Digest) -> Option<Arc<str>> {
        self.outputs.get(&inputs).cloned()
    }

    pub fn insert(&mut self, inputs: Digest, json: Arc<str>) {
        self.bytes += json.len();
        self.bytes -= self.outputs.insert(inputs, json).map_or(0, |old| old.len());
        self.oldest_first.push_back(inputs);
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= self.outputs.remove(&oldest).map_or(0, |old| old.len());
        }
    }
}
