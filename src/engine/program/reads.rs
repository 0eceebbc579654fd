//! A blueprint's `reads`: objects that someone else manages.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Blueprint, Origin, without_masks};
use crate::api::{ApiError, ReadError, ReadSpec};
use crate::engine::{Executor, ObjectQuery, ReadRequest, Versions, WatchKey};
use crate::language::{Compiled, Context, Fault};
use crate::object::{Key, Secrecy, Snapshot, Tracked, Version, group_of, meta};

#[derive(Default)]
pub struct Reads {
    /// A map, which every resource's context shares.
    all: Arc<Tracked>,
    pub origins: Vec<Origin>,
    /// The API groups of the optional reads whose kind is not installed.
    pub absent_groups: Vec<String>,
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
    #[error("its objectName cannot be worked out: {0}")]
    Name(String),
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
        for (read, name) in blueprint.spec.reads.iter().zip(&blueprint.logic.object_names) {
            let value = reads.fetch_one(reader, read, name.as_ref()).await.map_err(|cause| (read, cause))?;
            values.extend(value.map(|value| (&read.name, value)));
        }
        Ok(Self { all: Tracked::from_iter(values).into(), ..reads })
    }

    /// `None` for an optional object that is not there.
    async fn fetch_one(
        &mut self,
        reader: ReadContext<'_>,
        read: &ReadSpec,
        name: Option<&Compiled>,
    ) -> Result<Option<Tracked>, ReadFailure> {
        let ReadContext { executor, context, account, afresh, .. } = reader;
        let name = name.map(|name| object_name(name, context)).transpose()?;
        let namespace = read.namespace.as_deref().filter(|given| !given.is_empty()).unwrap_or(reader.namespace);
        let kind = &match executor.discover(&read.kind, Versions::Only(&read.api_version)).await {
            Err(ApiError::UnknownKind { .. }) if read.optional => {
                self.absent_groups.push(group_of(&read.api_version).into());
                return Ok(name.is_none().then(|| Tracked::public(Value::Array(Vec::new()))));
            }
            kind => kind.map_err(ReadError::Api)?,
        };
        let key = name.map(|name| Key::new(kind.scope(namespace), &name));
        let labels = read.match_labels.clone().unwrap_or_default();
        let (watch_key, query) = match &key {
            Some(key) => (WatchKey::object(kind, key), ObjectQuery::Named(key)),
            None => (WatchKey::any(kind, namespace), ObjectQuery::Labelled { namespace, labels: &labels }),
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
        let all = self.all.view();
        let names = || all.expose().as_object().into_iter().flat_map(Map::keys);
        let is_kept = |name: &&String| !all.field(name).is_secret() || is_desired(name);
        if all.expose().is_object() && names().all(|name| is_kept(&name)) {
            context.set("reads", self.all.clone());
        } else {
            context
                .set("reads", Tracked::from_iter(names().filter(is_kept).map(|name| (name, all.field(name).owned()))));
        }
    }
}

fn object_name(name: &Compiled, context: &Context) -> Result<String, ReadFailure> {
    let rendered =
        name.render(context).map_err(|error| ReadFailure::Name(error.to_string().replacen("at : ", "", 1)))?;
    let name = rendered.object.expose().as_str().filter(|name| !name.is_empty());
    name.map(String::from).ok_or_else(|| ReadFailure::Name("it has to give text".into()))
}

/// The object without its version, so that a write which changes nothing else changes nothing that is rendered.
fn content(object: &Arc<Snapshot>) -> Value {
    let mut value = object.value();
    meta::take(&mut value, "resourceVersion");
    if let Cow::Owned(unmasked) = without_masks(&value) { unmasked } else { value }
}
