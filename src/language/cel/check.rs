//! Finds what is sure to go wrong in an expression, from the shapes of its variables alone.
//!
//! The evaluator checks no types beforehand, so all that it would accept has to pass here too.

use std::collections::{BTreeMap, BTreeSet};

use super::ast::{Expr, ExprKind};
use super::functions::Function;
use super::macros::Macro;
use super::operators::BinaryOperator;
use super::references::as_reference;
use super::value::Val;
use super::{Budget, Type};
use crate::language::{Shape, Shapes};

/// The shape of the expression's value, and its problems in words.
pub fn check(tree: &Expr, variables: Shapes) -> (Shape, Vec<String>) {
    let mut checker = Checker {
        variables,
        bound: Vec::new(),
        asked_about: BTreeSet::new(),
        tests_types: false,
        problems: Vec::new(),
    };
    checker.note_guards(tree);
    (checker.shape(tree), checker.problems)
}

struct Checker<'t> {
    variables: Shapes<'t>,
    bound: Vec<(&'t str, Shape)>,
    /// The fields whose presence the expression tests anywhere, so that a plain use of one may be guarded.
    asked_about: BTreeSet<&'t str>,
    /// Whether the expression calls `type`, so that a branch may be for values of other types.
    tests_types: bool,
    problems: Vec<String>,
}

impl<'t> Checker<'t> {
    fn note_guards(&mut self, node: &'t Expr) {
        match &*node.kind {
            ExprKind::Has { key, .. } | ExprKind::Member { key, is_optional: true, .. } => {
                self.asked_about.extend(key.as_text());
            }
            ExprKind::Binary(operator, key, _) if operator.sign() == "in" => self.asked_about.extend(key.as_text()),
            ExprKind::Call { function, .. } => self.tests_types |= function.name == "type",
            _ => {}
        }
        for child in node.kind.children() {
            self.note_guards(child);
        }
    }

    /// Notes a value of the wrong type. Its result is `Dyn`, so that one mistake is one problem.
    fn mistyped(&mut self, problem: String) -> Shape {
        if !self.tests_types {
            self.problems.push(problem);
        }
        Shape::Dyn
    }

    fn shape(&mut self, node: &'t Expr) -> Shape {
        match &*node.kind {
            ExprKind::Literal(value) => shape_of(value),
            ExprKind::Name(name) => {
                let bound = self.bound.iter().rfind(|(bound, _)| *bound == &**name);
                bound.map_or_else(|| (self.variables)(name), |(_, shape)| shape.clone())
            }
            ExprKind::Member { of, key, is_optional } => self.member(of, key, *is_optional),
            ExprKind::Has { of, key } => {
                self.member(of, key, true);
                Shape::BOOL
            }
            ExprKind::List(items) => {
                let items = items.iter().map(|(item, is_optional)| self.element(item, *is_optional));
                Shape::list(Shape::join_all(Vec::from_iter(items)))
            }
            ExprKind::Map(entries) => self.map(entries),
            ExprKind::Not(only) => self.truth(only),
            ExprKind::Negate(only) => match self.shape(only) {
                shape if shape.may_be(Type::Number) || shape.may_be(Type::Duration) => shape,
                shape => self.mistyped(format!("[-] does not take {shape}")),
            },
            ExprKind::Binary(operator, left, right) => self.binary(*operator, left, right),
            ExprKind::Logic { left, right, .. } => {
                self.truth(left);
                self.truth(right)
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                self.truth(condition);
                self.shape(then).join(&self.shape(otherwise))
            }
            ExprKind::Call { function, arguments } => self.call(function, arguments),
            ExprKind::UnknownCall { .. } => Shape::Dyn,
            ExprKind::Macro { kind, subject, names, bodies } => self.of_macro(*kind, subject, names, bodies),
        }
    }

    fn truth(&mut self, node: &'t Expr) -> Shape {
        let shape = self.shape(node);
        if !shape.may_be(Type::Bool) {
            self.mistyped(format!("a condition needs a bool, but {} is {shape}", name_of(node)));
        }
        Shape::BOOL
    }

    fn element(&mut self, node: &'t Expr, is_optional: bool) -> Shape {
        let shape = self.shape(node);
        if is_optional { shape.without_optional().clone() } else { shape }
    }

