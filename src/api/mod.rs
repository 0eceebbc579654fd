//! The `carto.run/v1alpha1` types, the CRDs that are generated from them, and the API server's errors. No I/O.
//!
//! Doc comments on fields are what `kubectl explain` prints.

pub mod annotation;
mod blueprint;
mod crds;
pub mod duration;
mod error;
mod kinds;
pub mod label;
mod owner;
mod revision;
mod rollout;
mod rules;
mod runnable;
mod status;
mod template;

pub use blueprint::*;
pub use crds::crds;
pub use error::{ApiError, ReadError};
pub use kinds::{API_VERSION, FIELD_MANAGER, GROUP, OwnerKind, TemplateKind};
pub use owner::*;
pub use revision::*;
pub use rollout::*;
pub use rules::{MAX_RESOURCES, pattern_hint};
pub use runnable::*;
pub use status::*;
pub use template::*;

/// On an owner that has cluster-scoped objects which go with it.
pub const FINALIZER: &str = "carto.run/on-delete";

use schemars::{Schema, SchemaGenerator, json_schema};

fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "x-kubernetes-preserve-unknown-fields": true })
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}

fn map_of_any(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "additionalProperties": any_value(generator) })
}
