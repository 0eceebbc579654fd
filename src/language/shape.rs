//! What is known of a value before there is one. Whatever is not known is `Dyn`, and is never found fault with.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::Type;
use crate::object::{is_a_slip_for, suggest};

/// A literal with more parts than this is taken for any map, so that nesting cannot multiply the work of comparing.
const MAX_WEIGHT: usize = 500;
const MAX_LISTED_FIELDS: usize = 12;

/// Looks the shape of a variable up.
pub type Shapes<'a> = &'a dyn Fn(&str) -> Shape;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Dyn,
    Null,
    /// A value that has no parts.
    Scalar(Type),
    /// An int-or-string, or a quantity.
    TextOrNumber,
    List(Arc<Shape>),
    /// A map with any keys, whose values are alike.
    Map(Arc<Shape>),
    Object(Arc<Fields>),
    Optional(Arc<Shape>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Fields {
    pub known: BTreeMap<String, Shape>,
    pub others: OtherFields,
    /// How many parts it has, if it is written out in an expression. Then each of the fields is surely there.
    literal_weight: Option<usize>,
}

/// Whether an object may have fields beside the known ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherFields {
    Never,
    /// It may, though not one that is a slip for a known one.
    Seldom,
    Any,
}

impl Shape {
    pub const BOOL: Self = Self::Scalar(Type::Bool);
    pub const INT: Self = Self::Scalar(Type::Int);
    pub const TEXT: Self = Self::Scalar(Type::Text);

    pub fn list(item: Self) -> Self {
        Self::List(item.bounded())
    }

    pub fn map(value: Self) -> Self {
        Self::Map(value.bounded())
    }

    pub fn optional(value: Self) -> Self {
        if let Self::Optional(_) = value { value } else { Self::Optional(value.bounded()) }
    }

    pub fn object<K: Into<String>>(fields: impl IntoIterator<Item = (K, Self)>, others: OtherFields) -> Self {
        let known = fields.into_iter().map(|(name, shape)| (name.into(), shape)).collect();
        Self::Object(Fields { known, others, literal_weight: None }.into())
    }

    pub(super) fn literal(known: BTreeMap<String, Self>) -> Self {
        let weight = 1 + known.values().map(Self::weight).sum::<usize>();
        if weight > MAX_WEIGHT {
            return Self::map(Self::Dyn);
        }
        Self::Object(Fields { known, others: OtherFields::Never, literal_weight: Some(weight) }.into())
    }

