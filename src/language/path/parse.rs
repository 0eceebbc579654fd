//! Parses kubectl's dialect of JSONPath.

use serde_json::Value;

use super::{Comparison, Filter, Operand, Segment};

const MAX_LENGTH: usize = 2048;
const MAX_FILTER_NESTING: usize = 8;

type Parsed<T> = Result<T, String>;

pub fn segments(text: &str) -> Parsed<Vec<Segment>> {
    if text.len() > MAX_LENGTH {
        return Err(format!("it is longer than the limit of {MAX_LENGTH} characters"));
    }
    let text = text.trim();
    let text = text.strip_prefix('{').map_or(text, |inner| inner.strip_suffix('}').unwrap_or(inner)).trim();
    if text.is_empty() {
        return Err("it is empty".into());
    }
    let mut parser = Parser { rest: text, nesting: 0 };
    let mut segments = Vec::new();
    if !(parser.eat("$") || parser.eat("@") || parser.rest.starts_with(['.', '['])) {
        segments.push(parser.name().ok_or_else(|| parser.expected("a name"))?);
    }
    segments.extend(parser.segments()?);
    if parser.rest.is_empty() { Ok(segments) } else { Err(parser.expected("`.`, `[` or the end")) }
}

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
}

impl Parser<'_> {
    fn segments(&mut self) -> Parsed<Vec<Segment>> {
        let mut segments = Vec::new();
        loop {
            if self.eat("..") {
                segments.push(Segment::Descend);
                segments.extend(self.name());
            } else if self.eat(".") {
                segments.extend(self.name());
            } else if self.eat("[") {
                segments.push(self.bracket()?);
            } else {
                return Ok(segments);
            }
        }
    }

    fn name(&mut self) -> Option<Segment> {
        let in_filter = self.nesting > 0;
        let ends = |c: char| c.is_whitespace() || ".,[]$@{}()".contains(c) || (in_filter && "=!<>".contains(c));
        let is_wildcard = self.rest.starts_with('*');
        match self.until(ends) {
            name if name.is_empty() => None,
            name if is_wildcard && name == "*" => Some(Segment::Wildcard),
            name => Some(Segment::Field(name)),
        }
    }

    fn bracket(&mut self) -> Parsed<Segment> {
        self.skip_spaces();
        let segment = if self.eat("?(") {
            Segment::Filter(Box::new(self.filter()?))
        } else {
            let mut choices = vec![self.choice()?];
            while self.eat_spaced(",") {
                choices.push(self.choice()?);
            }
            if choices.len() == 1 { choices.remove(0) } else { Segment::Union(choices) }
        };
        if self.eat_spaced("]") { Ok(segment) } else { Err(self.expected("`]`")) }
    }

    fn choice(&mut self) -> Parsed<Segment> {
        if self.eat_spaced("*") {
            return Ok(Segment::Wildcard);
        }
        let opened = self.rest;
        if let Some(key) = self.quoted()? {
            let mut inner = Self { rest: &opened[1..opened.len() - self.rest.len() - 1], nesting: 0 };
            let mut names = vec![Segment::Field(inner.until(|c| c == '.'))];
            while inner.eat(".") {
                names.push(Segment::Field(inner.until(|c| c == '.')));
            }
            return Ok(if names.len() == 1 { Segment::Field(key) } else { Segment::KeyOrPath(key, names) });
        }
        let start = self.integer();
        if !self.eat_spaced(":") {
            return start.map(Segment::Index).ok_or_else(|| self.expected("an index, a quoted key, `*` or `?(`"));
        }
        let end = self.integer();
        let stride = if self.eat_spaced(":") { self.integer().unwrap_or(1) } else { 1 };
        let stride = usize::try_from(stride).ok().filter(|stride| *stride > 0);
        Ok(Segment::Slice { start, end, stride: stride.ok_or("a slice's segment must be above zero")? })
    }

    fn filter(&mut self) -> Parsed<Filter> {
        const COMPARISONS: [(&str, Comparison); 6] = [
            ("==", Comparison::Equal),
            ("!=", Comparison::NotEqual),
            ("<=", Comparison::LessOrEqual),
            (">=", Comparison::GreaterOrEqual),
            ("<", Comparison::Less),
            (">", Comparison::Greater),
        ];
        self.nesting += 1;
        if self.nesting > MAX_FILTER_NESTING {
            return Err(format!("filters are nested deeper than the limit of {MAX_FILTER_NESTING}"));
        }
        let left = self.operand()?;
        let test = match COMPARISONS.into_iter().find(|(symbol, _)| self.eat_spaced(symbol)) {
            Some((_, comparison)) => Some((comparison, self.operand()?)),
            None => None,
        };
        self.nesting -= 1;
        if self.eat_spaced(")") { Ok(Filter { left, test }) } else { Err(self.expected("a comparison or `)`")) }
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if self.eat_spaced("@") || self.rest.starts_with('.') {
            return self.segments().map(Operand::Relative);
        }
        if let Some(text) = self.quoted()? {
            return Ok(Operand::Literal(text.into()));
        }
        let length = self.rest.find(|c: char| c.is_whitespace() || ")=!<>".contains(c)).unwrap_or(self.rest.len());
        match serde_json::from_str(&self.rest[..length]) {
            Ok(literal @ (Value::Bool(_) | Value::Number(_))) => {
                self.rest = &self.rest[length..];
                Ok(Operand::Literal(literal))
            }
            _ => Err(self.expected("`@`, quoted text, a number, `true` or `false`")),
        }
    }

    fn quoted(&mut self) -> Parsed<Option<String>> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let text = self.until(|c| quote.contains(c));
        if self.eat(quote) { Ok(Some(text)) } else { Err(self.expected("a closing quote")) }
    }

    fn integer(&mut self) -> Option<i64> {
        self.skip_spaces();
        let length = self.rest.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(self.rest.len());
        let number = self.rest[..length].parse().ok()?;
        self.rest = &self.rest[length..];
        Some(number)
    }

    /// Takes text up to the first character that `ends` it. A backslash makes the next one ordinary.
    fn until(&mut self, ends: impl Fn(char) -> bool) -> String {
        let mut text = String::new();
        let mut chars = self.rest.chars();
        while let Some(c) = chars.next().filter(|c| !ends(*c)) {
            text.extend(if c == '\\' { chars.next() } else { Some(c) });
            self.rest = chars.as_str();
        }
        text
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn eat_spaced(&mut self, token: &str) -> bool {
        self.skip_spaces();
        self.eat(token)
    }

    fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start();
    }

    fn expected(&self, what: &str) -> String {
        match &self.rest[..self.rest.floor_char_boundary(20)] {
            "" => format!("expected {what} at the end"),
            found => format!("expected {what} at `{found}`"),
        }
    }
}
