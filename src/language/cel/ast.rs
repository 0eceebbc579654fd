//! An expression as it is compiled.

use super::functions::Function;
use super::macros::Macro;
use super::operators::BinaryOperator;
use super::value::Val;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Box<ExprKind>,
    pub offset: usize,
    /// The parser keeps it small, so that no walk can overflow the stack.
    pub height: usize,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Val),
    Name(Box<str>),
    /// `of.key`, `of[key]`, and with a `?` their optional forms.
    Member {
        of: Expr,
        key: Expr,
        is_optional: bool,
    },
    Has {
        of: Expr,
        key: Expr,
    },
    /// Each item with whether it is optional.
    List(Vec<(Expr, bool)>),
    Map(Vec<(Expr, Expr, bool)>),
    Not(Expr),
    Negate(Expr),
    Binary(BinaryOperator, Expr, Expr),
    /// `||` stops at true, and `&&` at false.
    Logic {
        stops_at: bool,
        left: Expr,
        right: Expr,
    },
    Conditional {
        condition: Expr,
        then: Expr,
        otherwise: Expr,
    },
    /// A method has its receiver first.
    Call {
        function: &'static Function,
        arguments: Vec<Expr>,
    },
    /// It fails only if it is reached, as in other implementations. `diagnostic` finds it sooner.
    UnknownCall {
        name: Box<str>,
        is_method: bool,
        arguments: Vec<Expr>,
    },
    /// `names` are bound within `bodies`.
    Macro {
        kind: Macro,
        subject: Expr,
        names: Vec<Box<str>>,
        bodies: Vec<Expr>,
    },
}

impl ExprKind {
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Literal(_) | Self::Name(_) => Vec::new(),
            Self::UnknownCall { arguments, .. } => arguments.iter().collect(),
            Self::Member { of, key, .. } | Self::Has { of, key } => vec![of, key],
            Self::List(items) => items.iter().map(|(item, _)| item).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(key, value, _)| [key, value]).collect(),
            Self::Not(only) | Self::Negate(only) => vec![only],
            Self::Binary(_, left, right) | Self::Logic { left, right, .. } => vec![left, right],
            Self::Conditional { condition, then, otherwise } => vec![condition, then, otherwise],
            Self::Call { arguments, .. } => arguments.iter().collect(),
            Self::Macro { subject, bodies, .. } => [subject].into_iter().chain(bodies).collect(),
        }
    }
}

impl Expr {
    pub fn as_name(&self) -> Option<&str> {
        if let ExprKind::Name(name) = &*self.kind { Some(name) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let ExprKind::Literal(Val::Text(text)) = &*self.kind { Some(text) } else { None }
    }
}
