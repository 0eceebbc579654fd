//! The Common Expression Language, as a function of its inputs and under a budget.
//!
//! ```text
//! lex → parse → evaluate, which calls functions/        references reads the tree without evaluating it
//! ```

mod budget;
mod evaluate;
mod functions;
mod lex;
mod macros;
mod operators;
mod parse;
mod references;
#[cfg(test)]
mod tests;
mod tree;
mod value;

use serde_json::Value;

pub use budget::Budget;
pub use references::Reference;
use tree::Node;
pub use value::CONCEALED;

/// Looks a variable up.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<&'a Value>;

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
    /// The result depends on a concealed value.
    #[error("it is made from a Secret")]
    Concealed,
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
}

impl CelError {
    pub fn is_missing(&self) -> bool {
        matches!(self.fault, Fault::Missing(_))
    }
}

/// An expression, compiled. One that does not parse fails when it is evaluated, and `mistake` says why sooner.
#[derive(Clone, Debug)]
pub struct Expression {
    source: Box<str>,
    tree: Result<Node, CelError>,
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

    /// As JSON. `None` for an empty optional.
    pub fn evaluate(&self, variables: Variables, budget: &mut Budget) -> Result<Option<Value>, CelError> {
        let tree = self.tree.as_ref().map_err(CelError::clone)?;
        let json = match evaluate::evaluate(tree, variables, budget) {
            Ok(value) => budget.handle(value.weight()).and_then(|()| value.to_optional_json()).map_err(|it| it.at(0)),
            Err(Located { fault: Fault::Concealed, .. }) => Ok(Some(CONCEALED.into())),
            Err(error) => Err(error),
        };
        json.map_err(|error| explain(&self.source, error))
    }

    pub fn holds(&self, variables: Variables) -> Result<bool, CelError> {
        let value = self.evaluate(variables, &mut Budget::default())?;
        value.and_then(|value| value.as_bool()).ok_or_else(|| self.error("it has to give true or false"))
    }

    /// What is wrong with it, whatever values these variables have.
    pub fn mistake(&self, variables: &[&str]) -> Option<CelError> {
        match &self.tree {
            Ok(tree) => references::first_unknown(tree, variables).map(|error| explain(&self.source, error)),
            Err(error) => Some(error.clone()),
        }
    }

    /// The variables that it reads, each as far down as it names fields.
    pub fn references(&self) -> Vec<Reference<'_>> {
        self.tree.as_ref().map(references::references).unwrap_or_default()
    }

    /// For a value that its caller cannot use.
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
    CelError { fault, place: format!("{row}column {} of [{}]", column + 1, excerpt.trim_end()) }
}
