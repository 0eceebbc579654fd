//! Kubernetes objects of any kind, as plain JSON: their names, digests and field ownership. No I/O.

mod digest;
mod field_set;
mod ignore;
mod input;
mod kind;
mod managers;
mod mask;
pub mod meta;
mod names;
mod sharing;
mod snapshot;

pub use digest::Digest;
pub use field_set::FieldSet;
pub use ignore::{IgnoreError, IgnoredPaths};
pub use input::{changed_paths, drop_nulls, has_nulls, input_fields, is_blank};
pub use kind::{Kind, group_of};
pub use managers::{Manager, Role, managers};
pub use mask::{MASKED, Mask};
pub use names::{Key, OwnerKey, Version, label_value};
pub use sharing::{Sharer, is_shared, set_sharers, sharers};
pub use snapshot::{Detail, Identity, Live, Snapshot, parse_content};
