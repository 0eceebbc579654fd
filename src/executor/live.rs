//! The operator's executor: it reads from informers, and writes to the cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::OptionFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::large::LARGE;
use super::{LargeEvaluations, SharedReads, SpareRequests, WatchHandles, Watchlist, Worker, now, password, reads};
use crate::api::{ApiError, InventoryEntry, ReadError, Status, kro};
use crate::cluster::cache::{Cache, CacheReader, Informer};
use crate::cluster::{Client, Discovery, ListQuery, RemoteClusters, Reply, WriteMode};
use crate::engine::{
    Action, ActionResult, BoxFuture, EvaluationOptions, EvaluationResult, Executor, Mode, Moment, ObjectQuery,
    Operation, Precondition, ReadRequest, Versions, WatchKey, YttCall, YttFailure,
};
use crate::language::OwnerBudget;
use crate::object::{Detail, Key, Kind, LiveObject, OwnerKey, Snapshot, Version, parse_content};
use crate::ytt::{Ytt, YttJob};

/// How long an evaluation waits for ytt. After that it ends, and begins again when ytt has.
const YTT_WAIT: Duration = Duration::from_secs(1);
/// How long an evaluation goes on rendering before it lets other tasks run.
const STRETCH: Duration = Duration::from_millis(5);

pub type CachedOwners = Box<dyn Fn(&OwnerKey) -> Option<Arc<Snapshot>> + Send + Sync>;

/// What serves every owner.
pub struct Services {
    pub client: Client,
    pub discovery: Discovery,
    pub cache: Cache,
    pub ytt: Arc<Ytt>,
    pub watchlist: Arc<Watchlist>,
    pub owners: CachedOwners,
    pub reads: SharedReads,
    pub remotes: RemoteClusters,
    pub large: LargeEvaluations,
    pub spare_requests: SpareRequests,
    pub options: EvaluationOptions,
    /// How often to look again at what has no informer.
    pub live_interval: Duration,
    /// This is false only where a person makes dry runs with their own rights.
    pub impersonates: bool,
}

pub struct Live<'a> {
    services: &'a Services,
    owner: &'a OwnerKey,
    worker: Option<&'a dyn Worker>,
    options: EvaluationOptions,
    usage: Mutex<UsedWatches<'a>>,
}

struct UsedWatches<'a> {
    held: &'a mut WatchHandles,
    used: WatchHandles,
    /// The informers that were used only for objects that the owner may be done with.
    of_former: Vec<Arc<Informer>>,
    written: Vec<InventoryEntry>,
    has_read_directly: bool,
    stretch_began: Instant,
    awaited: Option<BoxFuture<'static, ()>>,
}

/// When the owner has to be evaluated again, for reasons that the engine does not know.
pub struct Reminders {
    pub due: Option<Instant>,
    /// What an evaluation that ended in `Requeue::Wait` waits for.
    pub awaited: Option<BoxFuture<'static, ()>>,
}

impl<'a> Live<'a> {
    pub fn new(
        services: &'a Services,
        owner: &'a OwnerKey,
        held: &'a mut WatchHandles,
        worker: Option<&'a dyn Worker>,
    ) -> Self {
        let (used, of_former, written) = Default::default();
        let stretch_began = Instant::now();
        let usage =
            UsedWatches { held, used, of_former, written, has_read_directly: false, stretch_began, awaited: None };
        Self { services, owner, worker, options: services.options, usage: Mutex::new(usage) }
    }

    /// An executor that makes no request about the owner, and leaves nothing behind that would wake it.
    pub fn cache_only(services: &'a Services, owner: &'a OwnerKey, held: &'a mut WatchHandles) -> Self {
        Self { options: EvaluationOptions::immediate(Mode::CacheOnly), ..Self::new(services, owner, held, None) }
    }

    fn is_cache_only(&self) -> bool {
        self.options.mode == Mode::CacheOnly
    }

