//! The types that name an object or an owner, and the label values that are made from names.

use std::borrow::Cow;
use std::fmt;

use super::{Digest, Name};
use crate::api::OwnerKind;

/// Where an object is within its kind. The namespace is empty for a cluster-scoped one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn cluster_scoped(name: &str) -> Self {
        Self::new("", name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}

/// A Workload, a Deliverable, a Runnable or an instance of a defined kind, by name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OwnerKey {
    pub kind: OwnerKind,
    pub key: Key,
}

impl OwnerKey {
    /// The label selector that finds its objects.
    pub fn selector(&self) -> String {
        format!("{}={}", self.kind.name_label(), label_value(&self.key.name))
    }
}

impl fmt::Display for OwnerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.kind, self.key)
    }
}

/// A resource version. Versions compare only within one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(u64);

impl Version {
    /// No minimum. Also stands for the versions of an aggregated API that does not use numbers.
    pub const ANY: Self = Self(0);

    pub fn parse(text: &str) -> Self {
        Self(text.parse().unwrap_or_default())
    }

    /// Whether this is news to someone who has seen `other`. What cannot be compared is.
    pub fn supersedes(self, other: Self) -> bool {
        self == Self::ANY || self > other
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A name as a label's value: itself, or its start and a digest where it is too long.
pub fn label_value(name: &str) -> Cow<'_, str> {
    const MAX: usize = 63;
    if name.len() <= MAX {
        return name.into();
    }
    let digest = Digest::of(&name).short();
    format!("{}-{digest}", &name[..name.floor_char_boundary(MAX - digest.len() - 1)]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_fit_a_label_and_stay_distinct() {
        let first = "a".repeat(200) + "1";
        let second = "a".repeat(200) + "2";
        assert_eq!(label_value(&first).len(), 63);
        assert_ne!(label_value(&first), label_value(&second));
        assert_eq!(label_value(&first[..63]), first[..63]);
    }
}
