//! kubectl's dialect of JSONPath, which predates RFC 9535 and differs from it: the leading `$`, dot
//! and braces are optional, and a name may hold `-`, `/` and escaped dots.

mod evaluate;
mod parse;
#[cfg(test)]
mod tests;

use std::fmt;

use serde_json::Value;

use super::{Shape, Shapes};
use crate::object::{Secrecy, Tracked};

pub use evaluate::Fuel;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PathError {
    #[error("jsonpath returned empty list: {0}")]
    Empty(String),
    #[error("too many results for the query: {0}")]
    TooMany(String),
    #[error("invalid jsonpath [{path}]: {problem}")]
    Syntax { path: String, problem: String },
    #[error("jsonpath [{0}] is too costly: the limit is {max} values visited", max = evaluate::MAX_VISITS)]
    TooCostly(String),
}

/// A parsed path. One that does not parse is kept too, and gives its error wherever it is used.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    text: String,
    segments: Result<Vec<Segment>, PathError>,
}

#[derive(Clone, Debug, PartialEq)]
enum Segment {
    Field(String),
    /// `['a.b']`: the key `a.b` if there is one, else the path `.a.b`, as kubectl has it.
    KeyOrPath(String, Vec<Segment>),
    Index(i64),
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        stride: usize,
    },
    Wildcard,
    /// The value itself and everything below it.
    Descend,
    Union(Vec<Segment>),
    Filter(Box<Filter>),
}

#[derive(Clone, Debug, PartialEq)]
struct Filter {
    left: Operand,
    /// With no comparison, the filter asks whether `left` exists.
    test: Option<(Comparison, Operand)>,
}

#[derive(Clone, Debug, PartialEq)]
enum Operand {
    Literal(Value),
    Relative(Vec<Segment>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Path {
    pub fn parse(text: &str) -> Self {
        const SHOWN: usize = 200;
        let segments = parse::segments(text)
            .map_err(|problem| PathError::Syntax { path: text[..text.floor_char_boundary(SHOWN)].into(), problem });
        Self { text: text.into(), segments }
    }

    pub fn error(&self) -> Option<&PathError> {
        self.segments.as_ref().err()
    }

    /// The name that the path gives at `depth`, if a plain name is what it gives there.
    pub fn field(&self, depth: usize) -> Option<&str> {
        match self.segments.as_ref().ok()?.get(depth)? {
            Segment::Field(name) => Some(name),
            _ => None,
        }
    }

    /// The shape of what a tag selects, and why it can select nothing.
    pub fn check(&self, variables: Shapes) -> (Shape, Option<String>) {
        self.field(0).map(|root| self.check_from(1, root, variables(root), false)).unwrap_or_default()
    }

    /// The same for a path into an object. A path that `is_asked_about` may be for other clusters' fields.
    pub fn check_within(&self, object: Shape, is_asked_about: bool) -> (Shape, Option<String>) {
        self.check_from(0, "self", object, is_asked_about)
    }

    fn check_from(&self, depth: usize, root: &str, mut shape: Shape, is_asked_about: bool) -> (Shape, Option<String>) {
        let mut names = vec![root];
        for segment in self.segments.as_deref().unwrap_or_default().iter().skip(depth) {
            shape = match (segment, &shape) {
                (Segment::Field(name), _) => match shape.field(name, is_asked_about) {
                    Ok(field) => {
                        names.push(name);
                        field
                    }
                    Err(problem) => return (Shape::Dyn, Some(format!("[{}] {problem}", names.join(".")))),
                },
                (Segment::Index(_) | Segment::Filter(_), Shape::List(_)) => shape.element(),
                _ => Shape::Dyn,
            };
        }
        (shape, None)
    }

    /// The one value that the path selects.
    pub fn one<'a>(&self, root: &'a Value) -> Result<&'a Value, PathError> {
        self.one_from(0, root, &Fuel::default())
    }

    /// Reads the one value, with what is secret in it.
    pub fn one_tracked<'a>(&self, root: Tracked<&'a Value>) -> Result<Tracked<&'a Value>, PathError> {
        let (root, secrecy) = root.into_parts();
        Ok(Tracked::new(self.one(root)?, self.secrecy_from(0, secrecy)))
    }

    /// Past its plain names a path may look at anything, so it is secret if anything there is.
    pub(super) fn secrecy_from(&self, depth: usize, secrecy: Secrecy) -> Secrecy {
        let segments = self.segments.as_deref().unwrap_or_default();
        segments.iter().skip(depth).fold(secrecy, |secrecy, segment| match segment {
            _ if secrecy.is_public() => secrecy,
            Segment::Field(name) => secrecy.field(name),
            Segment::Index(index) if let Ok(index) = usize::try_from(*index) => secrecy.item(index),
            _ if secrecy == Secrecy::Values => secrecy,
            _ => Secrecy::Whole,
        })
    }

    /// Reads on from `value`, which is what the first `depth` segments lead to.
    pub(super) fn one_from<'a>(&self, depth: usize, value: &'a Value, fuel: &Fuel) -> Result<&'a Value, PathError> {
        let segments = self.segments.as_ref().map_err(Clone::clone)?;
        let found = evaluate::select(segments.get(depth..).unwrap_or_default(), value, fuel);
        match found.as_deref() {
            Some([only]) => Ok(only),
            Some([]) => Err(PathError::Empty(self.text.clone())),
            Some(_) => Err(PathError::TooMany(self.text.clone())),
            None => Err(PathError::TooCostly(self.text.clone())),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
