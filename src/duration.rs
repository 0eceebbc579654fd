//! Durations as people write them in flags and policies: `90s`, `1h30m`, `30d`.

use std::time::Duration;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("expected a duration such as 500ms, 90s, 15m, 72h or 30d")]
pub struct BadDuration;

/// Longer ones are cut to this, so that adding one to a time cannot overflow.
const CENTURY_MS: u64 = 100 * 365 * 86_400_000;

pub fn parse(text: &str) -> Result<Duration, BadDuration> {
    const UNITS: [(&str, u64); 5] = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    let (mut rest, mut total) = (text, 0u64);
    loop {
        let (digits, tail) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).filter(|end| *end > 0).ok_or(BadDuration)?);
        let (tail, unit) =
            UNITS.iter().find_map(|(name, unit)| Some((tail.strip_prefix(name)?, unit))).ok_or(BadDuration)?;
        total = total.saturating_add(digits.parse().unwrap_or(u64::MAX).saturating_mul(*unit));
        if tail.is_empty() {
            return Ok(Duration::from_millis(total.min(CENTURY_MS)));
        }
        rest = tail;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_add_up_and_anything_else_is_refused() {
        assert_eq!(parse("1d1h1m1s1ms"), Ok(Duration::from_millis(90_061_001)));
        assert_eq!(parse("99999999999999999999999d"), Ok(Duration::from_millis(CENTURY_MS)));
        for text in ["", "5", "s", "-1s", "1.5h", "1w", "1h 30m", "1hé"] {
            assert_eq!(parse(text), Err(BadDuration), "{text}");
        }
    }
}
