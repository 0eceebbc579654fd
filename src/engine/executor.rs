//! All that the engine may ask of the world, and all that it may do to it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::Precondition;
use super::program::{YttProgram, matches_labels};
use crate::api::{ApiError, InventoryEntry, LabelSelector, OwnerKind, RELEASE_KIND, ReadError};
use crate::language::Context;
use crate::object::{Digest, Key, Kind, LiveObject, OwnerKey, Snapshot, Version};

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Serves one evaluation of one owner.
pub trait Executor: Sync {
    fn options(&self) -> EvaluationOptions;

    fn now(&self) -> Moment;

    fn discover<'a>(&'a self, kind: &'a str, versions: Versions<'a>) -> BoxFuture<'a, Result<Arc<Kind>, ApiError>>;

    fn observe<'a>(&'a self, request: ReadRequest<'a>) -> BoxFuture<'a, Result<Vec<Arc<Snapshot>>, ReadError>>;

    /// Whether the server itself, and no cache, confirms the precondition.
    fn confirm<'a>(&'a self, precondition: Precondition<'a>) -> BoxFuture<'a, Result<bool, ApiError>>;

    fn run_ytt<'a>(&'a self, call: YttCall<'a>) -> BoxFuture<'a, Result<Value, YttFailure>>;

    fn perform<'a>(&'a self, action: Action<'a>) -> BoxFuture<'a, Result<ActionResult, ApiError>>;

    /// Writes a Release of this owner, with the operator's own rights. Only an executor that reconciles is asked to.
    fn write_release<'a>(&'a self, _: &'a Key, _: Operation<'a>) -> BoxFuture<'a, Result<Arc<Snapshot>, ApiError>> {
        Box::pin(async { Err(ApiError::NotLeading) })
    }

    /// Says how much memory the evaluation may come to take, and lets other work run. If the answer is false, the
    /// evaluation has to end with `Requeue::Wait`, and begins again when there is room for it.
    fn make_room(&self, _bytes: usize) -> BoxFuture<'_, bool> {
        Box::pin(async { true })
    }

    /// How many objects the owner may write together just now.
    fn batch_size(&self) -> usize {
        1
    }

    /// Runs each of these to its end, as many at once as the owner's share allows.
    fn run_together<'a>(&'a self, writes: Vec<BoxFuture<'a, ()>>) -> BoxFuture<'a, ()> {
        Box::pin(async {
            for write in writes {
                write.await;
            }
        })
    }

    /// The owner has to be evaluated again when this changes. The engine says so before it reads the thing.
    fn watch(&self, _: WatchKey) {}

    /// An object was written that no status names yet.
    fn wrote(&self, _: &InventoryEntry) {}

    /// A value for a key that `carto.run/generate` names. Only an executor that really writes has to make one up.
    fn new_password(&self) -> Result<String, String> {
        Ok("<generated>".into())
    }

    /// Outputs to take in place of those of a resource's object.
    fn assumed_outputs(&self, _resource: &str) -> Option<&Map<String, Value>> {
        None
    }
}

impl dyn Executor + '_ {
    /// Reads for a request that at most one object meets.
    pub async fn observe_one(&self, request: ReadRequest<'_>) -> Result<Option<LiveObject>, ReadError> {
        Ok(self.observe(request).await?.pop().map(LiveObject::from))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct EvaluationOptions {
    pub mode: Mode,
    /// How long an owner waits for a blueprint that was deleted.
    pub blueprint_grace: Duration,
    /// Things that are applied together arrive by separate watches. What is missing gets this long to turn up.
    pub lag_allowance: Duration,
}

impl EvaluationOptions {
    /// Options under which an evaluation waits for nothing that is missing.
    pub fn immediate(mode: Mode) -> Self {
        Self { mode, blueprint_grace: Duration::ZERO, lag_allowance: Duration::ZERO }
    }
}

/// What an executor has behind it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// The cluster, for the operator to read and write. Only here do owners get finalizers, and wait for revisions.
    Reconcile,
    /// The cluster, for a person who wants to see what would be written.
    DryRun,
    /// The operator's caches, and no request about any owner. A rollout is planned so.
    CacheOnly,
    /// Files, and no cluster.
    Offline,
}

impl Mode {
    /// Whether the journal keeps the content of what is rendered and written, so that the render cache is of no use.
    pub fn keeps_content(self) -> bool {
        matches!(self, Self::DryRun | Self::Offline)
    }

    /// Whether `dependsOn` holds a resource up. Where no server sees an object, nothing can become healthy.
    pub fn waits_for_health(self) -> bool {
        matches!(self, Self::Reconcile | Self::DryRun)
    }
}

/// The time, on the clock that waits are measured by and on the one that people read.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub instant: Instant,
    pub time: Timestamp,
}

impl Moment {
    /// The time to the second, as Kubernetes writes it.
    pub fn timestamp(self) -> String {
        format!("{:.0}", self.time)
    }

    /// When the wall clock will show `time`, or now if that is past.
    pub fn instant_of(self, time: Timestamp) -> Instant {
        self.instant + time.duration_since(self.time).try_into().unwrap_or(Duration::ZERO)
    }

    /// A time up to a quarter short of `delay` from now. The microseconds are random enough to keep owners out of step.
    pub fn after_about(self, delay: Duration) -> Instant {
        self.instant + delay.mul_f32(1.0 - self.time.subsec_microsecond().rem_euclid(1000) as f32 / 4000.0)
    }
}

