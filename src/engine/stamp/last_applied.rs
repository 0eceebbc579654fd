//! What is remembered of the last write to an object.

use std::fmt;

use serde_json::Value;

use super::Rendered;
use super::layout::{Holder, Layout};
use crate::object::{Digest, LiveObject, input_fields, meta};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LastApplied {
    /// The digest of what was submitted.
    pub rendered: Digest,
    /// The digest of what the server made of it.
    stored: Digest,
    basis: Basis,
}

/// Which fields of the live object the stored digest covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Basis {
    /// The fields that `managedFields` gives to Platen.
    Owned,
    /// The fields that the template renders. Some of them are not Platen's by an apply, so a
    /// further edit would not show in what it owns.
    Rendered,
}

impl LastApplied {
    /// `is_applied` says that Platen owns all that it rendered, as it does after an apply.
    pub fn new(rendered: &Rendered, live: &LiveObject, is_applied: bool) -> Self {
        match live.snapshot.stored.filter(|_| is_applied) {
            Some(stored) => Self { rendered: rendered.digest, stored, basis: Basis::Owned },
            None => Self { rendered: rendered.digest, stored: rendered_part(rendered, live), basis: Basis::Rendered },
        }
    }

    /// An entry for Secret data, which has none in the status: possible if our live fields are exactly the rendered
    /// ones.
    pub fn by_comparison(rendered: &Rendered, live: &LiveObject) -> Option<Self> {
        let mut submitted = input_fields(rendered.body.clone());
        let has_all = rendered_part(rendered, live) == Digest::of(&rendered.ignored.leave_out(submitted.clone()));
        submitted.as_object_mut()?.retain(|field, _| field != "apiVersion" && field != "kind");
        meta::take(&mut submitted, "name");
        meta::take(&mut submitted, "namespace");
        let is_applied = live.snapshot.stored == Some(Digest::of(&rendered.ignored.leave_out(submitted)));
        let has_no_leftovers = || {
            // Whoever creates a Secret owns its defaulted type.
            Layout::new(rendered.over(&live.value), live, None).extras.iter().all(|extra| match extra.holder {
                Holder::Applied | Holder::Stamped => extra.pointer == "/type" || rendered.spares(extra),
                Holder::Nobody | Holder::Other { .. } => true,
            })
        };
        ((is_applied || (has_all && !live.snapshot.is_wholly_applied())) && has_no_leftovers())
            .then(|| Self::new(rendered, live, is_applied))
    }

    /// Whether the live object is still what the server made of the last write.
    pub fn describes(&self, rendered: &Rendered, live: &LiveObject) -> bool {
        match self.basis {
            Basis::Owned => live.snapshot.stored == Some(self.stored),
            Basis::Rendered => rendered_part(rendered, live) == self.stored,
        }
    }

    pub(super) fn is_of_owned_fields(&self) -> bool {
        self.basis == Basis::Owned
    }

    /// Whether the fields that Platen has applied are known to have changed since.
    pub(super) fn is_overtaken(&self, rendered: &Rendered, live: &LiveObject) -> bool {
        let is_comparable = self.basis == Basis::Owned || self.rendered == rendered.digest;
        live.snapshot.stored.is_some() && is_comparable && !self.describes(rendered, live)
    }

    /// Reads the form that is kept in the owner's status. An unknown one only costs a dry run.
    pub fn parse(text: &str) -> Option<Self> {
        let ["v1", rendered, stored, basis] = text.split(':').collect::<Vec<_>>()[..] else { return None };
        let basis = match basis {
            "o" => Basis::Owned,
            "r" => Basis::Rendered,
            _ => return None,
        };
        Some(Self { rendered: rendered.parse().ok()?, stored: stored.parse().ok()?, basis })
    }
}

impl fmt::Display for LastApplied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v1:{}:{}:{}", self.rendered, self.stored, if self.basis == Basis::Owned { "o" } else { "r" })
    }
}

fn rendered_part(rendered: &Rendered, live: &LiveObject) -> Digest {
    /// The fields of `value` that `shape` has too. Lists are taken whole.
    fn part(value: &Value, shape: &Value) -> Value {
        match (value, shape) {
            (Value::Object(fields), Value::Object(desired)) => desired
                .iter()
                .filter_map(|(name, shape)| Some((name.clone(), part(fields.get(name)?, shape))))
                .collect(),
            _ => value.clone(),
        }
    }
    Digest::of(&rendered.ignored.leave_out(input_fields(part(&live.value, &rendered.body))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_reads_back_and_an_unknown_one_is_no_entry() {
        let text = format!("v1:{}:{}:r", Digest::of(&1), Digest::of(&2));
        assert_eq!(LastApplied::parse(&text).unwrap().to_string(), text);
        for other in [text.replace("v1", "v2"), text.replace(":r", ":x"), "v1:zz:zz:o".into(), String::new()] {
            assert_eq!(LastApplied::parse(&other), None);
        }
    }
}
