//! The connections to the API server. kube supplies the credentials, but its own client has no way to tell a
//! quiet watch from a dead one.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

/// A connection that has been quiet for this long is pinged, and has as long again to answer.
const PING_AFTER: Duration = Duration::from_secs(10);
/// HTTP/1 has no ping. By the time that one has failed, idle connections that died with it have been dropped.
const IDLE_TIMEOUT: Duration = Duration::from_secs(8);
/// Load balancers commonly allow a hundred streams on a connection.
const USERS_OF_A_CONNECTION: usize = 80;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error("the tls-server-name [{0}] is no host name or address")]
    ServerName(String),
    #[error("a proxy is set, and Platen cannot connect through one")]
    Proxy,
}

/// Where a request is sent.
pub type Pool = Arc<legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>>;

pub struct Transport {
    /// Adds the address and the credentials.
    service: BoxCloneSyncService<Request<Full<Bytes>>, Response<Incoming>, BoxError>,
    /// HTTP/1, which costs the server less.
    pub pool: Pool,
    multiplexing: HttpsConnector<HttpConnector>,
    pinged: Mutex<Vec<Pool>>,
    /// Runs whatever has to stay awake.
    pub home: Handle,
    pub default_namespace: String,
}

impl Transport {
    pub fn new(config: kube::Config) -> Result<Self, SetupError> {
        if config.proxy_url.is_some() {
            return Err(SetupError::Proxy);
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(config.connect_timeout);
        // For a server that does not speak HTTP/2.
        tcp.set_keepalive(Some(PING_AFTER));
        tcp.set_keepalive_interval(Some(PING_AFTER));
        tcp.set_keepalive_retries(Some(3));
        let tls = config.rustls_client_config()?;
        let secured = || -> Result<_, SetupError> {
            let builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
            let Some(name) = &config.tls_server_name else { return Ok(builder) };
            let parsed = name.clone().try_into().map_err(|_| SetupError::ServerName(name.clone()))?;
            Ok(builder.with_server_name_resolver(FixedServerNameResolver::new(parsed)))
        };
        let pool =
            builder().pool_idle_timeout(IDLE_TIMEOUT).build(secured()?.enable_http1().wrap_connector(tcp.clone()));
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .service_fn(|mut request: Request<Full<Bytes>>| async move {
                let pool = request.extensions_mut().remove::<Pool>().ok_or("the request has no connection")?;
                Ok::<_, BoxError>(pool.request(request).await?)
            });
        Ok(Self {
            service: BoxCloneSyncService::new(service),
            pool: Arc::new(pool),
            multiplexing: secured()?.enable_all_versions().wrap_connector(tcp),
            pinged: Mutex::default(),
            home: Handle::current(),
            default_namespace: config.default_namespace,
        })
    }

    /// An HTTP/2 connection that fails when it falls silent. It has room for as long as the result is kept.
    pub fn pinged(&self) -> Pool {
        let mut pinged = self.pinged.lock();
        if let Some(pool) = pinged.iter().find(|pool| Arc::strong_count(pool) <= USERS_OF_A_CONNECTION) {
            return pool.clone();
        }
        let mut builder = builder();
        builder.pool_idle_timeout(None).http2_keep_alive_interval(PING_AFTER).http2_keep_alive_timeout(PING_AFTER);
        let pool = Arc::new(builder.http2_keep_alive_while_idle(true).build(self.multiplexing.clone()));
        pinged.push(pool.clone());
        pool
    }

    pub async fn send(&self, pool: &Pool, mut request: Request<Full<Bytes>>) -> Result<Response<Incoming>, BoxError> {
        request.extensions_mut().insert(pool.clone());
        self.service.clone().oneshot(request).await
    }
}

fn builder() -> legacy::Builder {
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
    builder
}
