//! Durations as people write them in flags and policies: `90s`, `1h30m`, `30d`.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("expected a duration such as 500ms, 90s, 15m, 72h or 30d")]
pub struct BadDuration;

/// Longer ones are cut to this, so that adding one to a time cannot overflow.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

/// Each number and its unit is a term. Unlike jiff, the API lets terms repeat and come in any order.
pub fn parse(text: &str) -> Result<Duration, BadDuration> {
    let terms = text.as_bytes().chunk_by(|last, next| !(last.is_ascii_alphabetic() && next.is_ascii_digit()));
    let durations = terms.map(|term| {
        let span: Span = str::from_utf8(term).ok()?.trim().parse().ok()?;
        Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
    });
    let total = durations.reduce(|sum, term| Some(sum?.saturating_add(term?)));
    total.flatten().map(|total| total.min(CENTURY)).ok_or(BadDuration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_add_up_and_anything_else_is_refused() {
        assert_eq!(parse("1d1h1m1s1ms"), Ok(Duration::from_millis(90_061_001)));
        assert_eq!(parse("30m1h30m"), parse("2h"));
        assert_eq!(parse("1.5h"), parse("1h 30m"));
        assert_eq!(parse("999999d"), Ok(CENTURY));
        for text in ["", "5", "s", "-1s", "1mo", "1h ago", "1hé"] {
            assert_eq!(parse(text), Err(BadDuration), "{text}");
        }
    }
}
