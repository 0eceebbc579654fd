//! What a list asks for, and the pages that answer it.

use std::sync::Arc;

use http::Method;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::request::ApiRequest;
use crate::api::ApiError;
use crate::object::{Detail, Kind};

/// A set of objects to list or watch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ListQuery {
    pub kind: Arc<Kind>,
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    /// The terms of a label selector.
    pub labels: Vec<String>,
    pub detail: Detail,
}

impl ListQuery {
    pub fn all(kind: Arc<Kind>, detail: Detail) -> Self {
        Self { kind, namespace: None, labels: Vec::new(), detail }
    }

    pub fn within<'a>(self, namespace: impl Into<Option<&'a str>>) -> Self {
        Self { namespace: namespace.into().filter(|_| self.kind.namespaced).map(String::from), ..self }
    }

    pub fn labelled<'a>(mut self, term: impl Into<Option<&'a str>>) -> Self {
        self.labels.extend(term.into().map(String::from));
        self
    }

    pub(super) fn request(&self, verb: &'static str, metadata_only: &'static str) -> Result<ApiRequest, ApiError> {
        let mut request =
            ApiRequest::to_collection(verb, Method::GET, &self.kind, self.namespace.as_deref().unwrap_or_default())?;
        if self.detail == Detail::Metadata {
            request.accept = metadata_only;
        }
        Ok(request.param("labelSelector", &self.labels.join(",")))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Paging {
    Pages,
    /// One request, for a list that takes so long that its `continue` token expires.
    Whole,
    /// One object at most, for the sake of the version.
    VersionOnly,
    /// Pages of the objects as they were at exactly the given version.
    Exact,
}

#[derive(Deserialize)]
pub struct Page<'a> {
    pub metadata: PageMetadata,
    #[serde(borrow, default)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PageMetadata {
    pub resource_version: String,
    pub(super) r#continue: String,
}

impl<'a> Page<'a> {
    pub fn items(&self) -> impl Iterator<Item = &'a str> {
        self.items.iter().flatten().map(|item| item.get())
    }
}
