//! Which variables an expression has, by where it stands.

use crate::language::Expression;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VariableScope {
    /// A read's `objectName`.
    Read,
    /// A resource's `when` and `forEach.items`.
    Resource,
    /// `forEach.key`.
    Key,
    Template,
    RunTemplate,
    TemplateOutput,
    Health,
    BlueprintOutput,
}

const OF_THE_OWNER: [&str; 3] = ["workload", "deliverable", "params"];
const OF_A_RESOURCE: [&str; 10] =
    ["reads", "inputs", "sources", "source", "images", "image", "configs", "config", "deployment", "labels"];

impl VariableScope {
    pub fn variables(self) -> Vec<&'static str> {
        let of_a_resource = |more: &[&'static str]| [&OF_THE_OWNER[..], &OF_A_RESOURCE, more].concat();
        match self {
            Self::Read => OF_THE_OWNER.into(),
            Self::Resource => of_a_resource(&[]),
            Self::Key => of_a_resource(&["item"]),
            Self::Template => of_a_resource(&["item", "key"]),
            Self::TemplateOutput => of_a_resource(&["item", "key", "self"]),
            Self::RunTemplate => vec!["runnable", "selected"],
            Self::Health => vec!["self"],
            Self::BlueprintOutput => [&OF_THE_OWNER[..], &["reads", "resources"]].concat(),
        }
    }
}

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
            advice: match self.expression.is_like_a_shell_variable() {
                true => "for a plain ${, as in a script, write $${",
                false => "platen eval tries an expression out",
            },
        })
    }
}

/// The JSON pointer of one of the `outputs`.
pub fn output_field(name: &str) -> String {
    format!("/spec/outputs/{}", json_patch::jsonptr::Token::new(name).encoded())
}
