//! The Releases of the owner that a stage follows. No trouble with them keeps the stage from being served.
//!
//! One informer of the operator's says what there is. The stage's own account has to be able to read it too.

use std::fmt::Display;
use std::sync::Arc;

use super::store::ReleaseStep;
use crate::api::{ApiError, ConditionStatus, ConditionType, OwnerKind, ReadError, Reason};
use crate::engine::evaluation::context::EvaluationContext;
use crate::engine::evaluation::error::Requeue;
use crate::engine::executor::{Mode, ObjectQuery, ReadRequest, WatchKey};
use crate::engine::release::{History, StagePolicy, StoredRelease};
use crate::engine::stamp::StampError;
use crate::engine::status::ConditionState;
use crate::object::{Digest, Key, Kind, OwnerKey, Snapshot, meta};

/// A longer cycle has no release to pass on either, and is reported as an upstream that has none.
const MAX_CYCLE: usize = 16;

pub struct Upstream {
    pub history: History,
    /// The condition `UpstreamReady`.
    pub state: ConditionState,
    /// This is false while nothing can be said of the upstream, so that what was last said of it stands.
    pub is_known: bool,
}

impl Upstream {
    pub async fn read(step: &mut ReleaseStep<'_, '_>, policy: &StagePolicy) -> Result<Self, Requeue> {
        let context @ EvaluationContext { executor, .. } = step.context;
        executor.watch(WatchKey::releases(&policy.upstream));
        if let Some(secret) = &policy.kubeconfig_secret {
            return Self::read_remote(step, policy, secret).await;
        }
        if let Some(cycle) = find_cycle(context, &policy.upstream).await {
            return Ok(Self::failing(
                Reason::UpstreamCycle,
                format!("the stages follow each other in a cycle: {cycle}"),
            ));
        }
        match executor.observe(ReadRequest::Releases(&policy.upstream)).await {
            Ok(releases) => Ok(Self::found(context, policy, releases)),
            Err(ReadError::Filling) => Err(Requeue::Wait),
            Err(error) => {
                step.progress.scheduler.back_off();
                let namespace = &policy.upstream.key.namespace;
                let message = format!("the operator cannot read the Releases in namespace [{namespace}]: {error}");
                Ok(Self::failing(Reason::UpstreamUnreachable, message))
            }
        }
    }

    /// What the upstream comes to if the stage's account cannot read it. The server is asked before each copy, and
    /// otherwise once for each new Release. After a restart, the stored condition is believed.
    pub async fn check_rights(
        &self,
        step: &mut ReleaseStep<'_, '_>,
        policy: &StagePolicy,
        copied: Option<&StoredRelease>,
    ) -> Option<Self> {
        let context @ EvaluationContext { executor, owner, .. } = step.context;
        let newest =
            self.history.newest().filter(|_| policy.local_upstream().is_some() && context.mode() == Mode::Reconcile)?;
        let account = &owner.own_account();
        let mark = Digest::of(&(account.to_string(), &newest.snapshot.uid));
        let was_readable = owner.status.conditions.is_true(&ConditionType::UpstreamReady)
            && owner.status.observed_generation == meta::generation(owner.object());
        if copied.is_none() && was_readable && *step.state.readable.get_or_insert(mark) == mark {
            return None;
        }
        let wanted = copied.unwrap_or(newest);
        let read = async {
            let request = ReadRequest::FreshRelease { key: &wanted.snapshot.key, account: Some(account) };
            let fresh = executor.observe(request).await?.pop().and_then(StoredRelease::read);
            fresh.filter(|it| it.id == wanted.id && (copied.is_none() || it.is_verified())).ok_or(StampError::Stale)
        };
        let Err(failed) = step.state.upstream_reads.attempt(executor, || Digest::of(&account.to_string()), read).await
        else {
            step.state.readable = Some(mark);
            return None;
        };
        step.state.readable = Some(Digest::default());
        let retry_at = failed.retry_at.unwrap_or_else(|| step.progress.scheduler.back_off());
        step.progress.scheduler.requeue_at(retry_at);
        Some(match failed.error {
            StampError::Read(ReadError::Api(cause)) if !cause.is_outage() => Self::not_found(context, policy),
            _ => Self::unknown(context),
        })
    }

