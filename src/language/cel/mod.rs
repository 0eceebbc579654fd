//! The Common Expression Language, as a function of its inputs and under a budget.
//!
//! ```text
//! lex → parse → evaluate, which calls functions/        check, references and outline only read the tree
//! ```

mod ast;
mod budget;
mod check;
mod evaluate;
mod functions;
mod json;
mod lex;
mod macros;
mod operators;
mod outline;
mod parse;
mod references;
#[cfg(test)]
mod tests;
mod types;
mod value;

use serde_json::Value;

use ast::Expr;
use evaluate::Evaluator;
use json::Doubles;

use super::{Shape, Shapes};
use crate::object::Tracked;

pub use budget::{Budget, OwnerBudget};
pub use json::list_of;
pub use outline::{CallSite, Outline, VariableSite};
pub use references::Reference;
pub use types::Type;

/// Looks a variable up.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<Variable<'a>>;

pub struct Variable<'a> {
    pub value: Tracked<&'a Value>,
    /// The same value with a double wherever a schema says `number`, if that makes a difference.
    pub with_doubles: Option<&'a Value>,
}

impl<'a> From<Tracked<&'a Value>> for Variable<'a> {
    fn from(value: Tracked<&'a Value>) -> Self {
        Self { value, with_doubles: None }
    }
}

/// No fault quotes a value, since any may come from a Secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    /// A field, key or item that may yet come to be.
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Invalid(String),
    #[error("it is over the budget of {0}")]
    OverBudget(&'static str),
}

impl Fault {
    fn invalid(cause: impl Into<String>) -> Self {
        Self::Invalid(cause.into())
    }

    fn at(self, offset: usize) -> Located {
        Located { fault: self, offset }
    }
}

/// A fault, and the byte of the expression at which it is.
#[derive(Debug)]
struct Located {
    fault: Fault,
    offset: usize,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{place}: {fault}")]
pub struct CelError {
    pub fault: Fault,
    place: String,
    /// Where something is missing: the variable that it was looked for in, and the first field after that.
    missing_from: Option<Box<(String, String)>>,
}

impl CelError {
    pub fn is_missing(&self) -> bool {
        matches!(self.fault, Fault::Missing(_))
    }

    /// If something is missing within this variable, the first field on the way to it. That is empty if it is computed.
    pub fn missing_from(&self, variable: &str) -> Option<&str> {
        self.missing_from.as_deref().filter(|(root, _)| root == variable).map(|(_, field)| &**field)
    }
}

/// An expression, compiled. One that does not parse fails when it is evaluated, and `diagnostic` says why sooner.
#[derive(Clone, Debug)]
pub struct Expression {
    source: Box<str>,
    tree: Result<Expr, CelError>,
}

impl Expression {
    pub fn new(source: &str) -> Self {
        let tree = lex::tokens(source, false).and_then(|(tokens, _)| parse::parse(tokens));
        Self { source: source.into(), tree: tree.map_err(|error| explain(source, error)) }
    }

    /// The expression that `text` starts with, and what follows the brace that closes it.
    pub fn until_brace(text: &str) -> (Self, &str) {
        match lex::tokens(text, true) {
            Ok((_, end)) => (Self::new(&text[..end]), &text[end + 1..]),
            Err(error) => (Self { source: text.into(), tree: Err(explain(text, error)) }, ""),
        }
    }

    /// Evaluates to JSON. An empty optional gives no value.
    pub fn evaluate(&self, variables: Variables, budget: &mut Budget) -> Result<Tracked<Option<Value>>, CelError> {
        self.to_json(variables, Doubles::Rounded, budget)
    }

    /// Evaluates to JSON in which a double that has no fraction stays a double.
    pub fn evaluate_with_doubles(&self, variables: Variables, budget: &mut Budget) -> Result<Option<Value>, CelError> {
        Ok(self.to_json(variables, Doubles::Kept, budget)?.into_parts().0)
    }

    fn to_json(
        &self,
        variables: Variables,
        doubles: Doubles,
        budget: &mut Budget,
    ) -> Result<Tracked<Option<Value>>, CelError> {
        let tree = self.tree.as_ref().map_err(CelError::clone)?;
        let mut evaluator = Evaluator::new(variables, Doubles::Kept, budget);
        let mut outcome = evaluator.marked(tree);
        let may_take_ints = evaluator.has_read_declared_doubles;
        if may_take_ints && outcome.is_err() {
            // Expressions that were written for Platen 0.2 rely on a `number` without a fraction being an int.
            outcome = Evaluator::new(variables, Doubles::Rounded, budget).marked(tree).or(outcome);
        }
        let json = outcome.and_then(|value| {
            budget.handle(value.weight()).and_then(|()| json::to_json(&value, doubles)).map_err(|fault| fault.at(0))
        });
        json.map_err(|error| {
            let is_missing = matches!(error.fault, Fault::Missing(_));
            let missing_from = is_missing.then(|| references::source_of_member(tree, error.offset)).flatten();
            CelError { missing_from: missing_from.map(Box::new), ..explain(&self.source, error) }
        })
    }

    /// Whether a condition holds is never secret.
    pub fn holds(&self, variables: Variables, budget: &mut Budget) -> Result<bool, CelError> {
        let (value, _) = self.evaluate(variables, budget)?.into_parts();
        value.and_then(|value| value.as_bool()).ok_or_else(|| self.error("it has to give true or false"))
    }

    /// What is wrong with it, whatever values these variables have.
    pub fn diagnostic(&self, variables: &[&str]) -> Option<CelError> {
        match &self.tree {
            Ok(tree) => references::first_unknown(tree, variables).map(|error| explain(&self.source, error)),
            Err(error) => Some(error.clone()),
        }
    }

    /// The variables that it reads, each as far down as it names fields.
    pub fn references(&self) -> Vec<Reference<'_>> {
        self.tree.as_ref().map(references::references).unwrap_or_default()
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.references().iter().any(|reference| reference.names[0] == variable)
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// The shape of its value, and all that is sure to go wrong where the variables have these shapes.
    pub fn check(&self, variables: Shapes) -> (Shape, Vec<String>) {
        self.tree.as_ref().map(|tree| check::check(tree, variables)).unwrap_or_default()
    }

    /// Where its variables and its calls stand in its source.
    pub fn outline(&self) -> Result<Outline, CelError> {
        Ok(Outline::of(&self.source, self.tree.as_ref().map_err(CelError::clone)?))
    }

    /// Whether it reads as the `1` of `${1}` or the `HOME` of `${HOME:-/root}` does in a script.
    pub fn is_like_a_shell_variable(&self) -> bool {
        let name = self.source.split([':', '#', '%']).next().unwrap_or_default();
        let is_plain = name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_' || c == '@');
        is_plain && (self.tree.is_err() || name.len() == self.source.len())
    }

    /// The error for a value that the caller cannot use.
    pub fn error(&self, cause: &str) -> CelError {
        explain(&self.source, Fault::invalid(cause).at(0))
    }
}

fn explain(source: &str, Located { fault, offset }: Located) -> CelError {
    const SHOWN: usize = 60;
    let before = &source[..source.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let column = before[start..].chars().count();
    let line = source[start..].lines().next().unwrap_or_default();
    let excerpt: String = line.chars().skip(column.saturating_sub(SHOWN)).take(2 * SHOWN).collect();
    let row = if start == 0 { String::new() } else { format!("line {}, ", before.matches('\n').count() + 1) };
    CelError { fault, missing_from: None, place: format!("{row}column {} of [{}]", column + 1, excerpt.trim_end()) }
}
