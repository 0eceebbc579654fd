//! The way to the API server: straight, or through the proxy that kubectl would use.

use std::net::IpAddr;

use http::Uri;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::SetupError;

/// The stream is encrypted here only where the proxy itself asks for that.
pub type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// `secured` reaches a proxy by `http` or `https`.
pub fn route(
    config: &kube::Config,
    tcp: HttpConnector,
    secured: HttpsConnector<HttpConnector>,
) -> Result<Route, SetupError> {
    let variable = |name: &str| {
        [name.into(), name.to_lowercase()].into_iter().filter_map(|it| std::env::var(it).ok()).find(|it| !it.is_empty())
    };
    let chosen = choose(config, variable("HTTPS_PROXY"), &variable("NO_PROXY").unwrap_or_default())?;
    let Some(proxy) = chosen else {
        return Ok(Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    Ok(if let Some("socks5" | "socks5h") = proxy.uri().scheme_str() {
        let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        Route::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from))
    } else {
        let tunnel =
            proxy.basic_auth().into_iter().cloned().fold(Tunnel::new(proxy.uri().clone(), secured), Tunnel::with_auth);
        Route::new(tunnel.map_err(BoxError::from))
    })
}

/// kube gives the kubeconfig's `proxy-url`, or else `HTTPS_PROXY`. Only the second has exceptions.
fn choose(
    config: &kube::Config,
    from_environment: Option<String>,
    no_proxy: &str,
) -> Result<Option<Intercept>, SetupError> {
    let Some(proxy) = &config.proxy_url else { return Ok(None) };
    let server = &config.cluster_url;
    if from_environment.and_then(|it| it.parse::<Uri>().ok()).as_ref() == Some(proxy) && is_exempt(server, no_proxy) {
        return Ok(None);
    }
    let found = Matcher::builder().all(proxy.to_string()).build().intercept(server);
    found
        .filter(|it| matches!(it.uri().scheme_str(), Some("http" | "https" | "socks5" | "socks5h")))
        .map(Some)
        .ok_or(SetupError::Proxy)
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    // Go also takes `*.domain` and `host:port`.
    let port = format!(":{}", server.port_u16().unwrap_or(443));
    let entries = no_proxy
        .split(',')
        .map(|entry| entry.trim().trim_start_matches("*.").trim_end_matches(&port).trim_matches(['[', ']']));
    let entries = Vec::from_iter(entries);
    let matcher = Matcher::builder().https("http://proxy").no(entries.join(",")).build();
    is_local || entries.contains(&"*") || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_environments_proxy_has_exceptions() {
        let is_used = |server: &str, is_of_the_environment: bool, no_proxy| {
            let mut config = kube::Config::new(server.parse().unwrap());
            config.proxy_url = "http://proxy:3128".parse().ok();
            choose(&config, is_of_the_environment.then(|| "http://proxy:3128".into()), no_proxy).unwrap().is_some()
        };
        for no_proxy in ["*", "example.com", "other, .example.com", "*.example.com", "api.example.com:6443"] {
            assert!(!is_used("https://api.example.com:6443", true, no_proxy), "{no_proxy}");
            assert!(is_used("https://api.example.com:6443", false, no_proxy));
        }
        assert!(["", "ample.com", "api.example.com:443"].iter().all(|it| is_used(
            "https://api.example.com:6443",
            true,
            it
        )));
        assert!(!is_used("https://10.1.2.3", true, "10.0.0.0/8") && !is_used("https://10.1.2.3", true, "*"));
        assert!(
            ["https://localhost:1", "https://127.0.0.1", "https://[::1]:1"].iter().all(|it| !is_used(it, true, ""))
        );
    }
}
