//! The type checker: it holds a program's expressions and its templates' fields to the schemas that are known.
//!
//! A false finding is worse than a missed one, so whatever has no schema passes.

mod program;
mod scope;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::program::{Program, Template};
use crate::language::KindName;

pub use program::check_program;
pub use template::check_template_alone;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// What it is about, such as `resource [app]`. It is empty for a template that is checked alone.
    pub subject: String,
    pub message: String,
    /// The kind and the name of the blueprint or the template that has the mistake.
    pub object: (&'static str, String),
    /// A JSON pointer into that object.
    pub pointer: String,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.subject.is_empty() {
            write!(f, "{}: ", self.subject)?;
        }
        f.write_str(&self.message)
    }
}

impl Finding {
    /// Whether a version that has these findings has this one too. An item may have moved within its list since.
    pub fn is_among(&self, earlier: &[Self]) -> bool {
        let without_numbers = |finding: &Self| finding.message.replace(|c: char| c.is_ascii_digit(), "");
        earlier.iter().any(|other| other.subject == self.subject && without_numbers(other) == without_numbers(self))
    }
}

/// The kinds whose schemas the check of a program can use.
pub fn named_kinds(program: &Program) -> BTreeSet<KindName> {
    let reads = program.blueprint.spec.reads.iter().map(|read| (read.api_version.clone(), read.kind.clone()));
    program.templates().flat_map(Template::named_kinds).chain(reads).collect()
}
