//! Starts the watches and the workers, and keeps house.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::future::{join_all, pending};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tracing::{info, warn};

use super::memory::Memory;
use super::pass::Services;
use super::queue::{Priority, Queue, Ticket};
use super::triggers::Triggers;
use crate::api::{OwnerKind, Status};
use crate::blueprint::Catalog;
use crate::cache::{Cache, CacheSettings, DeclaredKind, Informer, Keep, MissPolicy, Source};
use crate::cluster::{Client, Discovery, Fence, Query};
use crate::metrics::METRICS;
use crate::object::{Detail, Kind, OwnerKey, Version};
use crate::stamp::Backoff;
use crate::template::Ytt;

pub struct Settings {
    /// Reconciles at once, for Workloads, Deliverables and Runnables.
    pub workers: [usize; 3],
    /// Empty for the whole cluster.
    pub namespaces: Vec<String>,
    /// A label selector on owners, or empty.
    pub shard_selector: String,
    pub miss_policy: MissPolicy,
    pub declared_kinds: Vec<DeclaredKind>,
    pub idle_timeout: Duration,
    pub live_interval: Duration,
    pub resync_period: Duration,
    pub blueprint_grace: Duration,
    pub ytt_path: PathBuf,
    pub ytt_processes: usize,
}

pub struct Operator {
    pub(super) services: Services,
    pub(super) triggers: Arc<Triggers>,
    pub(super) memories: Mutex<HashMap<OwnerKey, Box<Memory>>>,
    /// The informers of blueprints and templates. Set once they and those of owners have filled.
    pub(super) blueprints: OnceLock<Vec<Arc<Informer>>>,
    settings: Settings,
    fence: Fence,
}

impl Operator {
    /// It writes only while the fence is open.
    pub fn new(client: &Client, fence: Fence, settings: Settings) -> Arc<Self> {
        let (client, triggers) = (client.behind(fence.clone()), Triggers::new(settings.workers, fence.clone()));
        let (owners, listener) = (triggers.clone(), triggers.clone());
        let in_shard: Keep =
            Arc::new(move |owner| owners.owners(owner).is_some_and(|informer| informer.peek(&owner.key).is_some()));
        let cache = CacheSettings {
            policy: settings.miss_policy,
            declared: settings.declared_kinds.clone(),
            per_namespace: !settings.namespaces.is_empty(),
            keep: (!settings.shard_selector.is_empty()).then_some(in_shard),
            on_change: Arc::new(move |query, change| listener.on_object(query, change)),
        };
        let services = Services {
            cache: Cache::new(client.clone(), cache),
            client,
            discovery: Discovery::default(),
            ytt: Ytt::new(settings.ytt_path.clone(), settings.ytt_processes),
            watchlist: triggers.watchlist.clone(),
            live_interval: settings.live_interval,
            blueprint_grace: settings.blueprint_grace,
            impersonates: true,
        };
        Arc::new(Self { services, triggers, memories: Mutex::default(), blueprints: OnceLock::new(), settings, fence })
    }

    /// Whether it could begin to work at once, as a standby can too.
    pub fn is_ready(&self) -> bool {
        self.blueprints.get().is_some()
    }

    /// Works until it is dropped. Reconciles that are under way go on: see `drain`.
    pub async fn run(self: &Arc<Self>) {
        let blueprints = self.watch().await;
        self.blueprints.get_or_init(|| blueprints);
        self.triggers.resync();
        info!("watching");
        let mut tasks = JoinSet::new();
        for kind in OwnerKind::ALL {
            tasks.spawn(
                self.clone().work(self.triggers.queue(kind).clone(), move |operator, ticket| {
                    operator.serve_owner(kind, ticket)
                }),
            );
        }
        for (kind, queue) in OwnerKind::CHAINED.into_iter().zip(self.triggers.blueprint_queues.clone()) {
            tasks.spawn(self.clone().work(queue, move |operator, ticket| operator.serve_blueprint(kind, ticket)));
        }
        let idle_timeout = self.settings.idle_timeout;
        tokio::join!(
            every((idle_timeout / 4).max(Duration::from_millis(100)), || self.services.cache.stop_idle(idle_timeout)),
            every(self.settings.resync_period, || self.triggers.resync()),
            self.stand_by(),
        );
    }

    /// Lets the reconciles that are under way finish.
    pub async fn drain(&self) {
        while OwnerKind::ALL.iter().any(|kind| self.triggers.queue(*kind).is_working()) {
            sleep(Duration::from_millis(20)).await;
        }
    }

