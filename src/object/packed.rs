//! JSON as it is kept in memory. Objects of one family differ in little but their names, so each is compressed
//! against the first of them.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Weak};

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Each compression goes through all of it.
const MAX_SAMPLE: usize = 8 << 10;
const FAMILIES_BETWEEN_SWEEPS: usize = 256;

/// A sample lasts as long as something that was packed with it.
static SAMPLES: Mutex<BTreeMap<u64, Weak<Box<[u8]>>>> = Mutex::new(BTreeMap::new());

pub struct Packed {
    bytes: Box<[u8]>,
    sample: Arc<Box<[u8]>>,
}

impl Packed {
    /// The family decides only how small it gets.
    pub fn new(value: &impl Serialize, family: impl Hash) -> Self {
        let json = serde_json::to_vec(value).unwrap_or_default();
        let mut hasher = DefaultHasher::new();
        (family, json.len().checked_ilog2()).hash(&mut hasher);
        let sample = sample(hasher.finish(), &json[..json.len().min(MAX_SAMPLE)]);
        // A copy of the exact size, since shrinking the buffer in place would fragment the heap.
        Self { bytes: compress_prepend_size_with_dict(&json, &sample).as_slice().into(), sample }
    }

    pub fn unpack<T: DeserializeOwned>(&self) -> Option<T> {
        let json = decompress_size_prepended_with_dict(&self.bytes, &self.sample).ok()?;
        serde_json::from_str(str::from_utf8(&json).ok()?).ok()
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }
}

/// The sample is another object's text, which may be Secret data.
impl std::fmt::Debug for Packed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

fn sample(family: u64, own: &[u8]) -> Arc<Box<[u8]>> {
    let mut samples = SAMPLES.lock();
    samples.get(&family).and_then(Weak::upgrade).unwrap_or_else(|| {
        if samples.len().is_multiple_of(FAMILIES_BETWEEN_SWEEPS) {
            samples.retain(|_, sample| sample.strong_count() > 0);
        }
        let sample = Arc::new(own.into());
        samples.insert(family, Arc::downgrade(&sample));
        sample
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Digest;

    #[test]
    fn a_later_member_of_a_family_is_small_and_outlives_the_first() {
        let member =
            |name: &str, size: usize| (name.to_owned(), Vec::from_iter((0..size).map(|n| Digest::of(&n).to_string())));
        for size in [0, 40, 4000] {
            let first = Packed::new(&member("first", size), "test");
            let second = Packed::new(&member("second", size), "test");
            drop(first);
            assert_eq!(second.unpack(), Some(member("second", size)));
            assert!(size != 40 || second.len() < 100, "{second:?}");
        }
    }
}
