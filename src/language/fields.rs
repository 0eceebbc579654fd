//! Holds a template's fields to the shape of its kind, and its tags and expressions to those of their variables.

use std::collections::BTreeMap;

use json_patch::jsonptr::Token;

use super::interpolate::{TemplateKey, TemplateValue};
use super::scan::Part;
use super::{Compiled, Shape, Shapes, Type, as_text};

/// An `apiVersion` and a `kind`.
pub type KindName = (String, String);
/// A kind that is not here has no schema.
pub type KindShapes = BTreeMap<KindName, Shape>;

pub struct FieldProblem {
    /// A JSON pointer within the template.
    pub pointer: String,
    pub message: String,
}

impl Compiled {
    /// The kind of each object that it spells out, in order: its own, or those of a List's items.
    pub fn kinds(&self) -> Vec<Option<KindName>> {
        match list_items(&self.0) {
            Some(items) => items.iter().map(kind_name).collect(),
            None => vec![kind_name(&self.0)],
        }
    }

    pub fn check(&self, variables: Shapes, kinds: &KindShapes) -> Vec<FieldProblem> {
        let mut checker = FieldChecker { variables, kind: String::new(), problems: Vec::new() };
        let mut check_object = |object: &TemplateValue, place: Place| {
            let name = kind_name(object);
            let shape = name.as_ref().and_then(|name| kinds.get(name)).unwrap_or(&Shape::Dyn);
            checker.kind = name.map(|(_, kind)| kind).unwrap_or_default();
            checker.value(object, shape, &place);
        };
        match list_items(&self.0) {
            Some(items) => {
                for (index, item) in items.iter().enumerate() {
                    check_object(item, Place::default().field("items").item(index));
                }
            }
            None => check_object(&self.0, Place::default()),
        }
        checker.problems
    }
}

fn kind_name(object: &TemplateValue) -> Option<KindName> {
    Some((object.constant("apiVersion")?.as_str()?.into(), object.constant("kind")?.as_str()?.into()))
}

fn list_items(object: &TemplateValue) -> Option<&[TemplateValue]> {
    let is_a_list = kind_name(object).is_some_and(|(api_version, kind)| api_version == "v1" && kind == "List");
    match object.field("items") {
        Some(TemplateValue::List(items)) if is_a_list => Some(items),
        _ => None,
    }
}

#[derive(Default)]
struct Place {
    /// The path as people write it, such as `spec.ports[0]`.
    path: String,
    pointer: String,
}

impl Place {
    fn field(&self, name: &str) -> Self {
        let path = if self.path.is_empty() { name.into() } else { format!("{}.{name}", self.path) };
        Self { path, pointer: format!("{}/{}", self.pointer, Token::new(name).encoded()) }
    }

    fn item(&self, index: usize) -> Self {
        Self { path: format!("{}[{index}]", self.path), pointer: format!("{}/{index}", self.pointer) }
    }

    fn introducing(&self, problem: &str) -> String {
        if self.path.is_empty() { problem.into() } else { format!("{}: {problem}", self.path) }
    }
}

struct FieldChecker<'a> {
    variables: Shapes<'a>,
    kind: String,
    problems: Vec<FieldProblem>,
}

