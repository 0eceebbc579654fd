//! What a template can read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use serde_json::{Map, Value};

use super::path::Fuel;
use super::typed::{Blanks, typed};
use super::{CelError, Expression, OwnerBudget, Params, Path, PathError, Variable};
use crate::api::OwnerKind;
use crate::object::{Digest, Tracked, meta};

/// An owner as templates and selectors see it.
///
/// It has no `status`, `resourceVersion` or `managedFields`, so Platen's own status writes cannot
/// change what is rendered.
#[derive(Debug)]
pub struct OwnerView {
    kind: OwnerKind,
    stored: Value,
    written: OnceLock<Value>,
    filled: OnceLock<Value>,
    digest: OnceLock<Digest>,
}

impl OwnerView {
    pub fn new(kind: OwnerKind, mut owner: Value) -> Self {
        if let Value::Object(fields) = &mut owner {
            fields.remove("status");
        }
        meta::take(&mut owner, "resourceVersion");
        meta::take(&mut owner, "managedFields");
        Self { kind, stored: owner, written: OnceLock::new(), filled: OnceLock::new(), digest: OnceLock::new() }
    }

    pub fn stored(&self) -> &Value {
        &self.stored
    }

    /// What a field term reads.
    pub fn field(&self, path: &Path) -> Result<&Value, PathError> {
        self.read(0, path, &Fuel::default())
    }

    /// The owner as a template that copies it gets it.
    pub fn written(&self) -> &Value {
        self.written.get_or_init(|| typed(self.kind, &self.stored, Blanks::Omitted))
    }

    /// Whether templates read the owner under this name. ytt has `owner` only for an instance, since a program that
    /// was written before could notice a new name.
    fn is_called(&self, name: &str) -> bool {
        name == "owner" || self.kind.variables().contains(&name)
    }

    /// The first `depth` steps of `path` lead to the owner.
    fn read(&self, depth: usize, path: &Path, fuel: &Fuel) -> Result<&Value, PathError> {
        let is_as_stored = path.field(depth) == Some("metadata") && path.field(depth + 1).is_some();
        match path.one_from(depth, if is_as_stored { &self.stored } else { self.written() }, fuel) {
            Err(PathError::Empty(_)) => {
                path.one_from(depth, self.filled.get_or_init(|| typed(self.kind, &self.stored, Blanks::Filled)), fuel)
            }
            found => found,
        }
    }
}

/// The named values of one rendering.
#[derive(Debug)]
pub struct Context<'a> {
    owner: &'a OwnerView,
    values: BTreeMap<String, Arc<Tracked>>,
    /// The params that have a whole number where a schema says `number`, as CEL gets them.
    with_doubles: BTreeMap<&'static str, Value>,
    pub budget: OwnerBudget,
}

impl<'a> Context<'a> {
    pub fn new(owner: &'a OwnerView, budget: OwnerBudget) -> Self {
        let always_there = if owner.kind.has_chain() { "deployment" } else { "selected" };
        Self {
            owner,
            values: BTreeMap::from([(always_there.into(), Arc::default())]),
            with_doubles: BTreeMap::new(),
            budget,
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<Arc<Tracked>>) {
        self.values.insert(name.into(), value.into());
    }

    pub fn unset(&mut self, name: &str) {
        self.values.remove(name);
    }

    pub fn set_params(&mut self, Params { values, with_doubles }: Params) {
        self.set("params", Tracked::public(values.into()));
        self.set_doubles("params", with_doubles);
    }

    pub fn set_doubles(&mut self, name: &'static str, value: Option<Value>) {
        match value {
            Some(value) => self.with_doubles.insert(name, value),
            None => self.with_doubles.remove(name),
        };
    }

    /// The values that hold Secret data.
    pub fn secrets(&self) -> impl Iterator<Item = Tracked<&Value>> {
        self.values.values().filter(|value| value.is_secret()).map(|value| value.view())
    }

    /// All that can be read, with the Secret data masked.
    pub fn public_form(&self) -> Value {
        let values = self.values.iter().map(|(name, value)| (&**name, value.public_form()));
        values.chain([("owner", self.owner.stored.clone())]).collect()
    }

    /// What an expression gets for a name.
    pub fn variable(&self, name: &str) -> Option<Variable<'_>> {
        static EMPTY: LazyLock<Value> = LazyLock::new(|| Map::new().into());
        let value = match self.values.get(name) {
            _ if self.owner.is_called(name) => Tracked::public(self.owner.written()),
            None if matches!(name, "inputs" | "reads" | "variables" | "objects") => Tracked::public(&*EMPTY),
            value => value?.view(),
        };
        Some(Variable { value, with_doubles: self.with_doubles.get(name) })
    }

