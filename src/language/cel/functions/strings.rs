//! Text. Positions count code points.

use super::overload::{Overload, either, function, method};
use super::{Call, Fault, Val, not_a, out_of_range};
use crate::language::cel::types::Type::{Bool, Bytes, Int, List, Text};
use crate::language::cel::value::BASE_WEIGHT;

pub const OVERLOADS: &[Overload] = &[
    either("size", &[Text], Int, |call| Ok(Val::count(call.text(0)?.chars().count()))),
    either("size", &[Bytes], Int, |call| Ok(Val::count(call.bytes(0)?.len()))),
    method("contains", &[Text, Text], Bool, |call| Ok(Val::Bool(call.text(0)?.contains(call.text(1)?)))),
    method("startsWith", &[Text, Text], Bool, |call| Ok(Val::Bool(call.text(0)?.starts_with(call.text(1)?)))),
    method("endsWith", &[Text, Text], Bool, |call| Ok(Val::Bool(call.text(0)?.ends_with(call.text(1)?)))),
    method("lowerAscii", &[Text], Text, |call| Ok(Val::text(call.text(0)?.to_ascii_lowercase()))),
    method("upperAscii", &[Text], Text, |call| Ok(Val::text(call.text(0)?.to_ascii_uppercase()))),
    method("trim", &[Text], Text, |call| Ok(Val::text(call.text(0)?.trim()))),
    method("reverse", &[Text], Text, |call| Ok(Val::text(String::from_iter(call.text(0)?.chars().rev())))),
    function("strings.quote", &[Text], Text, |call| Ok(Val::text(quote(call.text(0)?)))),
    method("charAt", &[Text, Int], Text, char_at),
    method("substring", &[Text, Int], Text, substring),
    method("substring", &[Text, Int, Int], Text, substring),
    method("indexOf", &[Text, Text], Int, index_of),
    method("indexOf", &[Text, Text, Int], Int, index_of),
    method("lastIndexOf", &[Text, Text], Int, last_index_of),
    method("lastIndexOf", &[Text, Text, Int], Int, last_index_of),
    method("replace", &[Text, Text, Text], Text, replace),
    method("replace", &[Text, Text, Text, Int], Text, replace),
    method("split", &[Text, Text], List, split),
    method("split", &[Text, Text, Int], List, split),
    method("join", &[List], Text, join),
    method("join", &[List, Text], Text, join),
];

fn char_at(call: &mut Call) -> Result<Val, Fault> {
    let text = call.text(0)?;
    let start = byte(text, call.int(1)?)?;
    Ok(Val::text(String::from_iter(text[start..].chars().next())))
}

fn substring(call: &mut Call) -> Result<Val, Fault> {
    let text = call.text(0)?;
    let start = byte(text, call.int(1)?)?;
    let end = if call.has(2) { byte(text, call.int(2)?)? } else { text.len() };
    text.get(start..end).map(Val::text).ok_or_else(out_of_range)
}

fn index_of(call: &mut Call) -> Result<Val, Fault> {
    let text = call.text(0)?;
    let start = if call.has(2) { byte(text, call.int(2)?)? } else { 0 };
    Ok(position(text, text[start..].find(call.text(1)?).map(|at| start + at)))
}

fn last_index_of(call: &mut Call) -> Result<Val, Fault> {
    let text = call.text(0)?;
    let part = call.text(1)?;
    let end = if call.has(2) { text.floor_char_boundary(byte(text, call.int(2)?)? + part.len()) } else { text.len() };
    Ok(position(text, text[..end].rfind(part)))
}

fn replace(call: &mut Call) -> Result<Val, Fault> {
    let [text, old, new] = [call.text(0)?, call.text(1)?, call.text(2)?];
    let most = call.limit(3)?;
    call.budget.handle(text.matches(old).take(most).count().saturating_mul(new.len()))?;
    Ok(Val::text(text.replacen(old, new, most)))
}

fn split(call: &mut Call) -> Result<Val, Fault> {
    let [text, separator] = [call.text(0)?, call.text(1)?];
    let most = call.limit(2)?;
    call.budget.handle(text.matches(separator).take(most).count() * BASE_WEIGHT)?;
    if !separator.is_empty() {
        return Val::list(text.splitn(most, separator).map(Val::text));
    }
    let starts: Vec<usize> = text.char_indices().map(|(start, _)| start).take(most).chain([text.len()]).collect();
    Val::list(starts.windows(2).map(|piece| Val::text(&text[piece[0]..piece[1]])))
}

fn join(call: &mut Call) -> Result<Val, Fault> {
    let items = call.list(0)?;
    let separator = if call.has(1) { call.text(1)? } else { "" };
    call.budget.handle(items.len().saturating_mul(separator.len()))?;
    let mut texts = Vec::with_capacity(items.len());
    for item in items {
        let Val::Text(text) = item else { return Err(not_a("a list of strings")) };
        texts.push(&**text);
    }
    Ok(Val::text(texts.join(separator)))
}

/// Where a code point starts. One past the last is the end.
fn byte(text: &str, index: i64) -> Result<usize, Fault> {
    let mut starts = text.char_indices().map(|(start, _)| start).chain([text.len()]);
    usize::try_from(index).ok().and_then(|index| starts.nth(index)).ok_or_else(out_of_range)
}

fn position(text: &str, byte: Option<usize>) -> Val {
    byte.map_or(Val::Int(-1), |byte| Val::count(text[..byte].chars().count()))
}

fn quote(text: &str) -> String {
    let escaped = text.chars().flat_map(|c| match c {
        '\x07'..='\r' => [Some('\\'), "abtnvfr".chars().nth(c as usize - 7)],
        '\\' | '"' => [Some('\\'), Some(c)],
        _ => [None, Some(c)],
    });
    format!("\"{}\"", String::from_iter(escaped.flatten()))
}
