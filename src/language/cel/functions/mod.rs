//! CEL's functions, as one table of overloads. Each library has its rows in a file of its own.
//!
//! The parser finds a function by its name, and the evaluator picks the overload whose signature fits the arguments.

mod call;
mod collections;
mod conversions;
mod encoding;
mod format;
mod kubernetes;
mod math;
mod named_formats;
mod network;
mod overload;
mod patterns;
mod random;
mod re2;
mod strings;
pub mod time;
mod urls;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use call::Call;
use overload::{CallStyle, Overload};

use super::value::{MAP_BYTES, Val};
use super::{Budget, Fault, macros};
use crate::language::{Shape, Type};

pub use named_formats::NamedFormat;
pub use patterns::Pattern;
pub use urls::Url;

static LIBRARIES: [&[Overload]; 13] = [
    conversions::OVERLOADS,
    strings::OVERLOADS,
    collections::OVERLOADS,
    encoding::OVERLOADS,
    format::OVERLOADS,
    patterns::OVERLOADS,
    math::OVERLOADS,
    time::OVERLOADS,
    kubernetes::OVERLOADS,
    urls::OVERLOADS,
    network::OVERLOADS,
    named_formats::OVERLOADS,
    random::OVERLOADS,
];

/// These do not look into their arguments' items, which may therefore be heavy, or secret.
const SHALLOW: [&str; 6] = ["dyn", "type", "hasValue", "value", "optional.of", "size"];

static FUNCTIONS: LazyLock<BTreeMap<&str, Function>> = LazyLock::new(|| {
    let mut functions = BTreeMap::new();
    for overload in LIBRARIES.into_iter().flatten() {
        let name = overload.name;
        let new = || Function { name, overloads: Vec::new(), is_shallow: SHALLOW.contains(&name) };
        functions.entry(name).or_insert_with(new).overloads.push(overload);
    }
    functions
});

/// All overloads of one name. Of those that fit a call, the first in the table is taken.
#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    overloads: Vec<&'static Overload>,
    is_shallow: bool,
}

impl Function {
    /// Whether the result depends on what the items of the arguments are.
    pub fn looks_into_arguments(&self) -> bool {
        self.name != "merge" && !self.is_shallow
    }

    pub fn call(&self, arguments: &[Val], budget: &mut Budget) -> Result<Val, Fault> {
        let is_charged = !self.is_shallow || matches!(arguments, [Val::Text(_)]);
        if is_charged {
            for argument in arguments {
                budget.handle(argument.weight())?;
            }
        }
        let Some(overload) = self.overloads.iter().find(|overload| overload.accepts(arguments)) else {
            return Err(no_overload(self.name, arguments));
        };
        let result = (overload.implementation)(&mut Call { name: self.name, arguments, budget })?;
        debug_assert!(overload.result.includes(&result), "[{}] gave a {}", self.name, result.type_name());
        if is_charged {
            budget.handle(result.weight() + if let Val::Map(_) = result { MAP_BYTES } else { 0 })?;
        }
        Ok(result)
    }

    /// The type of each result that it may give for arguments of these shapes.
    pub fn results_for(&self, arguments: &[Shape]) -> impl Iterator<Item = Type> {
        self.overloads.iter().filter(|overload| overload.may_accept(arguments)).map(|overload| overload.result)
    }

    fn can_be_called(&self, as_method: bool) -> bool {
        let other_style = if as_method { CallStyle::Function } else { CallStyle::Method };
        self.overloads.iter().any(|overload| overload.style != other_style)
    }
}

pub fn find(name: &str, is_method: bool) -> Option<&'static Function> {
    FUNCTIONS.get(name).filter(|function| function.can_be_called(is_method))
}

/// The names of the functions or of the methods, and then those of the macros.
pub fn names(is_method: bool) -> impl Iterator<Item = &'static str> {
    let of_macros = if is_method { macros::METHODS.map(|(name, ..)| name).to_vec() } else { vec!["has", "cel.bind"] };
    let functions = FUNCTIONS.values().filter(move |function| function.can_be_called(is_method));
    functions.map(|function| function.name).chain(of_macros)
}

pub fn is_method(name: &str) -> bool {
    names(true).any(|known| known == name)
}

pub fn is_package(name: &str) -> bool {
    names(false).any(|known| known.split_once('.').is_some_and(|(package, _)| package == name))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::cel::types::Type;

    fn call(name: &str, arguments: &[Val]) -> Val {
        FUNCTIONS[name].call(arguments, &mut Budget::default()).unwrap()
    }

    /// Values of the type, among which every function finds some that it takes.
    fn samples(of: Type) -> Vec<Val> {
        let list = |item| Val::list([item]).unwrap();
        match of {
            Type::Ip => vec![call("ip", &[Val::text("10.0.0.1")])],
            Type::Cidr => vec![call("cidr", &[Val::text("10.0.0.0/8")])],
            Type::Format => vec![call("format.uuid", &[])],
            Type::Bool => vec![Val::Bool(true)],
            Type::Int => vec![Val::Int(0), Val::Int(1)],
            Type::Uint => vec![Val::Uint(1)],
            Type::Double | Type::Number | Type::Dyn => vec![Val::Double(1.5)],
            Type::Text => {
                ["1", "1h", "AA==", "1.2.3", "/path", "UTC", "2026-01-01T00:00:00Z", "00", "10.0.0.1", "10.0.0.0/8"]
                    .map(Val::text)
                    .into()
            }
            Type::Bytes => vec![Val::Bytes([b'a'].into())],
            Type::List => vec![list(Val::Int(1)), list(Val::text("a")), list(Val::Optional(None))],
            Type::Map => vec![call("json.decode", &[Val::text("{}")])],
            Type::Optional => vec![call("optional.of", &[Val::Int(1)])],
            Type::Timestamp => vec![Val::Timestamp(0)],
            Type::Duration => vec![Val::Duration(0)],
            Type::Meta => vec![Val::Type("int")],
            Type::Quantity => vec![call("quantity", &[Val::text("1")])],
            Type::Url => vec![call("url", &[Val::text("/path")])],
            Type::Semver => vec![call("semver", &[Val::text("1.2.3")])],
        }
    }

    #[test]
    fn each_overload_takes_and_gives_what_its_signature_says() {
        for overload in LIBRARIES.into_iter().flatten() {
            let mut calls = vec![Vec::new()];
            for parameter in overload.parameters.iter().chain(&overload.variadic) {
                let extended = |start: &Vec<Val>| {
                    Vec::from_iter(samples(*parameter).into_iter().map(|next| [&start[..], &[next]].concat()))
                };
                calls = calls.iter().flat_map(extended).collect();
            }
            let mut results = Vec::new();
            for arguments in &calls {
                let chosen = FUNCTIONS[overload.name].overloads.iter().find(|other| other.accepts(arguments));
                assert!(
                    chosen.is_some_and(|chosen| chosen.parameters == overload.parameters),
                    "{overload:?} is shadowed"
                );
                let mut call = Call { name: overload.name, arguments, budget: &mut Budget::default() };
                results.extend((overload.implementation)(&mut call));
            }
            assert!(!results.is_empty(), "{overload:?} fails for every sample");
            assert!(results.iter().all(|result| overload.result.includes(result)), "{overload:?} gives {results:?}");
        }
    }
}
