//! Regular expressions, which never backtrack.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};

use super::overload::{Overload, either, method};
use super::re2::Translation;
use super::{Budget, Call, Fault, Val, not_a};
use crate::language::cel::types::Type::{Bool, Int, List, Text};

pub const OVERLOADS: &[Overload] = &[
    either("matches", &[Text, Text], Bool, matches),
    method("find", &[Text, Text], Text, find),
    method("findAll", &[Text, Text], List, find_all),
    method("findAll", &[Text, Text, Int], List, find_all),
];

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

fn matches(call: &mut Call) -> Result<Val, Fault> {
    let (text, pattern) = pay_for_search(call)?;
    Ok(Val::Bool(pattern.regex.is_match(text)))
}

fn find(call: &mut Call) -> Result<Val, Fault> {
    let (text, pattern) = pay_for_search(call)?;
    Ok(Val::text(pattern.regex.find(text).map_or("", |found| found.as_str())))
}

fn find_all(call: &mut Call) -> Result<Val, Fault> {
    let (text, pattern) = pay_for_search(call)?;
    let mut all = Vec::new();
    for found in pattern.regex.find_iter(text).take(call.limit(2)?) {
        // Each search may read to the end.
        call.budget.handle(text.len() - found.start())?;
        all.push(Val::text(found.as_str()));
    }
    Val::list(all)
}

/// Returns the text and the pattern. A literal pattern was compiled with its expression.
fn pay_for_search<'a>(call: &mut Call<'a>) -> Result<(&'a str, Arc<Pattern>), Fault> {
    let text = call.text(0)?;
    let pattern = match call.value(1)? {
        Val::Pattern(compiled) => compiled.clone(),
        _ => Pattern::new(call.text(1)?, call.budget)?,
    };
    call.budget.handle(text.len().saturating_mul(pattern.price))?;
    Ok((text, pattern))
}
