//! The digest of a JSON value, as statuses and run names store it.

use std::fmt;
use std::io;
use std::str::FromStr;

use serde::Serialize;
use sha2::{Digest as _, Sha256};

/// The first 128 bits of the SHA-256 of a value's compact JSON, with sorted keys.
///
/// Digests are stored in clusters, so this definition must never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 16]);

impl Digest {
    pub fn of(value: &impl Serialize) -> Self {
        let mut hasher = Hasher(Sha256::new());
        // Neither the hasher nor JSON-shaped data can fail.
        let _ = serde_json::to_writer(&mut hasher, value);
        let mut bytes = [0; 16];
        bytes.copy_from_slice(&hasher.0.finalize()[..16]);
        Self(bytes)
    }

    /// Ten characters that are safe in any name.
    pub fn short(self) -> String {
        format!("{:010x}", u128::from_be_bytes(self.0) >> 88)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl FromStr for Digest {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(|number| Self(number.to_be_bytes()))
    }
}

impl Serialize for Digest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    let hash = Sha256::digest(bytes);
    hash.as_chunks::<16>().0.iter().map(|half| format!("{:032x}", u128::from_be_bytes(*half))).collect()
}

struct Hasher(Sha256);

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The literal is `printf '{"a":[1,"x"],"b":null}' | sha256sum`, cut to 128 bits.
    #[test]
    fn the_stored_definition_has_not_moved() {
        let digest = Digest::of(&json!({ "b": null, "a": [1, "x"] }));
        assert_eq!(digest.to_string(), "854ef06dc57f5dfed10206344ab2d02e");
        assert_eq!(digest.short(), digest.to_string()[..10]);
        assert_eq!(digest.to_string().parse(), Ok(digest));
    }
}
