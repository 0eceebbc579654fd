//! Walks the tree. A variable stays the JSON that it is until the fields that are named have been picked from it.

use serde_json::Value;

use super::macros::Use;
use super::tree::{Form, Node};
use super::value::{BASE_WEIGHT, CONCEALED, Entries, MapKey, Val};
use super::{Budget, Fault, Located, Variables, functions, operators, references};

pub type Outcome<T = Val> = Result<T, Located>;

pub const TYPES: [&str; 11] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "optional_type", "string", "type", "uint"];

pub fn evaluate(tree: &Node, variables: Variables, budget: &mut Budget) -> Outcome {
    Evaluator { variables, budget, bound: Vec::new() }.value(tree)
}

pub struct Evaluator<'t, 'v> {
    variables: Variables<'v>,
    pub budget: &'t mut Budget,
    bound: Vec<(&'t str, Val)>,
}

enum Found<'v> {
    Json(&'v Value),
    Val(Val),
}

/// Where a chain of members leads. From its first `?` on, it is optional, and may lead nowhere.
struct Reached<'v> {
    found: Option<Found<'v>>,
    is_optional: bool,
}

/// Lets a concealed value be put into a list or a map, so that the rest of it is not concealed too.
pub fn spared(outcome: Outcome) -> Outcome {
    match outcome {
        Err(Located { fault: Fault::Concealed, .. }) => Ok(Val::Concealed),
        other => other,
    }
}

/// One operand that settles the matter does so whatever the others are, errors included.
pub fn logic(stops_at: bool, operands: impl Iterator<Item = Outcome<bool>>) -> Outcome {
    let mut first_error = None;
    for operand in operands {
        match operand {
            Ok(truth) if truth == stops_at => return Ok(Val::Bool(stops_at)),
            Ok(_) => {}
            Err(error) if matches!(error.fault, Fault::OverBudget(_)) => return Err(error),
            Err(error) if error.fault == Fault::Concealed => first_error = Some(error),
            Err(error) => drop(first_error.get_or_insert(error)),
        }
    }
    first_error.map_or(Ok(Val::Bool(!stops_at)), Err)
}

impl<'t, 'v> Evaluator<'t, 'v> {
    pub fn value(&mut self, node: &'t Node) -> Outcome {
        let here = |fault: Fault| fault.at(node.offset);
        self.budget.step(1).map_err(here)?;
        match &*node.form {
            Form::Literal(value) => Ok(value.clone()),
            Form::Name(_) | Form::Member { .. } => self.reach(node).and_then(|it| self.take(it).map_err(here)),
            Form::Has { of, key } => {
                let of = self.reach(of)?;
                self.member(of, key, true, node.offset).map(|it| Val::Bool(it.found.is_some()))
            }
            Form::List(items) => self.list(items, node.offset),
            Form::Map(entries) => self.map(entries, node.offset),
            Form::Not(only) => self.truth(only).map(|truth| Val::Bool(!truth)),
            Form::Negate(only) => self.value(only).and_then(|value| operators::negate(&value).map_err(here)),
            Form::Binary(operator, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                operator.apply(&left, &right, self.budget).map_err(here)
            }
            Form::Logic { stops_at, left, right } => {
                logic(*stops_at, [left, right].into_iter().map(|it| self.truth(it)))
            }
            Form::Conditional { condition, then, otherwise } => {
                self.truth(condition).and_then(|truth| self.value(if truth { then } else { otherwise }))
            }
            Form::Call { function, arguments } => {
                let arguments: Vec<Val> = arguments.iter().map(|it| self.value(it)).collect::<Result<_, _>>()?;
                functions::call(function, &arguments, self.budget).map_err(here)
            }
            Form::UnknownCall { name, is_method } => Err(here(references::unknown_function(name, *is_method))),
            Form::Macro { kind, subject, names, bodies } => {
                let (body, filters) = bodies.split_last().unwrap_or((subject, &[]));
                self.run_macro(&Use { kind: *kind, names, filter: filters.first(), body, offset: node.offset }, subject)
            }
        }
    }