    async fn watch(&self) -> Vec<Arc<Informer>> {
        let start =
            |query, listener| Informer::start(self.services.client.clone(), query, Version::ANY, None, listener);
        let blueprints: Vec<_> =
            Catalog::kinds().map(|kind| start(Query::all(Kind::own(kind), Detail::Content), None)).collect();
        let everywhere = [String::new()];
        let namespaces = if self.settings.namespaces.is_empty() { &everywhere[..] } else { &self.settings.namespaces };
        let mut owners = Vec::new();
        for (kind, namespace) in
            OwnerKind::ALL.into_iter().flat_map(|kind| namespaces.iter().map(move |namespace| (kind, namespace)))
        {
            let query = Query::all(Kind::own(kind.name()), Detail::Content)
                .within(namespace)
                .labelled(&self.settings.shard_selector);
            let triggers = self.triggers.clone();
            owners.push((kind, start(query, Some(Box::new(move |change| triggers.on_owner(kind, change))))));
        }
        for informer in &blueprints {
            loop {
                informer.filled().await;
                let (triggers, kind) = (self.triggers.clone(), informer.query().kind.clone());
                let listener = Box::new(move |change: crate::cache::Change| triggers.on_catalog(&kind.name, change));
                if Source::Cached(informer.clone()).watch(Version::ANY, listener).await.is_ok() {
                    break;
                }
            }
        }
        // One namespace that cannot be listed must not hold up the others. It joins in when it can.
        join_all(owners.iter().map(|(_, informer)| async {
            if namespaces.len() > 1 { informer.tried().await } else { informer.filled().await }
        }))
        .await;
        owners.into_iter().for_each(|(kind, informer)| self.triggers.add_owners(kind, informer));
        blueprints
    }

    async fn work<F: Future<Output = ()> + Send + 'static>(
        self: Arc<Self>,
        queue: Arc<Queue>,
        serve: impl Fn(Arc<Self>, Ticket) -> F,
    ) {
        loop {
            let ticket = queue.next().await;
            self.fence.opened().await;
            tokio::spawn(serve(self.clone(), ticket));
        }
    }

    async fn serve_owner(self: Arc<Self>, kind: OwnerKind, ticket: Ticket) {
        let began = Instant::now();
        let result = self.reconcile(&OwnerKey { kind, key: ticket.key.clone() }).await;
        METRICS.reconciles.get_or_create(&[("kind", kind.name()), ("result", result.name())]).inc();
        METRICS.reconcile_duration.get_or_create(&[("kind", kind.name())]).observe(began.elapsed().as_secs_f64());
    }

    async fn serve_blueprint(self: Arc<Self>, kind: OwnerKind, ticket: Ticket) {
        // A conflict or a deletion comes with a watch event of its own.
        if let Err(error) = self.reconcile_blueprint(kind, &ticket.key).await
            && !(error.is_conflict() || error.is_not_found())
        {
            warn!(blueprint = %ticket.key, %error, "the status could not be written");
            let failures = if error.is_outage() { 4 } else { 8 };
            self.triggers.blueprint_queues[kind as usize]
                .add_at(&ticket.key, Instant::now() + Backoff { failures }.fail());
        }
    }

    /// While another process leads, keeps running the informers that this one would need.
    async fn stand_by(&self) {
        const REVIEW: Duration = Duration::from_secs(30);
        let mut warm = Vec::new();
        loop {
            self.fence.shut().await;
            // The other leader's status will know better.
            self.memories.lock().values_mut().for_each(|memory| memory.forget_writes());
            while !self.fence.is_open() {
                let sources = self.sources_in_use().await;
                drop(std::mem::replace(&mut warm, sources));
                let _ = tokio::time::timeout(REVIEW, self.fence.opened()).await;
            }
            self.triggers.resync();
            warm.clear();
        }
    }

    async fn sources_in_use(&self) -> Vec<Source> {
        let Services { client, discovery, cache, .. } = &self.services;
        let mut sources: HashMap<Query, Source> = HashMap::new();
        for kind in OwnerKind::ALL {
            for owner in self.triggers.all_owners(kind) {
                let status = Status::read(owner.value()["status"].take());
                let mut queries = vec![Query::all(Kind::service_account(), Detail::Metadata)];
                for named in status.stamped_refs().map(|reference| &reference.object.to) {
                    let stamped = discovery.kind(client, &named.api_version, &named.kind).await;
                    queries.extend(
                        stamped.map(|stamped| Query::all(stamped, Detail::Stamped).labelled(kind.watch_label())),
                    );
                }
                let found =
                    queries.into_iter().filter_map(|query| cache.source(query, &owner.key.namespace, client).ok());
                sources.extend(found.map(|source| (source.query().clone(), source)));
                tokio::task::coop::consume_budget().await;
            }
        }
        sources.into_values().collect()
    }

    /// The metrics, with the gauges brought up to date.
    pub fn metrics(&self) -> String {
        METRICS.leader.set(self.fence.is_open().into());
        let mut informers =
            [self.services.cache.informers(), self.blueprints.get().cloned().unwrap_or_default()].concat();
        for kind in OwnerKind::ALL {
            informers.extend(self.triggers.owner_informers(kind));
            for (name, priority) in [("urgent", Priority::Urgent), ("bulk", Priority::Bulk)] {
                let depth = self.triggers.queue(kind).depth(priority);
                METRICS.queue_depth.get_or_create(&[("kind", kind.name()), ("priority", name)]).set(depth as i64);
            }
        }
        let sizes =
            informers.iter().map(|informer| (informer.query().kind.resource(), informer.state_name(), informer.size()));
        METRICS.encode_with_informers(sizes)
    }
}

async fn every(period: Duration, act: impl Fn()) {
    if period.is_zero() {
        pending::<()>().await;
    }
    loop {
        sleep(period).await;
        act();
    }
}