    /// What a plan that ended in `Requeue::Wait` waits for.
    pub fn into_awaited(self) -> Option<BoxFuture<'static, ()>> {
        let UsedWatches { held, used, awaited, .. } = self.usage.into_inner();
        held.renew(used, false, self.owner, &self.services.watchlist);
        awaited
    }

    /// What the evaluation has written so far that no status names.
    pub fn written(&self) -> Vec<InventoryEntry> {
        self.usage.lock().written.clone()
    }

    pub fn finish(self, evaluated: &EvaluationResult) -> Reminders {
        let UsedWatches { held, mut used, of_former, has_read_directly, awaited, .. } = self.usage.into_inner();
        let is_named =
            |informer: &&Arc<Informer>| evaluated.status.as_ref().map_or(true, |it| names(it, &informer.query().kind));
        for informer in of_former.iter().filter(is_named) {
            used.hold(informer);
        }
        if evaluated.status.is_ok() {
            held.remote = None;
        }
        held.renew(used, evaluated.is_complete, self.owner, &self.services.watchlist);
        Reminders { due: has_read_directly.then(|| now().after_about(self.services.live_interval)), awaited }
    }

    fn client(&self, account: Option<&Key>) -> Result<Client, ApiError> {
        let own = &self.services.client;
        account.filter(|_| self.services.impersonates).map_or_else(|| Ok(own.clone()), |account| own.acting_as(account))
    }

    /// The objects of one kind that this sort of owner stamps.
    fn stamped(&self, kind: &Arc<Kind>) -> ListQuery {
        ListQuery::all(kind.clone(), Detail::Stamped).labelled(self.owner.kind.watch_label())
    }

    async fn read(&self, request: ReadRequest<'_>) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        let metadata = |kind: &Arc<Kind>| ListQuery::all(kind.clone(), Detail::Metadata);
        let parsed = |reply: Option<String>, kind: &Kind, detail| {
            Ok(reply.iter().map(|json| LiveObject::parse(json, kind, detail).snapshot).collect())
        };
        let own = &*self.owner.key.namespace;
        let (query, namespace, account) = match request {
            _ if self.is_cache_only() && self.needs_the_server(request) => return Err(ReadError::Withheld),
            ReadRequest::Stamped { kind, key, account, .. } | ReadRequest::Former { kind, key, account } => {
                (self.stamped(kind), &*key.namespace, Some(account))
            }
            ReadRequest::Owned { kind, namespace, account } => (self.stamped(kind), namespace, Some(account)),
            ReadRequest::LeftByKro { kind, instance } => return Ok(self.left_by_kro(kind, instance).await?),
            ReadRequest::Candidates { kind, account } => (metadata(kind), own, Some(account)),
            ReadRequest::Read { kind, ref query, account, .. } => (metadata(kind), query.namespace(), Some(account)),
            ReadRequest::Metadata { kind, key } => (metadata(kind), &*key.namespace, None),
            ReadRequest::Content { kind, .. } => (ListQuery::all(kind.clone(), Detail::Content), "", None),
            ReadRequest::Namespace(key) => {
                let kind = Kind::namespace();
                return parsed(self.services.client.list_one(&kind, key).await?, &kind, Detail::Metadata);
            }
            ReadRequest::Fresh { kind, key, account } => {
                return parsed(self.client(Some(account))?.get(kind, key, Version::ANY).await?, kind, Detail::Stamped);
            }
            ReadRequest::Selected { kind, key, account } => {
                return parsed(self.client(Some(account))?.get_or_list(kind, key).await?, kind, Detail::Content);
            }
            ReadRequest::Releases(of) => (releases(), &*of.key.namespace, None),
            ReadRequest::FreshRelease { key, account } => {
                let kind = Kind::release();
                return parsed(self.client(account)?.get_or_list(&kind, key).await?, &kind, Detail::Stamped);
            }
            ReadRequest::RemoteReleases { of, secret } => return self.remote_releases(of, secret).await,
            ReadRequest::CachedOwner(owner) => return Ok(Vec::from_iter((self.services.owners)(owner))),
            ReadRequest::Owner(owner) if let Some(cached) = (self.services.owners)(owner) => return Ok(vec![cached]),
            ReadRequest::Owner(OwnerKey { kind, key }) | ReadRequest::FreshOwner(OwnerKey { kind, key }) => {
                let kind = match self.services.discovery.of_owners(&self.services.client, *kind).await {
                    Err(ApiError::UnknownKind { .. }) => return Ok(Vec::new()),
                    found => found?,
                };
                return parsed(self.services.client.get(&kind, key, Version::ANY).await?, &kind, Detail::Metadata);
            }
        };
        let reader = self.services.cache.reader(query, namespace, || self.client(account))?;
        if self.is_cache_only() && matches!(reader, CacheReader::Direct(..)) {
            return Err(ReadError::Withheld);
        }
        self.note_use(&reader, request);
        let found = self.read_from(&reader, request).await;
        match (&found, reader) {
            (Err(ReadError::Filling), CacheReader::Cached(informer)) => {
                self.usage.lock().awaited = Some(async move { informer.tried().await }.boxed());
            }
            (Err(ReadError::Unwatchable { cause, .. }), reader) => self.doubt_kind(reader.kind(), cause),
            _ => {}
        }
        found
    }

    /// An operator that has rights only in some namespaces looks in the instance's own.
    async fn left_by_kro(&self, kind: &Arc<Kind>, instance: &str) -> Result<Vec<Arc<Snapshot>>, ApiError> {
        let query =
            ListQuery::all(kind.clone(), Detail::Stamped).labelled(&*format!("{}={instance}", kro::INSTANCE_ID));
        let query = self.services.cache.narrowed(query, &self.owner.key.namespace);
        let parse = |json: &str| LiveObject::parse(json, kind, Detail::Stamped).snapshot;
        let mut found = Vec::new();
        self.services.client.list(&query, Version::ANY, |page| found.extend(page.items().map(parse))).await?;
        Ok(found)
    }

    async fn remote_releases(&self, of: &OwnerKey, secret: &Snapshot) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        let Services { remotes, client, .. } = self.services;
        let watch = remotes.watch(client, secret, releases().within(&*of.key.namespace)).await;
        let watch = watch.map_err(|error| ReadError::BadKubeconfig(error.to_string()))?;
        self.usage.lock().used.remote.insert(watch).owned_by(of)
    }

    /// A large evaluation goes on only in its turn.
    fn has_room(&self, bytes: usize) -> bool {
        if bytes <= LARGE {
            return true;
        }
        let mut usage = self.usage.lock();
        let turn = usage
            .held
            .large_permit
            .get_or_insert_with(|| self.services.large.line_up(&self.owner.key.namespace))
            .clone();
        let has_come = tokio::task::unconstrained(turn.clone()).now_or_never().is_some();
        if !has_come {
            usage.used.large_permit = Some(turn.clone());
            usage.awaited = Some(turn.map(drop).boxed());
        }
        has_come
    }

    fn needs_the_server(&self, request: ReadRequest) -> bool {
        match request {
            ReadRequest::Fresh { .. }
            | ReadRequest::Selected { .. }
            | ReadRequest::FreshOwner(_)
            | ReadRequest::FreshRelease { .. }
            | ReadRequest::RemoteReleases { .. }
            | ReadRequest::LeftByKro { .. }
            | ReadRequest::Namespace(_) => true,
            ReadRequest::Owner(owner) => (self.services.owners)(owner).is_none(),
            ReadRequest::Read { kind, query, account, .. } => !self.services.reads.is_held(kind, query, account),
            _ => false,
        }
    }

    async fn read_from(&self, reader: &CacheReader, request: ReadRequest<'_>) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        let (key, at_least) = match request {
            ReadRequest::Stamped { key, at_least, .. } => (key, at_least),
            ReadRequest::Former { key, .. } | ReadRequest::Metadata { key, .. } | ReadRequest::Content { key, .. } => {
                (key, Version::ANY)
            }
            ReadRequest::Read { query, account, afresh, .. } => {
                return self.read_as_tenant(reader, query, account, afresh).await;
            }
            ReadRequest::Owned { namespace, .. } => return reader.owned_by(self.owner, namespace).await,
            ReadRequest::Releases(of) => return reader.owned_by(of, &of.key.namespace).await,
            _ => return reader.list(&self.owner.key.namespace, Version::ANY).await,
        };
        reader.include(self.owner).await?;
        Ok(reader.get(key, at_least).await?.into_iter().collect())
    }

    async fn read_as_tenant(
        &self,
        reader: &CacheReader,
        query: ObjectQuery<'_>,
        account: &Key,
        afresh: bool,
    ) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        let fetch = reads::fetch(self.client(Some(account))?, reader.kind(), query);
        let mut watched = match (reader, query) {
            (CacheReader::Direct(..), _) => return Ok(fetch.await?),
            (_, ObjectQuery::Named(key)) => Vec::from_iter(reader.get(key, Version::ANY).await?),
            (_, ObjectQuery::Labelled { namespace, .. }) => reader.list(namespace, Version::ANY).await?,
        };
        watched.retain(|object| query.includes(object));
        let shared = self.services.reads.share(reader.kind(), query, account);
        self.usage.lock().used.reads.push(shared.clone());
        Ok(shared.get(&watched, afresh, fetch).await?)
    }

    fn note_use(&self, reader: &CacheReader, request: ReadRequest) {
        let mut usage = self.usage.lock();
        match (reader, request) {
            (CacheReader::Direct(..), _) => usage.has_read_directly = true,
            (CacheReader::Cached(informer), ReadRequest::Former { .. }) => usage.of_former.push(informer.clone()),
            (CacheReader::Cached(informer), _) => usage.used.hold(informer),
        }
    }

    /// The CRD may be gone, or may come back with another scope.
    fn doubt_kind(&self, kind: &Kind, error: &ApiError) {
        if error.is_not_found() {
            self.services.discovery.forget(&kind.api_version);
        }
    }

    async fn start_ytt(&self, call: YttCall<'_>) -> YttJob {
        let job =
            self.services.ytt.submit(call, &self.owner.key.namespace, self.worker.is_some_and(Worker::has_company));
        if !job.is_finished() {
            self.worker.inspect(|worker| worker.step_aside());
            let _ = tokio::time::timeout(YTT_WAIT, job.finished()).await;
            OptionFuture::from(self.worker.map(Worker::resume)).await;
        }
        job
    }

    async fn act(&self, action: Action<'_>) -> Result<ActionResult, ApiError> {
        let Action { kind, key, account, operation, is_dry_run } = action;
        let mode = if is_dry_run { WriteMode::DryRun } else { WriteMode::Real };
        self.write(&self.client(Some(account))?, self.stamped(kind), key, operation, mode).await
    }

    /// Sends a write, and has the informer of `query` take the reply.
    async fn write(
        &self,
        client: &Client,
        query: ListQuery,
        key: &Key,
        operation: Operation<'_>,
        mode: WriteMode,
    ) -> Result<ActionResult, ApiError> {
        let kind = &query.kind.clone();
        let reader = self.services.cache.reader(query, &key.namespace, || Ok(client.clone()));
        let parsed = |reply: Reply| (LiveObject::parse(&reply.body, kind, Detail::Stamped), reply);
        let request = request(client, kind, key, operation, mode);
        let (object, Reply { body, unknown_fields }) =
            match (reader.ok().filter(|_| mode == WriteMode::Real), operation) {
                (Some(reader), Operation::Delete { object, is_guarded }) => {
                    let reply = request.await;
                    let is_gone = |error: &ApiError| error.is_not_found() || (error.is_conflict() && !is_guarded);
                    if reply.as_ref().err().is_none_or(is_gone) {
                        reader.forget(object);
                    }
                    parsed(reply?)
                }
                (Some(reader), _) => {
                    reader.write(key, request).await.inspect_err(|error| self.doubt_kind(kind, error))?
                }
                (None, _) => parsed(request.await?),
            };
        Ok(ActionResult { object, json: body, unknown_fields })
    }
}

