//! Requests that change something.

use http::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::request::ApiRequest;
use super::{Client, Reply};
use crate::api::ApiError;
use crate::api::FIELD_MANAGER;
use crate::object::{Key, Kind, Version, meta};

const JSON: &str = "application/json";
const JSON_PATCH: &str = "application/json-patch+json";

#[derive(Clone, Copy, PartialEq)]
pub enum WriteMode {
    Real,
    DryRun,
}

impl Client {
    /// A forced server-side apply.
    pub async fn apply(&self, kind: &Kind, key: &Key, object: &Value, mode: WriteMode) -> Result<Reply, ApiError> {
        let call = ApiRequest::to_object("apply", Method::PATCH, kind, key)?.param("force", "true");
        self.write(call.text("application/apply-patch+yaml", crate::object::yaml::to_json(object)), mode).await
    }

    pub async fn create(
        &self,
        kind: &Kind,
        namespace: &str,
        object: &Value,
        mode: WriteMode,
    ) -> Result<Reply, ApiError> {
        let call = ApiRequest::to_collection("create", Method::POST, kind, namespace)?;
        self.write(call.body(JSON, object), mode).await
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
        let call =
            ApiRequest::to_object("patch", Method::PATCH, kind, key)?.body("application/merge-patch+json", &patch);
        self.exchange(call.param("fieldManager", &format!("{FIELD_MANAGER}-record"))).await
    }

    /// Adds or removes one finalizer of an object, if that is still at `version`.
    pub async fn set_finalizer(
        &self,
        kind: &Kind,
        object: &Value,
        version: Version,
        name: &str,
        is_wanted: bool,
    ) -> Result<Reply, ApiError> {
        let others = meta::items(&object["metadata"]["finalizers"]).iter().filter(|it| *it != name);
        let finalizers: Value = others.cloned().chain(is_wanted.then(|| name.into())).collect();
        let patch = json!([
            { "op": "replace", "path": "/metadata/resourceVersion", "value": version.to_string() },
            { "op": "add", "path": "/metadata/finalizers", "value": finalizers },
        ]);
        self.patch(kind, &meta::key(object), &patch, WriteMode::Real).await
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
        struct WriteVerb<T> {
            op: &'static str,
            path: &'static str,
            value: T,
        }
        let guard = WriteVerb { op: "replace", path: "/metadata/resourceVersion", value: version.to_string() };
        let patch = (guard, WriteVerb { op: "add", path: "/status", value: status });
        self.write(
            ApiRequest::to_object("status", Method::PATCH, kind, key)?.segment("status")?.body(JSON_PATCH, &patch),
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

    async fn write(&self, call: ApiRequest, mode: WriteMode) -> Result<Reply, ApiError> {
        self.exchange(mode.of(call.param("fieldManager", FIELD_MANAGER))).await
    }
}

impl WriteMode {
    fn of(self, call: ApiRequest) -> ApiRequest {
        match self {
            Self::Real => call,
            Self::DryRun => ApiRequest { verb: "dry-run", ..call }.param("dryRun", "All"),
        }
    }
}
