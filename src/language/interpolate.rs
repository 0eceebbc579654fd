//! A template of tags or of expressions. It is compiled once, when it changes, and rendered for each owner.

use std::borrow::Cow;

use json_patch::jsonptr::Token;
use serde_json::{Map, Value};

use super::cel::list_of;
use super::path::Fuel;
use super::scan::Part;
use super::variables::template_variables;
use super::{Budget, CelError, Context, Expression, Fault, Path, PathError, Syntax};
use crate::object::{MAX_OBJECT_MEMORY, Secrecy, Tracked, own_memory_of};

/// Above what etcd stores by default (1.5 MiB), so no object that could exist is refused.
pub const MAX_BYTES: usize = 2 << 20;
pub const MAX_DEPTH: usize = 64;
/// A path visits this many values in the time of one step of CEL.
const VISITS_IN_A_STEP: usize = 4;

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
    #[error("the rendered object has so many fields that it is over the limit of {} MiB in memory", MAX_OBJECT_MEMORY >> 20)]
    TooDense,
    #[error("at {field}: {cause}")]
    Key { field: String, cause: &'static str },
    #[error(transparent)]
    OverBudget(#[from] Fault),
}

impl RenderError {
    /// The JSON pointer of the template's field that is at fault.
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Path { field, .. }
            | Self::Cel { field, .. }
            | Self::NullInText { field, .. }
            | Self::Key { field, .. } => Some(field),
            Self::TooLarge | Self::TooDeep | Self::TooDense | Self::OverBudget(_) => None,
        }
    }
}

/// What a template yields.
#[derive(Debug, Default)]
pub struct Rendering {
    pub object: Tracked,
    /// The JSON pointers of the fields that were left out because their tag yielded null.
    pub unset: Vec<String>,
}

#[derive(Debug)]
pub struct Compiled(pub(super) TemplateValue);

#[derive(Debug)]
pub(super) enum TemplateValue {
    Constant(Value),
    /// A string with tags or expressions, and the JSON pointer of its field.
    Text(Vec<Part>, String),
    List(Vec<TemplateValue>),
    Map(Vec<(TemplateKey, TemplateValue)>),
}

impl TemplateValue {
    pub(super) fn field(&self, name: &str) -> Option<&Self> {
        let Self::Map(fields) = self else { return None };
        fields.iter().find(|(key, _)| matches!(key, TemplateKey::Plain(key) if key == name)).map(|(_, field)| field)
    }

    pub(super) fn constant(&self, name: &str) -> Option<&Value> {
        if let Self::Constant(value) = self.field(name)? { Some(value) } else { None }
    }

    fn keys(&self) -> impl Iterator<Item = &TemplateKey> {
        let fields = if let Self::Map(fields) = self { &fields[..] } else { &[] };
        fields.iter().map(|(key, _)| key)
    }
}

#[derive(Debug)]
pub(super) enum TemplateKey {
    Plain(String),
    /// Text with expressions, and the JSON pointer of its field.
    Text(Vec<Part>, String),
    /// It has `${`, but what follows is no expression. Released versions took every key as it is.
    Mistaken {
        text: String,
        field: String,
        cause: CelError,
    },
}

impl TemplateKey {
    fn new(text: &str, syntax: Syntax, field: &str) -> Self {
        let Some(parts) = syntax.scan(text).filter(|_| syntax == Syntax::Cel) else { return Self::Plain(text.into()) };
        let variables = template_variables();
        let diagnostic = |part: &Part| if let Part::Expression(it) = part { it.diagnostic(&variables) } else { None };
        match parts.iter().find_map(diagnostic) {
            Some(cause) => Self::Mistaken { text: text.into(), field: field.into(), cause },
            None => Self::Text(parts, field.into()),
        }
    }
}

impl Compiled {
    pub fn new(template: &Value, syntax: Syntax) -> Self {
        Self(compile(template, syntax, ""))
    }

    pub fn render(&self, context: &Context) -> Result<Rendering, RenderError> {
        let fuel = &Fuel::default();
        context.budget.step(1)?;
        let rendering = context.budget.spend(|budget| {
            let mut renderer = Renderer { context, room: SizeBudget::default(), budget, fuel, unset: Vec::new() };
            let (object, secrecy) = renderer.node(&self.0, 0)?.into_parts();
            Ok(Rendering { object: Tracked::new(object.unwrap_or_default(), secrecy), unset: renderer.unset })
        });
        context.budget.step(fuel.burnt() / VISITS_IN_A_STEP)?;
        rendering
    }

    /// The value of a top-level field that has no tag.
    pub fn constant(&self, name: &str) -> Option<&Value> {
        self.0.constant(name)
    }

    /// Every tag, with the JSON pointer of the field that it is in.
    pub fn tags(&self) -> Vec<(&str, &Path)> {
        self.parts(|part| if let Part::Tag(path) = part { Some(path) } else { None })
    }

