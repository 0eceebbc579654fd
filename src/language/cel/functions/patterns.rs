//! Regular expressions, which never backtrack.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};

use super::Val::{self, *};
use super::strings::limit;
use super::{Budget, Fault, Library, not_a};

pub const LIBRARY: Library = Library { functions: &["matches"], methods: &["find", "findAll", "matches"], overloads };

/// The sizes that a compiled pattern may have, each with the price of searching a byte: at worst, the time of
/// a search is the product of the two lengths.
const TIERS: [(usize, usize); 2] = [(16 << 10, 32), (512 << 10, 1024)];
const STEPS_TO_COMPILE: usize = 2000;

#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    price: usize,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Arc<Self>, Fault> {
        let source = with_ascii_classes(source);
        let compile =
            |(size, price)| Some(Self { regex: RegexBuilder::new(&source).size_limit(size).build().ok()?, price });
        TIERS
            .into_iter()
            .find_map(compile)
            .map(Arc::new)
            .ok_or_else(|| not_a("a regular expression, or is too large a one"))
    }
}

/// As they are in RE2.
fn with_ascii_classes(source: &str) -> String {
    let (mut pattern, mut chars) = (String::new(), source.chars());
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        let negation = if escaped.is_some_and(char::is_uppercase) { "^" } else { "" };
        match escaped {
            Some('d' | 'D') => pattern.extend(["[", negation, "0-9]"]),
            Some('w' | 'W') => pattern.extend(["[", negation, "0-9A-Za-z_]"]),
            Some('s' | 'S') => pattern.extend(["[", negation, r"\t\n\f\r ]"]),
            _ => pattern.extend([c].into_iter().chain(escaped)),
        }
    }
    pattern
}

fn overloads(name: &str, arguments: &[Val], budget: &mut Budget) -> Result<Option<Val>, Fault> {
    let (true, [Text(text), pattern, rest @ ..]) = (LIBRARY.methods.contains(&name), arguments) else {
        return Ok(None);
    };
    let pattern = match pattern {
        Val::Pattern(compiled) => compiled.clone(),
        Text(source) => budget.step(STEPS_TO_COMPILE + source.len()).and_then(|()| self::Pattern::new(source))?,
        _ => return Ok(None),
    };
    budget.handle(text.len().saturating_mul(pattern.price))?;
    Ok(Some(match (name, rest) {
        ("matches", []) => Bool(pattern.regex.is_match(text)),
        ("find", []) => Val::text(pattern.regex.find(text).map_or("", |found| found.as_str())),
        ("findAll", _) if let Some(most) = limit(rest) => {
            // Each search may read to the end.
            let found = pattern.regex.find_iter(text).take(most);
            let found =
                found.map(|found| budget.handle(text.len() - found.start()).map(|()| Val::text(found.as_str())));
            Val::list(found.collect::<Result<Vec<_>, _>>()?)?
        }
        _ => return Ok(None),
    }))
}
