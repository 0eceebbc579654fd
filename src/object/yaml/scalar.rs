//! What a plain scalar means to kubectl, whose parser follows YAML 1.1.

use serde_json::{Number, Value};

/// `None` for infinity and not-a-number, which JSON cannot hold.
pub fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

/// Whether text must be quoted to stay text, in any reader of YAML 1.1 or 1.2.
pub fn is_ambiguous(text: &str) -> bool {
    !matches!(resolve(text), Some(Value::String(_))) || text == "<<" || is_base_sixty(text) || is_timestamp(text)
}

fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    // Go's parser allows underscores only after a digit or a sign.
    let plain = if text.starts_with('.') { text.into() } else { text.replace('_', "") };
    integer(&plain).or_else(|| float(&plain))
}

fn integer(text: &str) -> Option<Number> {
    let digits = unsigned(text);
    let (radix, digits) = match digits.get(..2) {
        Some("0x" | "0X") => (16, &digits[2..]),
        Some("0o" | "0O") => (8, &digits[2..]),
        Some("0b" | "0B") => (2, &digits[2..]),
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    Number::from_i128(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn float(text: &str) -> Option<Number> {
    let is_numeric = text.chars().all(|c| c.is_ascii_digit() || "+-.eE".contains(c));
    let value: f64 = text.parse().ok().filter(|_| is_numeric)?;
    // kubectl goes through JSON, where `1e3` and `1.0` come out as integers.
    if value.fract() == 0.0 && value.abs() < 9e18 { Some((value as i64).into()) } else { Number::from_f64(value) }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn is_digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_base_sixty(text: &str) -> bool {
    let whole = unsigned(text).split('.').next().unwrap_or_default().replace('_', "");
    let Some((first, rest)) = whole.split_once(':') else { return false };
    is_digits(first, 1..=usize::MAX)
        && rest.split(':').all(|part| is_digits(part, 1..=2) && (part.len() == 1 || part < "60"))
}

fn is_timestamp(text: &str) -> bool {
    let (date, time) = text.split_once(['T', 't', ' ']).map_or((text, None), |(date, time)| (date, Some(time)));
    let is_date = matches!(date.split('-').collect::<Vec<_>>()[..], [year, month, day]
        if is_digits(year, 4..=4) && is_digits(month, 1..=2) && is_digits(day, 1..=2));
    is_date && time.is_none_or(|time| time.matches(':').count() >= 2)
}