    fn map(&mut self, entries: &'t [(Expr, Expr, bool)]) -> Shape {
        let mut fields = Some(BTreeMap::new());
        for (key, value, is_optional) in entries {
            self.shape(key);
            let value = self.element(value, *is_optional);
            match (key.as_text(), &mut fields) {
                (Some(name), Some(fields)) => drop(fields.insert(name.into(), value)),
                _ => fields = None,
            }
        }
        fields.map_or_else(|| Shape::map(Shape::Dyn), Shape::literal)
    }

    fn member(&mut self, of: &'t Expr, key: &'t Expr, is_optional: bool) -> Shape {
        let parent = self.shape(of);
        let is_optional = is_optional || matches!(parent, Shape::Optional(_));
        let index = self.shape(key);
        let picked = match (parent.without_optional(), key.as_text()) {
            (parent, Some(name)) => parent.field(name, is_optional || self.asked_about.contains(name)),
            (Shape::List(_), None) if !index.may_be(Type::Number) => Err(format!("is a list, and {index} is no index")),
            (parent @ (Shape::Scalar(_) | Shape::TextOrNumber), None) => Err(format!("is {parent}, and has no items")),
            (parent, None) => Ok(parent.element()),
        };
        let picked = picked.unwrap_or_else(|problem| self.mistyped(format!("{} {problem}", name_of(of))));
        if is_optional { Shape::optional(picked) } else { picked }
    }

    fn binary(&mut self, operator: BinaryOperator, left: &'t Expr, right: &'t Expr) -> Shape {
        let sign = operator.sign();
        let operands = [self.shape(left), self.shape(right)];
        let [first, second] = &operands;
        match (sign, first, second) {
            ("==" | "!=", Shape::Scalar(a), Shape::Scalar(b)) if a != b && !(a.is_numeric() && b.is_numeric()) => {
                self.mistyped(format!("{} is {first}, and so never equals {second}", name_of(left)));
                return Shape::BOOL;
            }
            ("==" | "!=", ..) => return Shape::BOOL,
            ("+", Shape::List(_), Shape::List(_)) => return first.join(second),
            _ => {}
        }
        // The operator itself says which types it takes.
        let pairs = samples(first).flat_map(|left| samples(second).map(move |right| (left.clone(), right)));
        let results = pairs.filter_map(|(left, right)| operator.apply(&left, &right, &mut Budget::default()).ok());
        match Vec::from_iter(results.map(|result| shape_of(&result))) {
            none if none.is_empty() => {
                self.mistyped(format!("[{sign}] does not take {}", described(&[left, right], &operands)))
            }
            results => Shape::join_all(results),
        }
    }

    fn call(&mut self, function: &Function, arguments: &'t [Expr]) -> Shape {
        let shapes = Vec::from_iter(arguments.iter().map(|argument| self.shape(argument)));
        let results = Vec::from_iter(function.results_for(&shapes).map(Shape::of_type));
        if results.is_empty() {
            let given = described(&Vec::from_iter(arguments), &shapes);
            return self.mistyped(format!("[{}] does not take {given}", function.name));
        }
        // The table of overloads does not say what is in a list or an optional.
        match (function.name, shapes.first()) {
            ("first" | "last", Some(list)) => Shape::optional(list.element()),
            ("sort" | "reverse" | "slice" | "distinct", Some(list @ Shape::List(_))) => list.clone(),
            ("value", Some(Shape::Optional(inner))) => Shape::clone(inner),
            ("split" | "findAll" | "regex.extractAll", _) => Shape::list(Shape::TEXT),
            ("lists.range", _) => Shape::list(Shape::INT),
            _ => Shape::join_all(results),
        }
    }

