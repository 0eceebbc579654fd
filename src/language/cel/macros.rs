//! The calls that bind names, or do not evaluate all their arguments.

use super::ast::{Expr, ExprKind};
use super::evaluate::{EvalResult, Evaluator};
use super::operators::sorted_by_keys;
use super::value::{Entries, MAP_BYTES, MapKey, Val};
use super::{Fault, Located};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Macro {
    All,
    Exists,
    ExistsOne,
    Filter,
    ToList,
    ToMap,
    ToEntries,
    SortBy,
    Bind,
    OptMap,
    OptFlatMap,
    Or,
    OrValue,
}

/// Each name, with the least and most names that it binds, and bodies that it has.
pub const METHODS: [(&str, Macro, [usize; 2], [usize; 2]); 14] = [
    ("all", Macro::All, [1, 2], [1, 1]),
    ("exists", Macro::Exists, [1, 2], [1, 1]),
    ("exists_one", Macro::ExistsOne, [1, 2], [1, 1]),
    ("existsOne", Macro::ExistsOne, [1, 2], [1, 1]),
    ("filter", Macro::Filter, [1, 1], [1, 1]),
    ("map", Macro::ToList, [1, 1], [1, 2]),
    ("transformList", Macro::ToList, [2, 2], [1, 2]),
    ("transformMap", Macro::ToMap, [2, 2], [1, 2]),
    ("transformMapEntry", Macro::ToEntries, [2, 2], [1, 2]),
    ("sortBy", Macro::SortBy, [1, 1], [1, 1]),
    ("optMap", Macro::OptMap, [1, 1], [1, 1]),
    ("optFlatMap", Macro::OptFlatMap, [1, 1], [1, 1]),
    ("or", Macro::Or, [0, 0], [1, 1]),
    ("orValue", Macro::OrValue, [0, 0], [1, 1]),
];

impl Macro {
    /// `None` if there is no such macro. A method has its receiver first among `arguments`.
    pub fn expand(name: &str, is_method: bool, arguments: &mut Vec<Expr>) -> Option<Result<ExprKind, Fault>> {
        let (kind, names, bodies) = match (name, is_method) {
            ("has", false) => return Some(has(arguments)),
            ("cel.bind", false) => {
                if let Some(name_and_value) = arguments.get_mut(..2) {
                    name_and_value.reverse();
                }
                (Self::Bind, [1, 1], [1, 1])
            }
            (_, true) => METHODS.iter().find(|(known, ..)| *known == name).map(|it| (it.1, it.2, it.3))?,
            _ => return None,
        };
        let count = arguments.len().saturating_sub(1 + bodies[0]).clamp(names[0], names[1]);
        let has_bodies = (1 + count + bodies[0]..=1 + count + bodies[1]).contains(&arguments.len());
        let mut arguments = arguments.drain(..);
        let subject = arguments.next();
        let names: Option<Vec<Box<str>>> =
            arguments.by_ref().take(count).map(|it| it.as_name().map(Into::into)).collect();
        Some(match (subject, names) {
            (Some(subject), Some(names)) if has_bodies && names.windows(2).all(|pair| pair[0] != pair[1]) => {
                Ok(ExprKind::Macro { kind, subject, names, bodies: arguments.collect() })
            }
            _ => Err(Fault::invalid(format!("{name} has the wrong arguments"))),
        })
    }
}

fn has(arguments: &mut Vec<Expr>) -> Result<ExprKind, Fault> {
    match arguments.pop().filter(|_| arguments.is_empty()).map(|only| *only.kind) {
        Some(ExprKind::Member { of, key, .. }) if key.as_text().is_some() => Ok(ExprKind::Has { of, key }),
        _ => Err(Fault::invalid("has takes one field, as in has(workload.spec.image)")),
    }
}

/// One use of a macro.
pub struct MacroCall<'t> {
    pub kind: Macro,
    pub names: &'t [Box<str>],
    /// There where a filter comes before the body.
    pub filter: Option<&'t Expr>,
    pub body: &'t Expr,
    pub offset: usize,
}

/// An index or a key, and its value.
type Pair = (Val, Val);