/// Which versions of its API a kind may be found in.
#[derive(Clone, Copy, Debug)]
pub enum Versions<'a> {
    Only(&'a str),
    /// This one, or another where its CRD no longer serves it.
    Preferably(&'a str),
}

/// Objects that the engine has to see. A read that goes to the server is made as `account`.
#[derive(Clone, Copy, Debug)]
pub enum ReadRequest<'a> {
    /// An object with an owner's labels.
    Stamped { kind: &'a Arc<Kind>, key: &'a Key, account: &'a Key, at_least: Version },
    /// An object with an owner's labels, which the owner may be done with.
    Former { kind: &'a Arc<Kind>, key: &'a Key, account: &'a Key },
    /// All of one kind that have this owner's labels: at least those in this namespace.
    Owned { kind: &'a Arc<Kind>, namespace: &'a str, account: &'a Key },
    /// All of one kind that kro has labelled as those of the instance with this UID, as the server has them now.
    LeftByKro { kind: &'a Arc<Kind>, instance: &'a str },
    /// The metadata of all of one kind in the owner's namespace.
    Candidates { kind: &'a Arc<Kind>, account: &'a Key },
    /// The metadata of a service account or a namespace.
    Metadata { kind: &'a Arc<Kind>, key: &'a Key },
    /// An object as the server has it now, whatever its labels.
    Fresh { kind: &'a Arc<Kind>, key: &'a Key, account: &'a Key },
    /// One object from the server, where the account may only list.
    Selected { kind: &'a Arc<Kind>, key: &'a Key, account: &'a Key },
    /// What a blueprint reads, as far as the account may. With `afresh`, the server is asked whatever the caches say.
    Read { kind: &'a Arc<Kind>, query: ObjectQuery<'a>, account: &'a Key, afresh: bool },
    /// A StorageClass, with the operator's own rights.
    Content { kind: &'a Arc<Kind>, key: &'a Key },
    /// A namespace, as the server has it now.
    Namespace(&'a Key),
    /// The metadata of another owner, from a cache if one has it.
    Owner(&'a OwnerKey),
    /// The metadata of another owner, as the server has it now.
    FreshOwner(&'a OwnerKey),
    /// Another owner, if a cache has it.
    CachedOwner(&'a OwnerKey),
    /// The Releases of this owner or of another, with the operator's own rights.
    Releases(&'a OwnerKey),
    /// A Release as the server has it now. With no account, it is read with the operator's own rights.
    FreshRelease { key: &'a Key, account: Option<&'a Key> },
    /// The Releases of an owner in the cluster that this Secret has the kubeconfig of. That is never waited for.
    RemoteReleases { of: &'a OwnerKey, secret: &'a Snapshot },
}

#[derive(Clone, Copy, Debug)]
pub enum ObjectQuery<'a> {
    Named(&'a Key),
    Labelled { namespace: &'a str, labels: &'a LabelSelector },
}

impl ObjectQuery<'_> {
    pub fn namespace(&self) -> &str {
        match self {
            Self::Named(key) => &key.namespace,
            Self::Labelled { namespace, .. } => namespace,
        }
    }

    /// Whether the query finds this object, which has to be in the query's namespace.
    pub fn includes(&self, object: &Snapshot) -> bool {
        match self {
            Self::Named(key) => key.name == object.key.name,
            Self::Labelled { labels, .. } => matches_labels(labels, &object.labels()),
        }
    }
}

/// One request about one object, with the rights of `account` and no others.
#[derive(Clone, Copy, Debug)]
pub struct Action<'a> {
    pub kind: &'a Arc<Kind>,
    pub key: &'a Key,
    pub account: &'a Key,
    pub operation: Operation<'a>,
    pub is_dry_run: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    Create(&'a Value),
    /// A forced server-side apply.
    Apply(&'a Value),
    /// A JSON patch, if the object is still at `version`. A busy status must not keep a mere question from
    /// being answered, so a dry run has no such guard.
    Patch {
        operations: &'a [Value],
        version: &'a Value,
    },
    /// Of this very object, and if it is guarded, only at this version.
    Delete {
        object: &'a Snapshot,
        is_guarded: bool,
    },
}

/// The server's reply to an action.
pub struct ActionResult {
    pub object: LiveObject,
    pub json: String,
    /// The paths of the fields that the server dropped, since their kind does not have them.
    pub unknown_fields: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct YttCall<'a> {
    pub program: &'a YttProgram,
    pub context: &'a Context<'a>,
    /// The digest of the program and the context. Calls with the same digest have the same result.
    pub digest: Digest,
}

#[derive(Clone, Debug)]
pub enum YttFailure {
    /// It is still running. The executor knows when to evaluate the owner again.
    Pending,
    /// The same inputs would fail in the same way.
    Lasting(String),
    /// A lasting failure in ytt's own words, which may quote anything that the program has worked out.
    Refused(String),
    Passing(String),
}

/// Names something that an evaluation read, other than its owner and that owner's own objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchKey(Digest);

impl WatchKey {
    /// A supply chain, delivery or run template.
    pub fn blueprint(kind: OwnerKind, name: &str) -> Self {
        Self(Digest::of(&(kind.blueprint_kind(), name)))
    }

    pub fn object(kind: &Kind, key: &Key) -> Self {
        Self(Digest::of(&(kind.group(), &kind.name, &key.namespace, &key.name)))
    }

    /// The Releases of an owner, in whichever cluster.
    pub fn releases(of: &OwnerKey) -> Self {
        Self(Digest::of(&(RELEASE_KIND, of.kind.group(), of.kind.name(), &of.key.namespace, &of.key.name)))
    }

    /// Any object of a kind in a namespace.
    pub fn any(kind: &Kind, namespace: &str) -> Self {
        Self(Digest::of(&(kind.group(), &kind.name, kind.scope(namespace))))
    }
}
