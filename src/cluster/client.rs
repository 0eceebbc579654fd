//! Sends one request: as whom, how long to wait, and when to try again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use http::{HeaderValue, Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use tokio::task::JoinHandle;

use super::LeaseDeadline;
use super::request::ApiRequest;
use super::transport::{Impersonated, Pool, SetupError, Transport};
use crate::api::ApiError;
use crate::metrics::METRICS;
use crate::object::Key;

const THROTTLED_TRIES: usize = 3;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    pool: Pool,
    timeout: Duration,
    deadline: LeaseDeadline,
    identity: Identity,
}

#[derive(Clone)]
enum Identity {
    Own,
    Impersonated(Impersonated),
    Bearer(HeaderValue),
}

pub struct Reply {
    pub body: String,
    /// The paths of the fields that the server dropped, since their kind does not have them.
    pub unknown_fields: Vec<String>,
}

impl Client {
    pub fn new(mut config: kube::Config, timeout: Duration) -> Result<Self, SetupError> {
        config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("platen/", env!("CARGO_PKG_VERSION")))));
        let transport = Arc::new(Transport::new(config)?);
        Ok(Self {
            pool: transport.pool.clone(),
            transport,
            timeout,
            deadline: LeaseDeadline::never(),
            identity: Identity::Own,
        })
    }

    /// A client whose watches run where those of this one do.
    pub(super) fn for_another_cluster(&self, config: kube::Config, timeout: Duration) -> Result<Self, SetupError> {
        let _home = self.transport.home.enter();
        Self::new(config, timeout)
    }

    pub fn default_namespace(&self) -> &str {
        self.transport.default_namespace()
    }

    /// A client for what has to notice when its connection falls silent: watches, and the Lease.
    pub(super) fn pinged(&self) -> Self {
        Self { pool: self.transport.pinged(), ..self.clone() }
    }

    /// Runs a task where the first client was made, away from any rendering.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        self.transport.home.spawn(task)
    }

    /// A client that writes only until the deadline.
    pub fn behind(&self, deadline: LeaseDeadline) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// A client with a service account's rights and no others.
    pub fn acting_as(&self, account: &Key) -> Result<Self, ApiError> {
        let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
        let user = HeaderValue::try_from(user).map_err(|_| ApiError::BadName(account.to_string()))?;
        Ok(Self { identity: Identity::Impersonated(Impersonated(user)), ..self.clone() })
    }

    /// A client that sends this bearer token.
    pub fn bearing(&self, token: &str) -> Result<Self, ApiError> {
        let mut value =
            HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| ApiError::BadName("the token".into()))?;
        value.set_sensitive(true);
        Ok(Self { identity: Identity::Bearer(value), ..self.clone() })
    }

    /// A GET of an address outside the Kubernetes API.
    pub async fn get_text(&self, path: &http::uri::PathAndQuery) -> Result<String, ApiError> {
        self.call(ApiRequest { accept: "*/*", ..ApiRequest::get("get", path.to_string()) }).await
    }

    /// The body of the reply.
    pub(super) async fn call(&self, call: ApiRequest) -> Result<String, ApiError> {
        self.exchange(call).await.map(|reply| reply.body)
    }

    pub(super) async fn exchange(&self, call: ApiRequest) -> Result<Reply, ApiError> {
        let reply = async |call: &ApiRequest| {
            let response = self.send(call).await?;
            let unknown_fields = response.headers().get_all(WARNING).iter().filter_map(unknown_field).collect();
            Ok(Reply { body: text(response).await?, unknown_fields })
        };
        if call.method == Method::GET {
            return self.within_timeout(call.verb, reply(&call)).await;
        }
        tokio::select! {
            biased;
            () = self.deadline.passed() => Err(ApiError::NotLeading),
            reply = self.within_timeout(call.verb, reply(&call)) => reply,
        }
    }

    /// The reply as a stream, which may go on for longer than the timeout.
    pub(super) async fn stream(&self, call: ApiRequest) -> Result<Incoming, ApiError> {
        self.within_timeout(call.verb, self.send(&call)).await.map(Response::into_body)
    }

    async fn within_timeout<T>(
        &self,
        verb: &'static str,
        work: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        tokio::time::timeout(self.timeout, work).await.unwrap_or_else(|_| {
            count(verb, "error");
            Err(ApiError::TimedOut(self.timeout))
        })
    }

    async fn send(&self, call: &ApiRequest) -> Result<Response<Incoming>, ApiError> {
        let mut tries = 0;
        loop {
            tries += 1;
            let sent = Instant::now();
            let response = self.transport.send(&self.pool, self.request(call)?).await;
            let response =
                response.inspect_err(|_| count(call.verb, "error")).map_err(|e| ApiError::unreachable(&*e))?;
            let code = response.status().as_u16();
            count(call.verb, code_label(code));
            if response.status().is_success() {
                return Ok(response);
            }
            let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let error = ApiError::from_body(code, &text(response).await?);
            // The server has waited for a version that is too large already.
            let may_pass = (code == 429 || code >= 500) && !error.is_version_too_large();
            match retry_after.map(Duration::from_secs) {
                Some(wait) if may_pass && tries < THROTTLED_TRIES => {
                    tokio::time::sleep(wait.min(MAX_RETRY_AFTER).mul_f32(1.0 + fastrand::f32() / 4.0)).await;
                }
                _ if code == 401 && tries == 1 && self.transport.renew(sent).await => {}
                _ => return Err(error),
            }
        }
    }

    fn request(&self, call: &ApiRequest) -> Result<Request<Full<Bytes>>, ApiError> {
        let mut request = Request::builder().method(&call.method).uri(&call.uri).header(ACCEPT, call.accept);
        request = match &self.identity {
            Identity::Own => request,
            Identity::Impersonated(user) => request.extension(user.clone()),
            Identity::Bearer(token) => request.header(AUTHORIZATION, token),
        };
        let built = match &call.body {
            Some((content_type, body)) => request.header(CONTENT_TYPE, *content_type).body(body.clone().into()),
            None => request.body(Full::default()),
        };
        built.map_err(|_| ApiError::BadName(call.uri[..call.uri.floor_char_boundary(200)].into()))
    }
}

/// The server tells of these only in words, as `299 - "unknown field \"spec.size\""`.
fn unknown_field(warning: &HeaderValue) -> Option<String> {
    let warning = String::from_utf8_lossy(warning.as_bytes());
    Some(warning.strip_prefix(r#"299 - "unknown field \""#)?.trim_end_matches(['"', '\\']).into())
}

async fn text(response: Response<Incoming>) -> Result<String, ApiError> {
    let bytes = response.into_body().collect().await.map_err(|error| ApiError::unreachable(&error))?.to_bytes();
    String::from_utf8(bytes.into()).map_err(|error| ApiError::BadReply(error.to_string()))
}

fn count(verb: &'static str, result: &'static str) {
    METRICS.api_requests.get_or_create(&[("verb", verb), ("result", result)]).inc();
}

fn code_label(code: u16) -> &'static str {
    match code {
        200..=299 => "2xx",
        403 => "403",
        404 => "404",
        409 => "409",
        429 => "429",
        500.. => "5xx",
        _ => "4xx",
    }
}