impl FieldChecker<'_> {
    fn value(&mut self, node: &TemplateValue, wanted: &Shape, place: &Place) {
        match node {
            TemplateValue::Constant(value) => {
                let what = self.quoted(&as_text(value));
                self.fit(&Shape::of_value(value), &what, wanted, place);
            }
            TemplateValue::Text(parts, _) => {
                let (shape, what) = self.text(parts, place);
                self.fit(&shape, &what, wanted, place);
            }
            TemplateValue::List(items) => {
                let fits = self.fit(&Shape::list(Shape::Dyn), "this", wanted, place);
                let wanted = if fits { wanted.element() } else { Shape::Dyn };
                for (index, item) in items.iter().enumerate() {
                    self.value(item, &wanted, &place.item(index));
                }
            }
            TemplateValue::Map(fields) => {
                let fits = self.fit(&Shape::map(Shape::Dyn), "this", wanted, place);
                for (key, field) in fields {
                    self.entry(key, field, if fits { wanted } else { &Shape::Dyn }, place);
                }
            }
        }
    }

    fn entry(&mut self, key: &TemplateKey, field: &TemplateValue, parent: &Shape, place: &Place) {
        match key {
            TemplateKey::Plain(name) | TemplateKey::Mistaken { text: name, .. } => {
                let own = place.field(name);
                let wanted = parent.field(name, false).unwrap_or_else(|problem| {
                    let article = if self.kind.starts_with(['A', 'E', 'I', 'O', 'U']) { "an" } else { "a" };
                    self.note(&own, place.introducing(&format!("{article} {} {problem}", self.kind)));
                    Shape::Dyn
                });
                self.value(field, &wanted, &own);
            }
            TemplateKey::Text(parts, pointer) => {
                let own = Place { pointer: pointer.clone(), ..place.field("*") };
                self.text(parts, &own);
                self.value(field, &parent.element(), &own);
            }
        }
    }

    /// The shape of a string's value, and how a message names that.
    fn text(&mut self, parts: &[Part], place: &Place) -> (Shape, String) {
        for part in parts {
            let (shape, problems, source) = match part {
                Part::Text(_) => continue,
                Part::Tag(path) => {
                    let (shape, problem) = path.check(self.variables);
                    (shape, Vec::from_iter(problem), path.to_string())
                }
                Part::Expression(expression) => {
                    let (shape, problems) = expression.check(self.variables);
                    (shape, problems, expression.source().into())
                }
            };
            for problem in problems {
                self.note(place, place.introducing(&problem));
            }
            let what = self.quoted(source.trim());
            if parts.len() == 1 {
                return (shape, what);
            }
            let has_parts = matches!(shape.without_optional(), Shape::List(_) | Shape::Map(_) | Shape::Object(_));
            if has_parts && matches!(part, Part::Expression(_)) {
                let shape = shape.without_optional();
                self.note(
                    place,
                    place
                        .introducing(&format!("{what} is {shape}, and cannot be part of longer text: use json.encode")),
                );
            }
        }
        (Shape::TEXT, "this".into())
    }

    /// Findings go into a status, an event and the log, so nothing that is written in a Secret is quoted.
    fn quoted(&self, text: &str) -> String {
        if self.kind == "Secret" { "this".into() } else { format!("[{text:.60}]") }
    }

    fn fit(&mut self, given: &Shape, what: &str, wanted: &Shape, place: &Place) -> bool {
        check_fit(given, what, wanted, &place.path).map_err(|problem| self.note(place, problem)).is_ok()
    }

    fn note(&mut self, place: &Place, message: String) {
        self.problems.push(FieldProblem { pointer: place.pointer.clone(), message });
    }
}

/// Fails if no value of the shape `given`, once it is JSON, would do for the field at `path`. `what` names the value.
pub fn check_fit(given: &Shape, what: &str, wanted: &Shape, path: &str) -> Result<(), String> {
    let given = given.without_optional();
    let within = || if what.starts_with('[') { format!("what is in {what}") } else { what.into() };
    let fits = match (given, wanted) {
        (Shape::Dyn | Shape::Null, _) | (_, Shape::Dyn) => true,
        (Shape::List(item), Shape::List(wanted)) => return check_fit(item, &within(), wanted, &format!("{path}[]")),
        (Shape::Map(value), Shape::Map(wanted)) => return check_fit(value, &within(), wanted, &format!("{path}.*")),
        (Shape::Object(fields), Shape::Map(_) | Shape::Object(_)) => {
            for (name, field) in &fields.known {
                match wanted.field(name, false) {
                    Ok(wanted) => check_fit(field, &within(), &wanted, &format!("{path}.{name}"))?,
                    Err(problem) if fields.is_literal() => return Err(format!("{path} {problem}")),
                    // A field of a schema need never be set.
                    Err(_) => {}
                }
            }
            true
        }
        (Shape::Map(_), Shape::Object(_)) => true,
        // A double that has no fraction is stored as an int.
        (Shape::Scalar(own), _) if own.is_numeric() => wanted.may_be(Type::Number),
        (Shape::Scalar(Type::Bool), _) => wanted.may_be(Type::Bool),
        (Shape::Scalar(_), _) => wanted.may_be(Type::Text),
        (Shape::TextOrNumber, _) => wanted.may_be(Type::Text) || wanted.may_be(Type::Number),
        _ => false,
    };
    if fits { Ok(()) } else { Err(format!("{path} needs {wanted}, but {what} is {given}")) }
}
