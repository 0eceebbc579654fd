//! Just enough of a kubelet for the API server to fetch logs from.

use axum::serve::Listener;
use serde_json::json;

use crate::tls::Tls;
use crate::{ControlPlane, RUNTIME};

/// The Node `kubelet`. Each container's log is one line, which says what was asked for.
pub struct Kubelet(tokio::task::JoinHandle<()>);

impl Kubelet {
    pub fn start(plane: &ControlPlane) -> Self {
        let listener = RUNTIME.block_on(Tls::bind(plane));
        let node = plane.api.apply(&json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "kubelet" } }));
        let endpoints = json!({ "kubeletEndpoint": { "Port": listener.local_addr().unwrap().port() } });
        let addresses = json!([{ "type": "InternalIP", "address": "127.0.0.1" }]);
        plane.api.set_status(&node, json!({ "addresses": addresses, "daemonEndpoints": endpoints }));
        let router = axum::Router::new().fallback(|uri: http::Uri| async move { format!("\x1b[2Jthe log of {uri}\n") });
        Self(RUNTIME.spawn(async { axum::serve(listener, router).await.unwrap() }))
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.0.abort();
    }
}
