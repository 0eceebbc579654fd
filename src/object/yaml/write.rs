//! Writes YAML as Go's yaml.v3 does. The digest of an output is taken over this text, so its bytes
//! are part of the API; no Rust crate gives the same ones.

use super::source_style;
use serde_json::{Number, Value};

use super::{key_order, scalar};

/// The form of `status.resources[].outputs[].preview`.
pub fn to_preview(value: &Value) -> String {
    YamlWriter { text: String::new(), step: 4, style: Style::Go }.write(value)
}

/// The form in which objects are printed.
pub fn to_manifest(value: &Value) -> String {
    YamlWriter { text: String::new(), step: 2, style: Style::Plain }.write(value)
}

/// The form of a file that people go on to edit: names come first, and what is short takes one line.
pub fn to_source(value: &Value) -> String {
    YamlWriter { text: String::new(), step: 2, style: Style::Source }.write(value)
}

/// JSON for a reader of YAML, such as ytt or an apply. YAML forbids or folds a few characters that JSON leaves bare.
pub fn to_json(value: &Value) -> String {
    let needs_escape =
        |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let json = serde_json::to_string(value).unwrap_or_default();
    if !json.contains(needs_escape) {
        return json;
    }
    json.chars().map(|c| if needs_escape(c) { format!("\\u{:04x}", c as u32) } else { c.into() }).collect()
}

struct YamlWriter {
    text: String,
    step: usize,
    style: Style,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Go,
    Plain,
    Source,
}

impl YamlWriter {
    fn write(mut self, value: &Value) -> String {
        self.node(value, 0, self.step);
        self.text
    }

    /// Writes `value` from the cursor on. Further entries go at `indent`, and block text at `text_indent`.
    fn node(&mut self, value: &Value, indent: usize, text_indent: usize) {
        match value {
            _ if let Some(line) = self.on_one_line(value) => self.line(&line),
            Value::Object(fields) if !fields.is_empty() => {
                let inner = (indent / self.step + 1) * self.step;
                let mut fields = Vec::from_iter(fields);
                match self.style {
                    Style::Go => fields.sort_by_cached_key(|(key, _)| key_order::of(key)),
                    Style::Source => fields.sort_by_key(|(key, _)| source_style::rank(key)),
                    Style::Plain => {}
                }
                for (position, (key, field)) in fields.into_iter().enumerate() {
                    self.pad(if position == 0 { 0 } else { indent });
                    self.text += &inline(key);
                    if is_block(field) && self.on_one_line(field).is_none() {
                        self.text += ":\n";
                        self.pad(inner);
                    } else {
                        self.text += ": ";
                    }
                    self.node(field, inner, inner);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for (position, item) in items.iter().enumerate() {
                    self.pad(if position == 0 { 0 } else { indent });
                    self.text += "- ";
                    self.node(item, indent + 2, indent + 2);
                }
            }
            Value::String(text) if fits_a_block(text) => self.block_text(text, text_indent),
            Value::String(text) => self.line(&inline(text)),
            Value::Number(number) => self.line(&number_like_go(number)),
            other => self.line(&other.to_string()),
        }
    }

    fn on_one_line(&self, value: &Value) -> Option<String> {
        (self.style == Style::Source && is_block(value)).then(|| source_style::flow(value)).flatten()
    }

    fn block_text(&mut self, text: &str, indent: usize) {
        let chomping = match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        };
        self.line(&format!("|{chomping}"));
        for line in text.split_terminator('\n') {
            self.pad(if line.is_empty() { 0 } else { indent });
            self.line(line);
        }
    }

    fn pad(&mut self, width: usize) {
        self.text.extend(std::iter::repeat_n(' ', width));
    }

    fn line(&mut self, text: &str) {
        self.text.extend([text, "\n"]);
    }
}

fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| !fields.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}

/// Text that starts with white space is quoted instead: yaml.v3 writes it in a form that does not read back.
fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !(text.ends_with(' ') || text.contains(" \n"))
        && text.chars().all(|c| c == '\n' || c == '\t' || is_printable(c))
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{d7ff}' | '\u{e000}'..='\u{fffd}')
        && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

pub(super) fn inline(text: &str) -> String {
    if scalar::is_ambiguous(text) || !text.chars().all(is_printable) {
        double_quoted(text)
    } else if can_be_plain(text) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}

fn can_be_plain(text: &str) -> bool {
    let opens_with_indicator = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|indicator| text.starts_with(indicator));
    !(opens_with_indicator
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #"))
}

pub(super) fn double_quoted(text: &str) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
    const NAMES: &str = "0abtnvfre\"\\NLP";
    let mut quoted = String::from('"');
    for c in text.chars() {
        match (NAMED.chars().zip(NAMES.chars()).find(|(named, _)| *named == c), c as u32) {
            (Some((_, name)), _) => quoted.extend(['\\', name]),
            _ if is_printable(c) => quoted.push(c),
            (_, code @ ..=0xff) => quoted += &format!("\\x{code:02X}"),
            (_, code @ ..=0xffff) => quoted += &format!("\\u{code:04X}"),
            (_, code) => quoted += &format!("\\U{code:08X}"),
        }
    }
    quoted + "\""
}

/// Go's `%g` with the shortest digits.
fn number_like_go(number: &Number) -> String {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else { return number.to_string() };
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => float.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::{any_json, seeded};

    #[test]
    fn a_preview_has_sorted_keys_and_four_spaces() {
        let value =
            json!({ "b": [{ "k": { "n": "5" }, "l": "a: b" }, "yes", 0.5], "a": { "text": "x\ny\n", "none": {} } });
        let lines = [
            "a:",
            "    none: {}",
            "    text: |",
            "        x",
            "        y",
            "b:",
            "    - k:",
            "        \"n\": \"5\"",
            "      l: 'a: b'",
            "    - \"yes\"",
            "    - 0.5\n",
        ];
        assert_eq!(to_preview(&value), lines.join("\n"));
    }

    proptest! {
        #![proptest_config(seeded(1024))]

        #[test]
        fn what_is_written_reads_back(value in any_json()) {
            let value = json!({ "root": value });
            for text in [to_preview(&value), to_manifest(&value)] {
                prop_assert_eq!(&crate::testing::yaml(&text), &value, "{}", text);
            }
        }
    }
}
