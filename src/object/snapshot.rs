//! An object as it is kept in memory: compressed JSON, and the few facts that are asked of it often.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::input::is_content_of_metadata;
use super::packed::Packed;
use super::{
    Digest, FieldSet, IgnoredPaths, Key, Kind, OwnerKey, Uid, Version, input_fields, is_shared, memory_of, meta,
};
use crate::api::label;

/// How much of an object is worth keeping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Detail {
    /// The object's `metadata` alone.
    Metadata,
    /// All but `managedFields`.
    Content,
    /// Also its owner, its stored digest, and which manager has which fields.
    Stamped,
}

/// One version of an object. As compressed text it takes about a twentieth of the memory of a parsed value.
#[derive(Debug)]
pub struct Snapshot {
    pub key: Key,
    pub uid: Uid,
    pub version: Version,
    pub owner: Option<OwnerKey>,
    /// The digest of the input fields that `managedFields` gives to Platen, if it has ever applied any.
    pub stored: Option<Digest>,
    /// This is false if parts were too deeply nested to parse, and were left out.
    pub whole: bool,
    /// A shared object has no one owner.
    pub is_shared: bool,
    /// What its parsed value takes, in KiB.
    memory_kib: u32,
    json: Packed,
    /// The `managedFields` of the input fields, as JSON. Most objects are all Platen's, and need none kept.
    managed_fields: Option<Box<Packed>>,
}

impl Snapshot {
    pub fn value(&self) -> Value {
        self.json.unpack().unwrap_or_default()
    }

    /// The fields that `T` has, without the cost of parsing the rest.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        self.json.unpack()
    }

    /// The metadata, without the cost of parsing the rest.
    pub fn metadata(&self) -> Value {
        #[derive(Deserialize)]
        struct Outer {
            metadata: Value,
        }
        self.read::<Outer>().map(|object| object.metadata).unwrap_or_default()
    }

    pub fn labels(&self) -> Value {
        self.metadata().get_mut("labels").map(Value::take).unwrap_or_default()
    }

    pub fn managed_fields(&self) -> Vec<Value> {
        self.managed_fields.as_deref().and_then(Packed::unpack).unwrap_or_default()
    }

    /// Whether Platen's apply holds every input field, and no one else any.
    pub fn is_wholly_applied(&self) -> bool {
        self.stored.is_some() && self.managed_fields.is_none()
    }

    /// The bytes that `value` would take.
    pub fn memory(&self) -> usize {
        (self.memory_kib as usize) << 10
    }

    pub fn bytes(&self) -> usize {
        self.json.len() + self.managed_fields.as_deref().map_or(0, Packed::len)
    }
}

/// An object in the cluster: a snapshot together with its parsed value, for the length of one evaluation.
#[derive(Clone, Debug)]
pub struct LiveObject {
    pub snapshot: Arc<Snapshot>,
    pub value: Value,
}

impl From<Arc<Snapshot>> for LiveObject {
    fn from(snapshot: Arc<Snapshot>) -> Self {
        Self { value: snapshot.value(), snapshot }
    }
}

impl LiveObject {
    /// Reads what the server sent. Nothing that a user can store makes this fail.
    pub fn parse(json: &str, kind: &Kind, detail: Detail) -> Self {
        let (value, whole) = read(json);
        Self::build(value, kind, detail, whole)
    }

    pub fn new(value: Value, kind: &Kind, detail: Detail) -> Self {
        Self::build(value, kind, detail, true)
    }

