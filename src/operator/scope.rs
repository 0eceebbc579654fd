//! Which owners a process serves, and the names that follow from that: of its shard, and of its Leases.

use crate::engine::rollout::{Shard, UNSHARDED};
use crate::object::Digest;

/// The shard of this name has the Lease of an operator that serves every owner, so one can become the other.
const DEFAULT_SHARD: &str = "default";

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub name: Option<String>,
    /// A label selector on owners.
    pub selector: Option<String>,
    /// The namespaces are sorted. None means the whole cluster.
    pub namespaces: Vec<String>,
}

impl Scope {
    pub fn shard(&self) -> Shard {
        match &self.name {
            Some(name) => {
                let unnamed = [self.clone()].into_iter().chain(self.before_a_namespace_was_added());
                Shard { name: name.clone(), former_names: unnamed.map(|scope| scope.flags_in_words()).collect() }
            }
            None => Shard { name: self.flags_in_words(), former_names: Vec::new() },
        }
    }

    /// The Leases that a leader has to hold. A named shard also holds that of its flags, which Platen 0.2 knows.
    pub fn leases(&self) -> Vec<String> {
        let of_name = self.name.as_deref().map(|name| match name {
            DEFAULT_SHARD => Self::default().lease_of_flags(),
            name => format!("platen-shard-{name}"),
        });
        let mut leases = Vec::from_iter(of_name.into_iter().chain([self.lease_of_flags()]));
        leases.dedup();
        leases
    }

    /// The Leases that it has to hold too if they exist, in case it got its name and a namespace in one upgrade.
    pub fn former_leases(&self) -> Vec<String> {
        self.before_a_namespace_was_added()
            .filter(|_| self.name.is_some())
            .map(|scope| scope.lease_of_flags())
            .collect()
    }

    fn before_a_namespace_was_added(&self) -> impl Iterator<Item = Self> {
        let without = |added: &String| Self {
            namespaces: self.namespaces.iter().filter(|it| *it != added).cloned().collect(),
            ..self.clone()
        };
        self.namespaces.iter().map(without).filter(|scope| scope.selector.is_some() || !scope.namespaces.is_empty())
    }

    /// This is a stored format.
    fn lease_of_flags(&self) -> String {
        let flags = Vec::from_iter(self.selector.iter().chain(&self.namespaces));
        if flags.is_empty() { "platen".into() } else { format!("platen-{}", Digest::of(&flags).short()) }
    }

    /// This is a stored format.
    fn flags_in_words(&self) -> String {
        let namespaces = self.namespaces.iter().map(|namespace| format!("namespace/{namespace}"));
        let flags: Vec<_> = self.selector.iter().cloned().chain(namespaces).collect();
        if flags.is_empty() { UNSHARDED.into() } else { flags.join(",") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(name: Option<&str>, namespaces: &[&str]) -> Scope {
        Scope {
            name: name.map(Into::into),
            selector: None,
            namespaces: namespaces.iter().map(|it| it.to_string()).collect(),
        }
    }

    /// The literal is `printf '["shard=a","team"]' | sha256sum`.
    #[test]
    fn the_lease_and_the_name_of_a_shard_with_a_selector_are_pinned() {
        let scope = Scope { selector: Some("shard=a".into()), ..scope(None, &["team"]) };
        assert_eq!(scope.leases(), ["platen-e2d275cc90"]);
        assert_eq!(scope.shard().name, "shard=a,namespace/team");
    }

    /// The literal is `printf '["a"]' | sha256sum`.
    #[test]
    fn a_name_adds_a_lease_and_takes_over_the_reports_of_its_flags() {
        const OF_A: &str = "platen-0eb5b8d6f8";
        assert_eq!([scope(None, &[]).leases(), scope(None, &["a"]).leases()], [["platen"], [OF_A]]);
        assert_eq!(scope(Some("default"), &["a"]).leases(), ["platen", OF_A]);
        assert_eq!(scope(Some("eu"), &["a"]).leases(), ["platen-shard-eu", OF_A]);
        let grown = scope(Some("eu"), &["a", "b"]);
        assert_eq!((&*grown.former_leases()[1], scope(None, &["a", "b"]).former_leases().len()), (OF_A, 0));
        assert_eq!(grown.shard().former_names, ["namespace/a,namespace/b", "namespace/b", "namespace/a"]);
    }
}
