//! `platen run`: the operator.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::OptionFuture;
use tokio::net::TcpListener;
use tracing::{Level, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{ClusterArgs, YttArgs, terminated};
use crate::api::{OwnerKind, duration};
use crate::cluster::cache::{DeclaredKind, MissPolicy};
use crate::cluster::{Election, LeaseDeadline, ServerUrl};
use crate::operator::{self, Operator, Scope, Settings, Threads};

/// With the standby's next look at the lease, a handover stays within 5 s.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(2500);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,

    /// Handle only owners in this namespace. Repeatable
    #[arg(long = "namespace", value_name = "NAME", value_delimiter = ',', help_heading = "Scope")]
    namespaces: Vec<String>,
    /// Handle only owners with these labels, such as shard=a
    #[arg(long, value_name = "SELECTOR", help_heading = "Scope")]
    shard_selector: Option<String>,
    /// A name for this scope that stays when its namespaces or its selector change. Processes of one name elect one
    /// leader
    #[arg(long, value_name = "NAME", value_parser = shard_name, help_heading = "Scope")]
    shard_name: Option<String>,
    /// Write only while holding a Lease, and stand by otherwise
    #[arg(long, num_args = 0..=1, require_equals = true, default_value_t = false, default_missing_value = "true", action = clap::ArgAction::Set, help_heading = "Scope")]
    leader_elect: bool,
    /// Where the Lease is [default: the namespace of the pod or of the context]
    #[arg(long, value_name = "NAME", help_heading = "Scope")]
    leader_election_namespace: Option<String>,

    /// How long an owner whose blueprint was deleted waits for it, before another blueprint may take it
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration::parse, help_heading = "Scope")]
    blueprint_grace: Duration,

    /// Keep finished runs and moves in the annotation carto.run/record, and believe it of an owner that has no status
    #[arg(long, num_args = 0..=1, require_equals = true, default_value_t = true, default_missing_value = "true", action = clap::ArgAction::Set, help_heading = "Scope")]
    restore_records: bool,

    /// The server of another cluster that Deliverables may follow, by a kubeconfig of their own. Repeatable
    #[arg(long = "allow-cluster", value_name = "URL", value_delimiter = ',', help_heading = "Scope")]
    allowed_clusters: Vec<ServerUrl>,
    /// What to do for a kind that --cache-kind does not declare
    #[arg(long, value_name = "POLICY", default_value = "backfill", help_heading = "Cache")]
    cache_miss_policy: MissPolicy,
    /// A kind that gets an informer under every policy: GROUP/VERSION/Kind or v1/Kind. Repeatable
    #[arg(long = "cache-kind", value_name = "KIND", value_delimiter = ',', help_heading = "Cache")]
    cache_kinds: Vec<DeclaredKind>,
    /// Stop an informer that no owner has used for this long
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration::parse, help_heading = "Cache")]
    cache_idle_timeout: Duration,
    /// How often objects that have no informer are read again, under the policy live
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration::parse, help_heading = "Cache")]
    cache_live_interval: Duration,
    /// How often every owner is checked again, from the cache. 0s is never
    #[arg(long, value_name = "DURATION", default_value = "10h", value_parser = duration::parse, help_heading = "Cache")]
    resync_period: Duration,

    /// Workloads reconciled at once
    #[arg(long, value_name = "COUNT", default_value = "16", help_heading = "Concurrency")]
    max_concurrent_workloads: NonZeroUsize,
    /// Deliverables reconciled at once
    #[arg(long, value_name = "COUNT", default_value = "16", help_heading = "Concurrency")]
    max_concurrent_deliveries: NonZeroUsize,
    /// Runnables reconciled at once
    #[arg(long, value_name = "COUNT", default_value = "16", help_heading = "Concurrency")]
    max_concurrent_runnables: NonZeroUsize,
    /// Instances of each defined kind reconciled at once
    #[arg(long, value_name = "COUNT", default_value = "16", help_heading = "Concurrency")]
    max_concurrent_instances: NonZeroUsize,
    /// ytt processes at once
    #[arg(long, value_name = "COUNT", default_value = "4", help_heading = "Concurrency")]
    max_concurrent_ytt: NonZeroUsize,
    #[command(flatten)]
    ytt: YttArgs,

    /// Serve /metrics, /healthz, /readyz and /statusz on this port. 0 is off
    #[arg(long, value_name = "PORT", default_value_t = 0, help_heading = "Observability")]
    metrics_port: u16,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info", help_heading = "Observability")]
    log_level: Level,
    /// Log for people to read, not as JSON
    #[arg(long, num_args = 0..=1, require_equals = true, default_value_t = false, default_missing_value = "true", action = clap::ArgAction::Set, help_heading = "Observability")]
    dev: bool,
    /// Accepted for Cartographer's sake, and does nothing
    #[arg(long, value_name = "PORT", help_heading = "Observability")]
    pprof_port: Option<u16>,
}

