//! Keeps Secret data out of text that Platen did not write, such as the errors of the API server.

use std::ops::Range;

use base64::prelude::*;
use serde_json::Value;

use super::{MASKED, Secrecy, Tracked};

/// A shorter value counts only as a whole word. Masked within words, the gaps would spell it out.
const SHORT: usize = 4;
/// A webhook may quote JSON that has quoted text in it, and the server quotes that again.
const MAX_QUOTINGS: usize = 3;

/// `text` with every secret part of `sources` masked, however it is quoted.
pub fn redact<'a>(text: &str, sources: impl IntoIterator<Item = Tracked<&'a Value>>) -> String {
    let sources: Vec<_> = sources.into_iter().filter(Tracked::is_secret).collect();
    if text.is_empty() || sources.is_empty() {
        return text.into();
    }
    let secrets = forms_of(sources);
    let text = without_dumps(text);
    let mut hidden = vec![false; text.len()];
    let mut reading = Unescaped::of(&text);
    for _ in 0..=MAX_QUOTINGS {
        for found in secrets.iter().flat_map(|secret| occurrences(&reading.text, secret)) {
            hidden[reading.origins[found.start]..reading.origins[found.end]].fill(true);
        }
        reading = reading.unescaped();
    }
    let mut masked = String::new();
    for (index, c) in text.char_indices() {
        if !hidden[index] {
            masked.push(c);
        } else if index == 0 || !hidden[index - 1] {
            masked.push_str(MASKED);
        }
    }
    masked
}

/// The secret values of `sources` that show in `text`.
pub fn secrets_in<'a>(text: &str, sources: impl IntoIterator<Item = Tracked<&'a Value>>) -> Vec<String> {
    let mut secrets = forms_of(sources);
    secrets.retain(|secret| !occurrences(text, secret).is_empty());
    secrets
}

fn forms_of<'a>(sources: impl IntoIterator<Item = Tracked<&'a Value>>) -> Vec<String> {
    let mut secrets = Vec::new();
    for source in sources {
        collect(source, &mut secrets);
    }
    secrets.sort_unstable();
    secrets.dedup();
    secrets
}

/// Adds each secret scalar and key, as it is and in and out of base64.
fn collect(source: Tracked<&Value>, secrets: &mut Vec<String>) {
    fn add(text: &str, secrets: &mut Vec<String>) {
        let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let forms = [text.to_owned(), BASE64_STANDARD.encode(text)].into_iter().chain(decoded);
        secrets.extend(forms.filter(|form| !form.is_empty()));
    }
    match source.expose() {
        _ if !source.is_secret() => {}
        Value::Object(fields) => {
            for name in fields.keys() {
                let field = source.field(name);
                if source.secrecy().is_whole() || *field.secrecy() == Secrecy::Entry {
                    add(name, secrets);
                }
                collect(field, secrets);
            }
        }
        Value::Array(items) => {
            for index in 0..items.len() {
                collect(source.item(index), secrets);
            }
        }
        Value::String(text) => add(text, secrets),
        Value::Null => {}
        scalar => secrets.push(scalar.to_string()),
    }
}

/// The server prints a mistyped value in Go's own syntax, which no search would find.
fn without_dumps(text: &str) -> String {
    const DUMP: &str = ", got ";
    let lines = text.split('\n').map(|line| match line.split_once(DUMP) {
        Some((before, _)) => [before, DUMP, MASKED].concat(),
        None => line.into(),
    });
    Vec::from_iter(lines).join("\n")
}

/// Where `text` has the secret, or has a part of it between quotes.
fn occurrences(text: &str, secret: &str) -> Vec<Range<usize>> {
    let stands_out = |found: &Range<usize>| {
        let is_within_a_word = text[..found.start].ends_with(char::is_alphanumeric)
            || text[found.end..].starts_with(char::is_alphanumeric);
        secret.len() >= SHORT || !is_within_a_word
    };
    let whole = text.match_indices(secret).map(|(start, _)| start..start + secret.len()).filter(stands_out);
    let quotes: Vec<usize> = text.match_indices('"').map(|(at, _)| at).collect();
    let quoted = quotes.windows(2).map(|pair| pair[0] + 1..pair[1]);
    whole.chain(quoted.filter(|part| part.len() >= SHORT && secret.contains(&text[part.clone()]))).collect()
}

/// A text with some levels of escapes undone.
struct Unescaped {
    text: String,
    /// Where each byte, and the end, is in the original text.
    origins: Vec<usize>,
}

impl Unescaped {
    fn of(text: &str) -> Self {
        Self { text: text.into(), origins: (0..=text.len()).collect() }
    }

    fn unescaped(&self) -> Self {
        let mut text = String::new();
        let mut origins = Vec::new();
        let mut at = 0;
        while let Some(first) = self.text[at..].chars().next() {
            let (c, length) = escape(&self.text[at..]).unwrap_or((first, first.len_utf8()));
            text.push(c);
            origins.resize(text.len(), self.origins[at]);
            at += length;
        }
        origins.push(self.origins[at]);
        Self { text, origins }
    }
}

/// The character that `text` starts with as Go or JSON escape it, and the length of the escape.
fn escape(text: &str) -> Option<(char, usize)> {
    let coded = |digits: usize| {
        let code = u32::from_str_radix(text.get(2..2 + digits)?, 16).ok()?;
        Some((char::from_u32(code)?, 2 + digits))
    };
    match text.strip_prefix('\\')?.chars().next()? {
        'x' => coded(2),
        'u' => coded(4),
        'U' => coded(8),
        same @ ('\\' | '"' | '\'' | '/') => Some((same, 2)),
        letter => "abtnvfr".find(letter).map(|place| (char::from(7 + place as u8), 2)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn redacted(text: &str, secret: Value, secrecy: Secrecy) -> String {
        redact(text, [Tracked::new(&secret, secrecy)])
    }

    #[test]
    fn a_value_is_hidden_in_every_form() {
        let secret = json!({ "data": { "a": "aHVudGVyMg==" }, "more": ["two\n\"lines\"", 4711, "e"] });
        let text = r#"hunter2, aHVudGVyMg==, "two\n\"lines\"", 4711, e, the data"#;
        assert_eq!(
            redacted(text, secret, Secrecy::Values),
            r#"<masked>, <masked>, "<masked>", <masked>, <masked>, the data"#
        );
        let dump = ".data.a: expected string, got &{1.2e+07}";
        assert_eq!(redacted(dump, json!(1), Secrecy::Values), ".data.a: expected string, got <masked>");
        assert_eq!(redacted(dump, json!(1), Secrecy::Public), dump);
    }

    #[test]
    fn no_escape_and_no_cut_brings_a_value_through() {
        let secret = "é\u{1b}papaya\u{a0}<\u{e0001}";
        for quoted in [r#""é\x1bpapaya\u00a0<\U000e0001""#, r#""é\\u001bpapaya\\u00a0\\u003c\\U000e0001""#, r#""papa""#]
        {
            assert_eq!(redacted(&format!("bad: {quoted}."), json!(secret), Secrecy::Values), r#"bad: "<masked>"."#);
        }
    }

    #[test]
    fn a_key_is_hidden_only_where_it_is_secret() {
        let said = |secrecy| redacted("data[plum]: bad", json!({ "plum": "x" }), secrecy);
        assert_eq!([said(Secrecy::Whole), said(Secrecy::Values)], ["data[<masked>]: bad", "data[plum]: bad"]);
    }
}