impl<'t> Evaluator<'t, '_> {
    pub(super) fn run_macro(&mut self, usage: &MacroCall<'t>, subject: &'t Expr) -> EvalResult {
        let MacroCall { kind, body, offset, .. } = *usage;
        let fail = |cause: String| Fault::invalid(cause).at(offset);
        if kind == Macro::Bind {
            let value = self.marked(subject)?;
            return self.within(usage.names, [value], |it| it.value(body));
        }
        match (kind, self.value(subject)?) {
            (Macro::Or | Macro::OrValue, Val::Optional(None)) => match self.value(body)? {
                other if kind == Macro::OrValue || matches!(other, Val::Optional(_)) => Ok(other),
                _ => Err(fail("or takes an optional: use orValue".into())),
            },
            (Macro::Or, first @ Val::Optional(_)) => Ok(first),
            (Macro::OrValue, Val::Optional(Some(value))) => Ok((**value).clone()),
            (Macro::OptMap | Macro::OptFlatMap, none @ Val::Optional(None)) => Ok(none),
            (Macro::OptMap | Macro::OptFlatMap, Val::Optional(Some(value))) => {
                let result = self.within(usage.names, [(**value).clone()], |it| it.value(body))?;
                if kind == Macro::OptMap { Val::optional(Some(result)).map_err(|it| it.at(offset)) } else { Ok(result) }
            }
            (Macro::Or | Macro::OrValue | Macro::OptMap | Macro::OptFlatMap, other) => {
                Err(fail(format!("a {} is no optional: write .? before the field", other.type_name())))
            }
            (_, Val::List(items)) => self
                .iterate(usage, &mut items.iter().enumerate().map(|(index, item)| (Val::count(index), item.clone()))),
            (_, Val::Map(entries)) => {
                // With one name, it is the key's.
                let pair = |(key, value): (&MapKey, &Val)| {
                    (key.value(), if usage.names.len() == 1 { key.value() } else { value.clone() })
                };
                self.iterate(usage, &mut entries.iter().map(pair))
            }
            (_, other) => Err(fail(format!("a {} is neither a list nor a map", other.type_name()))),
        }
    }

    fn iterate(&mut self, usage: &MacroCall<'t>, pairs: &mut dyn Iterator<Item = Pair>) -> EvalResult {
        if let Macro::All | Macro::Exists = usage.kind {
            let test = |pair| self.with_pair(usage, pair, |it| it.truth(usage.body));
            return super::evaluate::logic(usage.kind == Macro::Exists, pairs.map(test));
        }
        let mut results = Vec::new();
        for pair in pairs {
            let result = self.with_pair(usage, pair.clone(), |it| match (usage.kind, usage.filter) {
                (Macro::Filter | Macro::ExistsOne, _) => Ok(it.truth(usage.body)?.then_some(Val::Null)),
                (_, Some(filter)) if !it.truth(filter)? => Ok(None),
                // These results decide the order or the keys, so a secret one makes all of it secret.
                (Macro::SortBy | Macro::ToEntries, _) => it.value(usage.body).map(Some),
                _ => it.marked(usage.body).map(Some),
            })?;
            results.extend(result.map(|result| (pair, result)));
        }
        gather(usage.kind, results, self.budget).map_err(|fault| fault.at(usage.offset))
    }

    fn with_pair<T>(
        &mut self,
        usage: &MacroCall<'t>,
        (key, value): Pair,
        work: impl FnOnce(&mut Self) -> Result<T, Located>,
    ) -> Result<T, Located> {
        self.within(usage.names, [key, value].into_iter().skip(2 - usage.names.len()), work)
    }
}

/// Builds the result from each pair that passed, with what the body gave for it.
fn gather(kind: Macro, results: Vec<(Pair, Val)>, budget: &mut super::Budget) -> Result<Val, Fault> {
    if let Macro::SortBy | Macro::ToEntries = kind {
        results.iter().try_for_each(|(_, result)| budget.handle(result.weight()))?;
    }
    if let Macro::ToMap | Macro::ToEntries = kind {
        budget.handle(MAP_BYTES)?;
    }
    let results = results.into_iter();
    match kind {
        Macro::ExistsOne => Ok(Val::Bool(results.len() == 1)),
        Macro::Filter => Val::list(results.map(|((_, item), _)| item)),
        Macro::SortBy => sorted_by_keys(results.map(|((_, item), key)| (key, item)).collect()),
        Macro::ToMap => {
            Val::map(results.map(|((key, _), value)| Ok((MapKey::new(&key)?, value))).collect::<Result<_, _>>()?)
        }
        Macro::ToEntries => {
            let mut all = Entries::new();
            for (_, result) in results {
                let Val::Map(entries) = result else {
                    return Err(Fault::invalid("transformMapEntry has to give maps"));
                };
                if entries.iter().any(|(key, value)| all.insert(key.clone(), value.clone()).is_some()) {
                    return Err(Fault::invalid("a key occurs twice"));
                }
            }
            Val::map(all)
        }
        _ => Val::list(results.map(|(_, result)| result)),
    }
}
