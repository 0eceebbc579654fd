//! A template of tags or of expressions. It is compiled once, when it changes, and rendered for each owner.

use std::borrow::Cow;

use json_patch::jsonptr::Token;
use serde_json::{Map, Value};

use super::scan::Part;
use super::{Budget, CelError, Context, Expression, Path, PathError, Syntax};

/// Above what etcd stores by default (1.5 MiB), so no object that could exist is refused.
pub const MAX_BYTES: usize = 2 << 20;
pub const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RenderError {
    #[error("at {field}: {cause}")]
    Path { field: String, cause: PathError },
    #[error("at {field}: {cause}")]
    Cel { field: String, cause: CelError },
    #[error("at {field}: tag [{path}] is null, which cannot be part of longer text")]
    NullInText { field: String, path: String },
    #[error("the rendered object is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the rendered object is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
}

impl RenderError {
    /// The JSON pointer of the template's field that is at fault.
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Path { field, .. } | Self::Cel { field, .. } | Self::NullInText { field, .. } => Some(field),
            Self::TooLarge | Self::TooDeep => None,
        }
    }
}

/// What a template yields.
#[derive(Debug, Default)]
pub struct Rendering {
    pub object: Value,
    /// The JSON pointers of the fields that were left out because their tag yielded null.
    pub unset: Vec<String>,
}

#[derive(Debug)]
pub struct Compiled(Node);

#[derive(Debug)]
enum Node {
    Constant(Value),
    /// A string with tags or expressions, and the JSON pointer of its field.
    Text(Vec<Part>, String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Compiled {
    pub fn new(template: &Value, syntax: Syntax) -> Self {
        Self(compile(template, syntax, &mut String::new()))
    }

    pub fn render(&self, context: &Context) -> Result<Rendering, RenderError> {
        let mut renderer = Renderer { context, room: Room(MAX_BYTES), budget: Budget::default(), unset: Vec::new() };
        Ok(Rendering { object: renderer.node(&self.0, 0)?.unwrap_or_default(), unset: renderer.unset })
    }

    /// The value of a top-level field that has no tag.
    pub fn constant(&self, name: &str) -> Option<&Value> {
        let Node::Map(fields) = &self.0 else { return None };
        match fields.iter().find(|(key, _)| key == name)? {
            (_, Node::Constant(value)) => Some(value),
            _ => None,
        }
    }

    /// Every tag, with the JSON pointer of the field that it is in.
    pub fn tags(&self) -> Vec<(&str, &Path)> {
        self.parts(|part| if let Part::Tag(path) = part { Some(path) } else { None })
    }

    /// Likewise.
    pub fn expressions(&self) -> Vec<(&str, &Expression)> {
        self.parts(|part| if let Part::Expression(expression) = part { Some(expression) } else { None })
    }

    fn parts<'a, T>(&'a self, pick: impl Fn(&'a Part) -> Option<T>) -> Vec<(&'a str, T)> {
        let (mut found, mut pending) = (Vec::new(), vec![&self.0]);
        while let Some(node) = pending.pop() {
            match node {
                Node::Constant(_) => {}
                Node::Text(parts, field) => found.extend(parts.iter().filter_map(&pick).map(|it| (field.as_str(), it))),
                Node::List(items) => pending.extend(items.iter().rev()),
                Node::Map(fields) => pending.extend(fields.iter().rev().map(|(_, field)| field)),
            }
        }
        found
    }
}

/// Holds an object that came from elsewhere to the limits of a rendered one.
pub fn check_limits(value: &Value) -> Result<(), RenderError> {
    Room(MAX_BYTES).spend_on(value, 0)
}

/// A string as it is, and any other value as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

fn compile(value: &Value, syntax: Syntax, pointer: &mut String) -> Node {
    let mut below = |step: Token, value| {
        let length = pointer.len();
        pointer.extend(["/", step.encoded()]);
        let node = compile(value, syntax, pointer);
        pointer.truncate(length);
        node
    };
    match value {
        Value::String(text) if let Some(parts) = syntax.scan(text) => Node::Text(parts, pointer.clone()),
        Value::Array(items) => Node::List(items.iter().enumerate().map(|(i, item)| below(i.into(), item)).collect()),
        Value::Object(fields) => Node::Map(fields.iter().map(|(key, v)| (key.clone(), below(key.into(), v))).collect()),
        other => Node::Constant(other.clone()),
    }
}

struct Renderer<'a> {
    context: &'a Context<'a>,
    room: Room,
    budget: Budget,
    unset: Vec<String>,
}

impl Renderer<'_> {
    /// `None` where an empty optional leaves it out.
    fn node(&mut self, node: &Node, depth: usize) -> Result<Option<Value>, RenderError> {
        self.room.spend(1, depth)?;
        match node {
            Node::Constant(value) => self.room.spend_on(value, depth).map(|()| Some(value.clone())),
            Node::Text(parts, field) => self.interpolate(parts, field, depth),
            Node::List(items) => items
                .iter()
                .filter_map(|item| self.node(item, depth + 1).transpose())
                .collect::<Result<_, _>>()
                .map(Some),
            Node::Map(fields) => {
                let mut rendered = Map::new();
                for (key, field) in fields {
                    self.room.spend(key.len(), depth)?;
                    match (field, self.node(field, depth + 1)?) {
                        (Node::Text(parts, pointer), Some(Value::Null)) if matches!(parts[..], [Part::Tag(_)]) => {
                            self.unset.push(pointer.clone())
                        }
                        (_, value) => rendered.extend(value.map(|value| (key.clone(), value))),
                    }
                }
                Ok(Some(rendered.into()))
            }
        }
    }

