//! `/metrics`, `/healthz`, `/readyz` and `/statusz`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;

use super::Operator;
use super::probes::Trouble;

pub async fn serve(listener: TcpListener, operator: Arc<Operator>) -> std::io::Result<()> {
    let metrics = async |State(operator): State<Arc<Operator>>| {
        ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], operator.metrics())
    };
    let ready = async |State(operator): State<Arc<Operator>>| answer(operator.health().readiness());
    let alive = async |State(operator): State<Arc<Operator>>| answer(operator.health().liveness());
    let progress = async |State(operator): State<Arc<Operator>>| {
        ([(CONTENT_TYPE, "application/json")], format!("{:#}\n", operator.progress()))
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(alive))
        .route("/readyz", get(ready))
        .route("/statusz", get(progress));
    axum::serve(listener, routes.with_state(operator)).await
}

fn answer(probed: Result<(), Trouble>) -> (StatusCode, String) {
    match probed {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(trouble) => (StatusCode::SERVICE_UNAVAILABLE, format!("{trouble}\n")),
    }
}
