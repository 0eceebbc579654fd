//! The API's verbs. Objects come back as text, so that one which does not parse harms no other.

use http::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::list::{ListQuery, Page, Paging};
use super::request::ApiRequest;
use super::watch::{WATCH_SECONDS, Watch};
use super::{Client, Reply};
use crate::api::{ApiError, FIELD_MANAGER};
use crate::object::{Key, Kind, Version, meta, parse_content};

const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const JSON_PATCH: &str = "application/json-patch+json";

#[derive(Clone, Copy, PartialEq)]
pub enum WriteMode {
    Real,
    DryRun,
}

impl Client {
    pub async fn get(&self, kind: &Kind, key: &Key, at_least: Version) -> Result<Option<String>, ApiError> {
        let request =
            ApiRequest::to_object("get", Method::GET, kind, key)?.param("resourceVersion", &minimum(at_least));
        match self.call(request).await {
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

    /// Lists the objects as they were at exactly this version, or for `ANY`, as they are now.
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
            Paging::VersionOnly => "1",
        };
        const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        let mut token = String::new();
        loop {
            let mut request = query.request("list", METADATA)?.param("limit", limit).param("continue", &token);
            if token.is_empty() && at_least != Version::ANY {
                let rule = if paging == Paging::Exact { "Exact" } else { "NotOlderThan" };
                request = request.param("resourceVersion", &minimum(at_least)).param("resourceVersionMatch", rule);
            }
            let reply = self.call(request).await?;
            let page: Page = serde_json::from_str(&reply).map_err(|error| ApiError::BadReply(error.to_string()))?;
            take(&page);
            if page.metadata.r#continue.is_empty() || paging == Paging::VersionOnly {
                return Ok(page.metadata.resource_version);
            }
            token = page.metadata.r#continue;
        }
    }

    /// One GET with these query parameters: of an object, or for an empty name, of its collection.
    pub async fn fetch(&self, kind: &Kind, key: &Key, params: &[(&str, &str)]) -> Result<String, ApiError> {
        let request = match &*key.name {
            "" => ApiRequest::to_collection("list", Method::GET, kind, &key.namespace)?,
            _ => ApiRequest::to_object("get", Method::GET, kind, key)?,
        };
        self.call(params.iter().fold(request, |request, (name, value)| request.param(name, value))).await
    }

    pub async fn watch(&self, query: &ListQuery, since: &str) -> Result<Watch, ApiError> {
        const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        let request = query.request("watch", METADATA)?.param("watch", "true").param("allowWatchBookmarks", "true");
        let seconds = fastrand::u64(WATCH_SECONDS);
        let body =
            self.stream(request.param("resourceVersion", since).param("timeoutSeconds", &seconds.to_string())).await?;
        Ok(Watch::new(body, seconds))
    }

    /// A forced server-side apply. The server refuses an unknown field here with or without strictness.
    pub async fn apply(&self, kind: &Kind, key: &Key, object: &Value, mode: WriteMode) -> Result<Reply, ApiError> {
        let request = ApiRequest::to_object("apply", Method::PATCH, kind, key)?.param("force", "true").lax();
        self.write(request.text("application/apply-patch+yaml", crate::object::yaml::to_json(object)), mode).await
    }

    pub async fn create(
        &self,
        kind: &Kind,
        namespace: &str,
        object: &Value,
        mode: WriteMode,
    ) -> Result<Reply, ApiError> {
        let request = ApiRequest::to_collection("create", Method::POST, kind, namespace)?;
        self.write(request.body(JSON, object), mode).await
    }

    pub async fn replace(&self, kind: &Kind, key: &Key, object: &Value) -> Result<String, ApiError> {
        self.write(ApiRequest::to_object("update", Method::PUT, kind, key)?.body(JSON, object), WriteMode::Real)
            .await
            .map(|reply| reply.body)
    }

    /// A JSON patch.
    pub async fn patch(
        &self,
        kind: &Kind,
        key: &Key,
        patch: &impl Serialize,
        mode: WriteMode,
    ) -> Result<Reply, ApiError> {
        self.write(ApiRequest::to_object("patch", Method::PATCH, kind, key)?.body(JSON_PATCH, patch), mode).await
    }

    /// Sets or removes one annotation, if the object is still at `version`. It is done under a field manager of its
    /// own, so that an owner which has stamped this object does not take the annotation for a leftover.
    pub async fn annotate(
        &self,
        kind: &Kind,
        key: &Key,
        version: Version,
        name: &str,
        text: Option<&str>,
    ) -> Result<Reply, ApiError> {
        let patch = json!({ "metadata": { "resourceVersion": version.to_string(), "annotations": { name: text } } });
        let request = ApiRequest::to_object("patch", Method::PATCH, kind, key)?.body(MERGE_PATCH, &patch);
        self.exchange(request.param("fieldManager", &format!("{FIELD_MANAGER}-record"))).await
    }

    /// Merges annotations that a person has asked for. It has a field manager of its own for the same reason.
    pub async fn annotate_by_command(&self, kind: &Kind, key: &Key, annotations: &Value) -> Result<Reply, ApiError> {
        let patch = json!({ "metadata": { "annotations": annotations } });
        let request = ApiRequest::to_object("patch", Method::PATCH, kind, key)?.body(MERGE_PATCH, &patch);
        self.exchange(request.param("fieldManager", &format!("{FIELD_MANAGER}-command"))).await
    }

    /// Adds or removes one finalizer of an object, if that is still at `version`, and removes those of `former`. It has
    /// a field manager of its own for the same reason as `annotate`.
    pub async fn set_finalizer(
        &self,
        kind: &Kind,
        object: &Value,
        version: Version,
        (name, is_wanted): (&str, bool),
        former: &[&str],
    ) -> Result<Reply, ApiError> {
        let is_another = |finalizer: &&Value| *finalizer != name && !former.contains(&meta::text(finalizer));
        let others = meta::items(&object["metadata"]["finalizers"]).iter().filter(is_another);
        let finalizers: Value = others.cloned().chain(is_wanted.then(|| name.into())).collect();
        let patch = json!([
            { "op": "replace", "path": "/metadata/resourceVersion", "value": version.to_string() },
            { "op": "add", "path": "/metadata/finalizers", "value": finalizers },
        ]);
        let request = ApiRequest::to_object("patch", Method::PATCH, kind, &meta::key(object))?.body(JSON_PATCH, &patch);
        self.exchange(request.param("fieldManager", &format!("{FIELD_MANAGER}-finalizer"))).await
    }

    /// Whether the server would allow this client what these `resourceAttributes` describe.
    pub async fn may(&self, attributes: Value) -> Result<bool, ApiError> {
        let kind =
            Kind::known("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", false, false);
        let reply =
            self.create(&kind, "", &json!({ "spec": { "resourceAttributes": attributes } }), WriteMode::Real).await?;
        Ok(parse_content(&reply.body, &kind)["status"]["allowed"] == true)
    }

    /// The name that the server knows this client by.
    pub async fn who_am_i(&self) -> Result<String, ApiError> {
        let kind = Kind::known("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", false, false);
        let reply = self.create(&kind, "", &json!({}), WriteMode::Real).await?;
        Ok(meta::text(&parse_content(&reply.body, &kind)["status"]["userInfo"]["username"]).into())
    }

    /// Replaces the whole status, if the object is still at `version`.
    pub async fn replace_status(
        &self,
        kind: &Kind,
        key: &Key,
        version: Version,
        status: &impl Serialize,
    ) -> Result<Reply, ApiError> {
        #[derive(Serialize)]
        struct PatchOperation<T> {
            op: &'static str,
            path: &'static str,
            value: T,
        }
        let guard = PatchOperation { op: "replace", path: "/metadata/resourceVersion", value: version.to_string() };
        let patch = (guard, PatchOperation { op: "add", path: "/status", value: status });
        self.write(
            ApiRequest::to_object("status", Method::PATCH, kind, key)?
                .segment("status")?
                .lax()
                .body(JSON_PATCH, &patch),
            WriteMode::Real,
        )
        .await
    }

    /// Deletes the object, if it is still the one with this UID, and at `version`. What it owns goes too: a Job's
    /// Pods would stay by default.
    pub async fn delete(
        &self,
        kind: &Kind,
        key: &Key,
        uid: &str,
        version: Option<Version>,
        mode: WriteMode,
    ) -> Result<Reply, ApiError> {
        let mut options = json!({ "propagationPolicy": "Background", "preconditions": { "uid": uid } });
        if let Some(version) = version {
            options["preconditions"]["resourceVersion"] = version.to_string().into();
        }
        if mode == WriteMode::DryRun {
            // Where there is a body, the server does not read this from the address.
            options["dryRun"] = json!(["All"]);
        }
        self.exchange(mode.of(ApiRequest::to_object("delete", Method::DELETE, kind, key)?.body(JSON, &options))).await
    }

    async fn write(&self, request: ApiRequest, mode: WriteMode) -> Result<Reply, ApiError> {
        self.exchange(mode.of(request.param("fieldManager", FIELD_MANAGER))).await
    }
}

impl WriteMode {
    fn of(self, request: ApiRequest) -> ApiRequest {
        match self {
            Self::Real => request,
            Self::DryRun => ApiRequest { verb: "dry-run", ..request }.param("dryRun", "All"),
        }
    }
}

fn minimum(version: Version) -> String {
    if version == Version::ANY { String::new() } else { version.to_string() }
}
