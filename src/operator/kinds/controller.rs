//! Keeps the CRD of the kind that a chain defines, and says in `KindReady` how that has gone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tracing::info;

use super::rights::{check_rights, create_missing_roles};
use super::watch::KindInformers;
use crate::api::{ApiError, ConditionStatus, KindDefinition, Reason};
use crate::cluster::{ListQuery, Page, WriteMode};
use crate::engine::Backoff;
use crate::engine::kind::{
    CrdOwnership, DefinedCrd, HarmCheck, crd_of, crd_ownership, has_the_content_of, is_the_same_schema,
    schema_during_a_rollout, schema_of_spec, with_content,
};
use crate::engine::program::{Blueprint, KindClaim, Program};
use crate::engine::status::{ConditionState, Failure};
use crate::executor::{Services, now};
use crate::object::{Detail, Digest, Key, Kind, Version, meta, parse_content};
use crate::operator::blueprints::BlueprintReview;
use crate::operator::context::Context;

/// The instances are listed at most this often while an edit is refused.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(2);

pub struct KindController {
    context: Arc<Context>,
    /// A chain's entry is taken out while it is being reconciled.
    memories: Mutex<HashMap<String, KindMemory>>,
}

/// Schemas are named here by a digest of them and of the CRD's version.
#[derive(Default)]
struct KindMemory {
    refused: Option<(Digest, Failure, Instant)>,
    harmless: Option<Digest>,
    backoff: Backoff,
}

pub struct KindVerdict {
    pub state: ConditionState,
    /// Whether this process has the kind's instances.
    pub is_served_here: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum KindError {
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl KindController {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, memories: Mutex::default() }
    }

    pub fn forget(&self, chain: &str) {
        self.memories.lock().remove(chain);
    }

    /// The verdict is absent for a chain that defines no kind.
    pub async fn reconcile(&self, review: BlueprintReview<'_>) -> Result<Option<KindVerdict>, ApiError> {
        let context = &*self.context;
        let BlueprintReview { blueprint, live, .. } = review;
        let Some(definition) = &blueprint.spec.defines else { return Ok(None) };
        let mut memory = self.memories.lock().remove(&blueprint.name).unwrap_or_default();
        let informers = context.kinds.started(context).await;
        let outcome = KindReconcile { context, review, definition, informers, memory: &mut memory }.run().await;
        let outcome = match outcome {
            Ok(state) => Ok(state),
            Err(KindError::Failed(failure)) => Ok(failure.condition_state()),
            Err(KindError::Api(error)) if error.code() == Some(403) => {
                Ok(Failure::new(Reason::KindForbidden, error.to_string()).condition_state())
            }
            Err(KindError::Api(error)) => Err(error),
        };
        // No event tells of a right that is granted, and none of a CRD that someone else was quicker to make.
        if outcome.as_ref().map_or(true, |state| state.reason == Reason::KindForbidden) {
            memory.backoff.failures = memory.backoff.failures.min(6);
            context.registry().enqueue_blueprint_at(
                blueprint.owner_kind,
                &live.snapshot.key,
                memory.backoff.fail(now()),
            );
        }
        self.memories.lock().insert(blueprint.name.clone(), memory);
        let kind = blueprint.served_kind();
        let instances = context.registry().informers(kind);
        let has_the_crd = context.triggers.catalog().claim(kind).is_some_and(|claim| claim.chain == blueprint.name);
        let is_served_here =
            has_the_crd && !instances.is_empty() && instances.iter().all(|informer| !informer.is_filling());
        Ok(Some(KindVerdict { state: outcome?, is_served_here }))
    }
}

struct KindReconcile<'a> {
    context: &'a Context,
    review: BlueprintReview<'a>,
    definition: &'a KindDefinition,
    informers: &'a KindInformers,
    memory: &'a mut KindMemory,
}

