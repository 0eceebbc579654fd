//! A blueprint's `variables`, worked out once for each owner.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::Blueprint;
use super::reads::with_desired_secrets;
use crate::api::Reason;
use crate::engine::status::Failure;
use crate::language::{CelError, Context};
use crate::object::{Tracked, memory_of};

#[derive(Default)]
pub struct VariableValues {
    /// A map, which every resource's context shares.
    all: Arc<Tracked>,
    with_doubles: Option<Value>,
    /// The variables that read something which is absent, and so are absent too. Each has the cause.
    absent: Vec<(String, CelError)>,
}

impl VariableValues {
    /// `context` has the owner, the params and the reads.
    pub fn evaluate(blueprint: &Blueprint, mut context: Context) -> Result<Self, Failure> {
        let mut values = Self::default();
        let mut entries = Vec::new();
        let mut with_doubles = Map::new();
        for (name, expression) in &blueprint.logic.variables {
            let failure = |cause: &dyn std::fmt::Display| {
                let message = format!("unable to work out the variable [{name}] of [{}]: {cause}", blueprint.name);
                Failure::new(Reason::TemplateStampFailure, message)
            };
            let value = match context.evaluate(expression, None) {
                Ok(Some(value)) => value,
                Ok(None) => continue,
                Err(error) if error.is_missing() => {
                    values.absent.push((name.clone(), error));
                    continue;
                }
                Err(error) => return Err(failure(&error)),
            };
            context.budget.hold(memory_of(value.expose())).map_err(|fault| failure(&fault))?;
            with_doubles.extend(context.evaluate_with_doubles(expression).map(|value| (name.clone(), value)));
            entries.push((name, value));
            values.all = Tracked::from_iter(entries.iter().cloned()).into();
            values.with_doubles = (!with_doubles.is_empty()).then(|| with_doubles.clone().into());
            values.put_into(&mut context, |_| true);
        }
        Ok(values)
    }

    /// Sets `variables`, with only those of the secret ones that `is_desired`.
    pub fn put_into(&self, context: &mut Context, is_desired: impl Fn(&str) -> bool) {
        let kept = with_desired_secrets(&self.all, is_desired);
        context.set_doubles("variables", self.with_doubles.clone().filter(|_| Arc::ptr_eq(&kept, &self.all)));
        context.set("variables", kept);
    }

    /// Why the variable that an error is about has no value, if that is what it is about.
    pub fn explain(&self, error: &CelError) -> Option<String> {
        let name = error.missing_from("variables")?;
        let (_, cause) = self.absent.iter().find(|(absent, _)| absent == name)?;
        Some(format!("the variable [{name}] has no value because of {cause}"))
    }
}