    /// The value of an expression, or `None` for an empty optional. `this` is `self`.
    pub fn evaluate(
        &self,
        expression: &Expression,
        this: Option<Tracked<&Value>>,
    ) -> Result<Option<Tracked>, CelError> {
        let variables =
            |name: &str| if name == "self" { this.clone().map(Variable::from) } else { self.variable(name) };
        let (value, secrecy) = self.budget.spend(|budget| expression.evaluate(&variables, budget))?.into_parts();
        Ok(value.map(|value| Tracked::new(value, secrecy)))
    }

    /// The value of an expression with each double kept, where any variable has declared doubles.
    pub fn evaluate_with_doubles(&self, expression: &Expression) -> Option<Value> {
        if self.with_doubles.is_empty() {
            return None;
        }
        self.budget.spend(|budget| expression.evaluate_with_doubles(&|name| self.variable(name), budget)).ok()?
    }

    pub fn holds(&self, expression: &Expression) -> Result<bool, CelError> {
        self.budget.spend(|budget| expression.holds(&|name| self.variable(name), budget))
    }

    pub(super) fn read(&self, path: &Path, fuel: &Fuel) -> Result<Tracked<Cow<'_, Value>>, PathError> {
        match path.field(0) {
            Some(name) if self.owner.is_called(name) => {
                Ok(Tracked::public(Cow::Borrowed(self.owner.read(1, path, fuel)?)))
            }
            Some(name) => {
                let root = self.values.get(name).ok_or_else(|| PathError::Empty(path.to_string()))?;
                let secrecy = path.secrecy_from(1, root.secrecy().clone());
                Ok(Tracked::new(Cow::Borrowed(path.one_from(1, root.expose(), fuel)?), secrecy))
            }
            None => {
                let secrecy = self.values.iter().map(|(name, value)| (name, value.secrecy().clone())).collect();
                let value = path.one_from(0, &self.to_value(), fuel)?.clone();
                Ok(Tracked::new(Cow::Owned(value), path.secrecy_from(0, secrecy)))
            }
        }
    }

    /// Everything in one map, as ytt takes it.
    pub fn to_value(&self) -> Value {
        let of_owner = self.owner.kind.variables().iter().map(|name| (*name, self.owner.written()));
        self.exposed().into_iter().chain(of_owner).map(|(name, value)| (name, value.clone())).collect()
    }

    /// One entry of that map.
    pub fn data_value(&self, name: &str) -> Option<&Value> {
        if self.owner.kind.variables().contains(&name) {
            return Some(self.owner.written());
        }
        self.values.get(name).map(|value| value.expose())
    }

    /// The digest of all that can be read.
    pub fn digest(&self) -> Digest {
        Digest::of(&(self.owner.digest.get_or_init(|| Digest::of(&self.owner.stored)), self.exposed()))
    }

    fn exposed(&self) -> BTreeMap<&str, &Value> {
        self.values.iter().map(|(name, value)| (&**name, value.expose())).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(path: &str) -> Option<Value> {
        let spec = json!({ "source": { "git": { "url": "u" } }, "env": [{ "name": "A", "value": "" }], "params": [], "resources": { "limits": { "cpu": "0.5" }, "requests": {} } });
        let owner = json!({ "metadata": { "name": "w", "resourceVersion": "1" }, "spec": spec, "status": {} });
        let view = OwnerView::new(OwnerKind::WORKLOAD, owner);
        Context::new(&view, OwnerBudget::default()).read(&Path::parse(path), &Fuel::default()).ok().map(|it| it.shown())
    }

    #[test]
    fn an_unset_field_of_the_schema_is_blank() {
        assert_eq!(read("workload.spec.serviceAccountName"), Some(json!("")));
        assert_eq!(read("workload.spec.env[0].value"), Some(json!("")));
        assert_eq!(read("workload.spec.image"), Some(json!(null)));
        assert_eq!(read("workload.spec.source.git.ref"), Some(json!(null)));
        assert_eq!(read("workload.spec.build.env"), Some(json!(null)));
        assert_eq!(read("workload.spec.build"), Some(json!({})));
    }

    #[test]
    fn blanks_never_show_within_a_value_that_is_copied() {
        assert_eq!(read("deliverable.spec.source"), Some(json!({ "git": { "url": "u" } })));
        assert_eq!(read("workload.spec.env"), Some(json!([{ "name": "A" }])));
        assert_eq!(read("workload.spec.resources"), Some(json!({ "limits": { "cpu": "500m" } })));
        assert_eq!(read("workload.spec.params"), Some(json!([])), "named, an empty field is there");
    }

    #[test]
    fn what_is_outside_the_schema_or_feeds_a_loop_cannot_be_read() {
        let paths =
            ["spec.nowhere", "spec.source.git.ref.tag", "metadata.labels.a", "status", "metadata.resourceVersion"];
        for path in paths {
            assert_eq!(read(&format!("workload.{path}")), None, "{path}");
        }
    }
}
