//! One row in the table of functions: a name, a signature, and what computes it.

use super::call::Call;
use crate::language::Shape;
use crate::language::cel::Fault;
use crate::language::cel::types::Type;
use crate::language::cel::value::Val;

pub type Implementation = fn(&mut Call) -> Result<Val, Fault>;

#[derive(Debug)]
pub struct Overload {
    pub name: &'static str,
    pub style: CallStyle,
    /// A method has its receiver first.
    pub parameters: &'static [Type],
    /// The type of any number of further arguments, if it takes them.
    pub variadic: Option<Type>,
    pub result: Type,
    pub implementation: Implementation,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallStyle {
    /// It is called as `name(a, b)`.
    Function,
    /// It is called as `a.name(b)`.
    Method,
    Either,
}

pub const fn function(
    name: &'static str,
    parameters: &'static [Type],
    result: Type,
    implementation: Implementation,
) -> Overload {
    Overload { name, style: CallStyle::Function, parameters, variadic: None, result, implementation }
}

pub const fn method(
    name: &'static str,
    parameters: &'static [Type],
    result: Type,
    implementation: Implementation,
) -> Overload {
    Overload { style: CallStyle::Method, ..function(name, parameters, result, implementation) }
}

pub const fn either(
    name: &'static str,
    parameters: &'static [Type],
    result: Type,
    implementation: Implementation,
) -> Overload {
    Overload { style: CallStyle::Either, ..function(name, parameters, result, implementation) }
}

impl Overload {
    pub const fn with_more(self, further: Type) -> Self {
        Self { variadic: Some(further), ..self }
    }

    pub fn accepts(&self, arguments: &[Val]) -> bool {
        self.takes(arguments, |parameter, argument| parameter.includes(argument))
    }

    pub fn may_accept(&self, arguments: &[Shape]) -> bool {
        self.takes(arguments, |parameter, argument| argument.may_be(parameter))
    }

    fn takes<T>(&self, arguments: &[T], fits: impl Fn(Type, &T) -> bool) -> bool {
        let Some((named, further)) = arguments.split_at_checked(self.parameters.len()) else { return false };
        self.parameters.iter().zip(named).all(|(parameter, argument)| fits(*parameter, argument))
            && further.iter().all(|argument| self.variadic.is_some_and(|parameter| fits(parameter, argument)))
    }
}
