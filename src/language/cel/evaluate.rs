//! Walks the tree. A variable stays the JSON that it is until the fields that are named have been picked from it.

use std::collections::HashMap;

use serde_json::Value;

use super::ast::{Expr, ExprKind};
use super::json::{Doubles, from_json};
use super::macros::MacroCall;
use super::value::{Entries, MAP_BYTES, MapKey, Val};
use super::{Budget, Fault, Located, Variables, operators, references};
use crate::object::Secrecy;

pub type EvalResult<T = Val> = Result<T, Located>;

pub const TYPES: [&str; 11] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "optional_type", "string", "type", "uint"];

/// An error that `&&`, `||`, `all` or `exists` may pass over has been put into words all the same.
const STEPS_FOR_AN_ERROR: usize = 8;
/// A name that is not known is compared with all that are.
const STEPS_FOR_A_SUGGESTION: usize = 5000;

pub struct Evaluator<'t, 'v> {
    variables: Variables<'v>,
    pub budget: &'t mut Budget,
    bound: Vec<(&'t str, Val)>,
    /// Whether what is being worked out has depended on Secret data so far.
    is_secret: bool,
    /// Whether variables are read with the doubles that their schemas declare, and whether any has been.
    declared: Doubles,
    pub has_read_declared_doubles: bool,
    /// Lists and maps that have been read, by their address, so that reading one again takes no more memory.
    converted: HashMap<usize, Val>,
}

enum Found<'v> {
    Json(&'v Value, Secrecy, Doubles),
    Val(Val),
}

/// Where a chain of members leads. From its first `?` on, it is optional, and may lead nowhere.
struct Reached<'v> {
    found: Option<Found<'v>>,
    is_optional: bool,
}

/// One operand that settles the matter does so whatever the others are, errors included.
pub fn logic(stops_at: bool, operands: impl Iterator<Item = EvalResult<bool>>) -> EvalResult {
    let mut first_error = None;
    for operand in operands {
        match operand {
            Ok(truth) if truth == stops_at => return Ok(Val::Bool(stops_at)),
            Ok(_) => {}
            Err(error) if matches!(error.fault, Fault::OverBudget(_)) => return Err(error),

            Err(error) => {
                first_error.get_or_insert(error);
            }
        }
    }
    first_error.map_or(Ok(Val::Bool(!stops_at)), Err)
}

impl<'t, 'v> Evaluator<'t, 'v> {
    pub fn new(variables: Variables<'v>, declared: Doubles, budget: &'t mut Budget) -> Self {
        let (bound, converted) = Default::default();
        Self { variables, budget, bound, is_secret: false, declared, has_read_declared_doubles: false, converted }
    }

    /// The value, marked if it is made from a Secret. That does not make the list or the map around it secret.
    pub fn marked(&mut self, node: &'t Expr) -> EvalResult {
        let outside = std::mem::take(&mut self.is_secret);
        let outcome = self.value(node).inspect_err(|_| self.is_secret |= outside)?;
        Ok(if std::mem::replace(&mut self.is_secret, outside) { Val::Secret(outcome.into()) } else { outcome })
    }

    /// Charges for an operator or a function that looks into all of a value.
    fn looked_into(&mut self, value: Val) -> Result<Val, Fault> {
        if !value.holds_secret() {
            return Ok(value);
        }
        self.is_secret = true;
        self.budget.handle(value.weight())?;
        value.unmarked()
    }

    fn taken_out(&mut self, value: Val) -> Val {
        let Val::Secret(inner) = value else { return value };
        self.is_secret = true;
        (*inner).clone()
    }

