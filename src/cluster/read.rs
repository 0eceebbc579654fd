//! Get, list and watch. Objects come back as text, so that one which does not parse harms no other.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Client;
use super::request::ApiRequest;
use crate::api::ApiError;
use crate::object::{Detail, Key, Kind, Version};

/// The server ends each watch after a time in this range, as it does for Go clients. One that outlasts
/// its time is dead, whatever a proxy says to pings. Silence alone says nothing: not every server sends bookmarks.
const WATCH_SECONDS: std::ops::Range<u64> = 300..600;
const WATCH_GRACE: Duration = Duration::from_secs(10);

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

    fn call(&self, verb: &'static str, metadata_only: &'static str) -> Result<ApiRequest, ApiError> {
        let mut call =
            ApiRequest::to_collection(verb, Method::GET, &self.kind, self.namespace.as_deref().unwrap_or_default())?;
        if self.detail == Detail::Metadata {
            call.accept = metadata_only;
        }
        Ok(call.param("labelSelector", &self.labels.join(",")))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Paging {
    Pages,
    /// For a list that takes so long that its `continue` token expires.
    Whole,
    /// One object at most, for the sake of the version.
    Glimpse,
    /// In pages, as they were at exactly the given version.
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
    r#continue: String,
}

impl<'a> Page<'a> {
    pub fn items(&self) -> impl Iterator<Item = &'a str> {
        self.items.iter().flatten().map(|item| item.get())
    }
}

pub enum WatchEvent<'a> {
    Put(&'a str),
    Deleted(&'a str),
    Bookmark(&'a str),
}

impl Client {
    pub async fn get(&self, kind: &Kind, key: &Key, at_least: Version) -> Result<Option<String>, ApiError> {
        let call = ApiRequest::to_object("get", Method::GET, kind, key)?.param("resourceVersion", &minimum(at_least));
        match self.call(call).await {
            Err(error) if error.is_not_found() => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// A get that the right to list allows too.
    pub async fn get_or_list(&self, kind: &Kind, key: &Key) -> Result<Option<String>, ApiError> {
        match self.get(kind, key, Version::ANY).await {
            Err(error) if error.code() == Some(403) => self.list_one(kind, key).await,
            reply => reply,
        }
    }

    /// One object, by the right to list.
    pub async fn list_one(&self, kind: &Kind, key: &Key) -> Result<Option<String>, ApiError> {
        let name = key.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let selector = [("fieldSelector", &*format!("metadata.name={name}"))];
        let reply = self.fetch(kind, &Key::new(&key.namespace, ""), &selector).await?;
        let page: Page = serde_json::from_str(&reply).map_err(|error| ApiError::BadReply(error.to_string()))?;
        Ok(page.items().next().map(String::from))
    }

    /// Lists page by page, so that the whole list is never in memory. Returns the list's version.
    pub async fn list(
        &self,
        query: &ListQuery,
        at_least: Version,
        take: impl FnMut(&Page),
    ) -> Result<String, ApiError> {
        self.list_by(Paging::Pages, query, at_least, take).await
    }

    /// The same, as the objects were at exactly this version, or for `ANY`, as they are now.
    pub async fn list_at(
        &self,
        query: &ListQuery,
        version: Version,
        take: impl FnMut(&Page),
    ) -> Result<String, ApiError> {
        self.list_by(Paging::Exact, query, version, take).await
    }

    pub(super) async fn list_by(
        &self,
        paging: Paging,
        query: &ListQuery,
        at_least: Version,
        mut take: impl FnMut(&Page),
    ) -> Result<String, ApiError> {
        let limit = match paging {
            Paging::Pages | Paging::Exact => "500",
            Paging::Whole => "",
            Paging::Glimpse => "1",
        };
        const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        let mut token = String::new();
        loop {
            let mut call = query.call("list", METADATA)?.param("limit", limit).param("continue", &token);
            if token.is_empty() && at_least != Version::ANY {
                let rule = if paging == Paging::Exact { "Exact" } else { "NotOlderThan" };
                call = call.param("resourceVersion", &minimum(at_least)).param("resourceVersionMatch", rule);
            }
            let reply = self.call(call).await?;
            let page: Page = serde_json::from_str(&reply).map_err(|error| ApiError::BadReply(error.to_string()))?;
            take(&page);
            if page.metadata.r#continue.is_empty() || paging == Paging::Glimpse {
                return Ok(page.metadata.resource_version);
            }
            token = page.metadata.r#continue;
        }
    }

    /// One GET with these query parameters: of an object, or for an empty name, of its collection.
    pub async fn fetch(&self, kind: &Kind, key: &Key, params: &[(&str, &str)]) -> Result<String, ApiError> {
        let call = match &*key.name {
            "" => ApiRequest::to_collection("list", Method::GET, kind, &key.namespace)?,
            _ => ApiRequest::to_object("get", Method::GET, kind, key)?,
        };
        self.call(params.iter().fold(call, |call, (name, value)| call.param(name, value))).await
    }

    pub async fn watch(&self, query: &ListQuery, since: &str) -> Result<Watch, ApiError> {
        const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        let call = query.call("watch", METADATA)?.param("watch", "true").param("allowWatchBookmarks", "true");
        let seconds = fastrand::u64(WATCH_SECONDS);
        let body =
            self.stream(call.param("resourceVersion", since).param("timeoutSeconds", &seconds.to_string())).await?;
        let deadline = Box::pin(tokio::time::sleep(Duration::from_secs(seconds) + WATCH_GRACE));
        Ok(Watch { body, deadline, buffer: Vec::new(), start: 0, searched: 0 })
    }
}

fn minimum(version: Version) -> String {
    if version == Version::ANY { String::new() } else { version.to_string() }
}

pub struct Watch {
    body: Incoming,
    deadline: std::pin::Pin<Box<tokio::time::Sleep>>,
    buffer: Vec<u8>,
    /// Where the next line starts in `buffer`, and how far its end has been looked for.
    start: usize,
    searched: usize,
}

impl Watch {
    /// The next event, or `None` when the server has ended the watch.
    pub async fn next(&mut self) -> Result<Option<WatchEvent<'_>>, ApiError> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        let Some(line) = self.line().await? else { return Ok(None) };
        let line: Line = serde_json::from_slice(line).map_err(|error| ApiError::BadReply(error.to_string()))?;
        match line.r#type {
            "ERROR" => Err(ApiError::from_body(500, line.object.get())),
            "DELETED" => Ok(Some(WatchEvent::Deleted(line.object.get()))),
            "BOOKMARK" => Ok(Some(WatchEvent::Bookmark(line.object.get()))),
            _ => Ok(Some(WatchEvent::Put(line.object.get()))),
        }
    }

    async fn line(&mut self) -> Result<Option<&[u8]>, ApiError> {
        loop {
            if let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
                let line = self.start..self.searched + offset;
                (self.start, self.searched) = (line.end + 1, line.end + 1);
                return Ok(Some(&self.buffer[line]));
            }
            self.buffer.drain(..self.start);
            (self.start, self.searched) = (0, self.buffer.len());
            let frame = tokio::select! {
                frame = self.body.frame() => frame,
                () = &mut self.deadline => None,
            };
            let Some(frame) = frame else { return Ok(None) };
            let frame = frame.map_err(|error| ApiError::unreachable(&error))?;
            self.buffer.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
    }
}
