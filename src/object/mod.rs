//! Kubernetes objects of any kind, as plain JSON: their names, digests and field ownership. No I/O.

mod digest;
mod field_set;
mod ignore;
mod input;
mod key;
mod kind;
mod managers;
mod memory;
pub mod meta;
mod name;
mod packed;
mod redaction;
mod secrecy;
mod sharing;
mod snapshot;
mod spelling;
pub mod syntax;
mod uid;
pub mod yaml;

pub use digest::{Digest, sha256_hex};
pub use field_set::FieldSet;
pub use ignore::{IgnoreError, IgnoredPaths, generated_keys};
pub use input::{changed_paths, drop_nulls, has_nulls, input_fields, is_blank};
pub use key::{Key, OwnerKey, Version, label_value};
pub use kind::{Kind, group_of, version_of};
pub use managers::{Manager, Role, managers};
pub use memory::{MAX_OBJECT_MEMORY, memory_of, own_memory_of};
pub use name::Name;
pub use redaction::{redact, secrets_in};
pub use secrecy::{MASKED, Secrecy, Tracked};
pub use sharing::{Sharer, annotate_sharers, is_shared, lists_sharers_in_an_annotation, set_sharers, sharers};
pub use snapshot::{Detail, Identity, LiveObject, Snapshot, parse_content};
pub use spelling::{choose, is_a_slip_for, suggest};
pub use uid::Uid;
