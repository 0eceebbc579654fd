//! A faulty proxy in front of the real API server.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::StatusCode;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::control_plane::write_kubeconfig;
use crate::{Api, ControlPlane, RUNTIME, User};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Answers with this code, and `Retry-After: 1`, without asking the server.
    Refuse(u16),
    Hang,
    /// Passes the request on at the next `heal`.
    Hold,
    /// Lets the server act, and then answers 502.
    LoseReply,
    /// Answers a watch with the event that says that its version is too old.
    Expire,
}

pub struct Proxy {
    /// Reaches the server through the proxy.
    pub user: User,
    shared: Arc<Shared>,
    server: tokio::task::JoinHandle<()>,
}

struct Shared {
    upstream: kube::Client,
    /// Each fault, the text that `METHOD URI` must hold, and how often it is still to strike.
    faults: Mutex<Vec<(Fault, String, usize)>>,
    /// Watches whose address holds this text deliver nothing for now.
    held: watch::Sender<Option<String>>,
    cuts: watch::Sender<()>,
    heals: watch::Sender<()>,
    addresses: Mutex<Vec<String>>,
}

impl Proxy {
    pub fn start(plane: &ControlPlane, user: &User) -> Self {
        let upstream = Api::new(&user.kubeconfig).client;
        let shared = Arc::new(Shared {
            upstream,
            faults: Mutex::default(),
            held: watch::Sender::new(None),
            cuts: watch::Sender::new(()),
            heals: watch::Sender::new(()),
            addresses: Mutex::default(),
        });
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let routes = axum::Router::new().fallback(forward).with_state(shared.clone());
        let server = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
        let kubeconfig = write_kubeconfig(
            plane.folder(),
            &format!("proxy-{}", address.port()),
            &format!("http://{address}"),
            "unused",
        );
        Self { user: User { kubeconfig, ..user.clone() }, shared, server }
    }

    /// Strikes the next requests whose `METHOD URI` holds every word of `pattern`.
    pub fn inject(&self, fault: Fault, pattern: &str, times: usize) {
        self.shared.faults.lock().push((fault, pattern.into(), times));
    }

    /// How many strikes have not happened yet.
    pub fn pending(&self) -> usize {
        self.shared.faults.lock().iter().map(|(.., times)| times).sum()
    }

    /// The address of each request so far.
    pub fn addresses(&self) -> Vec<String> {
        self.shared.addresses.lock().clone()
    }

    pub fn heal(&self) {
        self.shared.faults.lock().clear();
        self.shared.held.send_replace(None);
        self.shared.heals.send_replace(());
    }

    /// Makes a cache stale: the events of these watches wait until `heal`.
    pub fn hold_watches(&self, pattern: &str) {
        self.shared.held.send_replace(Some(pattern.into()));
    }

    /// Ends every watch, and drops what it was holding back.
    pub fn cut_watches(&self) {
        self.shared.cuts.send_replace(());
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn forward(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let line = format!("{} {}", request.method(), request.uri());
    shared.addresses.lock().push(request.uri().to_string());
    let strikes = |(_, pattern, times): &&mut (Fault, String, usize)| {
        *times > 0 && pattern.split(' ').all(|word| line.contains(word))
    };
    let mut heals = shared.heals.subscribe();
    let mut fault = shared.faults.lock().iter_mut().find(strikes).map(|(fault, _, times)| {
        *times -= 1;
        *fault
    });
    let refuse = |code| (StatusCode::from_u16(code).unwrap(), [("retry-after", "1")], "injected fault").into_response();
    match fault {
        Some(Fault::Refuse(code)) => return refuse(code),
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Hold) => {
            heals.changed().await.unwrap();
            fault = None;
        }
        Some(Fault::Expire) => {
            return concat!(r#"{"type":"ERROR","object":{"code":410,"message":"too old"}}"#, "\n").into_response();
        }
        Some(Fault::LoseReply) | None => {}
    }
    let (mut parts, body) = request.into_parts();
    parts.headers.remove("authorization");
    parts.headers.remove("host");
    let Ok(body) = body.collect().await else { return refuse(400) };
    let reply = shared.upstream.send(http::Request::from_parts(parts, body.to_bytes().into())).await;
    let (Ok(reply), None) = (reply, fault) else { return StatusCode::BAD_GATEWAY.into_response() };
    if !line.contains("watch=true") {
        return reply.map(Body::new);
    }
    let (mut cuts, held) = (shared.cuts.subscribe(), shared.held.subscribe());
    reply.map(|body| {
        let delivered = body.into_data_stream().then(move |chunk| {
            let (mut held, line) = (held.clone(), line.clone());
            async move {
                let _ = held.wait_for(|held| held.as_ref().is_none_or(|pattern| !line.contains(pattern))).await;
                chunk
            }
        });
        Body::from_stream(delivered.take_until(async move { cuts.changed().await }))
    })
}
