//! A name of which the process has one copy. A namespace is named by all its objects, and an owner by all that it has
//! stamped.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::sync::LazyLock;

use arcstr::ArcStr;
use parking_lot::Mutex;
use serde::Serialize;

/// Nearly all kinds have this limit. Longer text comes from a mistake, and is not worth keeping.
const MAX_SHARED: usize = 253;
const LEAST_BEFORE_A_SWEEP: usize = 1024;

static NAMES: LazyLock<Mutex<Names>> = LazyLock::new(Mutex::default);

/// It is one pointer wide, and compares and hashes as its text does.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Name(ArcStr);

#[derive(Default)]
struct Names {
    known: HashSet<ArcStr>,
    in_use_at_the_last_sweep: usize,
}

impl Names {
    fn share(&mut self, text: &str) -> ArcStr {
        if let Some(known) = self.known.get(text) {
            return known.clone();
        }
        if self.known.len() >= LEAST_BEFORE_A_SWEEP.max(2 * self.in_use_at_the_last_sweep) {
            self.known.retain(|name| ArcStr::strong_count(name) != Some(1));
            self.in_use_at_the_last_sweep = self.known.len();
        }
        let name = ArcStr::from(text);
        self.known.insert(name.clone());
        name
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(if (1..=MAX_SHARED).contains(&text.len()) { NAMES.lock().share(text) } else { text.into() })
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Digest;

    #[test]
    fn a_name_in_use_stays_shared_and_those_that_are_not_are_dropped() {
        let mut names = Names::default();
        let held = names.share("held");
        for number in 0..10 * LEAST_BEFORE_A_SWEEP {
            names.share(&number.to_string());
        }
        assert!(ArcStr::ptr_eq(&held, &names.share("held")));
        assert!(names.known.len() <= LEAST_BEFORE_A_SWEEP);
    }

    #[test]
    fn its_digest_is_that_of_its_text() {
        for text in ["", "shop", &"x".repeat(MAX_SHARED + 1)] {
            assert_eq!(Digest::of(&Name::from(text)), Digest::of(&text));
        }
    }
}
