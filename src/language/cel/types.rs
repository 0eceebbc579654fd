//! The types in which the signatures of CEL's functions are given.

use super::value::Val;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    /// Any value at all.
    Dyn,
    /// An int, a uint or a double.
    Number,
    Bool,
    Int,
    Uint,
    Double,
    /// CEL's `string`.
    Text,
    Bytes,
    List,
    Map,
    Optional,
    Timestamp,
    Duration,
    /// The type of what `type(x)` gives: CEL calls it `type`.
    Meta,
    Quantity,
    Url,
    Semver,
}

impl Type {
    pub fn includes(self, value: &Val) -> bool {
        matches!(
            (self, value),
            (Self::Dyn, _)
                | (Self::Number, Val::Int(_) | Val::Uint(_) | Val::Double(_))
                | (Self::Bool, Val::Bool(_))
                | (Self::Int, Val::Int(_))
                | (Self::Uint, Val::Uint(_))
                | (Self::Double, Val::Double(_))
                | (Self::Text, Val::Text(_) | Val::Pattern(_))
                | (Self::Bytes, Val::Bytes(_))
                | (Self::List, Val::List(_))
                | (Self::Map, Val::Map(_))
                | (Self::Optional, Val::Optional(_))
                | (Self::Timestamp, Val::Timestamp(_))
                | (Self::Duration, Val::Duration(_))
                | (Self::Meta, Val::Type(_))
                | (Self::Quantity, Val::Quantity(_))
                | (Self::Url, Val::Url(_))
                | (Self::Semver, Val::Semver(_))
        )
    }
}
