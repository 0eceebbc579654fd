//! Watching, making, annotating and deleting ClusterBlueprintRevisions.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;
use tracing::info;

use super::RolloutReconcile;
use crate::api::{ApiError, OwnerKind, REVISION_KIND, RolloutProgress, TemplateKind};
use crate::cluster::cache::{Informer, StoreEvent};
use crate::cluster::{ListQuery, WriteMode};
use crate::engine::program::Revision;
use crate::engine::rollout::{RevisionAction, RolloutCommand};
use crate::engine::status::{Failure, Reason};
use crate::executor::now;
use crate::object::{Detail, Digest, Key, Kind, Version, parse_content};
use crate::operator::Operator;

const RETRY_AFTER: Duration = Duration::from_secs(5);

/// The revision that a blueprint and its templates would make.
#[derive(Default)]
pub struct Drafts {
    /// Of the versions that it was made from.
    sources: Digest,
    /// With the time since which it has been the same.
    current: Option<(Result<Revision, Failure>, Instant)>,
    /// The attempt at which the server was seen to have just these templates.
    confirmed_at: Option<i64>,
    /// When it was last sent, and why that failed.
    sent: Option<(Instant, Option<ApiError>)>,
}

impl Drafts {
    pub fn name(&self) -> Option<&str> {
        self.current.as_ref()?.0.as_ref().ok().map(|draft| &*draft.name)
    }

    fn renew(&mut self, sources: Digest, make: impl FnOnce() -> Result<Revision, Failure>) {
        if self.current.is_none() || self.sources != sources {
            let draft = make();
            let is_the_same = self.name().is_some() && self.name() == draft.as_ref().ok().map(|it| &*it.name);
            let since = self.current.as_ref().filter(|_| is_the_same).map_or_else(Instant::now, |(_, since)| *since);
            *self = Self { sources, current: Some((draft, since)), ..Self::default() };
        }
    }
}

impl RolloutReconcile<'_> {
    /// The revision to aim at, once there is one in the cluster and in the catalog, and what is wrong.
    pub(super) async fn latest_revision(
        &mut self,
        progress: Option<&RolloutProgress>,
        command: Option<&str>,
    ) -> (Option<String>, Option<Failure>) {
        let Self { operator, catalog, blueprint, live, policy, .. } = *self;
        let template =
            |kind: TemplateKind, name: &str| operator.catalog_informer(kind.name())?.peek(&Key::cluster_scoped(name));
        let versions =
            blueprint.templates().map(|(_, kind, name)| template(kind, name).map(|it| it.version.to_string()));
        let sources = Digest::of(&(&live.value["spec"], Vec::from_iter(versions)));
        let drafts = &mut self.state.drafts;
        drafts.renew(sources, || {
            Revision::draft(blueprint.owner_kind, &live.value, |kind, name| template(kind, name).map(|it| it.value()))
        });
        let (draft, quiet_at) = match &drafts.current {
            Some((Ok(draft), since)) => (draft, *since + policy.quiet_period()),
            other => return (None, other.as_ref().and_then(|(draft, _)| draft.as_ref().err().cloned())),
        };
        let (name, attempt) = (draft.name.clone(), progress.map(|it| it.attempt));
        let not_stored = |cause: &dyn std::fmt::Display| {
            Some(Reason::RevisionNotStored.because(format!("unable to store the {REVISION_KIND} [{name}]: {cause}")))
        };
        let is_new = progress.is_some_and(|progress| progress.target != name);
        // An undo concerns the latest edit, so it neither waits for quiet nor goes by a cache that may lack that edit.
        let is_undone = progress.is_some_and(|progress| RolloutCommand::is_a_new_undo(command, progress));
        let is_in_doubt = is_undone || (is_new && drafts.confirmed_at != attempt);
        let (outcome, due) = if operator.rollouts.informer().is_none() {
            ((None, not_stored(&"its kind cannot be watched: apply the CRDs and the rights of this release")), None)
        } else if is_new && !is_undone && Instant::now() < quiet_at {
            ((None, None), Some(quiet_at))
        } else if catalog.revision(&name).is_none() {
            if drafts.sent.as_ref().is_none_or(|(at, _)| at.elapsed() >= RETRY_AFTER) {
                let reply = operator
                    .services
                    .client
                    .create(&Kind::own(REVISION_KIND), "", &draft.manifest(), WriteMode::Real)
                    .await;
                // Another shard may have been first. Otherwise it is not what its name says, and stays out of the catalog.
                let is_news = |error: &ApiError| !error.is_conflict() || drafts.sent.is_some();
                drafts.sent = Some((Instant::now(), reply.err().filter(is_news)));
            }
            let (at, error) = drafts.sent.clone().unzip();
            ((None, error.flatten().and_then(|error| not_stored(&error))), at.map(|at| at + RETRY_AFTER))
        } else if is_in_doubt && !operator.has_the_current_templates(draft).await {
            ((None, None), Some(Instant::now() + Duration::from_secs(1)))
        } else {
            (drafts.confirmed_at, drafts.sent) = (attempt.filter(|_| is_new), None);
            ((Some(name.clone()), None), None)
        };
        due.into_iter().for_each(|due| self.come_again(due));
        outcome
    }
}

