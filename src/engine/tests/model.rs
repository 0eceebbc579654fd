//! A small API server: one namespace, versions, UIDs, finalizers, preconditions, and apply with field ownership.
//! It keeps every version of every object, so that a cache can be as stale as a test likes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::api::{ApiError, FIELD_MANAGER};
use crate::engine::Operation;
use crate::object::{Detail, Kind, LiveObject, Snapshot, Uid, Version, input_fields, meta};

pub const NOW: u64 = u64::MAX;
/// A manager and its operation.
pub type Manager = (&'static str, &'static str);
pub const APPLY: Manager = (FIELD_MANAGER, "Apply");
const UPDATE: Manager = (FIELD_MANAGER, "Update");
pub const PERSON: Manager = ("kubectl-edit", "Update");

/// A kind and a name.
pub type Id = (String, String);
type Leaves = BTreeMap<Vec<String>, Value>;

pub struct Stored {
    pub value: Value,
    pub snapshot: Arc<Snapshot>,
    managers: BTreeMap<Vec<String>, Manager>,
}

/// A version, and the object from then on, unless it was deleted.
type ObjectVersion = (u64, Option<Arc<Stored>>);

#[derive(Clone, Default)]
pub struct Model {
    pub version: u64,
    histories: BTreeMap<Id, Vec<ObjectVersion>>,
}

pub fn id_of(object: &Value) -> Id {
    (meta::kind(object).into(), meta::name(object).into())
}

pub fn kind(name: &str) -> Arc<Kind> {
    match name {
        "ConfigMap" | "Secret" => Kind::known("v1", name, &format!("{}s", name.to_lowercase()), true, false),
        "Task" => Kind::known("example.com/v1", name, "tasks", true, true),
        own => Kind::own(own),
    }
}

pub fn number(version: Version) -> u64 {
    version.to_string().parse().unwrap()
}

