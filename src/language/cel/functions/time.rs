//! Timestamps and durations. There is no clock, and the time zones are those in the binary.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZoneDatabase;

use super::Val::{self, *};
use super::{Budget, Fault, Library, not_a};
use crate::language::cel::operators::overflow;

pub(super) const LIBRARY: Library = Library {
    functions: &["duration", "timestamp"],
    methods: &[
        "getDate",
        "getDayOfMonth",
        "getDayOfWeek",
        "getDayOfYear",
        "getFullYear",
        "getHours",
        "getMilliseconds",
        "getMinutes",
        "getMonth",
        "getSeconds",
    ],
    overloads,
};

const SECOND: i64 = 1_000_000_000;
/// jiff's own timestamps end a day before CEL's, and its civil times do not.
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

fn overloads(name: &str, arguments: &[Val], budget: &mut Budget) -> Result<Option<Val>, Fault> {
    Ok(Some(match (name, arguments) {
        ("timestamp", [same @ Timestamp(_)]) | ("duration", [same @ Duration(_)]) => same.clone(),
        ("timestamp", [Int(seconds)]) => timestamp(i128::from(*seconds) * i128::from(SECOND)).ok_or_else(overflow)?,
        ("timestamp", [Text(text)]) => parse(text).ok_or_else(|| not_a("a time such as 2026-01-31T12:00:00Z"))?,
        ("duration", [Text(text)]) => {
            // Released versions also took what only jiff reads, such as `1 hour`.
            let nanos = go_duration(text).or_else(|| text.parse().ok().as_ref().map(SignedDuration::as_nanos));
            Duration(nanos.ok_or_else(|| not_a("a duration such as 1h30m"))?.try_into().map_err(|_| overflow())?)
        }
        ("getHours", [Duration(nanos)]) => Int(nanos / SECOND / 3600),
        ("getMinutes", [Duration(nanos)]) => Int(nanos / SECOND / 60),
        ("getSeconds", [Duration(nanos)]) => Int(nanos / SECOND),
        ("getMilliseconds", [Duration(nanos)]) => Int(nanos % SECOND / 1_000_000),
        (_, [Timestamp(nanos)]) => return Ok(part(name, *nanos)),
        (_, [Timestamp(nanos), Text(zone)]) => {
            budget.step(100)?;
            let offset = offset(zone, *nanos).ok_or_else(|| not_a("a time zone"))?;
            return Ok(part(name, nanos + i128::from(offset) * i128::from(SECOND)));
        }
        _ => return Ok(None),
    }))
}

/// In nanoseconds, as `time.ParseDuration` reads it: numbers with units, in any order, each with or without a fraction.
fn go_duration(text: &str) -> Option<i128> {
    let is_of_a_number = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (text.strip_prefix(['+', '-']).unwrap_or(text), 0i128);
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_of_a_number(c))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_of_a_number).unwrap_or(after.len()));
        let unit = i128::from(match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        });
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        // Further digits are less than a nanosecond of any unit.
        let fraction = &fraction[..fraction.len().min(18)];
        let digits: i128 = [whole, fraction].concat().parse().ok()?;
        total = total.checked_add(digits.checked_mul(unit)? / 10i128.pow(fraction.len() as u32))?;
        if rest.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
    }
}

fn civil(nanos: i128) -> Option<DateTime> {
    EPOCH.checked_add(SignedDuration::try_from_nanos_i128(nanos)?).ok()
}

/// `None` outside the years 1 to 9999.
pub fn timestamp(nanos: i128) -> Option<Val> {
    civil(nanos).filter(|time| time.year() >= 1).map(|_| Timestamp(nanos))
}

fn parse(text: &str) -> Option<Val> {
    let pieces = Pieces::parse(text).ok()?;
    let since = pieces.date().to_datetime(pieces.time()?).duration_since(EPOCH);
    timestamp(since.as_nanos() - i128::from(pieces.to_numeric_offset()?.seconds()) * i128::from(SECOND))
}

/// In seconds, of a name or of `-08:00`.
fn offset(zone: &str, nanos: i128) -> Option<i32> {
    if let Some((hours, minutes)) = zone.split_once(':') {
        let seconds = i32::from(hours.parse::<i8>().ok()?).abs() * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
        return Some(if zone.starts_with('-') { -seconds } else { seconds });
    }
    let instant = jiff::Timestamp::from_nanosecond(nanos.min(jiff::Timestamp::MAX.as_nanosecond())).ok()?;
    Some(TimeZoneDatabase::bundled().get(zone).ok()?.to_offset(instant).seconds())
}

fn part(name: &str, nanos: i128) -> Option<Val> {
    let time = civil(nanos)?;
    Some(Int(match name {
        "getFullYear" => time.year().into(),
        "getMonth" => i64::from(time.month()) - 1,
        "getDayOfYear" => i64::from(time.day_of_year()) - 1,
        "getDayOfMonth" => i64::from(time.day()) - 1,
        "getDate" => time.day().into(),
        "getDayOfWeek" => time.weekday().to_sunday_zero_offset().into(),
        "getHours" => time.hour().into(),
        "getMinutes" => time.minute().into(),
        "getSeconds" => time.second().into(),
        "getMilliseconds" => time.millisecond().into(),
        _ => return None,
    }))
}

pub fn timestamp_text(nanos: i128) -> Option<String> {
    civil(nanos).map(|time| format!("{time}Z"))
}

pub fn duration_text(nanos: i64) -> String {
    let (sign, size, second) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs(), SECOND.unsigned_abs());
    let fraction = format!(".{:09}", size % second);
    format!("{sign}{}{}s", size / second, fraction.trim_end_matches('0').trim_end_matches('.'))
}
