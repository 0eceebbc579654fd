//! The functions, by library. A method takes its receiver as its first argument.

mod collections;
mod conversions;
mod encoding;
mod format;
mod kubernetes;
mod math;
mod patterns;
mod re2;
mod strings;
pub mod time;
mod urls;

pub use patterns::Pattern;
pub use urls::Url;

use super::value::{MAP_BYTES, Val};
use super::{Budget, Fault, macros};

/// `None` where it has no overload of that name for these arguments.
type Overloads = fn(&str, &[Val], &mut Budget) -> Result<Option<Val>, Fault>;

struct Library {
    functions: &'static [&'static str],
    methods: &'static [&'static str],
    overloads: Overloads,
}

const LIBRARIES: [Library; 10] = [
    conversions::LIBRARY,
    strings::LIBRARY,
    collections::LIBRARY,
    encoding::LIBRARY,
    format::LIBRARY,
    patterns::LIBRARY,
    math::LIBRARY,
    time::LIBRARY,
    kubernetes::LIBRARY,
    urls::LIBRARY,
];

/// These do not look into their arguments' items, which may therefore be heavy, or secret.
const SHALLOW: [&str; 6] = ["dyn", "type", "hasValue", "value", "optional.of", "size"];

fn of_libraries(is_method: bool) -> impl Iterator<Item = &'static str> {
    LIBRARIES.iter().flat_map(move |library| if is_method { library.methods } else { library.functions }).copied()
}

pub fn find(name: &str, is_method: bool) -> Option<&'static str> {
    of_libraries(is_method).find(|known| *known == name)
}

/// With those of the macros.
pub fn names(is_method: bool) -> impl Iterator<Item = &'static str> {
    let of_macros = if is_method { macros::METHODS.map(|(name, ..)| name).to_vec() } else { vec!["has", "cel.bind"] };
    of_libraries(is_method).chain(of_macros)
}

pub fn is_method(name: &str) -> bool {
    names(true).any(|known| known == name)
}

pub fn is_package(name: &str) -> bool {
    names(false).any(|known| known.split_once('.').is_some_and(|(package, _)| package == name))
}

/// Whether the function's result depends on what the items of its arguments are.
pub fn looks_into(name: &str) -> bool {
    name != "merge" && !SHALLOW.contains(&name)
}

pub fn call(name: &str, arguments: &[Val], budget: &mut Budget) -> Result<Val, Fault> {
    let is_shallow = SHALLOW.contains(&name) && !matches!(arguments, [Val::Text(_)]);
    if !is_shallow {
        arguments.iter().try_for_each(|argument| budget.handle(argument.weight()))?;
    }
    let result = LIBRARIES.iter().find_map(|library| (library.overloads)(name, arguments, budget).transpose());
    let result = result.unwrap_or_else(|| Err(no_overload(name, arguments)))?;
    if !is_shallow {
        budget.handle(result.weight() + if let Val::Map(_) = result { MAP_BYTES } else { 0 })?;
    }
    Ok(result)
}

pub fn no_overload(name: &str, arguments: &[Val]) -> Fault {
    let types: Vec<_> = arguments.iter().map(Val::type_name).collect();
    Fault::invalid(format!("[{name}] does not take ({})", types.join(", ")))
}

fn not_a(what: &str) -> Fault {
    Fault::invalid(format!("the value is not {what}"))
}

fn out_of_range() -> Fault {
    Fault::invalid("an index is out of range")
}