    fn build(mut value: Value, kind: &Kind, detail: Detail, whole: bool) -> Self {
        let managed = tidy(&mut value, kind);
        if let Some(Value::Object(annotations)) =
            value.pointer_mut("/metadata/annotations").filter(|_| detail == Detail::Metadata)
        {
            // This has the whole object again.
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
        let mut stored = None;
        let mut managed_fields = None;
        if detail == Detail::Stamped
            && let Some(Value::Array(mut entries)) = managed
        {
            entries.retain(|entry| entry["subresource"] != "status");
            let ours = FieldSet::ours(&entries);
            stored = ours.map(|ours| stored_digest(ours, &value));
            if !(entries.len() == 1 && ours.is_some_and(|ours| covers_input_fields(ours, &value))) {
                managed_fields = Some(Packed::new(&entries, ("managedFields", &kind.name, role(&value))).into());
            }
        }
        let is_shared = detail == Detail::Stamped && is_shared(&value);
        let owner = if detail == Detail::Stamped && !is_shared { meta::owner(&value) } else { None };
        let snapshot = Snapshot {
            key: meta::key(&value),
            uid: meta::uid(&value).into(),
            version: meta::version(&value),
            owner,
            stored,
            whole,
            is_shared,
            memory_kib: u32::try_from(memory_of(&value) >> 10).unwrap_or(u32::MAX),
            json: Packed::new(
                &value,
                (if detail == Detail::Metadata { "metadata" } else { "object" }, &kind.name, role(&value)),
            ),
            managed_fields,
        };
        Self { snapshot: Arc::new(snapshot), value }
    }
}

/// Objects of one kind that agree in this are much alike: it is what stamped them, or what they follow.
fn role(object: &Value) -> &str {
    let blueprint = ["supplyChainRef", "deliveryRef"].into_iter().find_map(|it| object["status"][it]["name"].as_str());
    let template = meta::label(object, label::TEMPLATE_NAME).filter(|name| !name.is_empty());
    template.or(meta::label(object, label::RESOURCE_NAME)).or(blueprint).unwrap_or_default()
}

fn covers_input_fields(set: FieldSet, object: &Value) -> bool {
    let fields = |parent| Value::as_object(parent).into_iter().flatten();
    let content =
        fields(object).filter(|(name, _)| !["apiVersion", "kind", "metadata", "status"].contains(&name.as_str()));
    let metadata = fields(&object["metadata"]).filter(|(name, _)| is_content_of_metadata(name));
    content.into_iter().all(|(name, field)| set.field(name).covers(field))
        && metadata.into_iter().all(|(name, field)| set.field("metadata").field(name).covers(field))
}

/// What `Detail::Content` keeps of an object, for a reader that needs no snapshot.
pub fn parse_content(json: &str, kind: &Kind) -> Value {
    let (mut value, _) = read(json);
    tidy(&mut value, kind);
    value
}

/// The object, and whether that is all of it.
fn read(json: &str) -> (Value, bool) {
    serde_json::from_str(json).map_or_else(|_| (salvage(json, true), false), |value| (value, true))
}

/// Gives the object its kind, which the items of a list come without, and takes out its `managedFields`.
fn tidy(object: &mut Value, kind: &Kind) -> Option<Value> {
    if let Value::Object(fields) = object {
        fields.insert("apiVersion".into(), kind.api_version.as_str().into());
        fields.insert("kind".into(), kind.name.as_str().into());
    }
    meta::take(object, "managedFields")
}

fn stored_digest(ours: FieldSet, object: &Value) -> Digest {
    let ignored = IgnoredPaths::of(object).unwrap_or_default();
    Digest::of(&ignored.leave_out(input_fields(ours.project(object))))
}

/// The fields of an object that can be parsed, and likewise those of its metadata.
fn salvage(json: &str, is_root: bool) -> Value {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    let parsed = fields.into_iter().filter_map(|(name, raw)| {
        // Wrapped, so that what passes here still parses as part of the whole.
        let value = match serde_json::from_str::<[[Value; 1]; 1]>(&format!("[[{raw}]]")) {
            Ok([[value]]) => value,
            Err(_) if is_root && name == "metadata" => salvage(raw.get(), false),
            Err(_) => return None,
        };
        Some((name, value))
    });
    Value::Object(parsed.collect::<Map<_, _>>())
}

/// Just enough of an object to tell whether it is news.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Identity<'a> {
    #[serde(borrow)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub resource_version: Cow<'a, str>,
}

impl<'a> Identity<'a> {
    pub fn of(json: &'a str) -> Self {
        #[derive(Deserialize)]
        struct Outer<'a> {
            #[serde(borrow)]
            metadata: Identity<'a>,
        }
        serde_json::from_str::<Outer>(json).map(|object| object.metadata).unwrap_or_default()
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn version(&self) -> Version {
        Version::parse(&self.resource_version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With the two counts of its `Arc`, it fills a size class of the allocator. One more word would cost four.
    #[test]
    fn a_snapshot_stays_small() {
        assert!(size_of::<Snapshot>() <= 144);
    }

    #[test]
    fn an_object_of_any_depth_keeps_its_name_and_status() {
        for depth in [120, 125, 126, 127, 128, 5000] {
            let deep = "[".repeat(depth) + &"]".repeat(depth);
            let json = format!(r#"{{"metadata":{{"name":"a","managedFields":{deep}}},"spec":{deep},"status":1}}"#);
            let kept = LiveObject::parse(&json, &Kind::own("Workload"), Detail::Content).snapshot;
            assert_eq!((&*kept.key.name, &kept.value()["status"]), ("a", &1.into()), "depth {depth}");
            assert!(kept.whole == kept.value().get("spec").is_some(), "depth {depth}");
            assert_eq!(Identity::of(&json).name, "a");
        }
    }
}
