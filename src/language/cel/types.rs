//! The types in which the signatures of CEL's functions are given.

use super::value::Val;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    Ip,
    Cidr,
    /// A format of text, such as that of a DNS label.
    Format,
}

impl Type {
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Int | Self::Uint | Self::Double)
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Dyn => "anything",
            Self::Number => "a number",
            Self::Bool => "a bool",
            Self::Int => "an int",
            Self::Uint => "a uint",
            Self::Double => "a double",
            Self::Text => "a string",
            Self::Bytes => "bytes",
            Self::List => "a list",
            Self::Map => "a map",
            Self::Optional => "an optional",
            Self::Timestamp => "a timestamp",
            Self::Duration => "a duration",
            Self::Meta => "a type",
            Self::Quantity => "a quantity",
            Self::Url => "a URL",
            Self::Semver => "a version",
            Self::Ip => "an IP address",
            Self::Cidr => "a CIDR",
            Self::Format => "a format",
        }
    }

    pub(super) fn includes(self, value: &Val) -> bool {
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
                | (Self::Ip, Val::Ip(_))
                | (Self::Cidr, Val::Cidr(_))
                | (Self::Format, Val::Format(_))
        )
    }
}
