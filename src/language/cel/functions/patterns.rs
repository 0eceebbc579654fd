//! Regular expressions, which never backtrack.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};

use super::Val::{self, *};
use super::re2::Translation;
use super::strings::limit;
use super::{Budget, Fault, Library, not_a};

pub const LIBRARY: Library = Library { functions: &["matches"], methods: &["find", "findAll", "matches"], overloads };

/// The size that a compiled pattern may have; the price of searching a byte, since at worst the time of a search is
/// the product of the two lengths; and the steps that compiling costs.
const TIERS: [(usize, usize, usize); 2] = [(16 << 10, 32, 1000), (512 << 10, 1024, 20_000)];
const STEPS_FOR_A_BYTE: usize = 8;
const STEPS_FOR_A_UNICODE_CLASS: usize = 500;
const FOLDED_IN_A_STEP: usize = 8;

#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    price: usize,
}

impl Pattern {
    /// All of the work is paid for before it is done.
    pub fn new(source: &str, budget: &mut Budget) -> Result<Arc<Self>, Fault> {
        budget.step(source.len() * STEPS_FOR_A_BYTE)?;
        let translation = Translation::of(source);
        let to_parse =
            translation.unicode_classes * STEPS_FOR_A_UNICODE_CLASS + translation.folded() / FOLDED_IN_A_STEP;
        // Released versions also took what only the regex crate reads, such as `[\w--\d]`.
        for pattern in [&translation.pattern, source] {
            for (size, price, to_compile) in TIERS {
                budget.step(to_parse + to_compile)?;
                match RegexBuilder::new(pattern).size_limit(size).build() {
                    Ok(regex) => return Ok(Arc::new(Self { regex, price })),
                    Err(regex::Error::CompiledTooBig(_)) => {}
                    Err(_) => break,
                }
            }
        }
        Err(not_a("a regular expression, or is too large a one"))
    }
}

fn overloads(name: &str, arguments: &[Val], budget: &mut Budget) -> Result<Option<Val>, Fault> {
    let (true, [Text(text), pattern, rest @ ..]) = (LIBRARY.methods.contains(&name), arguments) else {
        return Ok(None);
    };
    let pattern = match pattern {
        Val::Pattern(compiled) => compiled.clone(),
        Text(source) => self::Pattern::new(source, budget)?,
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
