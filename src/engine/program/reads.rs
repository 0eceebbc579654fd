//! A blueprint's `reads`: objects that someone else manages.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Blueprint, Origin};
use crate::api::{Read, ReadError};
use crate::engine::{Dependency, Executor, Need, Sought, Versions};
use crate::language::{Compiled, Context, conceal};
use crate::object::{Key, Snapshot, Version, meta};

#[derive(Default)]
pub struct Reads {
    values: Map<String, Value>,
    /// Those that are Secrets, without their data.
    concealed: Map<String, Value>,
    pub origins: Vec<Origin>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("its objectName cannot be worked out: {0}")]
    Name(String),
    #[error("[{0}] does not exist")]
    Missing(Key),
    #[error(transparent)]
    Failed(#[from] ReadError),
}

impl Reads {
    /// Values that a person gave.
    pub fn given(values: Map<String, Value>) -> Self {
        Self { values, ..Self::default() }
    }

    /// `context` has the owner, which is in `namespace`, and the params.
    pub async fn fetch<'b>(
        executor: &dyn Executor,
        blueprint: &'b Blueprint,
        context: &Context<'_>,
        namespace: &str,
        account: &Key,
    ) -> Result<Self, (&'b Read, Unread)> {
        let mut reads = Self::default();
        for (read, name) in blueprint.spec.reads.iter().zip(&blueprint.logic.object_names) {
            let name =
                name.as_ref().map(|name| object_name(name, context)).transpose().map_err(|cause| (read, cause))?;
            let namespace = read.namespace.as_deref().filter(|given| !given.is_empty()).unwrap_or(namespace);
            reads.add(executor, read, namespace, name.as_deref(), account).await.map_err(|cause| (read, cause))?;
        }
        Ok(reads)
    }

    async fn add(
        &mut self,
        executor: &dyn Executor,
        read: &Read,
        namespace: &str,
        name: Option<&str>,
        account: &Key,
    ) -> Result<(), Unread> {
        let kind = &executor.discover(&read.kind, Versions::Only(&read.api_version)).await.map_err(ReadError::Api)?;
        let key = name.map(|name| Key::new(kind.scope(namespace), name));
        let labels = read.match_labels.clone().unwrap_or_default();
        let (dependency, sought) = match &key {
            Some(key) => (Dependency::object(kind, key), Sought::Named(key)),
            None => (Dependency::any(kind, namespace), Sought::Labelled { namespace, labels: &labels }),
        };
        executor.depend_on(dependency);
        let mut found = executor.observe(Need::Read { kind, sought, account }).await?;
        found.sort_by(|a, b| a.key.cmp(&b.key));
        let origin = |key: &Key, version| Origin { kind: kind.clone(), key: key.clone(), version };
        self.origins.extend(found.iter().map(|object| origin(&object.key, object.version)));
        let value = |form: fn(&Arc<Snapshot>) -> Value| match key {
            Some(_) => found.first().map(form),
            None => Some(found.iter().map(form).collect()),
        };
        self.concealed
            .extend(kind.is_secret().then(|| value(without_data)).flatten().map(|it| (read.name.clone(), it)));
        match (value(content), key) {
            (Some(value), _) => drop(self.values.insert(read.name.clone(), value)),
            (None, Some(key)) if !read.optional => return Err(Unread::Missing(key)),
            (None, key) => self.origins.extend(key.map(|key| origin(&key, Version::ANY))),
        }
        Ok(())
    }

    /// Sets `reads`, with only those of the Secrets that `is_wanted`.
    pub fn put_into(&self, context: &mut Context, is_wanted: impl Fn(&str) -> bool) {
        let mut values = self.values.clone();
        values.retain(|name, _| !self.concealed.contains_key(name) || is_wanted(name));
        let public =
            |(name, value): (&String, &Value)| (name.clone(), self.concealed.get(name).unwrap_or(value).clone());
        let concealed = (!self.concealed.is_empty()).then(|| values.iter().map(public).collect());
        context.set_concealable("reads", values.into(), concealed);
    }
}

fn object_name(name: &Compiled, context: &Context) -> Result<String, Unread> {
    let rendered = name.render(context).map_err(|error| Unread::Name(error.to_string().replacen("at : ", "", 1)))?;
    let name = rendered.object.as_str().filter(|name| !name.is_empty());
    name.map(String::from).ok_or_else(|| Unread::Name("it has to give text".into()))
}

/// Without its version, so that a write which changes nothing else changes nothing that is rendered.
fn content(object: &Arc<Snapshot>) -> Value {
    let mut value = object.value();
    meta::take(&mut value, "resourceVersion");
    value
}

fn without_data(secret: &Arc<Snapshot>) -> Value {
    let mut value = content(secret);
    // kubectl keeps a copy of the data among the annotations.
    for pointer in ["/data", "/stringData", "/metadata/annotations"] {
        value.pointer_mut(pointer).into_iter().for_each(|part| *part = conceal(part));
    }
    value
}
