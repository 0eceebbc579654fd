//! The operator's wiring. Watches wake a queue, and each owner is reconciled: evaluated, and reported on.
//!
//! ```text
//! triggers → queue → reconcile → status, events
//! ```

mod bindings;
mod blueprint_status;
mod endpoints;
mod events;
mod folding;
mod introspection;
mod probes;
mod queue;
mod reconcile;
mod rollouts;
mod scope;
mod standby;
mod status;
mod threads;
mod triggers;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::future::{join_all, pending};
use parking_lot::Mutex;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::sleep;
use tracing::{info, warn};

pub use endpoints::serve;
use events::Outbox;
use queue::{Queue, Ticket};
use reconcile::{OwnerRecord, ReconcileOutcome};
use rollouts::Rollouts;
pub use scope::Scope;
use threads::Supervisor;
pub use threads::{Threads, exit_on_uncontained_panic};
use triggers::Triggers;

use crate::api::OwnerKind;
use crate::cluster::cache::{Cache, CacheReader, CacheSettings, DeclaredKind, Informer, Keep, MissPolicy, StoreEvent};
use crate::cluster::{Client, Discovery, LeaseDeadline, ListQuery};
use crate::engine::program::Catalog;
use crate::engine::{Backoff, EvaluationOptions, Owner};
use crate::executor::{Services, now};
use crate::metrics::METRICS;
use crate::object::{Detail, Kind, OwnerKey, Snapshot, Version};
use crate::ytt::Ytt;

const LAG_ALLOWANCE: Duration = Duration::from_millis(400);

pub struct Settings {
    /// Reconciles at once, for Workloads, Deliverables and Runnables.
    pub workers: [usize; 3],
    pub scope: Scope,
    /// Whether the annotation `carto.run/record` is written and believed.
    pub keeps_records: bool,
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
    services: Services,
    triggers: Arc<Triggers>,
    records: Mutex<HashMap<OwnerKey, Box<OwnerRecord>>>,
    /// The informers of blueprints and templates. Set once they and those of owners have filled.
    blueprints: OnceLock<Vec<Arc<Informer>>>,
    /// What waits, apart from the queues, for an informer or for ytt.
    tasks: Errands,
    rollouts: Rollouts,
    outbox: Outbox,
    supervisor: Supervisor,
    settings: Settings,
    deadline: LeaseDeadline,
}

/// Tasks that are counted while they run.
#[derive(Default)]
struct Errands(Arc<()>);

