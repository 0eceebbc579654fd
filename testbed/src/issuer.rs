//! Just enough of an OIDC issuer to refresh a token.

use std::sync::Arc;

use axum::routing::{get, post};
use axum::serve::Listener;
use parking_lot::Mutex;
use serde_json::json;

use crate::tls::Tls;
use crate::{ControlPlane, RUNTIME};

/// It honours each refresh token once: first `refresh0`, then `refresh1`, and so on.
pub struct Issuer {
    pub url: String,
    pub refreshes: Arc<Mutex<usize>>,
    task: tokio::task::JoinHandle<()>,
}

impl Issuer {
    pub fn start(plane: &ControlPlane, id_token: String) -> Self {
        let listener = RUNTIME.block_on(Tls::bind(plane));
        let url = format!("https://{}", listener.local_addr().unwrap());
        let refreshes = Arc::new(Mutex::new(0));
        let count = refreshes.clone();
        let refresh = move |form: String| async move {
            let mut count = count.lock();
            if !form.split('&').any(|pair| pair == format!("refresh_token=refresh{count}")) {
                return Err(http::StatusCode::BAD_REQUEST);
            }
            *count += 1;
            Ok(json!({ "id_token": id_token, "refresh_token": format!("refresh{count}") }).to_string())
        };
        let discovery = json!({ "token_endpoint": format!("{url}/token") }).to_string();
        let router = axum::Router::new()
            .route("/.well-known/openid-configuration", get(discovery))
            .route("/token", post(refresh));
        Self { url, refreshes, task: RUNTIME.spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        self.task.abort();
    }
}
