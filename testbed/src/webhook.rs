//! A mutating admission webhook for one namespace, served over HTTPS on loopback.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use axum::serve::Listener;
use base64::prelude::*;
use http::StatusCode;
use serde_json::{Value, json};

use crate::control_plane::authority;
use crate::tls::Tls;
use crate::{Api, ControlPlane, RUNTIME, eventually};

const PROBE: &str = "webhook-probe";

pub struct Webhook {
    api: Api,
    configuration: Value,
    is_down: Arc<AtomicBool>,
    hangs: Arc<AtomicBool>,
    server: tokio::task::JoinHandle<()>,
}

impl Webhook {
    /// `mutate` changes the object in place. Its second argument is the admission request.
    pub fn start(
        plane: &ControlPlane,
        namespace: &str,
        mutate: impl Fn(&mut Value, &Value) + Send + Sync + 'static,
    ) -> Self {
        let (mutate, is_down) = (Arc::new(mutate), Arc::new(AtomicBool::new(false)));
        let hangs = Arc::new(AtomicBool::new(false));
        let (is_down_now, hangs_now) = (is_down.clone(), hangs.clone());
        let handler = move |body: String| async move {
            if hangs_now.load(SeqCst) {
                std::future::pending::<()>().await;
            }
            let code = if is_down_now.load(SeqCst) { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
            (
                code,
                [("content-type", "application/json")],
                review(&serde_json::from_str(&body).unwrap(), &*mutate).to_string(),
            )
        };
        let listener = RUNTIME.block_on(Tls::bind(plane));
        let url = format!("https://{}/", listener.local_addr().unwrap());
        let server =
            RUNTIME.spawn(async { axum::serve(listener, axum::Router::new().fallback(handler)).await.unwrap() });
        let configuration = plane.api.apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": { "name": namespace },
            "webhooks": [{
                "name": "mutate.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "timeoutSeconds": 30,
                "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": namespace } },
                "rules": [{
                    "operations": ["CREATE", "UPDATE"],
                    "apiGroups": ["", "apps"],
                    "apiVersions": ["v1"],
                    "resources": ["configmaps", "deployments", "pods"],
                }],
                "clientConfig": { "url": url, "caBundle": authority(plane.folder()) },
            }],
        }));
        let probe = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": PROBE } });
        eventually(|| {
            match plane.api.call("POST", &format!("/api/v1/namespaces/{namespace}/configmaps?dryRun=All"), Some(&probe))
            {
                Ok(reply) if reply.get("data").is_some() => Ok(()),
                other => Err(format!("the webhook is not called yet: {other:?}")),
            }
        });
        Self { api: plane.api.clone(), configuration, is_down, hangs, server }
    }

    /// From now on the server waits for it in vain, for 30 s each time.
    pub fn hang(&self) {
        self.hangs.store(true, SeqCst);
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        let _ = self.api.call("DELETE", &self.api.path_of(&self.configuration), None);
        self.server.abort();
    }
}

fn review(review: &Value, mutate: &dyn Fn(&mut Value, &Value)) -> Value {
    let request = &review["request"];
    let mut object = request["object"].clone();
    if request["name"] == PROBE {
        object["data"] = json!({ "seen": "yes" });
    } else {
        mutate(&mut object, request);
    }
    let patch = BASE64_STANDARD.encode(json!(json_patch::diff(&request["object"], &object)).to_string());
    let response = json!({ "uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch });
    json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response })
}