    pub fn truth(&mut self, node: &'t Node) -> Outcome<bool> {
        match self.value(node)? {
            Val::Bool(truth) => Ok(truth),
            other => {
                Err(Fault::invalid(format!("expected true or false, and found a {}", other.type_name()))
                    .at(node.offset))
            }
        }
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

    fn list(&mut self, items: &'t [(Node, bool)], offset: usize) -> Outcome {
        let items = items.iter().filter_map(|(item, is_optional)| self.element(item, *is_optional).transpose());
        Val::list(items.collect::<Result<Vec<_>, _>>()?).map_err(|fault| fault.at(offset))
    }

    fn map(&mut self, entries: &'t [(Node, Node, bool)], offset: usize) -> Outcome {
        let mut map = Entries::new();
        // A map takes the memory of ten values, however few it has.
        self.budget.handle(10 * BASE_WEIGHT).map_err(|fault| fault.at(offset))?;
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

    fn element(&mut self, node: &'t Node, is_optional: bool) -> Outcome<Option<Val>> {
        match spared(self.value(node))? {
            Val::Optional(value) if is_optional => Ok(value.map(|value| (**value).clone())),
            value if !is_optional || matches!(value, Val::Concealed) => Ok(Some(value)),
            _ => Err(Fault::invalid("what follows a ? has to be an optional").at(node.offset)),
        }
    }

    fn reach(&mut self, node: &'t Node) -> Outcome<Reached<'v>> {
        let found = match &*node.form {
            Form::Member { of, key, is_optional } => {
                let of = self.reach(of)?;
                return self.member(of, key, *is_optional, node.offset);
            }
            Form::Name(name) => self.look_up(name).map_err(|fault| fault.at(node.offset))?,
            _ => Found::Val(self.value(node)?),
        };
        Ok(Reached { found: Some(found), is_optional: false })
    }

    fn look_up(&self, name: &str) -> Result<Found<'v>, Fault> {
        let bound =
            self.bound.iter().rev().find(|(bound, _)| *bound == name).map(|(_, value)| Found::Val(value.clone()));
        let of_type = || TYPES.into_iter().find(|known| *known == name).map(|name| Found::Val(Val::Type(name)));
        let found = bound.or_else(|| (self.variables)(name).map(Found::Json)).or_else(of_type);
        found.ok_or_else(|| Fault::Missing(format!("[{name}] has no value here")))
    }

    fn member(&mut self, of: Reached<'v>, key: &'t Node, may_lack: bool, offset: usize) -> Outcome<Reached<'v>> {
        let (of, is_optional) = match of.found {
            Some(Found::Val(Val::Optional(inner))) => (inner.map(|inner| Found::Val((**inner).clone())), true),
            found => (found, of.is_optional || may_lack),
        };
        let Some(of) = of else { return Ok(Reached { found: None, is_optional }) };
        let name = self.value(key)?;
        match self.budget.handle(name.weight()).and_then(|()| pick(of, &name)).map_err(|fault| fault.at(offset))? {
            None if !is_optional => {
                let named = key.as_text().map_or("such key or item".into(), |name| format!("key [{name}]"));
                Err(Fault::Missing(format!("there is no {named}")).at(offset))
            }
            found => Ok(Reached { found, is_optional }),
        }
    }

    fn take(&mut self, Reached { found, is_optional }: Reached) -> Result<Val, Fault> {
        let value = match found {
            None => return Ok(Val::Optional(None)),
            Some(Found::Val(value)) => value,
            Some(Found::Json(json)) => {
                let value = Val::from_json(json)?;
                self.budget.handle(value.weight())?;
                value
            }
        };
        match value {
            Val::Concealed => Err(Fault::Concealed),
            Val::Optional(_) => Ok(value),
            _ if is_optional => Val::optional(Some(value)),
            _ => Ok(value),
        }
    }
}

fn pick<'v>(of: Found<'v>, key: &Val) -> Result<Option<Found<'v>>, Fault> {
    let index = || match key.whole() {
        Some(index) => Ok(usize::try_from(index).unwrap_or(usize::MAX)),
        None => Err(Fault::invalid(format!("a list is indexed by whole numbers, and this is a {}", key.type_name()))),
    };
    match (of, key) {
        (Found::Json(Value::Object(fields)), Val::Text(name)) => Ok(fields.get(&**name).map(Found::Json)),
        (Found::Json(Value::Object(_)), _) => Ok(None),
        (Found::Json(Value::Array(items)), _) => Ok(items.get(index()?).map(Found::Json)),
        (Found::Json(scalar), _) if scalar == CONCEALED => Err(Fault::Concealed),
        (Found::Json(scalar), _) => pick(Found::Val(Val::from_json(scalar)?), key),
        (Found::Val(Val::Map(entries)), _) => {
            Ok(MapKey::find(key).and_then(|key| entries.get(&key).cloned()).map(Found::Val))
        }
        (Found::Val(Val::List(items)), _) => Ok(items.get(index()?).cloned().map(Found::Val)),
        (Found::Val(Val::Concealed), _) => Err(Fault::Concealed),
        (Found::Val(Val::Null), _) => Err(Fault::Missing("null has no fields".into())),
        (Found::Val(other), _) => Err(Fault::invalid(format!("a {} has no fields or items", other.type_name()))),
    }
}