    /// Every expression, with the JSON pointer of the field that it is in.
    pub fn expressions(&self) -> Vec<(&str, &Expression)> {
        self.parts(|part| if let Part::Expression(expression) = part { Some(expression) } else { None })
    }

    /// Each key that is taken as it is, since what looks like an expression in it is none: its JSON pointer, and why.
    pub fn key_diagnostics(&self) -> Vec<(&str, &CelError)> {
        let keys = self.nodes().into_iter().flat_map(TemplateValue::keys);
        keys.filter_map(|key| {
            if let TemplateKey::Mistaken { field, cause, .. } = key { Some((&**field, cause)) } else { None }
        })
        .collect()
    }

    fn parts<'a, T>(&'a self, pick: impl Fn(&'a Part) -> Option<T>) -> Vec<(&'a str, T)> {
        let mut found = Vec::new();
        let mut add =
            |parts: &'a [Part], field: &'a str| found.extend(parts.iter().filter_map(&pick).map(|it| (field, it)));
        for node in self.nodes() {
            if let TemplateValue::Text(parts, field) = node {
                add(parts, field);
            }
            for key in node.keys() {
                if let TemplateKey::Text(parts, field) = key {
                    add(parts, field);
                }
            }
        }
        found
    }

    fn nodes(&self) -> Vec<&TemplateValue> {
        let mut found = Vec::new();
        let mut pending = vec![&self.0];
        while let Some(node) = pending.pop() {
            found.push(node);
            match node {
                TemplateValue::Constant(_) | TemplateValue::Text(..) => {}
                TemplateValue::List(items) => pending.extend(items.iter().rev()),
                TemplateValue::Map(fields) => pending.extend(fields.iter().rev().map(|(_, field)| field)),
            }
        }
        found
    }
}

/// Holds an object that came from elsewhere to the limits of a rendered one.
pub fn check_limits(value: &Value) -> Result<(), RenderError> {
    SizeBudget::default().spend_on(value, 0)
}

/// A string as it is, and any other value as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

fn compile(value: &Value, syntax: Syntax, pointer: &str) -> TemplateValue {
    let below = |step: Token| format!("{pointer}/{}", step.encoded());
    match value {
        Value::String(text) if let Some(parts) = syntax.scan(text) => TemplateValue::Text(parts, pointer.into()),
        Value::Array(items) => TemplateValue::List(
            items.iter().enumerate().map(|(index, item)| compile(item, syntax, &below(index.into()))).collect(),
        ),
        Value::Object(fields) => {
            let entry = |(key, field): (&String, &Value)| {
                let pointer = below(key.into());
                (TemplateKey::new(key, syntax, &pointer), compile(field, syntax, &pointer))
            };
            TemplateValue::Map(fields.iter().map(entry).collect())
        }
        other => TemplateValue::Constant(other.clone()),
    }
}

/// It has no value where an empty optional leaves it out.
type Piece = Tracked<Option<Value>>;

struct Renderer<'a> {
    context: &'a Context<'a>,
    room: SizeBudget,
    budget: &'a mut Budget,
    fuel: &'a Fuel,
    unset: Vec<String>,
}

