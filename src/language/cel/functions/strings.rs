//! Text. Positions count code points.

use super::Val::{self, *};
use super::{Budget, Fault, Library, not_a, out_of_range};
use crate::language::cel::value::BASE_WEIGHT;

pub const LIBRARY: Library = Library {
    functions: &["size", "strings.quote"],
    methods: &[
        "charAt",
        "contains",
        "endsWith",
        "indexOf",
        "join",
        "lastIndexOf",
        "lowerAscii",
        "replace",
        "reverse",
        "size",
        "split",
        "startsWith",
        "substring",
        "trim",
        "upperAscii",
    ],
    overloads,
};

fn overloads(name: &str, arguments: &[Val], budget: &mut Budget) -> Result<Option<Val>, Fault> {
    Ok(Some(match (name, arguments) {
        ("size", [Text(text)]) => Val::count(text.chars().count()),
        ("size", [Bytes(bytes)]) => Val::count(bytes.len()),
        ("contains", [Text(text), Text(part)]) => Bool(text.contains(&**part)),
        ("startsWith", [Text(text), Text(part)]) => Bool(text.starts_with(&**part)),
        ("endsWith", [Text(text), Text(part)]) => Bool(text.ends_with(&**part)),
        ("lowerAscii", [Text(text)]) => Val::text(text.to_ascii_lowercase()),
        ("upperAscii", [Text(text)]) => Val::text(text.to_ascii_uppercase()),
        ("trim", [Text(text)]) => Val::text(text.trim()),
        ("reverse", [Text(text)]) => Val::text(String::from_iter(text.chars().rev())),
        ("strings.quote", [Text(text)]) => Val::text(quote(text)),
        ("charAt", [Text(text), Int(index)]) => {
            Val::text(String::from_iter(text[byte(text, *index)?..].chars().next()))
        }
        ("substring", [Text(text), Int(start)]) => Val::text(&text[byte(text, *start)?..]),
        ("substring", [Text(text), Int(start), Int(end)]) => {
            Val::text(text.get(byte(text, *start)?..byte(text, *end)?).ok_or_else(out_of_range)?)
        }
        ("indexOf", [Text(text), Text(part)]) => position(text, text.find(&**part)),
        ("indexOf", [Text(text), Text(part), Int(from)]) => {
            let from = byte(text, *from)?;
            position(text, text[from..].find(&**part).map(|at| from + at))
        }
        ("lastIndexOf", [Text(text), Text(part)]) => position(text, text.rfind(&**part)),
        ("lastIndexOf", [Text(text), Text(part), Int(from)]) => {
            position(text, text[..text.floor_char_boundary(byte(text, *from)? + part.len())].rfind(&**part))
        }
        ("replace", [Text(text), Text(old), Text(new), rest @ ..]) if let Some(most) = limit(rest) => {
            budget.handle(text.matches(&**old).take(most).count().saturating_mul(new.len()))?;
            Val::text(text.replacen(&**old, new, most))
        }
        ("split", [Text(text), Text(separator), rest @ ..]) if let Some(most) = limit(rest) => {
            budget.handle(text.matches(&**separator).take(most).count() * BASE_WEIGHT)?;
            Val::list(split(text, separator, most).into_iter().map(Val::text))?
        }
        ("join", [List(items)]) => join(items, "", budget)?,
        ("join", [List(items), Text(separator)]) => join(items, separator, budget)?,
        _ => return Ok(None),
    }))
}

/// An optional last argument that says how many at most. A negative one is no limit.
pub fn limit(rest: &[Val]) -> Option<usize> {
    match rest {
        [] => Some(usize::MAX),
        [Int(most)] => Some(usize::try_from(*most).unwrap_or(usize::MAX)),
        _ => None,
    }
}

/// Where a code point starts. One past the last is the end.
fn byte(text: &str, index: i64) -> Result<usize, Fault> {
    let mut starts = text.char_indices().map(|(start, _)| start).chain([text.len()]);
    usize::try_from(index).ok().and_then(|index| starts.nth(index)).ok_or_else(out_of_range)
}

fn position(text: &str, byte: Option<usize>) -> Val {
    byte.map_or(Int(-1), |byte| Val::count(text[..byte].chars().count()))
}

fn split<'a>(text: &'a str, separator: &str, most: usize) -> Vec<&'a str> {
    if !separator.is_empty() {
        return text.splitn(most, separator).collect();
    }
    let starts: Vec<usize> = text.char_indices().map(|(start, _)| start).take(most).chain([text.len()]).collect();
    starts.windows(2).map(|piece| &text[piece[0]..piece[1]]).collect()
}

fn join(items: &[Val], separator: &str, budget: &mut Budget) -> Result<Val, Fault> {
    budget.handle(items.len().saturating_mul(separator.len()))?;
    let texts =
        items.iter().map(|item| if let Text(text) = item { Ok(&**text) } else { Err(not_a("a list of strings")) });
    Ok(Val::text(texts.collect::<Result<Vec<_>, _>>()?.join(separator)))
}

fn quote(text: &str) -> String {
    let escaped = text.chars().flat_map(|c| match c {
        '\x07'..='\r' => [Some('\\'), "abtnvfr".chars().nth(c as usize - 7)],
        '\\' | '"' => [Some('\\'), Some(c)],
        _ => [None, Some(c)],
    });
    format!("\"{}\"", String::from_iter(escaped.flatten()))
}
