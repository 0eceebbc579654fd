//! Kubernetes objects of any kind, as plain JSON: their names, digests and field ownership. No I/O.

mod digest;
mod field_set;
mod ignore;
mod input;
mod kind;
mod mask;
pub mod meta;
mod names;
mod snapshot;

pub use digest::Digest;
pub use field_set::FieldSet;
pub use ignore::{IgnoreError, IgnoredPaths};
pub use input::{changed_paths, input_fields};
pub use kind::Kind;
pub use mask::{MASKED, Mask};
pub use names::{Key, OwnerKey, Version, label_value};
pub use snapshot::{Detail, Identity, Live, Snapshot, parse_content};
