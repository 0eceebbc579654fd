//! One user's request, and the access review that stands between it and the cache.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::CACHE_CONTROL;
use http::request::Parts;
use http::uri::PathAndQuery;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Dashboard;
use super::read_cache::{CachedRead, ReadKey, Served};
use super::reply::{self, refusal};
use crate::api::ApiError;
use crate::cluster::{Client, DefinedKind, Discovery, Page, defined_kinds};
use crate::inspect::{Objects, Reading};
use crate::object::{Key, Kind, Version, parse_content, version_of};

const PATIENCE: Duration = Duration::from_millis(1500);

pub struct Visitor {
    dashboard: Arc<Dashboard>,
    pub client: Client,
    context: Arc<str>,
    discovery: Arc<Discovery>,
    bypasses: bool,
    /// The time until which a view waits for what is being refreshed.
    patience: Instant,
    /// The age of the oldest overdue entry that it has been given.
    staleness: Mutex<Option<Duration>>,
}

impl FromRequestParts<Arc<Dashboard>> for Visitor {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, dashboard: &Arc<Dashboard>) -> Result<Self, ApiError> {
        let (client, context) = dashboard.identify(&request.headers).await?;
        let discovery = dashboard.discoveries.get_with(context.clone(), async { Arc::default() }).await;
        let directives = request
            .headers
            .get_all(CACHE_CONTROL)
            .iter()
            .filter_map(|value| value.to_str().ok())
            .flat_map(|value| value.split(','));
        let bypasses = directives.map(str::trim).any(|directive| directive.eq_ignore_ascii_case("no-cache"));
        let patience = Instant::now() + PATIENCE;
        let staleness = Mutex::default();
        Ok(Self { dashboard: dashboard.clone(), client, context, discovery, bypasses, patience, staleness })
    }
}

impl Visitor {
    pub async fn kind_by_plural(&self, api_version: &str, plural: &str) -> Result<Arc<Kind>, ApiError> {
        self.discovery.plural(&self.client, api_version, plural).await
    }

    pub async fn read(&self, mut read: ReadKey) -> Result<(Arc<CachedRead>, Served), ApiError> {
        // Asked about a namespace, the server would let its admin read a cluster-scoped kind.
        read.key.namespace = read.kind.scope(&read.key.namespace).into();
        self.review(if read.key.name.is_empty() { "list" } else { "get" }, &read.kind, &read.key).await?;
        // An aggregated API may give each user an answer of their own.
        let bypasses = self.bypasses || !self.discovery.stores(&self.client, &read.kind).await;
        self.dashboard.cache.read(&self.client, &self.context, read, bypasses).await
    }

    /// Reads for a view, which must neither show an old state where a new one is a moment away, nor call it current.
    pub async fn read_recent(&self, read: ReadKey) -> Result<Arc<CachedRead>, ApiError> {
        let (mut entry, _) = self.read(read.clone()).await?;
        if entry.is_refreshed_by(self.patience).await {
            (entry, _) = self.read(read).await?;
        }
        let mut staleness = self.staleness.lock();
        *staleness = entry.overdue().max(*staleness);
        Ok(entry)
    }

    pub fn show(&self, view: Value) -> Response {
        let staleness = self.staleness.lock().map(|age| [("x-stale-seconds", age.as_secs().to_string())]);
        (staleness, reply::json(view.to_string())).into_response()
    }

    /// A get, or with an empty name a list, with at most one selector.
    pub async fn read_plainly(
        &self,
        kind: &Arc<Kind>,
        key: Key,
        selector: (&'static str, &str),
    ) -> Result<Arc<CachedRead>, ApiError> {
        let options = (!selector.1.is_empty()).then(|| (selector.0, selector.1.to_owned())).into_iter().collect();
        self.read_recent(ReadKey { kind: kind.clone(), key, options, at_least: Version::ANY }).await
    }

    /// Brings the cache up to a write, so that the next view has it.
    pub async fn catch_up(&self, kind: &Arc<Kind>, key: &Key, at_least: Version) {
        let _ = self.read(ReadKey { kind: kind.clone(), key: key.clone(), options: Vec::new(), at_least }).await;
    }

    async fn is_starting(&self) -> bool {
        let reply = self.client.get_text(&PathAndQuery::from_static("/readyz")).await;
        reply.is_err_and(|error| error.code().is_some_and(|code| code >= 500))
    }

    pub async fn review(&self, verb: &str, kind: &Kind, key: &Key) -> Result<(), ApiError> {
        let attributes = json!({
            "verb": verb, "group": kind.group(), "version": version_of(&kind.api_version), "resource": kind.plural,
            "namespace": key.namespace, "name": key.name,
        });
        // A server that has just started has not read its roles yet, and refuses everyone.
        let starting = || refusal(StatusCode::SERVICE_UNAVAILABLE, "the cluster cannot tell yet what you may see");
        match self.client.may(attributes).await {
            Ok(true) => return Ok(()),
            Ok(false) if self.is_starting().await => return Err(starting()),
            Ok(false) => {}
            Err(error) => return Err(if error.code() == Some(403) { starting() } else { error }),
        }
        let scope = if key.namespace.is_empty() {
            "across the cluster".into()
        } else {
            format!("in namespace [{}]", key.namespace)
        };
        Err(refusal(StatusCode::FORBIDDEN, format!("you may not {verb} {} {scope}", kind.resource())))
    }
}

impl CachedRead {
    pub fn object(&self, kind: &Kind) -> Value {
        parse_content(&String::from_utf8_lossy(&self.json), kind)
    }

    pub fn items(&self, kind: &Kind) -> impl Iterator<Item = Value> {
        let items: Vec<&str> =
            serde_json::from_slice::<Page>(&self.json).map(|page| page.items().collect()).unwrap_or_default();
        items.into_iter().map(|json| parse_content(json, kind))
    }
}

impl Objects for Visitor {
    fn defined_kinds(&self) -> Reading<'_, Arc<[DefinedKind]>> {
        let fetch = async { defined_kinds(&self.client).await.map(Arc::from) };
        Box::pin(async {
            self.dashboard.defined_kinds.try_get_with(self.context.clone(), fetch).await.map_err(Arc::unwrap_or_clone)
        })
    }

    fn kind<'a>(&'a self, api_version: &'a str, kind: &'a str) -> Reading<'a, Arc<Kind>> {
        Box::pin(self.discovery.kind(&self.client, api_version, kind))
    }

    fn get<'a>(&'a self, kind: &'a Arc<Kind>, key: &'a Key) -> Reading<'a, Value> {
        Box::pin(async { Ok(self.read_plainly(kind, key.clone(), ("", "")).await?.object(kind)) })
    }

    fn list<'a>(
        &'a self,
        kind: &'a Arc<Kind>,
        namespace: Option<&'a str>,
        selector: Option<&'a str>,
    ) -> Reading<'a, Vec<Value>> {
        Box::pin(async move {
            Ok(self
                .read_plainly(
                    kind,
                    Key::new(namespace.unwrap_or_default(), ""),
                    ("labelSelector", selector.unwrap_or_default()),
                )
                .await?
                .items(kind)
                .collect())
        })
    }
}