    pub fn value(&mut self, node: &'t Expr) -> EvalResult {
        let here = |fault: Fault| fault.at(node.offset);
        self.budget.step(1).map_err(here)?;
        match &*node.kind {
            ExprKind::Literal(value) => Ok(value.clone()),
            ExprKind::Name(_) | ExprKind::Member { .. } => self.reach(node).and_then(|it| self.take(it).map_err(here)),
            ExprKind::Has { of, key } => {
                let of = self.reach(of)?;
                self.member(of, key, true, node.offset).map(|it| Val::Bool(it.found.is_some()))
            }
            ExprKind::List(items) => self.list(items, node.offset),
            ExprKind::Map(entries) => self.map(entries, node.offset),
            ExprKind::Not(only) => self.truth(only).map(|truth| Val::Bool(!truth)),
            ExprKind::Negate(only) => self.value(only).and_then(|value| operators::negate(&value).map_err(here)),
            ExprKind::Binary(operator, left, right) => {
                let mut left = self.value(left)?;
                let mut right = self.value(right)?;
                if operator.looks_into(&right) {
                    left = self.looked_into(left).map_err(here)?;
                    right = self.looked_into(right).map_err(here)?;
                }
                operator.apply(&left, &right, self.budget).map_err(here)
            }
            ExprKind::Logic { stops_at, left, right } => {
                logic(*stops_at, [left, right].into_iter().map(|it| self.truth(it)))
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                self.truth(condition).and_then(|truth| self.value(if truth { then } else { otherwise }))
            }
            ExprKind::Call { function, arguments } => {
                let mut values = Vec::with_capacity(arguments.len());
                for argument in arguments {
                    let value = self.value(argument)?;
                    values.push(if function.looks_into_arguments() {
                        self.looked_into(value).map_err(here)?
                    } else {
                        value
                    });
                }
                function.call(&values, self.budget).map_err(here)
            }
            ExprKind::UnknownCall { name, is_method, .. } => {
                self.budget.step(STEPS_FOR_A_SUGGESTION).map_err(here)?;
                Err(here(references::unknown_function(name, *is_method)))
            }
            ExprKind::Macro { kind, subject, names, bodies } => {
                let (body, filters) = bodies.split_last().unwrap_or((subject, &[]));
                self.run_macro(
                    &MacroCall { kind: *kind, names, filter: filters.first(), body, offset: node.offset },
                    subject,
                )
            }
        }
    }

    pub fn truth(&mut self, node: &'t Expr) -> EvalResult<bool> {
        let error = match self.value(node) {
            Ok(Val::Bool(truth)) => return Ok(truth),
            Ok(other) => {
                Fault::invalid(format!("expected true or false, and found a {}", other.type_name())).at(node.offset)
            }
            Err(error) => error,
        };
        self.budget.step(STEPS_FOR_AN_ERROR).map_err(|fault| fault.at(node.offset))?;
        Err(error)
    }

    /// Does `work` with these names bound.
    pub fn within<T>(
        &mut self,
        names: &'t [Box<str>],
        values: impl IntoIterator<Item = Val>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outside = self.bound.len();
        self.bound.extend(names.iter().map(|name| &**name).zip(values));
        let result = work(self);
        self.bound.truncate(outside);
        result
    }

    fn list(&mut self, items: &'t [(Expr, bool)], offset: usize) -> EvalResult {
        let items = items.iter().filter_map(|(item, is_optional)| self.element(item, *is_optional).transpose());
        Val::list(items.collect::<Result<Vec<_>, _>>()?).map_err(|fault| fault.at(offset))
    }

    fn map(&mut self, entries: &'t [(Expr, Expr, bool)], offset: usize) -> EvalResult {
        let mut map = Entries::new();
        self.budget.handle(MAP_BYTES).map_err(|fault| fault.at(offset))?;
        for (name, value, is_optional) in entries {
            let key = self.value(name)?;
            let key =
                self.budget.handle(key.weight()).and_then(|()| MapKey::new(&key)).map_err(|it| it.at(name.offset))?;
            if self.element(value, *is_optional)?.is_some_and(|value| map.insert(key, value).is_some()) {
                return Err(Fault::invalid("this key occurs twice").at(name.offset));
            }
        }
        Val::map(map).map_err(|fault| fault.at(offset))
    }

    fn element(&mut self, node: &'t Expr, is_optional: bool) -> EvalResult<Option<Val>> {
        let marked = self.marked(node)?;
        let (value, is_secret) = if let Val::Secret(inner) = &marked { (&**inner, true) } else { (&marked, false) };
        match value {
            _ if !is_optional => Ok(Some(marked)),
            Val::Optional(Some(value)) if is_secret => Ok(Some(Val::Secret((***value).clone().into()))),
            Val::Optional(Some(value)) => Ok(Some((***value).clone())),
            Val::Optional(None) => {
                self.is_secret |= is_secret;
                Ok(None)
            }
            _ => Err(Fault::invalid("what follows a ? has to be an optional").at(node.offset)),
        }
    }

