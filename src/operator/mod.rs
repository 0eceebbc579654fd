//! The operator's wiring. Watches wake a queue, and a controller reconciles what the queue hands it.
//!
//! ```text
//! watches → triggers → queue of owners     → OwnerController     → objects, status, events
//!                    → queue of blueprints → BlueprintController → CRD, type check, status, RolloutController
//! ```
//!
//! The controllers share one [`Context`]. All that they decide is decided in `engine`.

mod bindings;
mod blueprints;
mod checker;
mod context;
mod endpoints;
mod events;
mod folding;
mod introspection;
mod kinds;
mod owners;
mod probes;
mod queue;
mod reconcile;
mod registry;
mod rollouts;
mod scope;
mod settings;
mod standby;
mod status;
mod threads;
mod triggers;
mod watches;

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tracing::info;

use blueprints::BlueprintController;
use context::Context;
use owners::OwnerController;
use queue::{Queue, Ticket};
use rollouts::RolloutController;

use crate::cluster::{Client, LeaseDeadline};

pub use scope::Scope;
pub use settings::Settings;
pub use threads::{Threads, exit_on_uncontained_panic};

const SCHEMA_SWEEP: Duration = Duration::from_secs(10);

pub struct Operator {
    context: Arc<Context>,
    owners: Arc<OwnerController>,
    blueprints: Arc<BlueprintController>,
    rollouts: Arc<RolloutController>,
}

impl Operator {
    /// The operator writes only until the deadline.
    pub fn new(client: &Client, deadline: LeaseDeadline, settings: Settings) -> Self {
        let context = Arc::new(Context::new(client, deadline, settings));
        let rollouts = Arc::new(RolloutController::new(context.clone()));
        Self {
            owners: Arc::new(OwnerController::new(context.clone(), rollouts.clone())),
            blueprints: Arc::new(BlueprintController::new(context.clone(), rollouts.clone())),
            rollouts,
            context,
        }
    }

    /// Works until it is dropped, or one of its tasks ends. Reconciles that are under way go on: see `drain`.
    pub async fn run(&self, threads: &Threads) {
        let context = &self.context;
        watches::start(context).await;
        kinds::start(context).await;
        self.resync_all();
        info!("watching");

        let idle_timeout = context.settings.idle_timeout;
        let idle_check = (idle_timeout / 4).max(Duration::from_millis(100));
        tokio::select! {
            () = self.serve_queues(threads) => {}
            () = every(idle_check, || context.services.cache.stop_idle(idle_timeout)) => {}
            () = every(context.settings.resync_period, || context.triggers.resync()) => {}
            () = self.follow_leadership() => {}
            never = watches::start_revisions_once_needed(context) => match never {},
            never = kinds::follow(context) => match never {},
            () = every(SCHEMA_SWEEP, || context.checker.schemas.drop_old()) => {}
            never = bindings::keep_bindings(context) => match never {},
        }
    }

    /// Hands out the work of every queue, and of each one that is added. Returns if one of these tasks ends.
    async fn serve_queues(&self, threads: &Threads) {
        let registry = self.context.registry();
        let deadline = &self.context.deadline;
        let mut workers = JoinSet::new();
        for (&kind, queue) in registry.blueprint_queues() {
            let blueprints = self.blueprints.clone();
            let serve = move |ticket| blueprints.clone().serve(kind, ticket);
            workers.spawn_on(work(queue.clone(), deadline.clone(), serve), &threads.handle);
        }
        let mut served = BTreeSet::new();
        loop {
            for (kind, queue) in registry.owner_queues().into_iter().filter(|(kind, _)| served.insert(*kind)) {
                let owners = self.owners.clone();
                let serve = move |ticket| owners.clone().serve(kind, ticket);
                workers.spawn_on(work(queue, deadline.clone(), serve), &threads.handle);
            }
            tokio::select! {
                _ = workers.join_next() => return,
                () = registry.has_grown.notified() => {}
            }
        }
    }

    /// Serves the metrics and the probes.
    pub fn serve(&self, listener: TcpListener) -> impl Future<Output = std::io::Result<()>> + use<> {
        endpoints::serve(listener, self.context.clone())
    }

    /// How long the operator has been unable to hear of a change to an owner, a blueprint or a template.
    pub fn blind_for(&self) -> Option<Duration> {
        self.context.blind_for()
    }

    /// Lets the reconciles that are under way finish, and their events go out.
    pub async fn drain(&self) {
        let Context { triggers, deadline, outbox, .. } = &*self.context;
        let is_working = || triggers.registry.owner_queues().iter().any(|(_, queue)| queue.is_working());
        while deadline.is_ahead() && (is_working() || outbox.len() > 0) {
            sleep(Duration::from_millis(20)).await;
        }
    }

    async fn follow_leadership(&self) {
        loop {
            self.context.deadline.passed().await;
            // The other leader's status will know better.
            self.owners.forget_writes();
            self.rollouts.forget();
            let warm_readers = standby::stand_by(&self.context).await;
            self.resync_all();
            drop(warm_readers);
        }
    }

    /// Looks at every owner and rollout, since this process has not seen what led up to now.
    fn resync_all(&self) {
        self.context.triggers.resync();
        self.rollouts.begin_warming();
        self.context.triggers.review_all_rollouts();
        self.context.triggers.review_definitions(None);
    }
}

async fn work<F: Future<Output = ()> + Send + 'static>(
    queue: Arc<Queue>,
    deadline: LeaseDeadline,
    serve: impl Fn(Ticket) -> F,
) {
    loop {
        let ticket = queue.next().await;
        deadline.extended().await;
        tokio::spawn(serve(ticket));
    }
}

/// A period of zero means never.
async fn every(period: Duration, act: impl Fn()) {
    if period.is_zero() {
        pending::<()>().await;
    }
    loop {
        sleep(period).await;
        act();
    }
}