    fn of_macro(&mut self, kind: Macro, subject: &'t Expr, names: &'t [Box<str>], bodies: &'t [Expr]) -> Shape {
        let mut over = self.shape(subject);
        let takes_an_optional = matches!(kind, Macro::Or | Macro::OrValue | Macro::OptMap | Macro::OptFlatMap);
        if takes_an_optional && !over.may_be(Type::Optional) {
            over = self.mistyped(format!("{} is {over}, and no optional: write .? before the field", name_of(subject)));
        } else if !(takes_an_optional || kind == Macro::Bind || over.may_be(Type::List) || over.may_be(Type::Map)) {
            over = self.mistyped(format!("{} is {over}, and neither a list nor a map", name_of(subject)));
        }
        let values = match (&over, names.len()) {
            _ if kind == Macro::Bind => vec![over.clone()],
            _ if takes_an_optional => vec![over.without_optional().clone()],
            (Shape::List(_), 1) => vec![over.element()],
            (Shape::List(_), _) => vec![Shape::INT, over.element()],
            _ => vec![Shape::Dyn, over.element()],
        };
        let item = values[0].clone();
        let outside = self.bound.len();
        self.bound.extend(names.iter().map(|name| &**name).zip(values));
        let is_a_test = matches!(kind, Macro::All | Macro::Exists | Macro::ExistsOne | Macro::Filter);
        let mut body = Shape::Dyn;
        for (index, node) in bodies.iter().enumerate() {
            body = if is_a_test || index + 1 < bodies.len() { self.truth(node) } else { self.shape(node) };
        }
        self.bound.truncate(outside);
        match kind {
            Macro::All | Macro::Exists | Macro::ExistsOne | Macro::Bind | Macro::OptFlatMap => body,
            Macro::Filter | Macro::SortBy => Shape::list(item),
            Macro::ToList => Shape::list(body),
            Macro::ToMap => Shape::map(body),
            Macro::ToEntries => Shape::map(Shape::Dyn),
            Macro::OptMap => Shape::optional(body),
            Macro::Or => over.join(&body),
            Macro::OrValue => item.join(&body),
        }
    }
}

fn shape_of(value: &Val) -> Shape {
    const TYPES: [Type; 11] = [
        Type::Bool,
        Type::Int,
        Type::Uint,
        Type::Double,
        Type::Text,
        Type::Bytes,
        Type::Timestamp,
        Type::Duration,
        Type::List,
        Type::Map,
        Type::Meta,
    ];
    match value {
        Val::Null => Shape::Null,
        _ => TYPES.into_iter().find(|sort| sort.includes(value)).map_or(Shape::Dyn, Shape::of_type),
    }
}

/// One value of each type that the shape may have, among those that some operator takes.
fn samples(shape: &Shape) -> impl Iterator<Item = Val> {
    let all = [
        (Type::Bool, Val::Bool(true)),
        (Type::Int, Val::Int(1)),
        (Type::Uint, Val::Uint(1)),
        (Type::Double, Val::Double(1.0)),
        (Type::Text, Val::text("")),
        (Type::Bytes, Val::Bytes([].into())),
        (Type::Timestamp, Val::Timestamp(0)),
        (Type::Duration, Val::Duration(1)),
        (Type::Quantity, Val::Quantity(crate::language::Quantity { nanos: 0, is_binary: false })),
        (Type::Semver, Val::Semver(semver::Version::new(1, 0, 0).into())),
        (Type::List, Val::list([]).unwrap_or(Val::Null)),
        (Type::Map, Val::map(BTreeMap::new()).unwrap_or(Val::Null)),
    ];
    // Null stands in for whatever else there is: `in` takes any value on its left.
    all.into_iter().filter(|(sort, _)| shape.may_be(*sort)).map(|(_, value)| value).chain([Val::Null])
}

fn name_of(node: &Expr) -> String {
    match (as_reference(node), &*node.kind) {
        (Some(reference), _) => format!("[{}]", reference.names.join(".")),
        (None, ExprKind::Member { key, .. }) if let Some(name) = key.as_text() => format!("[{name}]"),
        (None, ExprKind::Member { of, .. }) => format!("an item of {}", name_of(of)),
        _ => "a value".into(),
    }
}

/// Such as "a string and an int [params.size]".
fn described(nodes: &[&Expr], shapes: &[Shape]) -> String {
    let describe = |(node, shape): (&&Expr, &Shape)| match as_reference(node) {
        Some(_) => format!("{shape} {}", name_of(node)),
        None => shape.to_string(),
    };
    let all = Vec::from_iter(nodes.iter().zip(shapes).map(describe));
    if all.is_empty() { "no arguments".into() } else { all.join(" and ") }
}