    fn reach(&mut self, node: &'t Expr) -> EvalResult<Reached<'v>> {
        let found = match &*node.kind {
            ExprKind::Member { of, key, is_optional } => {
                let of = self.reach(of)?;
                return self.member(of, key, *is_optional, node.offset);
            }
            ExprKind::Name(name) => self.look_up(name).map_err(|fault| fault.at(node.offset))?,
            _ => Found::Val(self.value(node)?),
        };
        Ok(Reached { found: Some(found), is_optional: false })
    }

    fn look_up(&mut self, name: &str) -> Result<Found<'v>, Fault> {
        if let Some((_, value)) = self.bound.iter().rev().find(|(bound, _)| *bound == name) {
            let value = value.clone();
            return Ok(Found::Val(self.taken_out(value)));
        }
        if let Some(variable) = (self.variables)(name) {
            let (json, secrecy) = variable.value.into_parts();
            let declared = variable.with_doubles.filter(|_| self.declared == Doubles::Kept);
            self.has_read_declared_doubles |= declared.is_some();
            let doubles = if declared.is_some() { Doubles::Kept } else { Doubles::Rounded };
            return Ok(Found::Json(declared.unwrap_or(json), secrecy, doubles));
        }
        let of_type = TYPES.into_iter().find(|known| *known == name).map(|name| Found::Val(Val::Type(name)));
        of_type.ok_or_else(|| Fault::Missing(format!("[{name}] has no value here")))
    }

    fn member(&mut self, of: Reached<'v>, key: &'t Expr, may_lack: bool, offset: usize) -> EvalResult<Reached<'v>> {
        let (of, is_optional) = match of.found {
            Some(Found::Val(Val::Optional(inner))) => (inner.map(|inner| Found::Val((**inner).clone())), true),
            found => (found, of.is_optional || may_lack),
        };
        let Some(of) = of else { return Ok(Reached { found: None, is_optional }) };
        let name = self.value(key)?;
        let is_null = matches!(of, Found::Json(Value::Null, ..) | Found::Val(Val::Null));
        let missing = |cause: String| Err(Fault::Missing(cause).at(offset));
        match self.budget.handle(name.weight()).and_then(|()| self.pick(of, &name)).map_err(|fault| fault.at(offset))? {
            None if !is_optional && is_null => missing("null has no fields".into()),
            None if !is_optional => {
                let named = key.as_text().map_or("such key or item".into(), |name| format!("key [{name}]"));
                missing(format!("there is no {named}"))
            }
            found => Ok(Reached { found, is_optional }),
        }
    }

    /// `None` where there is no such field or item, as in null.
    fn pick(&mut self, of: Found<'v>, key: &Val) -> Result<Option<Found<'v>>, Fault> {
        let index = || match key.whole() {
            Some(index) => Ok(usize::try_from(index).unwrap_or(usize::MAX)),
            None => {
                Err(Fault::invalid(format!("a list is indexed by whole numbers, and this is a {}", key.type_name())))
            }
        };
        let is_scalar = |type_name: &str| Err(Fault::invalid(format!("a {type_name} has no fields or items")));
        let picked = match of {
            Found::Json(json, secrecy, doubles) => {
                self.is_secret |= secrecy.is_whole();
                let found = match (json, key) {
                    (Value::Object(fields), Val::Text(name)) => fields.get(&**name).map(|it| (it, secrecy.field(name))),
                    (Value::Object(_) | Value::Null, _) => None,
                    (Value::Array(items), _) => index().map(|at| items.get(at).map(|it| (it, secrecy.item(at))))?,
                    (Value::String(_), _) => return is_scalar("string"),
                    (scalar, _) => return is_scalar(from_json(scalar, &secrecy, doubles)?.type_name()),
                };
                return Ok(found.map(|(json, secrecy)| Found::Json(json, secrecy, doubles)));
            }
            Found::Val(Val::Map(entries)) => MapKey::find(key).and_then(|key| entries.get(&key).cloned()),
            Found::Val(Val::List(items)) => items.get(index()?).cloned(),
            Found::Val(Val::Null) => None,
            Found::Val(other) => return is_scalar(other.type_name()),
        };
        Ok(picked.map(|value| Found::Val(self.taken_out(value))))
    }

    fn take(&mut self, Reached { found, is_optional }: Reached) -> Result<Val, Fault> {
        let value = match found {
            None => return Ok(Val::Optional(None)),
            Some(Found::Val(value)) => value,
            Some(Found::Json(json, secrecy, doubles)) => {
                let address = std::ptr::from_ref(json).addr();
                let known = self.converted.get(&address).cloned();
                let value = known.map_or_else(|| from_json(json, &secrecy, doubles), Ok)?;
                if json.is_array() || json.is_object() {
                    self.converted.insert(address, value.clone());
                }
                self.budget.handle(value.weight())?;
                self.taken_out(value)
            }
        };
        if is_optional && !matches!(value, Val::Optional(_)) { Val::optional(Some(value)) } else { Ok(value) }
    }
}