    fn interpolate(&mut self, parts: &[Part], field: &str, depth: usize) -> Result<Option<Value>, RenderError> {
        let (context, mut text) = (self.context, String::new());
        let in_cel = |cause| RenderError::Cel { field: field.into(), cause };
        for part in parts {
            let value = match part {
                Part::Text(literal) => Some(Cow::Owned(literal.as_str().into())),
                Part::Tag(path) => {
                    Some(context.read(path).map_err(|cause| RenderError::Path { field: field.into(), cause })?)
                }
                Part::Expression(it) => {
                    it.evaluate(&|name| context.variable(name), &mut self.budget).map_err(in_cel)?.map(Cow::Owned)
                }
            };
            let (Some(value), length) = (value, text.len()) else { return Ok(None) };
            match (part, &*value) {
                _ if parts.len() == 1 => return self.room.spend_on(&value, depth).map(|()| Some(value.into_owned())),
                (_, Value::String(value)) => text.push_str(value),
                (Part::Tag(path), Value::Null) => {
                    return Err(RenderError::NullInText { field: field.into(), path: path.to_string() });
                }
                (Part::Expression(it), Value::Null | Value::Array(_) | Value::Object(_)) => {
                    return Err(in_cel(
                        it.error("null, a list or a map cannot be part of longer text: use json.encode"),
                    ));
                }
                (_, other) => push_json_like_go(&mut text, other),
            }
            self.room.spend(text.len() - length, depth)?;
        }
        Ok(Some(text.into()))
    }
}

/// Go escapes these characters. Doing the same leaves text that Cartographer stamped unchanged.
fn push_json_like_go(text: &mut String, value: &Value) {
    for c in value.to_string().chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => text.push_str(&format!("\\u{:04x}", c as u32)),
            plain => text.push(plain),
        }
    }
}

/// The bytes that may still be rendered. Spending as it goes stops a template that explodes.
struct Room(usize);

impl Room {
    fn spend(&mut self, bytes: usize, depth: usize) -> Result<(), RenderError> {
        self.0 = self.0.checked_sub(bytes).ok_or(RenderError::TooLarge)?;
        if depth > MAX_DEPTH { Err(RenderError::TooDeep) } else { Ok(()) }
    }

