//! A blueprint's `reads`: objects that someone else manages.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::outputs::as_read;
use super::{Blueprint, Origin};
use crate::api::{ApiError, LabelSelector, ReadError, ReadSpec};
use crate::engine::{Executor, ObjectQuery, ReadRequest, Versions, WatchKey};
use crate::language::{Compiled, Context, Expression, Fault, RenderError, Syntax};
use crate::object::syntax::is_a_label_value;
use crate::object::{Key, Secrecy, Snapshot, Tracked, Version, drop_nulls, group_of};

#[derive(Default)]
pub struct Reads {
    /// A map, which every resource's context shares.
    all: Arc<Tracked>,
    pub origins: Vec<Origin>,
    /// The API groups of the optional reads whose kind is not installed.
    pub absent_groups: Vec<String>,
}

/// The fields of a read that say what it is of. They may hold expressions.
#[derive(Debug)]
pub struct ReadLogic(Compiled);

/// What those fields come to for one owner.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReadTarget {
    object_name: Option<String>,
    #[serde(default)]
    namespace: String,
    #[serde(flatten)]
    selector: LabelSelector,
}

impl ReadLogic {
    pub fn new(read: &ReadSpec) -> Self {
        let mut fields = json!({
            "objectName": read.object_name, "namespace": read.namespace,
            "matchLabels": read.match_labels, "matchExpressions": read.match_expressions,
        });
        drop_nulls(&mut fields);
        Self(Compiled::new(&fields, Syntax::Cel))
    }

    /// Each with its JSON pointer within the read.
    pub fn expressions(&self) -> Vec<(&str, &Expression)> {
        self.0.expressions()
    }

    fn target(&self, read: &ReadSpec, context: &Context) -> Result<ReadTarget, ReadFailure> {
        let unclear = |field: &str, cause: &dyn Display| {
            let field = field.trim_start_matches('/').split('/').next().unwrap_or_default();
            ReadFailure::Unclear { field: field.into(), cause: cause.to_string() }
        };
        let rendered = self.0.render(context).map_err(|error| match &error {
            RenderError::Cel { field, cause } => unclear(field, cause),
            other => unclear("selector", other),
        })?;
        let fields = rendered.object.expose();
        let is_text = |field: &str| fields[field].as_str().is_some_and(|text| !text.is_empty() || field == "namespace");
        let given = [("objectName", &read.object_name), ("namespace", &read.namespace)];
        if let Some((field, _)) = given.iter().find(|(field, source)| source.is_some() && !is_text(field)) {
            return Err(unclear(field, &"it has to give text"));
        }
        let target = ReadTarget::deserialize(fields).map_err(|_| unclear("selector", &"each value has to be text"))?;
        // A value that is left out would widen the selector, and one with a comma would add to it.
        let LabelSelector { match_labels, match_expressions } = &target.selector;
        if match_labels.len() < read.match_labels.as_ref().map_or(0, BTreeMap::len) {
            return Err(unclear("selector", &"each value has to be text"));
        }
        let mut values = match_labels.values().chain(match_expressions.iter().flat_map(|term| &term.values));
        match values.find(|value| !is_a_label_value(value)) {
            Some(value) => Err(unclear("selector", &format!("[{value:.80}] is no label value"))),
            None => Ok(target),
        }
    }
}

