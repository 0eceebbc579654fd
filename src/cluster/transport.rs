//! The connections to the API server. kube's own client has no way to tell a quiet watch from a dead one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tracing::warn;

use super::credentials::{ClientCertificate, CredentialError, Credentials};
use super::oidc;
use super::route::{Route, route};

/// A connection that has been quiet for this long is pinged, and has as long again to answer.
const PING_AFTER: Duration = Duration::from_secs(10);
/// HTTP/1 has no ping. By the time that one has failed, idle connections that died with it have been dropped.
const IDLE_TIMEOUT: Duration = Duration::from_secs(8);
/// Load balancers commonly allow a hundred streams on a connection.
const USERS_OF_A_CONNECTION: usize = 80;
/// A plugin whose credentials are all refused is not run for every request.
const RENEWAL_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error("the tls-server-name [{0}] is no host name or address")]
    ServerName(String),
    #[error("the proxy must be an http, https or socks5 URL")]
    Proxy,
    #[error(transparent)]
    Credentials(#[from] CredentialError),
    #[error("the credential plugin was cut off")]
    CutOff(#[from] tokio::task::JoinError),
}

type Connections = legacy::Client<HttpsConnector<Route>, Full<Bytes>>;

/// Where a request is sent.
pub type Pool = Arc<Slot>;

#[derive(Default)]
pub struct Slot {
    is_pinged: bool,
    /// The open connections, with the credentials that they were made with.
    connections: Mutex<Option<(Arc<Session>, Connections)>>,
}

/// The user whose rights a request has, and no others.
#[derive(Clone)]
pub struct Impersonated(pub HeaderValue);

/// What all connections with one client certificate have in common.
struct Session {
    /// Adds the address and the headers.
    service: BoxCloneSyncService<Request<Full<Bytes>>, Response<Incoming>, BoxError>,
    /// HTTP/1, which costs the server less.
    plain: HttpsConnector<Route>,
    multiplexing: HttpsConnector<Route>,
}

/// One set of credentials, and the session for their certificate.
struct Login {
    credentials: Credentials,
    session: Arc<Session>,
    began: Instant,
}

/// What renewing the credentials goes by.
struct Renewal {
    /// A refresh changes the tokens of an OIDC provider.
    user: AuthInfo,
    last_try: Option<Instant>,
    /// Why that try failed.
    failure: Option<Arc<SetupError>>,
}

pub struct Transport {
    config: kube::Config,
    login: Mutex<Arc<Login>>,
    renewal: tokio::sync::Mutex<Renewal>,
    pub pool: Pool,
    pinged: Mutex<Vec<Pool>>,
    /// Runs whatever has to stay awake.
    pub home: Handle,
}

impl Transport {
    pub fn new(mut config: kube::Config) -> Result<Self, SetupError> {
        let remainder = Credentials::remainder(&config.auth_info);
        let user = std::mem::replace(&mut config.auth_info, remainder);
        let credentials = Credentials::of(&user)?;
        let session = Session::new(&config, credentials.certificate.as_ref())?.into();
        Ok(Self {
            config,
            login: Mutex::new(Login { credentials, session, began: Instant::now() }.into()),
            renewal: Renewal { user, last_try: None, failure: None }.into(),
            pool: Default::default(),
            pinged: Default::default(),
            home: Handle::current(),
        })
    }

    pub fn default_namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// An HTTP/2 connection that fails when it falls silent. It has room for as long as the result is kept.
    pub fn pinged(&self) -> Pool {
        let mut pinged = self.pinged.lock();
        if let Some(pool) = pinged.iter().find(|pool| Arc::strong_count(pool) <= USERS_OF_A_CONNECTION) {
            return pool.clone();
        }
        let pool = Arc::new(Slot { is_pinged: true, ..Slot::default() });
        pinged.push(pool.clone());
        pool
    }

    pub async fn send(&self, pool: &Pool, mut request: Request<Full<Bytes>>) -> Result<Response<Incoming>, BoxError> {
        if self.login.lock().credentials.have_expired() {
            let failure = self.renew_since(Instant::now(), Credentials::have_expired).await;
            // A token file that cannot be read for a moment leaves a token that may well be good.
            if let Some(error) =
                failure.filter(|it| !matches!(**it, SetupError::Credentials(CredentialError::File(..))))
            {
                return Err(error.into());
            }
        }
        let login = self.login.lock().clone();
        if let Some(authorization) = &login.credentials.authorization {
            request.headers_mut().entry(AUTHORIZATION).or_insert_with(|| authorization.clone());
        }
        request.extensions_mut().insert(pool.connections(&login.session));
        login.session.service.clone().oneshot(request).await
    }

    /// Asks the plugin, or reads the files, again, after a request that was sent at `sent` got a 401. Returns whether
    /// there are newer credentials to try.
    pub async fn renew(&self, sent: Instant) -> bool {
        self.renew_since(sent, |_| true).await;
        self.login.lock().began >= sent
    }

    /// Of many requests that find the same credentials wanting, only the first renews them. Each learns why the last
    /// try has failed, if it has.
    async fn renew_since(&self, noticed: Instant, are_wanting: fn(&Credentials) -> bool) -> Option<Arc<SetupError>> {
        let mut renewal = self.renewal.lock().await;
        let old = self.login.lock().clone();
        let is_due = old.began < noticed && renewal.last_try.is_none_or(|at| at.elapsed() >= RENEWAL_PAUSE);
        if is_due && are_wanting(&old.credentials) && Credentials::may_change(&renewal.user) {
            renewal.failure = match self.log_in(&mut renewal.user, &old).await {
                Ok(login) => {
                    *self.login.lock() = login.into();
                    None
                }
                Err(error) => {
                    warn!(%error, "no new credentials could be had");
                    Some(error.into())
                }
            };
            renewal.last_try = Some(Instant::now());
        }
        renewal.failure.clone()
    }

    async fn log_in(&self, user: &mut AuthInfo, old: &Login) -> Result<Login, SetupError> {
        oidc::refresh(user).await.map_err(CredentialError::from)?;
        let user = user.clone();
        let credentials = tokio::task::spawn_blocking(move || Credentials::of(&user)).await??;
        let session = if credentials.certificate == old.credentials.certificate {
            old.session.clone()
        } else {
            Session::new(&self.config, credentials.certificate.as_ref())?.into()
        };
        Ok(Login { credentials, session, began: Instant::now() })
    }
}

impl Slot {
    fn connections(&self, session: &Arc<Session>) -> Connections {
        let mut held = self.connections.lock();
        held.take_if(|(made_with, _)| !Arc::ptr_eq(made_with, session));
        held.get_or_insert_with(|| (session.clone(), session.connect(self.is_pinged))).1.clone()
    }
}

impl Session {
    fn new(config: &kube::Config, certificate: Option<&ClientCertificate>) -> Result<Self, SetupError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(config.connect_timeout);
        // TCP keep-alive stands in for the ping where a server does not speak HTTP/2.
        tcp.set_keepalive(Some(PING_AFTER));
        tcp.set_keepalive_interval(Some(PING_AFTER));
        tcp.set_keepalive_retries(Some(3));
        let mut tls = config.rustls_client_config()?;
        if let Some(certificate) = certificate {
            tls.client_auth_cert_resolver = certificate.resolver(tls.crypto_provider())?;
        }
        let with_tls = || HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        let route = route(config, tcp.clone(), with_tls().enable_http1().wrap_connector(tcp))?;
        let secured = || -> Result<_, SetupError> {
            let Some(name) = &config.tls_server_name else { return Ok(with_tls()) };
            let parsed = name.clone().try_into().map_err(|_| SetupError::ServerName(name.clone()))?;
            Ok(with_tls().with_server_name_resolver(FixedServerNameResolver::new(parsed)))
        };

        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .map_request(impersonate)
            .service_fn(|mut request: Request<Full<Bytes>>| async move {
                let connections =
                    request.extensions_mut().remove::<Connections>().ok_or("the request has no connection")?;
                Ok::<_, BoxError>(connections.request(request).await?)
            });
        Ok(Self {
            service: BoxCloneSyncService::new(service),
            plain: secured()?.enable_http1().wrap_connector(route.clone()),
            multiplexing: secured()?.enable_all_versions().wrap_connector(route),
        })
    }

    fn connect(&self, is_pinged: bool) -> Connections {
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
        if !is_pinged {
            return builder.pool_idle_timeout(IDLE_TIMEOUT).build(self.plain.clone());
        }
        builder.pool_idle_timeout(None).http2_keep_alive_interval(PING_AFTER).http2_keep_alive_timeout(PING_AFTER);
        builder.http2_keep_alive_while_idle(true).build(self.multiplexing.clone())
    }
}

/// The kubeconfig may impersonate too. Its groups, UID and extras must not become the tenant's.
fn impersonate(mut request: Request<Full<Bytes>>) -> Request<Full<Bytes>> {
    if let Some(Impersonated(user)) = request.extensions_mut().remove() {
        let headers = request.headers_mut();
        let inherited: Vec<_> =
            headers.keys().filter(|name| name.as_str().starts_with("impersonate-")).cloned().collect();
        for name in inherited {
            headers.remove(name);
        }
        headers.insert("impersonate-user", user);
    }
    request
}