impl Executor for Live<'_> {
    fn options(&self) -> EvaluationOptions {
        self.options
    }

    fn now(&self) -> Moment {
        now()
    }

    fn discover<'a>(&'a self, kind: &'a str, versions: Versions<'a>) -> BoxFuture<'a, Result<Arc<Kind>, ApiError>> {
        let Services { discovery, client, .. } = self.services;
        Box::pin(async move {
            match versions {
                Versions::Only(api_version) => discovery.kind(client, api_version, kind).await,
                Versions::Preferably(api_version) => discovery.kind_in_any_version(client, api_version, kind).await,
            }
        })
    }

    fn observe<'a>(&'a self, request: ReadRequest<'a>) -> BoxFuture<'a, Result<Vec<Arc<Snapshot>>, ReadError>> {
        Box::pin(async move {
            let found = self.read(request).await?;
            if let ReadRequest::RemoteReleases { .. } = request {
                return Ok(found);
            }
            // Anyone who may edit an object can make it large.
            let largest = found.iter().map(|object| object.memory()).max().unwrap_or(0);
            if self.has_room(OwnerBudget::footprint_of(largest)) { Ok(found) } else { Err(ReadError::Filling) }
        })
    }

    fn make_room(&self, bytes: usize) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            if self.usage.lock().stretch_began.elapsed() > STRETCH {
                tokio::task::yield_now().await;
                self.usage.lock().stretch_began = Instant::now();
            }
            self.has_room(bytes)
        })
    }

    /// A large owner has no memory to spare, and a plan has no worker.
    fn batch_size(&self) -> usize {
        let is_large = self.usage.lock().held.large_permit.is_some();
        if is_large || self.worker.is_none() { 1 } else { self.services.spare_requests.batch_size() }
    }

    fn run_together<'a>(&'a self, writes: Vec<BoxFuture<'a, ()>>) -> BoxFuture<'a, ()> {
        self.services.spare_requests.run_together(writes).boxed()
    }

    fn confirm<'a>(&'a self, precondition: Precondition<'a>) -> BoxFuture<'a, Result<bool, ApiError>> {
        Box::pin(async move {
            let client = self.client(precondition.account)?;
            let kind = &precondition.kind;
            let mut current = Vec::new();
            let parse = |json: &str| parse_content(json, kind);
            match &precondition.key {
                Some(key) => current.extend(client.get_or_list(kind, key).await?.as_deref().map(parse)),
                None => {
                    let all = ListQuery::all(kind.clone(), Detail::Metadata);
                    client.list(&all, Version::ANY, |page| current.extend(page.items().map(parse))).await?;
                }
            }
            Ok(precondition.holds(&current))
        })
    }

    fn run_ytt<'a>(&'a self, call: YttCall<'a>) -> BoxFuture<'a, Result<Value, YttFailure>> {
        Box::pin(async move {
            let held = self.usage.lock().held.ytt.iter().find(|job| job.inputs == call.digest).cloned();
            let job = match held {
                Some(job) => job,
                None => self.start_ytt(call).await,
            };
            let result = job.result();
            let mut usage = self.usage.lock();
            if let Err(YttFailure::Pending) = result {
                usage.awaited = Some(job.finished().boxed());
            }
            if let Ok(_) | Err(YttFailure::Pending) = result {
                usage.used.ytt.push(job);
            }
            result
        })
    }

    fn perform<'a>(&'a self, action: Action<'a>) -> BoxFuture<'a, Result<ActionResult, ApiError>> {
        self.act(action).boxed()
    }

    fn write_release<'a>(
        &'a self,
        key: &'a Key,
        operation: Operation<'a>,
    ) -> BoxFuture<'a, Result<Arc<Snapshot>, ApiError>> {
        Box::pin(async move {
            let written = self.write(&self.services.client, releases(), key, operation, WriteMode::Real).await?;
            Ok(written.object.snapshot)
        })
    }

    fn watch(&self, watch_key: WatchKey) {
        let mut usage = self.usage.lock();
        if !(self.is_cache_only() || usage.held.watch_keys.contains(&watch_key)) {
            self.services.watchlist.add(watch_key, self.owner);
            usage.held.watch_keys.push(watch_key);
        }
        usage.used.watch_keys.push(watch_key);
    }

    fn new_password(&self) -> Result<String, String> {
        password::generate().map_err(|error| error.to_string())
    }

    fn wrote(&self, entry: &InventoryEntry) {
        self.usage.lock().written.push(entry.clone());
    }
}

/// Every Release, whoever has it, so that one informer serves all owners and all who follow them.
fn releases() -> ListQuery {
    ListQuery::all(Kind::release(), Detail::Stamped)
}

async fn request(
    client: &Client,
    kind: &Kind,
    key: &Key,
    operation: Operation<'_>,
    mode: WriteMode,
) -> Result<Reply, ApiError> {
    match operation {
        Operation::Create(object) => client.create(kind, &key.namespace, object, mode).await,
        Operation::Apply(object) => client.apply(kind, key, object, mode).await,
        Operation::Patch { operations, version } => {
            let guard = (mode == WriteMode::Real)
                .then(|| json!({ "op": "add", "path": "/metadata/resourceVersion", "value": version }));
            client.patch(kind, key, &guard.iter().chain(operations).collect::<Vec<_>>(), mode).await
        }
        Operation::Delete { object, is_guarded } => {
            client.delete(kind, key, &object.uid, is_guarded.then_some(object.version), mode).await
        }
    }
}

fn names(status: &Status, kind: &Kind) -> bool {
    status.stamped_refs().any(|reference| reference.object.to.kind == kind.name)
        || status.inventory.iter().any(|entry| entry.kind == kind.name)
}
