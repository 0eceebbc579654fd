//! Values that look random and follow from a seed, with the same results as in kro. They are no passwords.

use sha2::{Digest, Sha256};

use super::overload::{Overload, function};
use super::{Call, Fault, Val};
use crate::language::cel::types::Type::{Int, Text};

pub const OVERLOADS: &[Overload] = &[
    function("random.seededString", &[Int, Text], Text, seeded_string),
    function("random.seededInt", &[Int, Int, Text], Int, seeded_int),
];

/// The seed's hash has eight words, so the text repeats after eight characters.
fn seeded_string(call: &mut Call) -> Result<Val, Fault> {
    const BASE: u32 = 36;
    let length = usize::try_from(call.int(0)?).ok().filter(|length| *length > 0);
    let length = length.ok_or_else(|| Fault::invalid("the length has to be above zero"))?;
    call.budget.handle(length)?;
    let hash = Sha256::digest(call.bytes(1)?);
    let words = hash.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word));
    Ok(Val::text(String::from_iter(words.filter_map(|word| char::from_digit(word % BASE, BASE)).cycle().take(length))))
}

/// The result is at least the first argument, and less than the second.
fn seeded_int(call: &mut Call) -> Result<Val, Fault> {
    let [least, bound] = [call.int(0)?, call.int(1)?];
    if least >= bound {
        return Err(Fault::invalid("the first number has to be less than the second"));
    }
    let word = Sha256::digest(call.bytes(2)?).first_chunk().copied().map_or(0, u64::from_be_bytes);
    Ok(Val::Int(least.wrapping_add_unsigned(word % bound.abs_diff(least))))
}
