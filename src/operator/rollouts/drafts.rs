//! Makes a revision of a blueprint and its templates as they are now, and stores it once they have been left alone.

use std::fmt::Display;
use std::time::{Duration, Instant};

use crate::api::{ApiError, REVISION_KIND, Reason, RolloutProgress, TemplateKind};
use crate::cluster::WriteMode;
use crate::engine::program::{Blueprint, Catalog, Revision};
use crate::engine::rollout::{Edit, RolloutCommand};
use crate::engine::status::Failure;
use crate::object::{Digest, Key, Kind, LiveObject, Version, parse_content};
use crate::operator::Context;

const RETRY_AFTER: Duration = Duration::from_secs(5);
/// How long a shard waits for its watch of templates to catch up with the server.
const CATCH_UP: Duration = Duration::from_secs(1);

/// The revision that a blueprint and its templates would make.
#[derive(Default)]
pub struct Drafts {
    /// The digest of the versions that the draft was made from.
    sources: Digest,
    /// The draft, and since when it has been the same.
    current: Option<(Result<Revision, Failure>, Instant)>,
    /// The attempt at which the server was seen to have just these templates.
    confirmed_at: Option<i64>,
    /// When the draft was last sent, and why that failed.
    sent: Option<(Instant, Option<ApiError>)>,
}

/// How far the latest edit has got on its way to being a revision.
#[derive(Default)]
pub struct LatestRevision {
    /// The revision's name, once it is in the cluster and in the catalog, and may become the target.
    pub stored: Option<String>,
    /// The revision's name until then.
    pending: Option<String>,
    /// Why there is no revision, or why it cannot be stored.
    pub failure: Option<Failure>,
    /// When to look again.
    pub due: Option<Instant>,
}

impl LatestRevision {
    pub fn edit(&self) -> Edit<'_> {
        match (&self.stored, &self.pending) {
            (Some(name), _) => Edit::Stored(name),
            (None, Some(name)) => Edit::Pending(name),
            (None, None) => Edit::Broken,
        }
    }

    fn pending(name: &str, due: Instant) -> Self {
        Self { pending: Some(name.into()), due: Some(due), ..Self::default() }
    }

    fn not_stored(name: &str, cause: &dyn Display, due: Option<Instant>) -> Self {
        let message = format!("unable to store the {REVISION_KIND} [{name}]: {cause}");
        Self { failure: Some(Failure::new(Reason::RevisionNotStored, message)), due, ..Self::default() }
    }
}

impl Drafts {
    pub fn name(&self) -> Option<&str> {
        self.current.as_ref()?.0.as_ref().ok().map(|draft| &*draft.name)
    }

    /// Makes the draft again if the blueprint or one of its templates has changed.
    pub fn refresh(&mut self, context: &Context, blueprint: &Blueprint, live: &LiveObject) {
        let template =
            |kind: TemplateKind, name: &str| context.catalog_informer(kind.name())?.peek(&Key::cluster_scoped(name));
        let versions = blueprint.templates().map(|(_, kind, name)| Some(template(kind, name)?.version.to_string()));
        let sources = Digest::of(&(&live.value["spec"], Vec::from_iter(versions)));
        if self.current.is_some() && self.sources == sources {
            return;
        }
        let draft =
            Revision::draft(blueprint.owner_kind, &live.value, |kind, name| Some(template(kind, name)?.value()));
        let since = match (&self.current, &draft) {
            (Some((Ok(earlier), since)), Ok(draft)) if earlier.name == draft.name => *since,
            _ => Instant::now(),
        };
        *self = Self { sources, current: Some((draft, since)), ..Self::default() };
    }

    /// Takes the draft one step towards being a stored revision.
    pub async fn store(
        &mut self,
        context: &Context,
        catalog: &Catalog,
        progress: Option<&RolloutProgress>,
        command: Option<&str>,
        quiet_period: Duration,
    ) -> LatestRevision {
        let (draft, quiet_at) = match &self.current {
            Some((Ok(draft), since)) => (draft, *since + quiet_period),
            Some((Err(failure), _)) => return LatestRevision { failure: Some(failure.clone()), ..Default::default() },
            None => return LatestRevision::default(),
        };
        let name = &draft.name;
        if context.revision_informer.get().is_none() {
            let cause = "its kind cannot be watched: apply the CRDs and the rights of this release";
            return LatestRevision::not_stored(name, &cause, None);
        }
        let is_new = progress.is_some_and(|progress| progress.target != *name);
        // An undo concerns the latest edit, so it neither waits for quiet nor goes by a cache that may lack that edit.
        let is_undone = progress.is_some_and(|progress| RolloutCommand::is_a_new_undo(command, progress));
        if is_new && !is_undone && Instant::now() < quiet_at {
            return LatestRevision::pending(name, quiet_at);
        }
        if catalog.revision(name).is_none() {
            return create(context, draft, &mut self.sent).await;
        }
        let attempt = progress.map(|progress| progress.attempt);
        let is_in_doubt = is_undone || (is_new && self.confirmed_at != attempt);
        if is_in_doubt && !has_the_current_templates(context, draft).await {
            return LatestRevision::pending(name, Instant::now() + CATCH_UP);
        }
        self.confirmed_at = attempt.filter(|_| is_new);
        self.sent = None;
        LatestRevision { stored: Some(name.clone()), ..LatestRevision::default() }
    }
}

/// Sends the draft, unless it was `sent` a moment ago. It reaches the catalog by way of the watch.
async fn create(context: &Context, draft: &Revision, sent: &mut Option<(Instant, Option<ApiError>)>) -> LatestRevision {
    let (at, error) = match sent {
        Some(last) if last.0.elapsed() < RETRY_AFTER => last,
        _ => {
            let kind = Kind::own(REVISION_KIND);
            let reply = context.services.client.create(&kind, "", &draft.manifest(), WriteMode::Real).await;
            // After one conflict, another shard may have been first. After two, the revision in the cluster is not
            // what its name says, and stays out of the catalog.
            let error = reply.err().filter(|error| !error.is_conflict() || sent.is_some());
            sent.insert((Instant::now(), error))
        }
    };
    match error {
        Some(error) => LatestRevision::not_stored(&draft.name, error, Some(*at + RETRY_AFTER)),
        None => LatestRevision::pending(&draft.name, *at + RETRY_AFTER),
    }
}

/// A shard whose watch is behind another's must not take the target back.
async fn has_the_current_templates(context: &Context, draft: &Revision) -> bool {
    for copied in &draft.spec.templates {
        let kind = Kind::own(&copied.kind);
        let current = context.services.client.get(&kind, &Key::cluster_scoped(&copied.name), Version::ANY).await;
        if !current.ok().flatten().is_some_and(|json| parse_content(&json, &kind)["spec"] == copied.spec) {
            return false;
        }
    }
    true
}
