//! Kubernetes' canonical form of a quantity: `0.5` is `500m`, and `1024Mi` is `1Gi`.

use std::fmt;

use serde_json::Value;

const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// The decimal suffixes, from nano, the smallest step, up.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const NANO: i32 = -9;

/// What is no quantity stays as it is, for whoever gets it to refuse.
pub fn make_canonical(amount: &mut Value) {
    if let Some(text) = canonical(super::as_text(amount).trim()) {
        *amount = text.into();
    }
}

/// An amount to calculate with.
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    pub nanos: i128,
    pub is_binary: bool,
}

impl Quantity {
    pub fn parse(text: &str) -> Option<Self> {
        let QuantityText { digits, exponent, binary, .. } = QuantityText::parse(text)?;
        let (digits, exponent) = in_thousands(digits.checked_mul(1 << (10 * binary.unwrap_or(0)))?, exponent)?;
        let nanos = i128::try_from(digits.checked_mul(10u128.checked_pow(exponent.abs_diff(NANO))?)?).ok()?;
        Some(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, is_binary: binary.is_some() })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const KIBI: i128 = 1024 * 10i128.pow(NANO.unsigned_abs());
        let text = if self.is_binary && self.nanos % KIBI == 0 {
            format!("{}Ki", self.nanos / KIBI)
        } else {
            format!("{}n", self.nanos)
        };
        f.write_str(&canonical(&text).unwrap_or(text))
    }
}

/// A quantity's text, taken apart.
struct QuantityText<'a> {
    whole: &'a str,
    fraction: &'a str,
    digits: u128,
    exponent: i32,
    /// The suffix's place among those of its sort.
    binary: Option<i32>,
    decimal: Option<i32>,
}

impl<'a> QuantityText<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = [whole, fraction].concat().parse().ok()?;
        let binary = position(&BINARY, suffix).filter(|power| *power > 0);
        let decimal = position(&DECIMAL, suffix);
        let exponent = match (binary, decimal) {
            (Some(_), _) => 0,
            (_, Some(step)) => NANO + 3 * step,
            _ => suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into(),
        } - i32::try_from(fraction.len()).ok()?;
        Some(Self { whole, fraction, digits, exponent, binary, decimal })
    }
}

fn canonical(text: &str) -> Option<String> {
    let QuantityText { whole, fraction, digits, exponent, binary, decimal } = QuantityText::parse(text)?;
    // Kubernetes keeps the text where a quick look says that it is canonical, as it wrongly does of `1.500`.
    let looks_canonical = exponent % 3 == 0 && exponent >= NANO && !digits.is_multiple_of(1000);
    let looks_canonical =
        if binary.is_some() { fraction.is_empty() && !digits.is_multiple_of(8) } else { looks_canonical };
    if looks_canonical && !whole.trim_start_matches('0').is_empty() {
        return Some(text.into());
    }
    let (digits, exponent) = in_thousands(digits.checked_mul(1 << (10 * binary.unwrap_or(0)))?, exponent)?;
    let sign = if text.starts_with('-') { "-" } else { "" };
    let integer = u32::try_from(exponent).ok().and_then(|exponent| digits.checked_mul(10u128.checked_pow(exponent)?));
    Some(match integer {
        _ if digits == 0 => "0".into(),
        Some(integer) if binary.is_some() && integer >= 1024 => {
            let integer = integer.min(i64::MAX as u128);
            let power = integer.trailing_zeros() / 10;
            format!("{sign}{}{}", integer >> (10 * power), BINARY.get(power as usize)?)
        }
        _ if binary.is_none() && decimal.is_none() && exponent != 0 => format!("{sign}{digits}e{exponent}"),
        _ => format!("{sign}{digits}{}", DECIMAL.get(((exponent - NANO) / 3) as usize)?),
    })
}

/// The same amount, rounded up to nanos, with the largest exponent that is a multiple of three.
fn in_thousands(mut digits: u128, mut exponent: i32) -> Option<(u128, i32)> {
    while exponent < NANO || (digits > 0 && digits.is_multiple_of(10)) {
        digits = digits.div_ceil(10);
        exponent += 1;
    }
    let excess = exponent.rem_euclid(3);
    Some((digits.checked_mul(10u128.pow(excess.unsigned_abs()))?, exponent - excess))
}

fn position(suffixes: &[&str], suffix: &str) -> Option<i32> {
    suffixes.iter().zip(0..).find_map(|(known, position)| (*known == suffix).then_some(position))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `tests/cluster/drop_in.rs` holds many more to what the API server makes of them.
    #[test]
    fn amounts_take_their_shortest_exact_form_and_other_text_is_left() {
        let cases = [("0.5", "500m"), ("1024Mi", "1Gi"), ("1000", "1k"), ("1.5Gi", "1536Mi"), ("0Gi", "0")];
        for (given, expected) in cases.into_iter().chain([("12e5", "1200e3"), ("0.5Ki", "512"), ("-.1n", "-1n")]) {
            assert_eq!(canonical(given).as_deref(), Some(expected), "{given}");
        }
        for text in ["", "Gi", "1.2.3", "1 Gi", "1e99999", "1KB"] {
            assert_eq!(canonical(text), None, "{text}");
        }
    }
}