pub async fn run(mut args: Args) -> Result<()> {
    start_logging(args.log_level, args.dev);
    operator::exit_on_uncontained_panic();
    if args.pprof_port.is_some() {
        warn!("--pprof-port does nothing: Platen has no Go profiler");
    }
    args.namespaces.sort();
    args.namespaces.dedup();
    let selector = args.shard_selector.clone().filter(|selector| !selector.is_empty());
    let scope = Scope { name: args.shard_name.clone(), selector, namespaces: args.namespaces.clone() };
    let client = args.cluster.connect().await?;
    let deadline = if args.leader_elect { LeaseDeadline::past() } else { LeaseDeadline::never() };
    let mut election = args.leader_elect.then(|| {
        let namespace = args.leader_election_namespace.as_deref().unwrap_or(client.default_namespace());
        Election::new(&client, namespace, &scope.leases(), &scope.former_leases(), deadline.clone())
    });
    let port = args.metrics_port;
    let operator = Operator::new(&client, deadline, args.into_settings(scope));
    let listener = if port == 0 { None } else { Some(listen(port).await?) };
    let threads = Threads::start().context("cannot start the threads for reconciles")?;

    info!(version = env!("CARGO_PKG_VERSION"), "starting");
    let serve = OptionFuture::from(listener.map(|listener| tokio::spawn(operator.serve(listener))));
    let contend = OptionFuture::from(election.as_mut().map(|election| election.run(|| operator.blind_for())));
    tokio::select! {
        () = operator.run(&threads) => bail!("a queue is no longer served"),
        Some(()) = contend => bail!("the Lease is no longer renewed"),
        Some(_) = serve => bail!("--metrics-port is no longer served"),
        signal = terminated() => signal?,
    }
    info!("stopping");
    let _ = tokio::time::timeout(DRAIN_TIMEOUT, operator.drain()).await;
    if let Some(election) = &mut election
        && let Err(error) = election.resign().await
    {
        warn!(%error, "the lease could not be handed back, and will expire");
    }
    Ok(())
}

/// It becomes part of a Lease's name.
fn shard_name(name: &str) -> Result<String, &'static str> {
    let is_a_label =
        name.len() <= 63 && name.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-');
    if name.is_empty() || !is_a_label || name.ends_with('-') {
        return Err("expected up to 63 lower-case letters, digits and dashes, such as eu-1");
    }
    Ok(name.into())
}

async fn listen(port: u16) -> Result<TcpListener> {
    let anywhere = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
    TcpListener::bind(&anywhere[..]).await.with_context(|| format!("cannot listen on --metrics-port {port}"))
}

impl Args {
    fn into_settings(self, scope: Scope) -> Settings {
        Settings {
            workers: BTreeMap::from([
                (OwnerKind::WORKLOAD, self.max_concurrent_workloads),
                (OwnerKind::DELIVERABLE, self.max_concurrent_deliveries),
                (OwnerKind::RUNNABLE, self.max_concurrent_runnables),
            ]),
            instance_workers: self.max_concurrent_instances,
            scope,
            keeps_records: self.restore_records,
            allowed_clusters: self.allowed_clusters,
            miss_policy: self.cache_miss_policy,
            declared_kinds: self.cache_kinds,
            idle_timeout: self.cache_idle_timeout,
            live_interval: self.cache_live_interval,
            blueprint_grace: self.blueprint_grace,
            resync_period: self.resync_period,
            ytt_path: self.ytt.ytt_path,
            ytt_processes: self.max_concurrent_ytt.get(),
        }
    }
}

fn start_logging(level: Level, readable: bool) {
    // Libraries may log what they send and receive, which can be Secret data.
    let registry = tracing_subscriber::registry().with(Targets::new().with_target("platen", level));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    if readable {
        registry.with(lines.with_ansi(std::io::stderr().is_terminal() && super::output::allows_colour())).init();
    } else {
        registry.with(lines.json().flatten_event(true)).init();
    }
}
