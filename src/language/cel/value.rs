//! CEL's values.

use core::net::IpAddr;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use ipnet::IpNet;

use super::Fault;
use super::budget::{MAX_BYTES, OF_BYTES};
use super::functions::{NamedFormat, Pattern, Url, time};
use crate::language::quantity::Quantity;

/// What any value weighs, beside its text.
pub const BASE_WEIGHT: usize = 32;
/// The memory that a map takes, however few entries it has.
pub const MAP_BYTES: usize = 28 * BASE_WEIGHT;
const MAX_DEPTH: u8 = 127;

#[derive(Clone, Debug)]
pub enum Val {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
    List(Arc<Weighed<Vec<Val>>>),
    Map(Arc<Weighed<Entries>>),
    Optional(Option<Arc<Weighed<Val>>>),
    /// A time, in nanoseconds since 1970.
    Timestamp(i128),
    /// A duration, in nanoseconds.
    Duration(i64),
    Type(&'static str),
    Quantity(Quantity),
    Url(Arc<Url>),
    Semver(Arc<semver::Version>),
    Ip(IpAddr),
    Cidr(IpNet),
    Format(&'static NamedFormat),
    /// A literal that was compiled with its expression.
    Pattern(Arc<Pattern>),
    /// An item or an entry that is made from a Secret. Whatever takes it out is made from one too.
    Secret(Arc<Val>),
}

pub type Entries = BTreeMap<MapKey, Val>;

/// Parts are shared, so a few steps can make a huge value. Knowing its weight lets a walk be paid for beforehand.
#[derive(Debug)]
pub struct Weighed<T> {
    content: T,
    weight: usize,
    depth: u8,
    holds_secret: bool,
}

impl<T> Deref for Weighed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.content
    }
}

/// The weight, the depth, and whether any part is secret.
type Measures = (usize, u8, bool);

fn measure<'a>(parts: impl Iterator<Item = &'a Val>) -> Measures {
    parts.map(Val::measures).fold((BASE_WEIGHT, 1, false), |(weight, depth, holds_secret), part| {
        (weight.saturating_add(part.0), depth.max(part.1 + 1), holds_secret || part.2)
    })
}

fn weighed<T>((weight, depth, holds_secret): Measures, content: T) -> Result<Arc<Weighed<T>>, Fault> {
    match (weight > MAX_BYTES, depth > MAX_DEPTH) {
        (true, _) => Err(OF_BYTES),
        (_, true) => Err(Fault::OverBudget("127 levels of nesting")),
        _ => Ok(Arc::new(Weighed { content, weight, depth, holds_secret })),
    }
}

/// Booleans come first, then numbers, then text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    Bool(bool),
    Number(i128),
    Text(Arc<str>),
}

/// `1` and `1u` are one key, which keeps the type that it was given.
#[derive(Clone, Debug)]
pub struct MapKey {
    order: Order,
    is_unsigned: bool,
}

impl MapKey {
    pub fn text(text: &str) -> Self {
        Self { order: Order::Text(text.into()), is_unsigned: false }
    }

    pub fn new(value: &Val) -> Result<Self, Fault> {
        let order = match value {
            Val::Bool(truth) => Order::Bool(*truth),
            Val::Int(number) => Order::Number((*number).into()),
            Val::Uint(number) => Order::Number((*number).into()),
            Val::Text(text) => Order::Text(text.clone()),
            other => return Err(Fault::invalid(format!("a {} cannot be a key", other.type_name()))),
        };
        Ok(Self { order, is_unsigned: matches!(value, Val::Uint(_)) })
    }

    /// The key that equals `value`, if any can.
    pub fn find(value: &Val) -> Option<Self> {
        let number = value.whole().map(|number| Self { order: Order::Number(number), is_unsigned: false });
        number.or_else(|| Self::new(value).ok())
    }

    pub fn value(&self) -> Val {
        match &self.order {
            Order::Bool(truth) => Val::Bool(*truth),
            Order::Number(number) if self.is_unsigned => Val::Uint(*number as u64),
            Order::Number(number) => Val::Int(*number as i64),
            Order::Text(text) => Val::Text(text.clone()),
        }
    }

    pub fn name(&self) -> String {
        match &self.order {
            Order::Bool(truth) => truth.to_string(),
            Order::Number(number) => number.to_string(),
            Order::Text(text) => text.to_string(),
        }
    }
}