    /// The shape of this very value, without its parts.
    pub fn of_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::Dyn,
            Value::Bool(_) => Self::BOOL,
            Value::Number(number) if number.is_i64() => Self::INT,
            Value::Number(_) => Self::Scalar(Type::Number),
            Value::String(_) => Self::TEXT,
            Value::Array(_) => Self::list(Self::Dyn),
            Value::Object(_) => Self::map(Self::Dyn),
        }
    }

    pub(super) fn of_type(sort: Type) -> Self {
        match sort {
            Type::Dyn => Self::Dyn,
            Type::List => Self::list(Self::Dyn),
            Type::Map => Self::map(Self::Dyn),
            Type::Optional => Self::optional(Self::Dyn),
            scalar => Self::Scalar(scalar),
        }
    }

    fn weight(&self) -> usize {
        match self {
            Self::List(inner) | Self::Map(inner) | Self::Optional(inner) => 1 + inner.weight(),
            Self::Object(fields) => fields.literal_weight.unwrap_or(1),
            _ => 1,
        }
    }

    fn bounded(self) -> Arc<Self> {
        Arc::new(if self.weight() > MAX_WEIGHT { Self::Dyn } else { self })
    }

    /// The shape that a value has once it is JSON, where an optional is its value.
    pub fn without_optional(&self) -> &Self {
        if let Self::Optional(inner) = self { inner } else { self }
    }

    /// The shape that a value has once it has been JSON, as that of a variable, an output or a loop's item has.
    pub fn as_json(&self) -> Self {
        match self.without_optional() {
            Self::Null => Self::Dyn,
            Self::Scalar(Type::Bool | Type::Int) => self.without_optional().clone(),
            Self::Scalar(sort) if sort.is_numeric() => Self::Scalar(Type::Number),
            Self::Scalar(_) => Self::TEXT,
            Self::List(item) => Self::list(item.as_json()),
            Self::Map(value) => Self::map(value.as_json()),
            Self::Object(fields) if fields.is_literal() => {
                Self::literal(fields.known.iter().map(|(name, field)| (name.clone(), field.as_json())).collect())
            }
            other => other.clone(),
        }
    }

    /// The shape of each item of a list, or of each value of a map.
    pub fn element(&self) -> Self {
        if let Self::List(inner) | Self::Map(inner) = self { Self::clone(inner) } else { Self::Dyn }
    }

    /// Whether a value of this shape may be of this type.
    pub fn may_be(&self, sort: Type) -> bool {
        match self {
            _ if sort == Type::Dyn => true,
            Self::Dyn => true,
            Self::Null => false,
            Self::Scalar(own) if [*own, sort].contains(&Type::Number) => own.is_numeric() && sort.is_numeric(),
            Self::Scalar(own) => *own == sort,
            Self::TextOrNumber => sort == Type::Text || sort.is_numeric(),
            Self::List(_) => sort == Type::List,
            Self::Map(_) | Self::Object(_) => sort == Type::Map,
            Self::Optional(_) => sort == Type::Optional,
        }
    }

    /// A shape that covers the values of both.
    pub fn join(&self, other: &Self) -> Self {
        let is_empty = |fields: &Fields| fields.known.is_empty() && fields.is_literal();
        match (self, other) {
            _ if self == other => self.clone(),
            (Self::List(a), Self::List(b)) => Self::list(a.join(b)),
            (Self::Optional(a), Self::Optional(b)) => Self::optional(a.join(b)),
            (Self::Object(own), Self::Object(fallback)) if is_empty(fallback) && !own.is_literal() => self.clone(),
            (Self::Map(_) | Self::Object(_), Self::Map(_) | Self::Object(_)) => Self::map(Self::Dyn),
            (Self::Scalar(a), Self::Scalar(b)) if a.is_numeric() && b.is_numeric() => Self::Scalar(Type::Number),
            _ => Self::Dyn,
        }
    }

    pub fn join_all(shapes: impl IntoIterator<Item = Self>) -> Self {
        shapes.into_iter().reduce(|all, next| all.join(&next)).unwrap_or_default()
    }

    /// The shape of a field, or the end of a sentence that says why there is none. A field that `is_asked_about` may be
    /// one that only other clusters or other chains have.
    pub(super) fn field(&self, name: &str, is_asked_about: bool) -> Result<Self, String> {
        match self {
            Self::Dyn | Self::Null | Self::Optional(_) => Ok(Self::Dyn),
            Self::Map(value) => Ok(Self::clone(value)),
            Self::Object(fields) => fields.get(name, is_asked_about),
            other => Err(format!("is {other}, and has no field [{name}]")),
        }
    }
}

impl Fields {
    pub(super) fn is_literal(&self) -> bool {
        self.literal_weight.is_some()
    }

    fn get(&self, name: &str, is_asked_about: bool) -> Result<Shape, String> {
        let names = || self.known.keys().map(String::as_str);
        let may_be_there = || match self.others {
            OtherFields::Any => true,
            OtherFields::Never if !is_asked_about => false,
            OtherFields::Never | OtherFields::Seldom => !names().any(|known| is_a_slip_for(name, known)),
        };
        if let Some(shape) = self.known.get(name) {
            return Ok(shape.clone());
        } else if may_be_there() {
            return Ok(Shape::Dyn);
        }
        let listed = || format!("it has [{}]", Vec::from_iter(names()).join(", "));
        let help = suggest(name, names()).or_else(|| (self.known.len() <= MAX_LISTED_FIELDS).then(listed));
        Err(format!("has no field [{name}]{}", help.map(|help| format!(": {help}")).unwrap_or_default()))
    }
}

/// It is worded with its article, as in "an int".
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dyn => "anything",
            Self::Null => "null",
            Self::Scalar(sort) => sort.in_words(),
            Self::TextOrNumber => "a string or a number",
            Self::List(_) => Type::List.in_words(),
            Self::Map(_) | Self::Object(_) => Type::Map.in_words(),
            Self::Optional(_) => Type::Optional.in_words(),
        })
    }
}
