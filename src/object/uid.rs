//! An object's UID, without an allocation of its own where it is a UUID.

use std::fmt;
use std::ops::Deref;

use serde::{Serialize, Serializer};

const UUID_LENGTH: usize = 36;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Uid(Text);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Text {
    Inline([u8; UUID_LENGTH]),
    /// An aggregated API may give any text.
    Other(Box<str>),
}

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        Self(text.as_bytes().try_into().map_or_else(|_| Text::Other(text.into()), Text::Inline))
    }
}

impl Default for Uid {
    fn default() -> Self {
        "".into()
    }
}

impl Deref for Uid {
    type Target = str;

    fn deref(&self) -> &str {
        match &self.0 {
            // The bytes are those of a whole string.
            Text::Inline(bytes) => str::from_utf8(bytes).unwrap_or_default(),
            Text::Other(text) => text,
        }
    }
}

impl Serialize for Uid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl fmt::Debug for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Digest;

    #[test]
    fn any_text_reads_and_digests_as_it_was_given() {
        for text in ["", "7", "0b6f2a1c-55e0-4d0a-9c53-7f1e8a3d2b64", &"é".repeat(18), &"x".repeat(37)] {
            let uid = Uid::from(text);
            assert_eq!((&*uid, Digest::of(&uid)), (text, Digest::of(&text)));
        }
    }
}
