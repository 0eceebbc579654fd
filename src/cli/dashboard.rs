//! `platen dashboard`: the page and its read cache.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ArgAction::Set;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

use super::output::print;
use super::{ClusterArgs, terminated};
use crate::api::duration;
use crate::cluster::Client;
use crate::dashboard::{self, Dashboard, Exchange, LocalUser, ReadCacheSettings};

#[derive(clap::Args)]
pub struct Args {
    /// The address to serve on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8088")]
    listen: SocketAddr,
    /// Open a browser, and sign it in with your kubeconfig through a one-time link
    #[arg(long)]
    open: bool,
    /// Answer from the cache
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_value_t = true, default_missing_value = "true", action = Set, help_heading = "Cache")]
    cache_enabled: bool,
    /// The most entries that it holds
    #[arg(long, value_name = "COUNT", default_value_t = 1000, help_heading = "Cache")]
    cache_size: u32,
    /// The most that the entries may weigh together
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..4096), help_heading = "Cache")]
    cache_max_mib: u32,
    /// How long an entry lasts without a refresh
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration::parse, help_heading = "Cache")]
    cache_ttl: Duration,
    /// The least time between two refreshes of an entry
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration::parse, help_heading = "Cache")]
    cache_refresh_debounce: Duration,
    /// The API server's address is a proxy that routes to several clusters by token
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_value_t = false, default_missing_value = "true", action = Set, help_heading = "Cache")]
    cluster_context_enabled: bool,
    /// Answers a GET with a user's token with the id of that user's cluster
    #[arg(long, value_name = "URL", required_if_eq("cluster_context_enabled", "true"), help_heading = "Cache")]
    token_exchange_endpoint: Option<http::Uri>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<()> {
    ensure!(
        !args.open || args.listen.ip().is_loopback(),
        "--open lends your own rights, so --listen must be a loopback address"
    );
    let mut config = args.cluster.config().await?;
    let local = args
        .open
        .then(|| anyhow::Ok(LocalUser::new(Client::new(config.clone(), args.cluster.request_timeout)?)?))
        .transpose()?;
    // From here on the server has no rights of its own: only the address and its certificate authority are left.
    config.auth_info = Default::default();
    config.headers.clear();
    let anonymous =
        Client::new(config, args.cluster.request_timeout).context("cannot set up a client for the cluster")?;
    let endpoint = args.token_exchange_endpoint.filter(|_| args.cluster_context_enabled);
    let exchange =
        endpoint.map(|url| Exchange::new(url, args.cache_ttl)).transpose().context("--token-exchange-endpoint")?;
    let cache = ReadCacheSettings {
        entries: if args.cache_enabled { args.cache_size } else { 0 },
        bytes: args.cache_max_mib << 20,
        ttl: args.cache_ttl,
        debounce: args.cache_refresh_debounce,
    };

    let listener = TcpListener::bind(args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    let url = format!("http://{}/", listener.local_addr()?);
    let link = local.as_ref().map(|local| format!("{url}#code={}", local.code()));
    print(&match &link {
        Some(link) => format!("Serving {url}\nThis link signs one browser in, once: {link}\n"),
        None => format!("Serving {url}\n"),
    })?;
    let _redirect =
        link.and_then(|link| open(&link).inspect_err(|error| eprintln!("No browser was opened: {error}")).ok());
    tokio::select! {
        served = dashboard::serve(listener, Dashboard::new(anonymous, local, exchange, cache)) => Ok(served?),
        signal = terminated() => signal,
    }
}

/// Goes by way of a file that only this user can read, since any local user can read a command's arguments.
fn open(link: &str) -> std::io::Result<NamedTempFile> {
    let mut page = tempfile::Builder::new().prefix("platen-").suffix(".html").tempfile()?;
    write!(page, "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={link}\"><title>Platen</title>")?;
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    tokio::process::Command::new(std::env::var_os("BROWSER").unwrap_or(usual.into())).arg(page.path()).spawn()?;
    Ok(page)
}
