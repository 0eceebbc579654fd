//! Reads files as people save them, and remembers the line of every field.
//!
//! This builds values from the parser's events rather than through serde, because only so can
//! scalars and keys mean what they mean to kubectl, and a finding name its line.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use base64::prelude::*;
use json_patch::jsonptr::Token;
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::scalar;

const MAX_DEPTH: usize = 100;
/// Keys and values in a file. In memory, one takes up to a hundred times its size as text.
const MAX_NODES: usize = 1_500_000;
/// What aliases may add to a file, in bytes of JSON.
const MAX_ALIAS_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct YamlError {
    pub line: usize,
    pub problem: String,
}

#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    /// As for kubectl, the last one counts. Each has its line.
    pub repeated_keys: Vec<(String, usize)>,
    lines: HashMap<PathHash, usize>,
}

impl Document {
    /// The line of the field at a JSON pointer, or of its nearest parent that the text spells out.
    pub fn line(&self, pointer: &str) -> usize {
        let places = pointer.split('/').skip(1).scan(PathHash::ROOT, |place, token| {
            *place = place.child(&Token::from_encoded(token).ok()?.decoded());
            Some(*place)
        });
        [PathHash::ROOT]
            .into_iter()
            .chain(places)
            .map_while(|place| self.lines.get(&place).copied())
            .last()
            .unwrap_or(1)
    }
}

/// The hash of a field's path. The paths themselves could be far larger than their file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct PathHash(u64);

impl PathHash {
    const ROOT: Self = Self(0);

    fn child(self, key: &str) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one((self, key)))
    }
}

/// Counts a value's keys and values, itself among them.
pub fn count_nodes(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count_nodes).sum(),
        Value::Object(fields) => fields.values().map(|field| 1 + count_nodes(field)).sum(),
        _ => 0,
    }
}

/// Text from UTF-8, or from UTF-16 with its byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<String, YamlError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line = 1 + text.chars().take_while(|c| *c != char::REPLACEMENT_CHARACTER).filter(|c| *c == '\n').count();
        return Err(YamlError { line, problem: "the file is neither UTF-8 nor UTF-16: save it as UTF-8".into() });
    }
    // Files that were joined with `cat` have a byte-order mark at the start of each.
    let text = text.replace("\n\u{feff}", "\n");
    // ytt crashes on a lone carriage return.
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The documents of a YAML or JSON text, without the empty ones.
pub fn read(text: &str) -> Result<Vec<Document>, YamlError> {
    YamlReader::new(text).documents().map_err(|error| explain(error, text))
}

/// Text that was pasted from a web page has spaces that only look like spaces.
fn explain(error: YamlError, text: &str) -> YamlError {
    let mut nearby = text.lines().zip(1..).skip(error.line.saturating_sub(3)).take(3);
    match nearby.find(|(line, _)| line.contains('\u{a0}')) {
        Some((_, line)) => {
            YamlError { problem: format!("{}; line {line} has a no-break space", error.problem), ..error }
        }
        None => error,
    }
}

struct YamlReader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// What the parser was given, and how many lines came before that.
    text: &'a str,
    lines_before: usize,
    /// The line of the last event.
    line: usize,
    byte: usize,
    anchors: HashMap<usize, Anchored>,
    alias_bytes: usize,
    nodes: usize,
    repeated_keys: Vec<(String, usize)>,
    lines: HashMap<PathHash, usize>,
}

/// An anchor's value is JSON text, whose length is the price of an alias, and whose parser limits nesting.
struct Anchored(String);

impl<'a> YamlReader<'a> {
    fn new(text: &'a str) -> Self {
        let (anchors, repeated_keys, lines) = Default::default();
        let parser = Parser::new_from_str(text);
        Self {
            parser,
            text,
            lines_before: 0,
            line: 1,
            byte: 0,
            anchors,
            alias_bytes: 0,
            nodes: 0,
            repeated_keys,
            lines,
        }
    }