    async fn read_remote(step: &mut ReleaseStep<'_, '_>, policy: &StagePolicy, key: &Key) -> Result<Self, Requeue> {
        let context @ EvaluationContext { executor, owner, .. } = step.context;
        if context.mode() != Mode::Reconcile {
            return Ok(Self::unknown(context));
        }
        let (kind, account) = (&Kind::secret(), &owner.own_account());
        let refused = |cause: &dyn Display| {
            Self::failing(Reason::KubeconfigRefused, format!("the Secret [{key}] of follow.kubeconfigSecret {cause}"))
        };
        executor.watch(WatchKey::object(kind, key));
        executor.watch(WatchKey::any(&Kind::release(), &policy.upstream.key.namespace));
        let unreadable = format!("does not exist, or the account [{account}] may not get it");
        let found = match executor
            .observe(ReadRequest::Read { kind, query: ObjectQuery::Named(key), account, afresh: false })
            .await
        {
            Ok(found) => found,
            Err(ReadError::Filling) => return Err(Requeue::Wait),
            Err(error) => {
                step.progress.scheduler.back_off();
                return Ok(match error {
                    ReadError::Api(cause) if cause.is_outage() => Self::unknown(context),
                    ReadError::Api(_) => refused(&unreadable),
                    other => refused(&format!("cannot be read: {other}")),
                });
            }
        };
        let Some(secret) = found.first() else { return Ok(refused(&unreadable)) };
        Ok(match executor.observe(ReadRequest::RemoteReleases { of: &policy.upstream, secret }).await {
            Ok(releases) => Self::found(context, policy, releases),
            Err(ReadError::Filling) => Self::unknown(context),
            Err(ReadError::BadKubeconfig(cause)) => refused(&format!("is refused: {cause}")),
            Err(ReadError::Api(ApiError::Refused { code: 403 | 404, .. })) => Self::not_found(context, policy),
            Err(error) => {
                let message = format!("the cluster of {} cannot be watched: {error}", policy.upstream);
                Self::failing(Reason::UpstreamUnreachable, message)
            }
        })
    }

    fn found(context: EvaluationContext, policy: &StagePolicy, releases: Vec<Arc<Snapshot>>) -> Self {
        let history = History::new(releases);
        if history.all().is_empty() {
            return Self::not_found(context, policy);
        }
        Self { history, state: ConditionState::ok(Reason::Ready), is_known: true }
    }

    /// The words are the same for each cause, so that they tell nothing of a namespace that the account may not read.
    fn not_found(context: EvaluationContext, policy: &StagePolicy) -> Self {
        let reader = match &policy.kubeconfig_secret {
            Some(secret) => format!("the kubeconfig in [{secret}] may not list and watch"),
            None => format!("the account [{}] may not get", context.owner.own_account()),
        };
        let message = format!("{} does not exist, has no Release yet, or {reader} Releases there", policy.upstream);
        Self::failing(Reason::UpstreamNotFound, message)
    }

    fn failing(reason: Reason, message: String) -> Self {
        Self {
            history: History::default(),
            state: ConditionState::new(ConditionStatus::False, reason, &message),
            is_known: true,
        }
    }

    fn unknown(context: EvaluationContext) -> Self {
        let stored = ConditionState::find(&context.owner.status.conditions, &ConditionType::UpstreamReady);
        let not_yet =
            || ConditionState::new(ConditionStatus::Unknown, Reason::InProgress, "the upstream has not been read yet");
        Self { history: History::default(), state: stored.unwrap_or_else(not_yet), is_known: false }
    }
}

/// The stages through which the owner follows itself, as far as this process serves them.
async fn find_cycle(context: EvaluationContext<'_>, upstream: &OwnerKey) -> Option<String> {
    let EvaluationContext { executor, owner, .. } = context;
    let mut path = vec![owner.id.key.to_string()];
    let mut next = upstream.clone();
    while next.kind == OwnerKind::DELIVERABLE && path.len() <= MAX_CYCLE {
        path.push(next.key.to_string());
        if next == owner.id {
            return Some(path.join(" -> "));
        }
        executor.watch(WatchKey::object(&Kind::own(next.kind.name()), &next.key));
        let stage = executor.observe(ReadRequest::CachedOwner(&next)).await.ok()?.pop()?;
        next = StagePolicy::read(&stage.value()["spec"]["follow"], &next.key.namespace)?.local_upstream()?.clone();
    }
    None
}
