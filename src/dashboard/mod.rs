//! A page and a read-only JSON API, on a cache that all users share.
//!
//! The server has no rights of its own. `Visitor::read` is the only way to the cache, and it asks
//! the API server first, every time, whether this user may.

mod assets;
mod blueprint;
mod catalog;
mod commands;
mod credentials;
mod exchange;
mod labels;
mod owner;
mod owners;
mod read_cache;
mod reply;
mod resources;
mod rows;
mod secrets;
mod stages;
mod usage;
mod visitor;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;

use crate::cluster::{Client, DefinedKind, Discovery};

pub use credentials::LocalUser;
pub use exchange::Exchange;
pub use read_cache::ReadCacheSettings;

pub struct Dashboard {
    /// Has the API server's address, and no credentials.
    anonymous: Client,
    local: Option<LocalUser>,
    exchange: Option<Exchange>,
    cache: read_cache::ReadCache,
    /// The key is the cluster context, since each cluster has its own kinds.
    discoveries: moka::future::Cache<Arc<str>, Arc<Discovery>>,
    defined_kinds: moka::future::Cache<Arc<str>, Arc<[DefinedKind]>>,
}

impl Dashboard {
    pub fn new(
        anonymous: Client,
        local: Option<LocalUser>,
        exchange: Option<Exchange>,
        cache: ReadCacheSettings,
    ) -> Self {
        const CONTEXTS: u64 = 1000;
        const KINDS_LAST: Duration = Duration::from_secs(300);
        const DEFINED_KINDS_LAST: Duration = Duration::from_secs(10);
        let discoveries = moka::future::Cache::builder().max_capacity(CONTEXTS).time_to_live(KINDS_LAST).build();
        let defined_kinds =
            moka::future::Cache::builder().max_capacity(CONTEXTS).time_to_live(DEFINED_KINDS_LAST).build();
        Self { anonymous, local, exchange, cache: read_cache::ReadCache::new(cache), discoveries, defined_kinds }
    }
}

pub async fn serve(listener: TcpListener, dashboard: Dashboard) -> std::io::Result<()> {
    let routes = Router::new()
        .route("/api/v1/resources/{group}/{version}/{plural}", get(resources::json))
        .route("/api/v1/resources/{group}/{version}/{plural}/{name}", get(resources::json))
        .route("/api/v1/views/yaml/{group}/{version}/{plural}/{name}", get(resources::yaml))
        .route("/api/v1/views/owners", get(owners::list))
        .route("/api/v1/views/owners/{kind}/{namespace}/{name}", get(owner::page))
        .route("/api/v1/views/owners/{kind}/{namespace}/{name}/{resource}/{run}", get(owner::series))
        .route("/api/v1/views/stages/{kind}/{namespace}/{name}", get(stages::page).post(commands::to_stage))
        .route("/api/v1/views/blueprints", get(catalog::list))
        .route("/api/v1/views/blueprints/{kind}/{name}", get(blueprint::page).post(commands::to_rollout))
        .route("/api/v1/views/templates/{kind}/{name}", get(catalog::template))
        .route("/api/v1/session", post(credentials::redeem))
        .route("/healthz", get("ok\n"))
        .fallback(get(assets::serve))
        .layer(axum::middleware::map_response(reply::harden));
    // Without this, the end of a reply can wait 40 ms for an acknowledgement.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    axum::serve(listener, routes.with_state(Arc::new(dashboard))).await
}
