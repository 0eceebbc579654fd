//! The `carto.run/v1alpha1` types, the CRDs that are generated from them, and the API server's errors. No I/O.
//!
//! Doc comments on fields are what `kubectl explain` prints.

pub mod annotation;
mod blueprint;
mod condition;
mod crds;
pub mod duration;
mod error;

mod instance_status;
mod kind_definition;
pub mod kro;
pub mod label;
mod lenient;
mod owner;
mod owner_failure;
mod owner_kind;
mod reason;
mod release;
mod revision;
mod rollout;
mod rules;
mod runnable;
mod status;
mod template;
mod template_kind;

pub use blueprint::*;
pub use condition::*;
pub use crds::crds;
pub use error::{ApiError, ReadError};
pub use instance_status::RESERVED_OUTPUTS;
pub use kind_definition::*;
pub use owner::*;
pub use owner_failure::OwnerFailure;
pub use owner_kind::OwnerKind;
pub use reason::Reason;
pub use release::*;
pub use revision::*;
pub use rollout::*;
pub use rules::{MAX_RESOURCES, pattern_hint};
pub use runnable::*;
pub use status::*;
pub use template::*;
pub use template_kind::TemplateKind;

use schemars::{Schema, SchemaGenerator, json_schema};

pub const GROUP: &str = "carto.run";
pub const API_VERSION: &str = "carto.run/v1alpha1";
/// The field manager of every write.
pub const FIELD_MANAGER: &str = "platen";
/// An owner has this finalizer while it has objects that go with it, and that the garbage collector would leave.
pub const FINALIZER: &str = "carto.run/on-delete";

fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "x-kubernetes-preserve-unknown-fields": true })
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}

fn map_of_any(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "additionalProperties": any_value(generator) })
}