    fn documents(mut self) -> Result<Vec<Document>, YamlError> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(documents),
                event if event.is_node() => {
                    self.lines.insert(PathHash::ROOT, self.line);
                    let value = self.node(event, PathHash::ROOT, 0)?;
                    let lines = std::mem::take(&mut self.lines);
                    let repeated_keys = std::mem::take(&mut self.repeated_keys);
                    if !value.is_null() {
                        documents.push(Document { value, repeated_keys, lines });
                    }
                    self.split_json_stream();
                }
                _ => {}
            }
        }
    }

    /// kubectl and jq put one JSON object after another, with no `---` between them.
    fn split_json_stream(&mut self) {
        let rest = self.text.get(self.byte..).and_then(|rest| rest.strip_prefix('}'));
        if let Some(rest) = rest.filter(|rest| rest.trim_start().starts_with('{')) {
            self.parser = Parser::new_from_str(rest);
            self.text = rest;
            self.lines_before = self.line - 1;
        }
    }

    fn next(&mut self) -> Result<Event<'a>, YamlError> {
        loop {
            match self.parser.next_event() {
                Some(Ok((Event::Comment { .. } | Event::Anchor { .. }, _))) => {}
                Some(Ok((event, span))) => {
                    self.line = self.lines_before + span.start.line();
                    self.byte = span.start.byte_offset().unwrap_or_default();
                    return Ok(event);
                }
                Some(Err(error)) => {
                    return Err(YamlError { line: self.lines_before + error.marker().line(), problem: error.info() });
                }
                None => return Err(self.error("the text ends too early")),
            }
        }
    }

    fn node(&mut self, event: Event<'a>, place: PathHash, depth: usize) -> Result<Value, YamlError> {
        if depth > MAX_DEPTH {
            return Err(self.error(format!("values are nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        self.count(1)?;
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => self.scalar(&value, style, tag.as_deref())?,
            Event::SequenceStart { .. } => self.sequence(place, depth)?,
            Event::MappingStart { .. } => self.mapping(place, depth)?,
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id),
            _ => return Err(self.error("expected a value")),
        };
        if let Some(anchor) = anchor {
            let json = value.to_string();
            self.charge(json.len())?;
            self.anchors.insert(anchor, Anchored(json));
        }
        Ok(value)
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, YamlError> {
        match tag.and_then(Tag::core_suffix) {
            _ if tag.is_some_and(|tag| tag.suffix() == "binary") => {
                let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
                bytes.map(|bytes| String::from_utf8_lossy(&bytes).into()).map_err(|_| self.error("invalid base64"))
            }
            Some("str") => Ok(text.into()),
            None if !matches!(style, ScalarStyle::Plain { .. }) || tag.is_some() => Ok(text.into()),
            _ => {
                scalar::resolve(text).ok_or_else(|| self.error(format!("{text} is no number that JSON has: quote it")))
            }
        }
    }

    fn sequence(&mut self, place: PathHash, depth: usize) -> Result<Value, YamlError> {
        let mut items = Vec::new();
        loop {
            let event = self.next()?;
            if let Event::SequenceEnd { .. } = event {
                return Ok(items.into());
            }
            let place = place.child(&items.len().to_string());
            self.lines.insert(place, self.line);
            items.push(self.node(event, place, depth + 1)?);
        }
    }

    fn mapping(&mut self, place: PathHash, depth: usize) -> Result<Value, YamlError> {
        let mut fields = Map::new();
        let mut merged = Map::new();
        loop {
            let event = self.next()?;
            if let Event::MappingEnd { .. } = event {
                merged.extend(fields);
                return Ok(merged.into());
            }
            let line = self.line;
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match self.node(event, place, depth + 1)? {
                Value::String(key) => key,
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                _ => return Err(YamlError { line, problem: "a key must be text: quote it".into() }),
            };
            let place = place.child(&key);
            if fields.contains_key(&key) {
                self.repeated_keys.push((key.clone(), line));
            }
            self.lines.insert(place, line);
            let event = self.next()?;
            match self.node(event, place, depth + 1)? {
                value if is_merge => merge(&mut merged, value).ok_or_else(|| self.error("<< takes maps only"))?,
                value => {
                    fields.insert(key, value);
                }
            }
        }
    }

    fn alias(&mut self, anchor: usize) -> Result<Value, YamlError> {
        let Anchored(json) =
            self.anchors.get(&anchor).ok_or_else(|| self.error("an alias is within its own anchor"))?;
        let length = json.len();
        let value = serde_json::from_str(json);
        let value = value.map_err(|_| self.error("aliases are nested too deeply"))?;
        self.charge(length)?;
        self.count(count_nodes(&value))?;
        Ok(value)
    }

    fn count(&mut self, nodes: usize) -> Result<(), YamlError> {
        self.nodes += nodes;
        if self.nodes <= MAX_NODES {
            return Ok(());
        }
        Err(self.error(format!("the file has more keys and values than the limit of {MAX_NODES}: split it")))
    }

    fn charge(&mut self, bytes: usize) -> Result<(), YamlError> {
        self.alias_bytes += bytes;
        if self.alias_bytes <= MAX_ALIAS_BYTES {
            return Ok(());
        }
        Err(self.error(format!("aliases expand to more than the limit of {} MiB", MAX_ALIAS_BYTES >> 20)))
    }

    fn error(&self, problem: impl Into<String>) -> YamlError {
        YamlError { line: self.line, problem: problem.into() }
    }
}

/// Of several merged maps, the first to have a key wins.
fn merge(merged: &mut Map<String, Value>, value: Value) -> Option<()> {
    match value {
        Value::Array(maps) => maps.into_iter().try_for_each(|map| merge(merged, map)),
        Value::Object(fields) => {
            for (key, field) in fields {
                merged.entry(key).or_insert(field);
            }
            Some(())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::yaml;

    fn values(bytes: &[u8]) -> Vec<Value> {
        read(&decode(bytes).unwrap()).unwrap().into_iter().map(|document| document.value).collect()
    }

    #[test]
    fn every_way_of_saving_a_file_reads_the_same() {
        let text = "a: é\nb: |\n  x\n  y\n---\nc: 1\n";
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        let variants = [
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
            format!("---\n# note\n---\n{text}...\n---\n").into_bytes(),
            text.replace("c:", "\u{feff}c:").into_bytes(),
            utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
            utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
            text.replace('\n', "\r").into_bytes(),
            b"{\n\t\"a\": \"\\u00e9\", \"b\": \"x\\ny\\n\"}\n{\"c\": 1}".to_vec(),
        ];
        for variant in variants {
            assert_eq!(values(&variant), [json!({ "a": "é", "b": "x\ny\n" }), json!({ "c": 1 })]);
        }
    }

    #[test]
    fn json_has_its_own_escapes_and_its_lines() {
        let documents = read("{\"a\": \"\\ud83d\\ude00\\/\"}{\"b\": 1}\n{\n\"c\": 1}").unwrap();
        assert_eq!((&documents[0].value, documents.len(), documents[2].line("/c")), (&json!({ "a": "😀/" }), 3, 3));
    }

    #[test]
    fn explicit_keys_win_over_merged_ones() {
        let value = yaml("a: &a {k: 1, l: 1}\nb: &b {k: 2, m: 2}\nc: {l: 3, <<: [*a, *b]}");
        assert_eq!(value["c"], json!({ "k": 1, "l": 3, "m": 2 }));
    }

    #[test]
    fn the_last_of_a_repeated_key_counts() {
        let document = read("a: 1\na: 2").unwrap().remove(0);
        assert_eq!((document.value, document.repeated_keys), (json!({ "a": 2 }), vec![("a".into(), 2)]));
    }

    #[test]
    fn a_field_knows_its_line() {
        let document = read("# note\n---\na:\n  - b: 1\n    c/d: 2\n").unwrap().remove(0);
        assert_eq!(["", "/a/0", "/a/0/c~1d", "/a/0/absent"].map(|pointer| document.line(pointer)), [3, 4, 5, 4]);
    }

    #[test]
    fn what_cannot_be_read_gives_its_line_and_cause() {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
        let bomb = format!("a0: &a0 lol\n{}", (1..12).map(level).collect::<String>());
        let deep = format!("a: {}{}", "[".repeat(200), "]".repeat(200));
        let cases = [
            ("a: 1\nb: .inf", 2, "quote it"),
            ("a:\u{a0}1\nb: 2", 2, "line 1 has a no-break space"),
            (&bomb, 7, "4 MiB"),
            (&deep, 1, "nested"),
        ];
        for (text, line, cause) in cases {
            let error = read(text).unwrap_err();
            assert!(error.line == line && error.problem.contains(cause), "{error:?}");
        }
        assert_eq!(decode(b"a: 1\nb: \xe9").unwrap_err().line, 2);
    }
}
