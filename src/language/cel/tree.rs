//! An expression as it is compiled.

use super::macros::Macro;
use super::operators::Operator;
use super::value::Val;

#[derive(Clone, Debug)]
pub struct Node {
    pub form: Box<Form>,
    pub offset: usize,
    /// The parser keeps it small, so that no walk can overflow the stack.
    pub height: usize,
}

#[derive(Clone, Debug)]
pub enum Form {
    Literal(Val),
    Name(Box<str>),
    /// `of.key`, `of[key]`, and with a `?` their optional forms.
    Member {
        of: Node,
        key: Node,
        is_optional: bool,
    },
    Has {
        of: Node,
        key: Node,
    },
    /// Each item with whether it is optional.
    List(Vec<(Node, bool)>),
    Map(Vec<(Node, Node, bool)>),
    Not(Node),
    Negate(Node),
    Binary(Operator, Node, Node),
    /// `||` stops at true, and `&&` at false.
    Logic {
        stops_at: bool,
        left: Node,
        right: Node,
    },
    Conditional {
        condition: Node,
        then: Node,
        otherwise: Node,
    },
    /// A method has its receiver first.
    Call {
        function: &'static str,
        arguments: Vec<Node>,
    },
    /// It fails only if it is reached, as in other implementations. `mistake` finds it sooner.
    UnknownCall {
        name: Box<str>,
        is_method: bool,
    },
    /// `names` are bound within `bodies`.
    Macro {
        kind: Macro,
        subject: Node,
        names: Vec<Box<str>>,
        bodies: Vec<Node>,
    },
}

impl Form {
    pub fn children(&self) -> Vec<&Node> {
        match self {
            Self::Literal(_) | Self::Name(_) | Self::UnknownCall { .. } => Vec::new(),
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

impl Node {
    pub fn as_name(&self) -> Option<&str> {
        if let Form::Name(name) = &*self.form { Some(name) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Form::Literal(Val::Text(text)) = &*self.form { Some(text) } else { None }
    }
}