    fn spend_on(&mut self, value: &Value, depth: usize) -> Result<(), RenderError> {
        // The least that JSON spends on punctuation around a value, and around a key.
        const VALUE: usize = 2;
        const KEY: usize = 3;
        self.spend(VALUE + value.as_str().map_or(0, str::len), depth)?;
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.spend_on(item, depth + 1)),
            Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
                self.spend(KEY + key.len(), depth)?;
                self.spend_on(field, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::api::OwnerKind;
    use crate::language::OwnerView;
    use crate::testing::{any_json, seeded};

    fn render_with(template: Value, p: Value) -> Result<Value, RenderError> {
        let owner = OwnerView::new(OwnerKind::Workload, json!({}));
        let mut context = Context::new(&owner);
        context.set("p", p);
        Compiled::new(&template, Syntax::Tags).render(&context).map(|rendering| rendering.object)
    }

    #[test]
    fn keys_and_unclosed_tags_stay_as_text() {
        let template = json!({ "$(p)$": "$(p)$$(p)$ and $(date)", "shell": "$(date) $(id" });
        assert_eq!(render_with(template, json!(1)), Ok(json!({ "$(p)$": "11 and $(date)", "shell": "$(date) $(id" })));
    }

    #[test]
    fn only_a_whole_tag_that_yields_null_leaves_its_field_out() {
        let template = json!({ "literal": null, "tag": "$(p.a)$", "copied": "$(p)$" });
        assert_eq!(
            render_with(template, json!({ "a": null })),
            Ok(json!({ "literal": null, "copied": { "a": null } }))
        );
    }

    #[test]
    fn an_error_names_the_field_and_the_path() {
        let said = |template| render_with(template, Value::Null).unwrap_err().to_string();
        assert_eq!(said(json!({ "a/b": [0, "$(q)$"] })), "at /a~1b/1: jsonpath returned empty list: q");
        assert_eq!(said(json!({ "a": "x$(p)$" })), "at /a: tag [p] is null, which cannot be part of longer text");
    }

    #[test]
    fn size_and_depth_have_limits_in_text_and_in_whole_values() {
        let big = json!("x".repeat(100_000));
        assert_eq!(render_with(json!("$(p)$".repeat(20_000)), big.clone()), Err(RenderError::TooLarge));
        assert_eq!(render_with(json!(vec!["$(p)$"; 20_000]), big), Err(RenderError::TooLarge));
        let nest = |depth, leaf| (0..depth).fold(leaf, |inner, _| json!([inner]));
        assert!(render_with(nest(32, json!("$(p)$")), nest(32, json!(1))).is_ok());
        assert_eq!(render_with(nest(32, json!("$(p)$")), nest(33, json!(1))), Err(RenderError::TooDeep));
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_template_without_tags_renders_as_itself(template in any_json()) {
            prop_assume!(!template.to_string().contains(")$"));
            prop_assert_eq!(render_with(template.clone(), Value::Null), Ok(template));
        }

        #[test]
        fn a_whole_tag_takes_the_value_and_is_not_scanned_again(value in any_json()) {
            let value = json!([value, "$(p)$"]);
            prop_assert_eq!(render_with(json!({ "a": "$(p)$" }), value.clone()), Ok(json!({ "a": value })));
        }

        #[test]
        fn a_tag_in_text_can_be_read_back(before in "[a-z$) ]{0,6}", after in "[a-z$( ]{1,6}", value in any_json()) {
            prop_assume!(!value.is_null());
            let rendered = render_with(json!(format!("{before}$(p)${after}")), value.clone()).unwrap();
            let middle = rendered.as_str().unwrap().strip_prefix(&before).unwrap().strip_suffix(&after).unwrap();
            let read_back = if value.is_string() { json!(middle) } else { serde_json::from_str(middle).unwrap() };
            prop_assert_eq!(read_back, value);
        }
    }
}
