//! A kind that a supply chain defines: its CRD, its roles, and whether an edit of it would harm an instance.

mod crd;
mod harm;
mod ownership;
mod roles;
mod spec_schema;
#[cfg(test)]
mod tests;

pub use crd::{DefinedCrd, crd_of, has_the_content_of, is_the_same_schema, schema_of_spec, with_content};
pub use harm::{HarmCheck, broken_rule};
pub use ownership::{CrdOwnership, crd_ownership};
pub use roles::{OperatorRule, operator_rules, roles_of};
pub use spec_schema::{schema_during_a_rollout, spec_schema};