impl Errands {
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        let counted = self.0.clone();
        tokio::spawn(async move {
            work.await;
            drop(counted);
        })
    }

    fn count(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

impl Operator {
    /// It writes only until the deadline.
    pub fn new(client: &Client, deadline: LeaseDeadline, settings: Settings) -> Arc<Self> {
        let (client, triggers) = (client.behind(deadline.clone()), Triggers::new(settings.workers, deadline.clone()));
        let (shard, owners, listener) = (triggers.clone(), triggers.clone(), triggers.clone());
        let in_shard: Keep = Arc::new(move |owner| shard.owner(owner).is_some());
        let cache = CacheSettings {
            policy: settings.miss_policy,
            declared: settings.declared_kinds.clone(),
            per_namespace: !settings.scope.namespaces.is_empty(),
            keep: settings.scope.selector.is_some().then_some(in_shard),
            on_change: Arc::new(move |query, change| listener.on_object(query, change)),
        };
        let services = Services {
            cache: Cache::new(client.clone(), cache),
            client,
            discovery: Discovery::default(),
            ytt: Ytt::new(settings.ytt_path.clone(), settings.ytt_processes),
            watchlist: triggers.watchlist.clone(),
            owners: Box::new(move |owner| owners.owner(owner)),
            reads: Default::default(),
            large: Default::default(),
            live_interval: settings.live_interval,
            options: EvaluationOptions {
                blueprint_grace: settings.blueprint_grace,
                lag_allowance: LAG_ALLOWANCE,
                drops_content: true,
                sets_finalizers: true,
                awaits_revisions: true,
                ..EvaluationOptions::default()
            },
            impersonates: true,
        };
        Arc::new(Self {
            services,
            triggers,
            records: Mutex::default(),
            blueprints: OnceLock::new(),
            tasks: Errands::default(),
            rollouts: Rollouts::default(),
            outbox: Outbox::default(),
            supervisor: Supervisor::default(),
            settings,
            deadline,
        })
    }

    /// Works until it is dropped, or one of its tasks ends. Reconciles that are under way go on: see `drain`.
    pub async fn run(self: &Arc<Self>, threads: &Threads) {
        let (blueprints, ()) = tokio::join!(self.watch(), self.try_to_watch_revisions());
        self.blueprints.get_or_init(|| blueprints);
        self.resync_all();
        info!("watching");
        let mut tasks = JoinSet::new();
        for kind in OwnerKind::ALL {
            let serve = move |operator: Arc<Self>, ticket| operator.serve_owner(kind, ticket);
            tasks.spawn_on(self.clone().work(self.triggers.queue(kind).clone(), serve), &threads.handle);
        }
        for (kind, queue) in OwnerKind::CHAINED.into_iter().zip(self.triggers.blueprint_queues.clone()) {
            let serve = move |operator: Arc<Self>, ticket| operator.serve_blueprint(kind, ticket);
            tasks.spawn_on(self.clone().work(queue, serve), &threads.handle);
        }
        let idle_timeout = self.settings.idle_timeout;
        tokio::select! {
            _ = tasks.join_next() => {}
            () = every((idle_timeout / 4).max(Duration::from_millis(100)), || self.services.cache.stop_idle(idle_timeout)) => {}
            () = every(self.settings.resync_period, || self.triggers.resync()) => {}
            () = self.stand_by() => {}
            never = self.watch_revisions_once_needed() => match never {},
            never = self.keep_bindings() => match never {},
        }
    }

    fn read_owner(&self, kind: OwnerKind, snapshot: &Snapshot) -> Owner {
        let owner = Owner::new(kind, snapshot.value());
        if self.settings.keeps_records { owner.restored() } else { owner }
    }

    /// For a process that has not seen what led up to now.
    fn resync_all(&self) {
        self.triggers.resync();
        self.rollouts.begin_warming();
        OwnerKind::CHAINED.into_iter().for_each(|kind| self.triggers.review_rollouts(kind, None));
    }

    /// Lets the reconciles that are under way finish, and their events go out.
    pub async fn drain(&self) {
        let is_working = || OwnerKind::ALL.iter().any(|kind| self.triggers.queue(*kind).is_working());
        while self.deadline.is_ahead() && (is_working() || self.outbox.len() > 0) {
            sleep(Duration::from_millis(20)).await;
        }
    }

    async fn watch(&self) -> Vec<Arc<Informer>> {
        let start =
            |query, listener| Informer::start(self.services.client.clone(), query, Version::ANY, None, listener);
        let blueprints: Vec<_> =
            Catalog::kinds().map(|kind| start(ListQuery::all(Kind::own(kind), Detail::Content), None)).collect();
        let named = self.settings.scope.namespaces.iter().map(|namespace| Some(&**namespace));
        let namespaces: Vec<_> = named.chain(self.settings.scope.namespaces.is_empty().then_some(None)).collect();
        let mut owners = Vec::new();
        for (kind, namespace) in
            OwnerKind::ALL.into_iter().flat_map(|kind| namespaces.iter().map(move |namespace| (kind, namespace)))
        {
            let query = ListQuery::all(Kind::own(kind.name()), Detail::Content)
                .within(*namespace)
                .labelled(self.settings.scope.selector.as_deref());
            let triggers = self.triggers.clone();
            owners.push((kind, start(query, Some(Box::new(move |change| triggers.on_owner(kind, change))))));
        }
        for informer in &blueprints {
            loop {
                informer.filled().await;
                let (triggers, kind) = (self.triggers.clone(), informer.query().kind.clone());
                let listener = Box::new(move |change: StoreEvent| triggers.on_catalog(&kind.name, change));
                if CacheReader::Cached(informer.clone()).watch(Version::ANY, listener).await.is_ok() {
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
            self.deadline.extended().await;
            tokio::spawn(serve(self.clone(), ticket));
        }
    }

    async fn serve_owner(self: Arc<Self>, kind: OwnerKind, ticket: Ticket) {
        let owner = OwnerKey { kind, key: ticket.key.clone() };
        // An owner that has moved is rendered straight away, so that a halt finds none that has moved in name only.
        for _ in 0..2 {
            let began = Instant::now();
            let result = self.reconcile(&owner, &ticket).await;
            METRICS.reconciles.get_or_create(&[("kind", kind.name()), ("result", result.name())]).inc();
            METRICS.reconcile_duration.get_or_create(&[("kind", kind.name())]).observe(began.elapsed().as_secs_f64());
            if !matches!(result, ReconcileOutcome::Moved) {
                return;
            }
        }
        self.triggers.queue(kind).add(&owner.key, ticket.priority);
    }

    async fn serve_blueprint(self: Arc<Self>, kind: OwnerKind, ticket: Ticket) {
        // A conflict or a deletion comes with a watch event of its own.
        if let Ok(Err(error)) = self.supervisor.oversee(&mut false, self.reconcile_blueprint(kind, &ticket.key)).await
            && !(error.is_conflict() || error.is_not_found())
        {
            warn!(blueprint = %ticket.key, %error, "its status or one of its revisions could not be written");
            let failures = if error.is_outage() { 4 } else { 8 };
            self.triggers.blueprint_queues[kind as usize].add_at(&ticket.key, Backoff { failures }.fail(now()));
        }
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
