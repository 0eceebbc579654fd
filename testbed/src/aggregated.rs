//! An aggregated API that filters its list for each user, as OpenShift's projects are.

use axum::routing::get;
use axum::serve::Listener;
use http::HeaderMap;
use serde_json::{Value, json};

use crate::tls::Tls;
use crate::{ControlPlane, RUNTIME};

const VERSION: &str = "projects.example.com/v1";

/// Each user has the one Project of their own name. Its discovery claims that it is stored.
pub struct AggregatedApi(tokio::task::JoinHandle<()>);

impl AggregatedApi {
    pub fn start(plane: &ControlPlane) -> Self {
        let reply = |body: Value| ([("content-type", "application/json")], body.to_string());
        let resource = json!({ "name": "projects", "singularName": "project", "kind": "Project", "namespaced": false, "verbs": ["get", "list"], "storageVersionHash": "a" });
        let discovery =
            json!({ "kind": "APIResourceList", "apiVersion": "v1", "groupVersion": VERSION, "resources": [resource] });
        let list = move |headers: HeaderMap| async move {
            let project = json!({ "metadata": { "name": headers["x-remote-user"].to_str().unwrap() } });
            reply(json!({ "kind": "ProjectList", "apiVersion": VERSION, "metadata": {}, "items": [project] }))
        };
        let router = axum::Router::new()
            .route(&format!("/apis/{VERSION}"), get(reply(discovery)))
            .route(&format!("/apis/{VERSION}/projects"), get(list));
        let listener = RUNTIME.block_on(Tls::bind(plane));
        let service =
            json!({ "namespace": "default", "name": "projects", "port": listener.local_addr().unwrap().port() });
        let server = RUNTIME.spawn(async { axum::serve(listener, router).await.unwrap() });
        let metadata = json!({ "namespace": "default", "name": "projects" });
        plane.api.apply(&json!({ "apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": { "type": "ExternalName", "externalName": "localhost" } }));
        let spec = json!({ "group": "projects.example.com", "version": "v1", "service": service, "insecureSkipTLSVerify": true, "groupPriorityMinimum": 1, "versionPriority": 1 });
        plane.api.apply(&json!({ "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": { "name": "v1.projects.example.com" }, "spec": spec }));
        Self(server)
    }
}

impl Drop for AggregatedApi {
    fn drop(&mut self) {
        self.0.abort();
    }
}
