//! What is wrong with an expression or a schema, whoever the owner is.

use crate::language::{Expression, VariableScope};

pub const ESCAPE_ADVICE: &str = "for a plain ${, as in a script, write $${";

/// An expression, and where it stands in its blueprint or template.
pub struct FieldExpression<'a> {
    /// A JSON pointer.
    pub field: String,
    pub scope: VariableScope,
    pub expression: &'a Expression,
}

/// What is wrong at a field, whoever the owner is.
#[derive(Clone, Debug, thiserror::Error)]
#[error("at {field}: {cause}")]
pub struct Diagnostic {
    pub field: String,
    pub cause: String,
    pub advice: &'static str,
}

impl Diagnostic {
    pub(super) fn in_schema(list: &str, (field, cause): (String, String)) -> Self {
        Self {
            field: format!("{list}{field}"),
            cause,
            advice: "write it as in a CRD, such as {type: integer, maximum: 20}",
        }
    }
}

impl FieldExpression<'_> {
    pub fn diagnostic(self) -> Option<Diagnostic> {
        Some(Diagnostic {
            cause: self.expression.diagnostic(&self.scope.variables())?.to_string(),
            field: self.field,
            advice: if self.expression.is_like_a_shell_variable() {
                ESCAPE_ADVICE
            } else {
                "platen eval tries an expression out"
            },
        })
    }
}

/// The JSON pointer of one of the `outputs` at `parent`.
pub fn output_field(parent: &str, name: &str) -> String {
    format!("{parent}/outputs/{}", json_patch::jsonptr::Token::new(name).encoded())
}
