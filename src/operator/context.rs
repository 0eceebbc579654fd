//! What all controllers share: the cluster, the informers, the queues and the settings.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_util::task::TaskTracker;

use super::Settings;
use super::checker::Checker;
use super::events::Outbox;
use super::kinds::KindWatch;
use super::registry::OwnerRegistry;
use super::threads::Supervisor;
use super::triggers::Triggers;
use crate::api::OwnerKind;
use crate::cluster::cache::{Cache, CacheSettings, Informer, Keep};
use crate::cluster::{Client, Discovery, LeaseDeadline, RemoteClusters};
use crate::engine::{EvaluationOptions, Mode, Owner};
use crate::executor::{LargeEvaluations, Services, SharedReads, SpareRequests};
use crate::language::fill_defaults;
use crate::object::Snapshot;
use crate::ytt::Ytt;

const LAG_ALLOWANCE: Duration = Duration::from_millis(400);

pub struct Context {
    pub services: Services,
    pub triggers: Arc<Triggers>,
    /// The informers of blueprints and templates. They are set once they and those of owners have filled.
    pub catalog_informers: OnceLock<Vec<Arc<Informer>>>,
    /// The informer of revisions. It is set once it has filled, which it never does without their CRD.
    pub revision_informer: OnceLock<Arc<Informer>>,
    pub kinds: KindWatch,
    pub checker: Checker,
    /// The work that is in no queue: plans, and owners that wait for an informer or for ytt.
    pub tasks: TaskTracker,
    pub outbox: Outbox,
    pub supervisor: Supervisor,
    pub settings: Settings,
    pub deadline: LeaseDeadline,
}

impl Context {
    pub fn new(client: &Client, deadline: LeaseDeadline, settings: Settings) -> Self {
        let triggers = Arc::new(Triggers::new(OwnerRegistry::new(&settings), deadline.clone()));
        Self {
            services: services(client.behind(deadline.clone()), &triggers, &settings),
            triggers,
            catalog_informers: OnceLock::new(),
            revision_informer: OnceLock::new(),
            kinds: KindWatch::default(),
            checker: Checker::default(),
            tasks: TaskTracker::new(),
            outbox: Outbox::default(),
            supervisor: Supervisor::default(),
            settings,
            deadline,
        }
    }

    pub fn registry(&self) -> &OwnerRegistry {
        &self.triggers.registry
    }

    pub fn catalog_informer(&self, kind: &str) -> Option<&Arc<Informer>> {
        self.catalog_informers.get()?.iter().find(|informer| informer.query().kind.name == kind)
    }

    pub fn read_owner(&self, kind: OwnerKind, snapshot: &Snapshot) -> Owner {
        let mut object = snapshot.value();
        // The server fills in a default that the CRD has gained whenever the instance is read, and sends no event for
        // it.
        if let Some((spec, schema)) = object.get_mut("spec").zip(self.registry().spec_schema(kind)) {
            fill_defaults(spec, &schema);
        }
        let owner = Owner::new(kind, object);
        if self.settings.keeps_records { owner.restored() } else { owner }
    }

    /// The informers of this kind of owner, and those of Platen's own kinds, as far as they have been started.
    fn informers_for(&self, kind: OwnerKind) -> Vec<Arc<Informer>> {
        let mut informers =
            Vec::from_iter(OwnerKind::ALL.into_iter().chain([kind]).flat_map(|it| self.registry().informers(it)));
        informers.extend(self.catalog_informers.get().into_iter().flatten().cloned());
        informers.extend(self.revision_informer.get().cloned());
        informers
    }

    pub fn all_informers(&self) -> Vec<Arc<Informer>> {
        let mut informers = self.registry().all_informers();
        informers
            .extend(self.catalog_informers.get().into_iter().flatten().chain(self.revision_informer.get()).cloned());
        informers.extend(self.kinds.informers().into_iter().chain(self.checker.informer()));
        informers.extend(self.services.cache.informers());
        informers
    }

    /// How long the operator has been unable to hear of a change to an owner, a blueprint or a template. Instances do
    /// not count, since one chain's kind must not take the operator from all others.
    pub fn blind_for(&self) -> Option<Duration> {
        self.blind_for_kind(OwnerKind::WORKLOAD)
    }

    /// The same, where the owners of this kind count too.
    pub fn blind_for_kind(&self, kind: OwnerKind) -> Option<Duration> {
        if self.catalog_informers.get().is_none() {
            return Some(Duration::MAX);
        }
        let is_excused = |informer: &Informer| match informer.refusal() {
            // A kind whose CRD is gone has nothing to see.
            Some(404) => true,
            // One namespace must not hold up the others.
            Some(_) => informer.query().namespace.is_some() && self.settings.scope.namespaces.len() > 1,
            None => false,
        };
        let informers = self.informers_for(kind);
        informers.iter().filter(|informer| !is_excused(informer)).filter_map(|informer| informer.blind_for()).max()
    }
}

fn services(client: Client, triggers: &Arc<Triggers>, settings: &Settings) -> Services {
    let is_in_shard: Keep = {
        let triggers = triggers.clone();
        Arc::new(move |owner| triggers.registry.owner(owner).is_some())
    };
    let cache = CacheSettings {
        policy: settings.miss_policy,
        declared: settings.declared_kinds.clone(),
        per_namespace: !settings.scope.namespaces.is_empty(),
        keep: settings.scope.selector.is_some().then_some(is_in_shard),
        on_change: {
            let triggers = triggers.clone();
            Arc::new(move |query, event| triggers.on_object(query, event))
        },
    };
    Services {
        cache: Cache::new(client.clone(), cache),
        client,
        discovery: Discovery::default(),
        ytt: Ytt::new(settings.ytt_path.clone(), settings.ytt_processes),
        watchlist: triggers.watchlist.clone(),
        owners: {
            let triggers = triggers.clone();
            Box::new(move |owner| triggers.registry.owner(owner))
        },
        reads: SharedReads::default(),
        remotes: {
            let triggers = triggers.clone();
            RemoteClusters::new(
                settings.allowed_clusters.clone(),
                Arc::new(move |query, object| triggers.on_remote(query, object)),
            )
        },
        large: LargeEvaluations::default(),
        spare_requests: SpareRequests::default(),
        live_interval: settings.live_interval,
        options: EvaluationOptions {
            mode: Mode::Reconcile,
            blueprint_grace: settings.blueprint_grace,
            lag_allowance: LAG_ALLOWANCE,
        },
        impersonates: true,
    }
}