impl Renderer<'_> {
    fn node(&mut self, node: &TemplateValue, depth: usize) -> Result<Piece, RenderError> {
        self.room.spend(1, depth)?;
        let (value, secrecy) = match node {
            TemplateValue::Constant(value) => {
                return self.room.spend_on(value, depth).map(|()| Tracked::public(Some(value.clone())));
            }
            TemplateValue::Text(parts, field) => return self.interpolate(parts, field, depth),
            TemplateValue::List(items) => list_of(items.iter().map(|item| self.node(item, depth + 1)))?.into_parts(),
            TemplateValue::Map(fields) => self.map(fields, depth)?.into_parts(),
        };
        Ok(Tracked::new(Some(value), secrecy))
    }

    fn map(&mut self, fields: &[(TemplateKey, TemplateValue)], depth: usize) -> Result<Tracked, RenderError> {
        let mut rendered = Map::new();
        let mut secret = Vec::new();
        // Plain keys come first, so that a key which occurs twice is always found at an expression.
        let is_computed = |(key, _): &&(TemplateKey, TemplateValue)| matches!(key, TemplateKey::Text(..));
        for (key, field) in fields.iter().filter(|it| !is_computed(it)).chain(fields.iter().filter(is_computed)) {
            let (Some(name), of_key) = self.key(key, &rendered, depth)?.into_parts() else { continue };
            self.room.spend(name.len(), depth)?;
            let (value, of_value) = self.node(field, depth + 1)?.into_parts();
            if !(of_key.is_public() && of_value.is_public()) {
                secret.push((name.clone(), if of_key.is_public() { of_value } else { Secrecy::Entry }));
            }
            match (field, value) {
                (TemplateValue::Text(parts, pointer), Some(Value::Null)) if matches!(parts[..], [Part::Tag(_)]) => {
                    self.unset.push(pointer.clone());
                }
                (_, value) => rendered.extend(value.map(|value| (name, value))),
            }
        }
        Ok(Tracked::new(rendered.into(), secret.into_iter().collect()))
    }

    fn key(
        &mut self,
        key: &TemplateKey,
        earlier: &Map<String, Value>,
        depth: usize,
    ) -> Result<Tracked<Option<String>>, RenderError> {
        let (parts, field) = match key {
            TemplateKey::Plain(text) | TemplateKey::Mistaken { text, .. } => {
                return Ok(Tracked::public(Some(text.clone())));
            }
            TemplateKey::Text(parts, field) => (parts, field),
        };
        let (value, secrecy) = self.interpolate(parts, field, depth)?.into_parts();
        let cause = match &value {
            Some(Value::Null | Value::Array(_) | Value::Object(_)) => "a key cannot be null, a list or a map",
            Some(name) if earlier.contains_key(&*as_text(name)) => "its map has this key already",
            _ => return Ok(Tracked::new(value.map(|name| as_text(&name).into()), secrecy)),
        };
        Err(RenderError::Key { field: field.clone(), cause })
    }

    fn interpolate(&mut self, parts: &[Part], field: &str, depth: usize) -> Result<Piece, RenderError> {
        let context = self.context;
        let mut text = String::new();
        let mut secrecy = Secrecy::Public;
        let in_cel = |cause| RenderError::Cel { field: field.into(), cause };
        for part in parts {
            let (value, of_part) = match part {
                Part::Text(literal) => (Some(Cow::Owned(literal.as_str().into())), Secrecy::Public),
                Part::Tag(path) => {
                    let read = context.read(path, self.fuel);
                    let (value, secrecy) =
                        read.map_err(|cause| RenderError::Path { field: field.into(), cause })?.into_parts();
                    (Some(value), secrecy)
                }
                Part::Expression(it) => {
                    let (value, secrecy) =
                        it.evaluate(&|name| context.variable(name), self.budget).map_err(in_cel)?.into_parts();
                    (value.map(Cow::Owned), secrecy)
                }
            };
            if !of_part.is_public() {
                // A field that is secret as a whole still has its key from the template.
                secrecy = if parts.len() == 1 && of_part != Secrecy::Entry { of_part } else { Secrecy::Whole };
            }
            let Some(value) = value else { return Ok(Tracked::new(None, secrecy)) };
            let length = text.len();
            match (part, &*value) {
                _ if parts.len() == 1 => {
                    self.room.spend_on(&value, depth)?;
                    return Ok(Tracked::new(Some(value.into_owned()), secrecy));
                }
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
        Ok(Tracked::new(Some(text.into()), secrecy))
    }
}

/// Go escapes these characters. Doing the same leaves text that Cartographer stamped unchanged.
pub(super) fn push_json_like_go(text: &mut String, value: &Value) {
    for c in value.to_string().chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => text.push_str(&format!("\\u{:04x}", c as u32)),
            plain => text.push(plain),
        }
    }
}

/// The bytes that may still be rendered. Spending as it goes stops a template that explodes.
struct SizeBudget {
    bytes: usize,
    memory: usize,
}

impl Default for SizeBudget {
    fn default() -> Self {
        Self { bytes: MAX_BYTES, memory: MAX_OBJECT_MEMORY }
    }
}

impl SizeBudget {
    fn spend(&mut self, bytes: usize, depth: usize) -> Result<(), RenderError> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or(RenderError::TooLarge)?;
        if depth > MAX_DEPTH { Err(RenderError::TooDeep) } else { Ok(()) }
    }

    fn spend_on(&mut self, value: &Value, depth: usize) -> Result<(), RenderError> {
        // The least that JSON spends on punctuation around a value, and around a key.
        const VALUE: usize = 2;
        const KEY: usize = 3;
        self.spend(VALUE + value.as_str().map_or(0, str::len), depth)?;
        self.memory = self.memory.checked_sub(own_memory_of(value)).ok_or(RenderError::TooDense)?;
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
        let owner = OwnerView::new(OwnerKind::WORKLOAD, json!({}));
        let mut context = Context::new(&owner, Default::default());
        context.set("p", Tracked::public(p));
        Compiled::new(&template, Syntax::Tags).render(&context).map(|rendering| rendering.object.shown())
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
        let dense = json!(vec![json!({ "a": 1 }); 20_000]);
        assert_eq!(render_with(json!(["$(p)$", "$(p)$"]), dense), Err(RenderError::TooDense));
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
