//! Formats values into text, as in `"%s has %d".format([name, count])`.

use super::Val::{self, *};
use super::overload::{Overload, method};
use super::{Call, Fault};
use crate::language::cel::types::Type;

pub const OVERLOADS: &[Overload] = &[method("format", &[Type::Text, Type::List], Type::Text, format_list)];

const MAX_PRECISION: usize = 100;

fn format_list(call: &mut Call) -> Result<Val, Fault> {
    let mut rest = call.text(0)?;
    let mut values = call.list(1)?.iter();
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once('%') {
        let (precision, verb, after) = clause(after).ok_or_else(|| Fault::invalid("a % starts no valid clause"))?;
        let formatted = match verb {
            '%' => "%".into(),
            _ => {
                let value = values.next().ok_or_else(|| Fault::invalid("there are more clauses than values"))?;
                let unfit = || Fault::invalid(format!("a clause does not take a {}", value.type_name()));
                format(verb, precision, value).ok_or_else(unfit)?
            }
        };
        call.budget.handle(formatted.len())?;
        text.extend([before, &formatted]);
        rest = after;
    }
    Ok(Val::text(text + rest))
}

/// The precision, the verb, and what follows.
fn clause(text: &str) -> Option<(usize, char, &str)> {
    let (precision, text) = match text.strip_prefix('.') {
        Some(text) => {
            let (digits, text) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
            (digits.parse().ok().filter(|precision| *precision <= MAX_PRECISION)?, text)
        }
        None => (6, text),
    };
    let verb = text.chars().next().filter(|verb| "%sdfebxXo".contains(*verb))?;
    Some((precision, verb, &text[1..]))
}

fn format(verb: char, precision: usize, value: &Val) -> Option<String> {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    match (verb, value) {
        ('s', _) => plain(value),
        ('d' | 'f' | 'e', Double(number)) if !number.is_finite() => value.to_text(),
        ('d', Int(_) | Uint(_) | Double(_)) => value.to_text(),
        ('f', _) => Some(format!("{:.precision$}", value.as_double()?)),
        ('e', _) => {
            let text = format!("{:.precision$e}", value.as_double()?);
            let (digits, exponent) = text.split_once('e')?;
            Some(format!("{digits}e{:+03}", exponent.parse::<i32>().ok()?))
        }
        ('X', _) => Some(format('x', precision, value)?.to_uppercase()),
        ('x', Text(text)) => Some(hex(text.as_bytes())),
        ('x', Bytes(bytes)) => Some(hex(bytes)),
        ('b', Bool(truth)) => Some(u8::from(*truth).to_string()),
        ('b' | 'o' | 'x', Int(_) | Uint(_)) => {
            let (sign, size) = value.whole().map(|number| (if number < 0 { "-" } else { "" }, number.abs()))?;
            Some(match verb {
                'b' => format!("{sign}{size:b}"),
                'o' => format!("{sign}{size:o}"),
                _ => format!("{sign}{size:x}"),
            })
        }
        _ => None,
    }
}

fn plain(value: &Val) -> Option<String> {
    match value {
        Null => Some("null".into()),
        Bytes(bytes) => Some(String::from_utf8_lossy(bytes).into()),
        List(items) => Some(format!("[{}]", items.iter().map(plain).collect::<Option<Vec<_>>>()?.join(", "))),
        Map(entries) => {
            let mut entries: Vec<_> =
                entries.iter().map(|(key, it)| Some((key.name(), plain(it)?))).collect::<Option<_>>()?;
            entries.sort();
            Some(format!("{{{}}}", Vec::from_iter(entries.iter().map(|(key, it)| format!("{key}: {it}"))).join(", ")))
        }
        other => other.to_text(),
    }
}
