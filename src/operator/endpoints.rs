//! Serves `/metrics`, `/healthz`, `/readyz` and `/statusz`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;

use super::probes::Trouble;
use super::{Context, introspection};

pub async fn serve(listener: TcpListener, context: Arc<Context>) -> std::io::Result<()> {
    let metrics = async |State(context): State<Arc<Context>>| {
        (
            [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
            introspection::metrics(&context),
        )
    };
    let ready = async |State(context): State<Arc<Context>>| answer(introspection::probes(&context).readiness());
    let alive = async |State(context): State<Arc<Context>>| answer(introspection::probes(&context).liveness());
    let progress = async |State(context): State<Arc<Context>>| {
        ([(CONTENT_TYPE, "application/json")], format!("{:#}\n", introspection::progress(&context)))
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(alive))
        .route("/readyz", get(ready))
        .route("/statusz", get(progress));
    axum::serve(listener, routes.with_state(context)).await
}

fn answer(probed: Result<(), Trouble>) -> (StatusCode, String) {
    match probed {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(trouble) => (StatusCode::SERVICE_UNAVAILABLE, format!("{trouble}\n")),
    }
}
