//! Regular expressions, which never backtrack.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};

use super::overload::{Overload, either, function, method};
use super::re2::Translation;
use super::{Budget, Call, Fault, Val, not_a};
use crate::language::cel::types::Type::{Bool, Int, List, Optional, Text};

pub const OVERLOADS: &[Overload] = &[
    either("matches", &[Text, Text], Bool, matches),
    method("find", &[Text, Text], Text, find),
    method("findAll", &[Text, Text], List, find_all),
    method("findAll", &[Text, Text, Int], List, find_all),
    function("regex.replace", &[Text, Text, Text], Text, replace),
    function("regex.replace", &[Text, Text, Text, Int], Text, replace),
    function("regex.extract", &[Text, Text], Optional, |call| Val::optional(extract(call, 1)?.pop())),
    function("regex.extractAll", &[Text, Text], List, |call| Val::list(extract(call, usize::MAX)?)),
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

/// The first `most` matches, or of each its one group, where that is not empty.
fn extract(call: &mut Call, most: usize) -> Result<Vec<Val>, Fault> {
    let (text, pattern) = pay_for_search(call)?;
    let group = pattern.regex.captures_len() - 1;
    if group > 1 {
        return Err(Fault::invalid("the pattern may have at most one group"));
    }
    let mut all = Vec::new();
    for found in pattern.regex.captures_iter(text).take(most) {
        call.budget.handle(text.len() - found.get_match().start())?;
        all.extend(found.get(group).filter(|part| group == 0 || !part.is_empty()).map(|part| Val::text(part.as_str())));
    }
    Ok(all)
}

/// In the replacement, `\1` is the first group and `\\` a backslash.
fn replace(call: &mut Call) -> Result<Val, Fault> {
    let (text, pattern) = pay_for_search(call)?;
    let replacement = call.text(2)?;
    let mut result = String::new();
    let mut end = 0;
    for found in pattern.regex.captures_iter(text).take(call.limit(3)?) {
        let whole = found.get_match();
        let groups = replacement.matches('\\').count();
        call.budget.handle(text.len() - whole.start() + replacement.len() + groups.saturating_mul(whole.len()))?;
        result.push_str(&text[end..whole.start()]);
        end = whole.end();
        let mut rest = replacement;
        while let Some((before, after)) = rest.split_once('\\') {
            result.push_str(before);
            match after.chars().next().map(|c| (c, c.to_digit(10))) {
                Some(('\\', _)) => result.push('\\'),
                Some((_, Some(group))) if (group as usize) < found.len() => {
                    result.push_str(found.get(group as usize).map_or("", |part| part.as_str()));
                }
                _ => return Err(Fault::invalid("in a replacement, a backslash needs the number of a group after it")),
            }
            rest = &after[1..];
        }
        result.push_str(rest);
    }
    Ok(Val::text(result + &text[end..]))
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