/// Who reads, and how.
#[derive(Clone, Copy)]
pub struct ReadContext<'a> {
    pub executor: &'a dyn Executor,
    /// It has the owner and the params.
    pub context: &'a Context<'a>,
    pub namespace: &'a str,
    pub account: &'a Key,
    /// Whether the server itself is asked, whatever the caches say.
    pub afresh: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadFailure {
    #[error("its {field} cannot be worked out: {cause}")]
    Unclear { field: String, cause: String },
    #[error("it needs a namespace, since its owner has none")]
    NoNamespace,
    #[error("[{0}] does not exist")]
    Missing(Key),
    #[error(transparent)]
    TooLarge(#[from] Fault),
    #[error(transparent)]
    Failed(#[from] ReadError),
}

impl Reads {
    /// Values that a person gave.
    pub fn given(values: Map<String, Value>) -> Self {
        Self { all: Tracked::public(values.into()).into(), ..Self::default() }
    }

    pub async fn fetch<'b>(
        reader: ReadContext<'_>,
        blueprint: &'b Blueprint,
    ) -> Result<Self, (&'b ReadSpec, ReadFailure)> {
        let mut reads = Self::default();
        let mut values = Vec::new();
        for (read, logic) in blueprint.spec.reads.iter().zip(&blueprint.logic.reads) {
            let value = reads.fetch_one(reader, read, logic).await.map_err(|cause| (read, cause))?;
            values.extend(value.map(|value| (&read.name, value)));
        }
        Ok(Self { all: Tracked::from_iter(values).into(), ..reads })
    }

    /// `None` for an optional object that is not there.
    async fn fetch_one(
        &mut self,
        reader: ReadContext<'_>,
        read: &ReadSpec,
        logic: &ReadLogic,
    ) -> Result<Option<Tracked>, ReadFailure> {
        let ReadContext { executor, context, account, afresh, .. } = reader;
        let ReadTarget { object_name: name, namespace, selector } = logic.target(read, context)?;
        let namespace = if namespace.is_empty() { reader.namespace } else { &namespace };
        let kind = &match executor.discover(&read.kind, Versions::Only(&read.api_version)).await {
            Err(ApiError::UnknownKind { .. }) if read.optional => {
                self.absent_groups.push(group_of(&read.api_version).into());
                return Ok(name.is_none().then(|| Tracked::public(Value::Array(Vec::new()))));
            }
            kind => kind.map_err(ReadError::Api)?,
        };
        if kind.namespaced && namespace.is_empty() {
            return Err(ReadFailure::NoNamespace);
        }
        let key = name.map(|name| Key::new(kind.scope(namespace), &name));

        let (watch_key, query) = match &key {
            Some(key) => (WatchKey::object(kind, key), ObjectQuery::Named(key)),
            None => (WatchKey::any(kind, namespace), ObjectQuery::Labelled { namespace, labels: &selector }),
        };
        executor.watch(watch_key);
        let mut found = executor.observe(ReadRequest::Read { kind, query, account, afresh }).await?;
        found.sort_by(|a, b| a.key.cmp(&b.key));
        found.iter().try_for_each(|object| context.budget.hold(object.memory()))?;
        if !executor.make_room(context.budget.footprint()).await {
            return Err(ReadError::Filling.into());
        }
        let origin = |key: &Key, version| Origin { kind: kind.clone(), key: key.clone(), version, is_fresh: afresh };
        self.origins.extend(found.iter().map(|object| origin(&object.key, object.version)));
        let secrecy = Secrecy::of_kind(kind);
        let content = |object: &Arc<Snapshot>| as_read(object.value());
        match (key, found.first()) {
            (None, _) => {
                let secrecy = (0..found.len()).map(|index| (index, secrecy.clone())).collect();
                Ok(Some(Tracked::new(found.iter().map(content).collect(), secrecy)))
            }
            (Some(_), Some(only)) => Ok(Some(Tracked::new(content(only), secrecy))),
            (Some(key), None) if read.optional => {
                self.origins.push(origin(&key, Version::ANY));
                Ok(None)
            }
            (Some(key), None) => Err(ReadFailure::Missing(key)),
        }
    }

    /// Sets `reads`, with only those of the Secrets that `is_desired`.
    pub fn put_into(&self, context: &mut Context, is_desired: impl Fn(&str) -> bool) {
        context.set("reads", with_desired_secrets(&self.all, is_desired));
    }
}

/// The map `all`, with only those of its secret entries that `is_desired`.
pub fn with_desired_secrets(all: &Arc<Tracked>, is_desired: impl Fn(&str) -> bool) -> Arc<Tracked> {
    let map = all.view();
    let names = || map.expose().as_object().into_iter().flat_map(Map::keys);
    let is_kept = |name: &&String| !map.field(name).is_secret() || is_desired(name);
    if map.expose().is_object() && names().all(|name| is_kept(&name)) {
        return all.clone();
    }
    Tracked::from_iter(names().filter(is_kept).map(|name| (name, map.field(name).owned()))).into()
}
