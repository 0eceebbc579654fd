//! Timestamps and durations. There is no clock, and the time zones are those in the binary.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZoneDatabase;

use super::overload::{Overload, function, method};
use super::{Call, Fault, Val, not_a};
use crate::language::cel::operators::overflow;
use crate::language::cel::types::Type::{Duration, Int, Text, Timestamp};

pub const OVERLOADS: &[Overload] = &[
    function("timestamp", &[Timestamp], Timestamp, |call| call.value(0).cloned()),
    function("timestamp", &[Int], Timestamp, timestamp_of_seconds),
    function("timestamp", &[Text], Timestamp, timestamp_of_text),
    function("duration", &[Duration], Duration, |call| call.value(0).cloned()),
    function("duration", &[Text], Duration, duration_of_text),
    method("getHours", &[Duration], Int, |call| Ok(Val::Int(call.duration(0)? / SECOND / 3600))),
    method("getMinutes", &[Duration], Int, |call| Ok(Val::Int(call.duration(0)? / SECOND / 60))),
    method("getSeconds", &[Duration], Int, |call| Ok(Val::Int(call.duration(0)? / SECOND))),
    method("getMilliseconds", &[Duration], Int, |call| Ok(Val::Int(call.duration(0)? % SECOND / 1_000_000))),
    method("getFullYear", &[Timestamp], Int, full_year),
    method("getFullYear", &[Timestamp, Text], Int, full_year),
    method("getMonth", &[Timestamp], Int, month),
    method("getMonth", &[Timestamp, Text], Int, month),
    method("getDayOfYear", &[Timestamp], Int, day_of_year),
    method("getDayOfYear", &[Timestamp, Text], Int, day_of_year),
    method("getDayOfMonth", &[Timestamp], Int, day_of_month),
    method("getDayOfMonth", &[Timestamp, Text], Int, day_of_month),
    method("getDate", &[Timestamp], Int, date),
    method("getDate", &[Timestamp, Text], Int, date),
    method("getDayOfWeek", &[Timestamp], Int, day_of_week),
    method("getDayOfWeek", &[Timestamp, Text], Int, day_of_week),
    method("getHours", &[Timestamp], Int, hours),
    method("getHours", &[Timestamp, Text], Int, hours),
    method("getMinutes", &[Timestamp], Int, minutes),
    method("getMinutes", &[Timestamp, Text], Int, minutes),
    method("getSeconds", &[Timestamp], Int, seconds),
    method("getSeconds", &[Timestamp, Text], Int, seconds),
    method("getMilliseconds", &[Timestamp], Int, milliseconds),
    method("getMilliseconds", &[Timestamp, Text], Int, milliseconds),
];

const SECOND: i64 = 1_000_000_000;
/// jiff's own timestamps end a day before CEL's, and its civil times do not.
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

fn timestamp_of_seconds(call: &mut Call) -> Result<Val, Fault> {
    timestamp(i128::from(call.int(0)?) * i128::from(SECOND)).ok_or_else(overflow)
}

fn timestamp_of_text(call: &mut Call) -> Result<Val, Fault> {
    parse(call.text(0)?).ok_or_else(|| not_a("a time such as 2026-01-31T12:00:00Z"))
}

fn duration_of_text(call: &mut Call) -> Result<Val, Fault> {
    let text = call.text(0)?;
    // Templates that were written for Platen 0.2 may use what only jiff reads, such as `1 hour`.
    let nanos = go_duration(text).or_else(|| text.parse().ok().as_ref().map(SignedDuration::as_nanos));
    let nanos = nanos.ok_or_else(|| not_a("a duration such as 1h30m"))?;
    nanos.try_into().map(Val::Duration).map_err(|_| overflow())
}

/// The receiver's civil time, in the zone that the argument names, or else in UTC.
fn local_time(call: &mut Call) -> Result<DateTime, Fault> {
    let mut nanos = call.timestamp(0)?;
    if call.has(1) {
        call.budget.step(100)?;
        let offset = offset(call.text(1)?, nanos).ok_or_else(|| not_a("a time zone"))?;
        nanos += i128::from(offset) * i128::from(SECOND);
    }
    civil(nanos).ok_or_else(|| call.unfit())
}

fn full_year(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Int(local_time(call)?.year().into()))
}

fn month(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Int(i64::from(local_time(call)?.month()) - 1))
}

fn day_of_year(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Int(i64::from(local_time(call)?.day_of_year()) - 1))
}

fn day_of_month(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Int(i64::from(local_time(call)?.day()) - 1))
}

fn date(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Int(local_time(call)?.day().into()))
}

fn day_of_week(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Int(local_time(call)?.weekday().to_sunday_zero_offset().into()))
}

fn hours(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Int(local_time(call)?.hour().into()))
}

fn minutes(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Int(local_time(call)?.minute().into()))
}

fn seconds(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Int(local_time(call)?.second().into()))
}

fn milliseconds(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Int(local_time(call)?.millisecond().into()))
}

/// Reads nanoseconds as Go's `time.ParseDuration` does: numbers with units, in any order, each with or without a
/// fraction.
fn go_duration(text: &str) -> Option<i128> {
    let is_of_a_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut total = 0i128;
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
    civil(nanos).filter(|time| time.year() >= 1).map(|_| Val::Timestamp(nanos))
}

fn parse(text: &str) -> Option<Val> {
    let pieces = Pieces::parse(text).ok()?;
    let since = pieces.date().to_datetime(pieces.time()?).duration_since(EPOCH);
    timestamp(since.as_nanos() - i128::from(pieces.to_numeric_offset()?.seconds()) * i128::from(SECOND))
}

/// The offset in seconds of a zone that is given by its name, or as in `-08:00`.
fn offset(zone: &str, nanos: i128) -> Option<i32> {
    if let Some((hours, minutes)) = zone.split_once(':') {
        let seconds = i32::from(hours.parse::<i8>().ok()?).abs() * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
        return Some(if zone.starts_with('-') { -seconds } else { seconds });
    }
    let instant = jiff::Timestamp::from_nanosecond(nanos.min(jiff::Timestamp::MAX.as_nanosecond())).ok()?;
    Some(TimeZoneDatabase::bundled().get(zone).ok()?.to_offset(instant).seconds())
}

pub fn timestamp_text(nanos: i128) -> Option<String> {
    civil(nanos).map(|time| format!("{time}Z"))
}

pub fn duration_text(nanos: i64) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let size = nanos.unsigned_abs();
    let second = SECOND.unsigned_abs();
    let fraction = format!(".{:09}", size % second);
    format!("{sign}{}{}s", size / second, fraction.trim_end_matches('0').trim_end_matches('.'))
}