impl Operator {
    /// A shard whose watch is behind another's must not take the target back.
    async fn has_the_current_templates(&self, draft: &Revision) -> bool {
        for copied in &draft.spec.templates {
            let kind = Kind::own(&copied.kind);
            let current = self.services.client.get(&kind, &Key::cluster_scoped(&copied.name), Version::ANY).await;
            if !current.ok().flatten().is_some_and(|json| parse_content(&json, &kind)["spec"] == copied.spec) {
                return false;
            }
        }
        true
    }

    /// An install of the first release has no such kind, and needs none.
    pub(in crate::operator) async fn try_to_watch_revisions(&self) {
        let query = ListQuery::all(Kind::own(REVISION_KIND), Detail::Content);
        let informer = Informer::start(self.services.client.clone(), query, Version::ANY, None, None);
        while informer.refusal().is_none() {
            informer.tried().await;
            let triggers = self.triggers.clone();
            if informer
                .watch(Version::ANY, Box::new(move |change: StoreEvent| triggers.on_revision(change)))
                .await
                .is_ok()
            {
                self.rollouts.informer.get_or_init(|| informer);
                return;
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub(in crate::operator) async fn watch_revisions_once_needed(&self) -> Infallible {
        let is_needed =
            || OwnerKind::CHAINED.iter().any(|kind| self.triggers.catalog().with_rollouts(*kind).next().is_some());
        while self.rollouts.informer().is_none() {
            sleep(RETRY_AFTER).await;
            if is_needed() {
                self.try_to_watch_revisions().await;
                OwnerKind::CHAINED.into_iter().for_each(|kind| self.triggers.review_rollouts(kind, None));
            }
        }
        std::future::pending().await
    }

    pub(super) async fn apply_revision_actions(
        &self,
        owner_kind: OwnerKind,
        blueprint: &Key,
        revision_actions: Vec<(&Revision, RevisionAction)>,
    ) -> Result<(), ApiError> {
        let (client, kind) = (&self.services.client, &Kind::own(REVISION_KIND));
        for (revision, revision_action) in revision_actions {
            let key = &Key::cluster_scoped(&revision.name);
            let reply = match revision_action {
                RevisionAction::Keep(until) => {
                    self.triggers.blueprint_queues[owner_kind as usize].add_at(blueprint, now().instant_of(until));
                    continue;
                }
                RevisionAction::Delete => {
                    info!(revision = revision.name, "pruning a revision");
                    client.delete(kind, key, &revision.uid, Some(revision.version), WriteMode::Real).await
                }
                RevisionAction::Annotate(changes) => {
                    let mut annotations = json!(revision.annotations);
                    json_patch::merge(&mut annotations, &json!(changes));
                    let patch = json!([
                        { "op": "replace", "path": "/metadata/resourceVersion", "value": revision.version.to_string() },
                        { "op": "add", "path": "/metadata/annotations", "value": annotations },
                    ]);
                    client.patch(kind, key, &patch, WriteMode::Real).await
                }
            };
            // Each of those comes with a watch event of its own.
            reply.err().filter(|error| !(error.is_conflict() || error.is_not_found())).map_or(Ok(()), Err)?;
        }
        Ok(())
    }
}
