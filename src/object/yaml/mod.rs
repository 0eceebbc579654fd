//! YAML in and out, with the meanings that kubectl and Cartographer give it. No I/O.

mod key_order;
mod read;
mod scalar;
mod source_style;
mod write;

pub use read::{Document, YamlError, count_nodes, decode, read};
pub use write::{to_json, to_manifest, to_preview, to_source};