impl KindReconcile<'_> {
    async fn run(&mut self) -> Result<ConditionState, KindError> {
        let BlueprintReview { catalog, blueprint, .. } = self.review;
        let client = &self.context.services.client;
        let kind = &Kind::defined(self.definition);
        if !self.definition.is_namespaced() && !self.context.settings.scope.namespaces.is_empty() {
            return Ok(waiting("a Cluster kind is served only by an operator without --namespace"));
        }
        let mut stored = self.stored_crd().await?;
        if !self.has_it_already(stored.as_ref()).await? {
            check_rights(client, kind).await?;
        }
        let refusal = match catalog.program(blueprint) {
            Ok(program) => self.update(&mut stored, program).await?,
            Err(_) => None,
        };
        let own = stored
            .map(|stored| (DefinedCrd::of(&stored), stored))
            .filter(|(crd, _)| crd.chain.as_ref() == Some(&blueprint.name));
        let Some((crd, stored)) = own else {
            return Ok(
                refusal.map_or_else(|| waiting("its CRD is made once the chain is Ready"), |it| it.condition_state())
            );
        };
        if crd.is_established {
            self.context.kinds.serve_what_is_stored(self.context);
            let judged = catalog.program(blueprint).ok().map(|program| program.spec_schema().1);
            let claim = KindClaim { chain: blueprint.name.clone(), judged, refusal: refusal.clone() };
            self.context.triggers.set_claim(blueprint.served_kind(), Some(claim));
            // This comes after the claim, so that a right which is taken away stops no instance that can do without it.
            if self.doubts_its_rights() {
                check_rights(client, kind).await?;
            }
            create_missing_roles(client, &self.informers.roles, kind, meta::uid(&stored)).await?;
        }
        let conflict = crd
            .name_conflict
            .map(|cause| Failure::new(Reason::KindConflict, format!("the server refuses its names: {cause}")));
        Ok(match refusal.or(conflict) {
            Some(failure) => failure.condition_state(),
            None if meta::is_deleting(&stored) => waiting("its CRD is being deleted, and will be made again"),
            None if crd.is_established => ConditionState::ok(Reason::Ready),
            None => waiting("its CRD is not established yet"),
        })
    }

    /// The informer has only the CRDs that some chain has had.
    async fn stored_crd(&self) -> Result<Option<Value>, KindError> {
        let client = &self.context.services.client;
        let key = Key::cluster_scoped(&self.definition.crd_name());
        if let Some(watched) = self.informers.crds.peek(&key) {
            return Ok(Some(watched.value()));
        }
        let reply = client.list_one(&Kind::definition(), &key).await;
        if reply.as_ref().is_err_and(|error| error.code() == Some(403)) {
            check_rights(client, &Kind::defined(self.definition)).await?;
        }
        Ok(reply?.map(|json| parse_content(&json, &Kind::definition())))
    }

    /// Fails if the chain may not have the CRD at all.
    async fn has_it_already(&self, stored: Option<&Value>) -> Result<bool, KindError> {
        let Services { client, discovery, .. } = &self.context.services;
        let conflict = |message: String| Err(Failure::new(Reason::KindConflict, message).into());
        let name = self.definition.crd_name();
        let Some(crd) = stored.map(DefinedCrd::of) else {
            // Under another plural, the new CRD would never be accepted, and would stay for ever.
            let api_version = self.definition.api_version();
            discovery.forget(&api_version);
            return match discovery.kind_in_any_version(client, &api_version, &self.definition.kind).await {
                Ok(other) if other.resource() != name => {
                    conflict(format!("the CRD [{}] has this kind already", other.resource()))
                }
                _ => Ok(false),
            };
        };
        match crd_ownership(&crd, &self.review.live.value, self.definition)? {
            CrdOwnership::OfChain(other) if self.still_defines_it(other).await? => {
                conflict(format!("the CRD [{name}] is that of the supply chain [{other}]"))
            }
            ownership => Ok(ownership == CrdOwnership::Own),
        }
    }

    /// Where the catalog lacks the chain the server is asked, since another shard's watch may be ahead of ours.
    async fn still_defines_it(&self, chain: &str) -> Result<bool, ApiError> {
        let BlueprintReview { catalog, blueprint, .. } = self.review;
        if catalog.blueprint(blueprint.owner_kind, chain).is_some_and(|it| it.defined_kind == blueprint.defined_kind) {
            return Ok(true);
        }
        let kind = &Kind::own(blueprint.owner_kind.blueprint_kind());
        let reply = self.context.services.client.get(kind, &Key::cluster_scoped(chain), Version::ANY).await?;
        let current = reply.map(|json| Blueprint::compile(blueprint.owner_kind, &parse_content(&json, kind)));
        Ok(current.is_some_and(|it| it.defined_kind == blueprint.defined_kind || it.spec_error.is_some()))
    }

    fn doubts_its_rights(&self) -> bool {
        let mut informers = self.context.registry().informers(self.review.blueprint.served_kind());
        informers.extend(self.context.kinds.informers());
        self.review.previous.conditions.any_has_reason(&Reason::KindForbidden)
            || informers.iter().any(|it| it.refusal() == Some(403))
    }

    /// Writes the CRD where it differs from what the chain asks for. Returns why that is refused, if it is.
    async fn update(&mut self, stored: &mut Option<Value>, latest: &Program) -> Result<Option<Failure>, ApiError> {
        let BlueprintReview { catalog, blueprint, live, previous } = self.review;
        let schema = match previous.rollout.as_deref().filter(|_| blueprint.spec.rollout.is_some()) {
            Some(rollout) => schema_during_a_rollout(catalog, rollout, latest),
            None => latest.spec_schema().0.clone(),
        };
        let desired = crd_of(blueprint, self.definition, &schema);
        let attempt =
            Digest::of(&(&desired, latest.spec_schema().1, stored.as_ref().map(|crd| meta::version(crd).to_string())));
        if let Some((_, refusal, until)) =
            self.memory.refused.as_ref().filter(|(it, _, until)| *it == attempt && Instant::now() < *until)
        {
            self.context.registry().enqueue_blueprint_at(blueprint.owner_kind, &live.snapshot.key, *until);
            return Ok(Some(refusal.clone()));
        }
        let outcome = async {
            if let Some(stored) = stored.as_ref().filter(|_| self.memory.harmless != Some(attempt)) {
                // During a rollout, an edit is judged by the schema that it would end with too.
                self.check_for_harm(stored, [&latest.spec_schema().0, &schema]).await?;
            }
            if stored.as_ref().is_none_or(|stored| !has_the_content_of(stored, &desired)) {
                *stored = Some(self.write(stored.as_ref(), &desired).await?);
            }
            Ok(())
        };
        match outcome.await {
            Ok(()) => self.memory.harmless = Some(attempt),
            Err(KindError::Api(error)) => return Err(error),
            Err(KindError::Failed(refusal)) => {
                self.memory.refused = Some((attempt, refusal.clone(), Instant::now() + REFUSAL_LIFETIME));
                return Ok(Some(refusal));
            }
        }
        Ok(None)
    }

    /// Every instance is listed, since other shards have some, and ours may be behind.
    async fn check_for_harm(&self, stored: &Value, schemas: [&Value; 2]) -> Result<(), KindError> {
        let crd = DefinedCrd::of(stored);
        let current = schema_of_spec(stored);
        let mut changed = Vec::from_iter(schemas.into_iter().filter(|schema| !is_the_same_schema(schema, current)));
        changed.dedup();
        if changed.is_empty() || !crd.is_established {
            return Ok(());
        }
        let mut checks = Vec::from_iter(changed.into_iter().map(|next| HarmCheck::new(current, next)));
        let all = ListQuery::all(crd.kind.clone(), Detail::Content);
        let take = |page: &Page| {
            for instance in page.items().map(|json| parse_content(json, &crd.kind)) {
                for check in &mut checks {
                    check.add(&instance);
                }
            }
        };
        self.context.services.client.list(&all, Version::ANY, take).await?;
        checks.iter().find_map(HarmCheck::refusal).map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    async fn write(&self, stored: Option<&Value>, desired: &Value) -> Result<Value, KindError> {
        let client = &self.context.services.client;
        let kind = &Kind::definition();
        let key = &meta::key(desired);
        let reply = match stored {
            Some(stored) => client.replace(kind, key, &with_content(stored, desired)).await,
            None => client.create(kind, "", desired, WriteMode::Real).await.map(|reply| reply.body),
        };
        let written = match reply {
            Err(error) if matches!(error.code(), Some(400 | 413 | 422)) => {
                return Err(Failure::new(Reason::KindRefused, format!("the server refuses the CRD: {error}")).into());
            }
            reply => parse_content(&reply?, kind),
        };
        info!(crd = %key, "wrote the CRD of a defined kind");
        // The next reconcile must not find the older one. If the watch is slow, that one's write is a conflict.
        let _ = self.informers.crds.get(key, meta::version(&written)).await;
        Ok(written)
    }
}

fn waiting(message: &str) -> ConditionState {
    ConditionState::new(ConditionStatus::Unknown, Reason::WaitingForKind, message)
}