pub fn refusal(code: u16) -> ApiError {
    ApiError::from_body(code, r#"{"message": "refused", "reason": "Refused"}"#)
}

impl Model {
    pub fn at(&self, id: &Id, version: u64) -> Option<Arc<Stored>> {
        self.histories.get(id)?.iter().rfind(|(written, _)| *written <= version)?.1.clone()
    }

    /// The ids of every object that there has ever been.
    pub fn ids(&self, kind: &str) -> impl Iterator<Item = &Id> {
        self.histories.keys().filter(move |id| id.0 == kind)
    }

    pub fn all(&self, kind: &str, version: u64) -> impl Iterator<Item = Arc<Stored>> {
        self.ids(kind).filter_map(move |id| self.at(id, version))
    }

    /// The last states of what was deleted after `since`.
    pub fn deleted(&self, kind: &str, since: u64) -> impl Iterator<Item = Arc<Snapshot>> {
        let changes = self.ids(kind).flat_map(|id| self.histories[id].windows(2));
        changes
            .filter(move |pair| pair[1].0 > since && pair[1].1.is_none())
            .filter_map(|pair| Some(pair[0].1.as_ref()?.snapshot.clone()))
    }

    pub fn perform(&mut self, id: &Id, operation: Operation, is_dry_run: bool) -> Result<Arc<Stored>, ApiError> {
        let is_other =
            |old: &Stored, field: &str, desired: &Value| !desired.is_null() && old.value["metadata"][field] != *desired;
        let next = match (operation, self.at(id, NOW)) {
            (Operation::Create(_), Some(_)) => return Err(refusal(409)),
            (Operation::Create(body), None) => self.next(body.clone(), UPDATE),
            (Operation::Apply(body), None) if meta::uid(body).is_empty() => self.next(body.clone(), APPLY),
            (Operation::Apply(body), Some(old))
                if !["uid", "resourceVersion"].iter().any(|it| is_other(&old, it, &body["metadata"][it])) =>
            {
                self.applied(&old, body)
            }
            (Operation::Apply(_), _) => return Err(refusal(409)),
            (_, None) => return Err(refusal(404)),
            (Operation::Patch { operations, version }, Some(old)) => {
                let (mut object, patch): (_, json_patch::Patch) =
                    (old.value.clone(), serde_json::from_value(operations.into()).unwrap());
                let is_patched = json_patch::patch(&mut object, &patch).is_ok();
                if !is_patched
                    || is_other(&old, "uid", &object["metadata"]["uid"])
                    || (!is_dry_run && is_other(&old, "resourceVersion", version))
                {
                    return Err(refusal(409));
                }
                self.next(object, UPDATE)
            }
            (Operation::Delete { object, .. }, Some(old)) if object.uid == old.snapshot.uid => {
                self.delete(id);
                return Ok(old);
            }
            (Operation::Delete { .. }, Some(_)) => return Err(refusal(409)),
        };
        Ok(self.store(next, is_dry_run))
    }

    /// Creates or replaces.
    pub fn put(&mut self, object: Value, manager: Manager) -> Arc<Stored> {
        self.store(self.next(object, manager), false)
    }

    pub fn edit(&mut self, id: &Id, patch: Value) {
        let Some(mut object) = self.at(id, NOW).map(|old| old.value.clone()) else { return };
        json_patch::merge(&mut object, &patch);
        if meta::is_deleting(&object) && object["metadata"].get("finalizers").is_none() {
            self.record(id.clone(), None);
        } else {
            self.put(object, PERSON);
        }
    }

    pub fn delete(&mut self, id: &Id) {
        self.edit(id, json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } }));
    }

    /// Restores as Velero does by default: each `kept` object comes back with a new UID, without its status and its
    /// owner references. Returns the old and the new UID of each.
    pub fn restore(&mut self, kept: impl Fn(&Value) -> bool) -> Vec<(Uid, Uid)> {
        let backup = Vec::from_iter(self.histories.keys().filter_map(|id| self.at(id, NOW)));
        for old in &backup {
            self.record(id_of(&old.value), None);
        }
        let restored = |old: &Arc<Stored>| {
            let mut object = old.value.clone();
            json_patch::merge(&mut object, &json!({ "status": null, "metadata": { "ownerReferences": null } }));
            let (object, mut managers) = self.next(object, PERSON);
            for (path, manager) in &mut managers {
                *manager = old.managers.get(path).copied().unwrap_or(PERSON);
            }
            (old.snapshot.uid.clone(), self.store((object, managers), false).snapshot.uid.clone())
        };
        backup.iter().filter(|old| !meta::is_deleting(&old.value) && kept(&old.value)).map(restored).collect()
    }

    /// Whoever changes a field owns it.
    fn next(&self, mut value: Value, manager: Manager) -> (Value, BTreeMap<Vec<String>, Manager>) {
        let old = self.at(&id_of(&value), NOW);
        let before = old.as_ref().map(|old| leaves(&old.value)).unwrap_or_default();
        let holder = |path: &Vec<String>, leaf| {
            old.as_ref().filter(|_| before.get(path) == Some(leaf))?.managers.get(path).copied()
        };
        let managers =
            leaves(&value).iter().map(|(path, leaf)| (path.clone(), holder(path, leaf).unwrap_or(manager))).collect();
        let generation = old
            .as_ref()
            .map_or(1, |old| meta::generation(&old.value).unwrap() + i64::from(old.value["spec"] != value["spec"]));
        meta::set(&mut value, "generation", generation);
        meta::set(
            &mut value,
            "uid",
            old.as_ref().map_or(format!("uid-{}", self.version), |old| old.snapshot.uid.to_string()),
        );
        meta::set(
            &mut value,
            "resourceVersion",
            old.map_or(Value::Null, |old| old.value["metadata"]["resourceVersion"].clone()),
        );
        (value, managers)
    }

    fn applied(&self, old: &Stored, body: &Value) -> (Value, BTreeMap<Vec<String>, Manager>) {
        let mut object = old.value.clone();
        let sent = leaves(body);
        let dropped = old.managers.iter().filter(|(path, manager)| **manager == APPLY && !sent.contains_key(*path));
        for (path, leaf) in dropped.map(|(path, _)| (path, &Value::Null)).chain(&sent) {
            json_patch::merge(&mut object, &path.iter().rfold(leaf.clone(), |inner, name| json!({ name: inner })));
        }
        let (object, mut managers) = self.next(object, APPLY);
        managers.extend(sent.into_keys().map(|path| (path, APPLY)));
        (object, managers)
    }

    fn store(
        &mut self,
        (mut value, managers): (Value, BTreeMap<Vec<String>, Manager>),
        is_dry_run: bool,
    ) -> Arc<Stored> {
        let id = id_of(&value);
        if let Some(same) = self.at(&id, NOW).filter(|old| old.value == value && old.managers == managers) {
            return same;
        }
        if !is_dry_run {
            meta::set(&mut value, "resourceVersion", (self.version + 2).to_string());
        }
        let detail = if value["apiVersion"] == crate::api::API_VERSION && id.0 != crate::api::RELEASE_KIND {
            Detail::Content
        } else {
            Detail::Stamped
        };
        let LiveObject { snapshot, value } =
            LiveObject::new(with_managed_fields(value, &managers), &kind(&id.0), detail);
        let stored = Arc::new(Stored { value, snapshot, managers });
        if !is_dry_run {
            self.record(id, Some(stored.clone()));
        }
        stored
    }

    /// Versions are even, so that none is 1.
    fn record(&mut self, id: Id, object: Option<Arc<Stored>>) {
        self.version += 2;
        self.histories.entry(id).or_default().push((self.version, object));
    }
}

impl Stored {
    pub fn json(&self) -> String {
        with_managed_fields(self.value.clone(), &self.managers).to_string()
    }
}

/// The fields that a manager can own. Lists are atomic, and nobody asks who owns those of Platen's own kinds.
fn leaves(object: &Value) -> Leaves {
    fn collect(value: Value, path: Vec<String>, found: &mut Leaves) {
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    collect(field, [&path[..], &[name]].concat(), found);
                }
            }
            _ if ["apiVersion", "kind", "name", "namespace"].contains(&&**path.last().unwrap()) => {}
            leaf => {
                found.insert(path, leaf);
            }
        }
    }
    let mut found = Leaves::new();
    if object["apiVersion"] != crate::api::API_VERSION {
        collect(input_fields(object.clone()), Vec::new(), &mut found);
    }
    found
}

fn with_managed_fields(mut object: Value, managers: &BTreeMap<Vec<String>, Manager>) -> Value {
    let mut sets: BTreeMap<Manager, Map<String, Value>> = BTreeMap::new();
    for (path, manager) in managers {
        path.iter().fold(sets.entry(*manager).or_default(), |set, name| meta::map_mut(set, &format!("f:{name}")));
    }
    let entry = |((manager, operation), set): (Manager, _)| json!({ "manager": manager, "operation": operation, "fieldsV1": Value::Object(set) });
    meta::set(&mut object, "managedFields", sets.into_iter().map(entry).collect::<Value>());
    object
}