impl PartialEq for MapKey {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl Eq for MapKey {}

impl PartialOrd for MapKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for MapKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.order.cmp(&other.order)
    }
}

impl Val {
    pub fn text(text: impl Into<Arc<str>>) -> Self {
        Self::Text(text.into())
    }

    pub fn count(count: usize) -> Self {
        Self::Int(count as i64)
    }

    pub fn list(items: impl IntoIterator<Item = Val>) -> Result<Self, Fault> {
        let items = Vec::from_iter(items);
        weighed(measure(items.iter()), items).map(Self::List)
    }

    pub fn map(entries: Entries) -> Result<Self, Fault> {
        let (weight, depth, holds_secret) = measure(entries.values());
        let of_keys: usize = entries.keys().map(|key| key.value().weight()).sum();
        weighed((weight.saturating_add(of_keys), depth, holds_secret), entries).map(Self::Map)
    }

    pub fn optional(value: Option<Val>) -> Result<Self, Fault> {
        value.map(|value| weighed(measure([&value].into_iter()), value)).transpose().map(Self::Optional)
    }

    fn measures(&self) -> Measures {
        let leaf = |length| (BASE_WEIGHT + length, 0, false);
        match self {
            Self::Text(text) => leaf(text.len()),
            Self::Bytes(bytes) => leaf(bytes.len()),
            Self::Url(url) => leaf(url.text.len()),
            Self::Semver(version) => leaf(version.pre.len() + version.build.len()),
            Self::List(it) => (it.weight, it.depth, it.holds_secret),
            Self::Map(it) => (it.weight, it.depth, it.holds_secret),
            Self::Optional(Some(it)) => (it.weight, it.depth, it.holds_secret),
            Self::Secret(it) => (it.weight(), it.measures().1, true),
            _ => leaf(0),
        }
    }

    pub fn weight(&self) -> usize {
        self.measures().0
    }

    pub fn holds_secret(&self) -> bool {
        self.measures().2
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::Text(_) | Self::Pattern(_) => "string",
            Self::Secret(it) => it.type_name(),
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Type(_) => "type",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Url(_) => "kubernetes.URL",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Ip(_) => "net.IP",
            Self::Cidr(_) => "net.CIDR",
            Self::Format(_) => "kubernetes.NamedFormat",
        }
    }

    /// A number of any type that has no fraction.
    pub fn whole(&self) -> Option<i128> {
        match self {
            Self::Int(number) => Some((*number).into()),
            Self::Uint(number) => Some((*number).into()),
            Self::Double(number) => (number.fract() == 0.0).then_some(*number as i128),
            _ => None,
        }
    }

    pub fn as_double(&self) -> Option<f64> {
        if let Self::Double(number) = self { Some(*number) } else { self.whole().map(|number| number as f64) }
    }

    /// This value with no part marked as secret.
    pub fn unmarked(&self) -> Result<Self, Fault> {
        match self {
            _ if !self.holds_secret() => Ok(self.clone()),
            Self::Secret(value) => value.unmarked(),
            Self::Optional(Some(value)) => Self::optional(Some(value.unmarked()?)),
            Self::List(items) => Self::list(items.iter().map(Self::unmarked).collect::<Result<Vec<_>, _>>()?),
            Self::Map(entries) => {
                let entries = entries.iter().map(|(key, value)| Ok((key.clone(), value.unmarked()?)));
                Self::map(entries.collect::<Result<_, Fault>>()?)
            }
            other => Ok(other.clone()),
        }
    }

    /// What `string()` gives, for the types that have a plain form.
    pub fn to_text(&self) -> Option<String> {
        Some(match self {
            Self::Bool(truth) => truth.to_string(),
            Self::Int(number) => number.to_string(),
            Self::Uint(number) => number.to_string(),
            Self::Double(number) => number.to_string().replace("inf", "Infinity"),
            Self::Text(text) => text.to_string(),
            Self::Bytes(bytes) => str::from_utf8(bytes).ok()?.into(),
            Self::Timestamp(nanos) => time::timestamp_text(*nanos)?,
            Self::Duration(nanos) => time::duration_text(*nanos),
            Self::Type(name) => (*name).into(),
            Self::Quantity(quantity) => quantity.to_string(),
            Self::Url(url) => url.text.clone(),
            Self::Semver(version) => version.to_string(),
            Self::Ip(address) => address.to_string(),
            Self::Cidr(network) => network.to_string(),
            _ => return None,
        })
    }
}
