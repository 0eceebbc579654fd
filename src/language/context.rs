//! What a template can read.

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use serde_json::{Map, Value};

use super::path::Fuel;
use super::typed::{Blanks, typed};
use super::{Budget, CONCEALED, CelError, Expression, Path, PathError};
use crate::api::OwnerKind;
use crate::object::{Digest, meta};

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
    fn written(&self) -> &Value {
        self.written.get_or_init(|| typed(self.kind, &self.stored, Blanks::Omitted))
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

/// The same shape, with every scalar concealed.
pub fn conceal(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(conceal).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name, conceal(field))).collect(),
        _ => CONCEALED.into(),
    }
}

/// The named values of one rendering.
#[derive(Debug)]
pub struct Context<'a> {
    owner: &'a OwnerView,
    values: Value,
    /// Those of them that hold Secret data, with that concealed.
    concealed: Map<String, Value>,
    fuel: Fuel,
}

impl<'a> Context<'a> {
    pub fn new(owner: &'a OwnerView) -> Self {
        let always_there = if owner.kind == OwnerKind::Runnable { "selected" } else { "deployment" };
        let values = Map::from_iter([(always_there.into(), Value::Null)]).into();
        Self { owner, values, concealed: Map::new(), fuel: Fuel::default() }
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.set_concealable(name, value, None);
    }

    /// `concealed` is the same value without its Secret data, if it has any.
    pub fn set_concealable(&mut self, name: &str, value: Value, concealed: Option<Value>) {
        match concealed.filter(|concealed| *concealed != value) {
            Some(concealed) => self.concealed.insert(name.into(), concealed),
            None => self.concealed.remove(name),
        };
        (self.values[name], self.fuel) = (value, Fuel::default());
    }

    /// The same without its Secret data, if it has any. Whatever comes out alike in both is not secret.
    pub fn concealed(&self) -> Option<Self> {
        (!self.concealed.is_empty()).then(|| {
            let mut values = self.values.clone();
            self.concealed.iter().for_each(|(name, value)| values[name] = value.clone());
            Self { values, ..Self::new(self.owner) }
        })
    }

    /// Each value that holds Secret data, and the same with that concealed.
    pub fn secret_parts(&self) -> impl Iterator<Item = (&Value, &Value)> {
        self.concealed.iter().map(|(name, concealed)| (&self.values[name], concealed))
    }

    /// What an expression gets for a name.
    pub fn variable(&self, name: &str) -> Option<&Value> {
        static EMPTY: LazyLock<Value> = LazyLock::new(|| Map::new().into());
        match name {
            _ if self.owner_names().contains(&name) => Some(self.owner.written()),
            "inputs" | "reads" => self.values.get(name).or(Some(&EMPTY)),
            _ => self.values.get(name),
        }
    }

    /// The value of an expression, and the same with all that is made from a Secret concealed. `this` is `self`,
    /// with whether it is secret.
    pub fn evaluate(
        &self,
        expression: &Expression,
        this: Option<(&Value, bool)>,
    ) -> Result<Option<[Value; 2]>, CelError> {
        let run = |this: Option<&Value>, overlay: Option<&Map<String, Value>>| {
            let variables = |name: &str| match name {
                "self" => this,
                _ => overlay.and_then(|overlay| overlay.get(name)).or_else(|| self.variable(name)),
            };
            expression.evaluate(&variables, &mut Budget::default())
        };
        let Some(value) = run(this.map(|(object, _)| object), None)? else { return Ok(None) };
        let hidden = this.filter(|(_, is_secret)| *is_secret).map(|_| Value::from(CONCEALED));
        if hidden.is_none() && self.concealed.is_empty() {
            return Ok(Some([value.clone(), value]));
        }
        let public = run(hidden.as_ref().or(this.map(|(object, _)| object)), Some(&self.concealed));
        Ok(Some([value, public.ok().flatten().unwrap_or(CONCEALED.into())]))
    }

    pub fn read(&self, path: &Path) -> Result<Cow<'_, Value>, PathError> {
        match path.field(0) {
            Some(name) if self.owner_names().contains(&name) => self.owner.read(1, path, &self.fuel).map(Cow::Borrowed),
            Some(_) => path.one_from(0, &self.values, &self.fuel).map(Cow::Borrowed),
            None => path.one_from(0, &self.to_value(), &self.fuel).cloned().map(Cow::Owned),
        }
    }

    /// Everything in one map, as ytt takes it.
    pub fn to_value(&self) -> Value {
        let mut all = self.values.clone();
        for name in self.owner_names() {
            all[name] = self.owner.written().clone();
        }
        all
    }

    /// Of all that can be read.
    pub fn digest(&self) -> Digest {
        Digest::of(&(self.owner.digest.get_or_init(|| Digest::of(&self.owner.stored)), &self.values))
    }

    fn owner_names(&self) -> &'static [&'static str] {
        match self.owner.kind {
            OwnerKind::Runnable => &["runnable"],
            _ => &["workload", "deliverable"],
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(path: &str) -> Option<Value> {
        let spec = json!({ "source": { "git": { "url": "u" } }, "env": [{ "name": "A", "value": "" }], "params": [], "resources": { "limits": { "cpu": "0.5" }, "requests": {} } });
        let owner = json!({ "metadata": { "name": "w", "resourceVersion": "1" }, "spec": spec, "status": {} });
        let view = OwnerView::new(OwnerKind::Workload, owner);
        Context::new(&view).read(&Path::parse(path)).ok().map(Cow::into_owned)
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
