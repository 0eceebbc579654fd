//! What a template can read.

use std::borrow::Cow;
use std::sync::OnceLock;

use serde_json::{Map, Value};

use super::path::Fuel;
use super::{Path, PathError, unset};
use crate::api::OwnerKind;
use crate::object::meta;

/// An owner as templates and selectors see it.
///
/// It has no `status`, `resourceVersion` or `managedFields`, so Platen's own status writes cannot
/// change what is rendered.
#[derive(Debug)]
pub struct OwnerView {
    kind: OwnerKind,
    stored: Value,
    filled: OnceLock<Value>,
}

impl OwnerView {
    pub fn new(kind: OwnerKind, mut owner: Value) -> Self {
        if let Value::Object(fields) = &mut owner {
            fields.remove("status");
        }
        meta::take(&mut owner, "resourceVersion");
        meta::take(&mut owner, "managedFields");
        Self { kind, stored: owner, filled: OnceLock::new() }
    }

    pub fn stored(&self) -> &Value {
        &self.stored
    }

    /// Whether `path`, which is absent from the owner, is a field of its schema.
    pub fn is_unset_field(&self, path: &Path) -> bool {
        path.one(self.filled()).is_ok()
    }

    fn filled(&self) -> &Value {
        self.filled.get_or_init(|| unset::fill(self.kind, &self.stored))
    }

    fn read(&self, path: &Path, fuel: &Fuel) -> Result<Cow<'_, Value>, PathError> {
        match path.one_from(1, &self.stored, fuel) {
            Err(PathError::Empty(_)) => match path.one_from(1, self.filled(), fuel)? {
                // A parent that always exists: what was filled into it is not the user's.
                Value::Object(_) => Ok(Cow::Owned(Map::new().into())),
                blank => Ok(Cow::Borrowed(blank)),
            },
            found => found.map(Cow::Borrowed),
        }
    }
}

/// The named values of one rendering.
#[derive(Debug)]
pub struct Context<'a> {
    owner: &'a OwnerView,
    values: Value,
    fuel: Fuel,
}

impl<'a> Context<'a> {
    pub fn new(owner: &'a OwnerView) -> Self {
        Self { owner, values: Map::new().into(), fuel: Fuel::default() }
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.values[name] = value;
    }

    pub fn read(&self, path: &Path) -> Result<Cow<'_, Value>, PathError> {
        match path.field(0) {
            Some(name) if self.owner_names().contains(&name) => self.owner.read(path, &self.fuel),
            Some(_) => path.one_from(0, &self.values, &self.fuel).map(Cow::Borrowed),
            None => path.one_from(0, &self.to_value(), &self.fuel).cloned().map(Cow::Owned),
        }
    }

    /// Everything in one map, as ytt takes it.
    pub fn to_value(&self) -> Value {
        let mut all = self.values.clone();
        for name in self.owner_names() {
            all[name] = self.owner.stored.clone();
        }
        all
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
        let spec = json!({ "source": { "git": { "url": "u" } }, "env": [{ "name": "A" }] });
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
