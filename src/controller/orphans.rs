//! Deleting what an owner no longer stamps.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::pass::{Interruption, Pass, settle};
use crate::api::marks::{annotation, label};
use crate::api::{Orphan, ResourceStatus, StampedRef};
use crate::blueprint::{Blueprint, Reason};
use crate::cache::Source;
use crate::cluster::{ApiError, Client};
use crate::object::{Detail, Digest, Key, Kind, Live, label_value, meta};
use crate::runs::is_run;
use crate::stamp::{Refusal, Writer, is_ours};

/// What the resources of one pass have laid claim to.
#[derive(Default)]
pub struct Claims {
    /// Objects are known by UID, so that a new `apiVersion` is the same object.
    uids: HashSet<Box<str>>,
    kinds: Vec<Arc<Kind>>,
    names: HashMap<(String, Key), String>,
    /// The labels of resources that could not be stamped, whose objects stay.
    spared: Vec<String>,
    /// A resource that failed and has no object yet. It may be an old one under a new name.
    undecided: Option<String>,
    /// The labels of the blueprint, and of all its resources.
    blueprint: Option<(&'static str, String)>,
    resources: Vec<String>,
}

impl Claims {
    pub fn of(blueprint: &Blueprint) -> Self {
        let resources = blueprint.spec.resources.iter().map(|resource| label_value(&resource.name).into()).collect();
        let label = (blueprint.owner_kind.blueprint_label(), label_value(&blueprint.name).into());
        Self { blueprint: Some(label), resources, ..Self::default() }
    }

    /// The failing resource that this orphan's resource may have been renamed to.
    fn possible_heir(&self, orphan: &Value) -> Option<&str> {
        let (key, name) = self.blueprint.as_ref()?;
        let has_lost_its_resource =
            !self.resources.iter().any(|resource| meta::label(orphan, label::RESOURCE_NAME) == Some(resource));
        self.undecided.as_deref().filter(|_| has_lost_its_resource && meta::label(orphan, key) == Some(name))
    }

    /// Fails with the resource that rendered this object first.
    pub fn name(&mut self, kind: &Kind, key: &Key, resource: &str) -> Result<(), String> {
        let first = self.names.entry((kind.resource(), key.clone())).or_insert_with(|| resource.into());
        if key.name.is_empty() || first == resource { Ok(()) } else { Err(first.clone()) }
    }

    pub fn keep<'a>(&mut self, kind: &Arc<Kind>, uids: impl IntoIterator<Item = &'a Box<str>>) {
        self.uids.extend(uids.into_iter().cloned());
        if !self.kinds.contains(kind) {
            self.kinds.push(kind.clone());
        }
    }

    pub fn spare(&mut self, resource: &str, previous: Option<&ResourceStatus>) {
        self.spared.push(label_value(resource).into());
        if previous.is_none_or(|previous| previous.stamped_ref.is_none()) {
            self.undecided.get_or_insert_with(|| resource.into());
        }
    }

    fn has_name(&self, reference: &StampedRef) -> bool {
        self.names.contains_key(&(
            reference.resource.clone(),
            Key::new(&reference.object.to.namespace, &reference.object.to.name),
        ))
    }
}

impl Pass<'_> {
    /// Returns the orphans that are still there.
    pub(super) async fn delete_orphans(
        &mut self,
        claims: &Claims,
        tenant: &Client,
    ) -> Result<Vec<Orphan>, Interruption> {
        let (mut left, mut kinds) = (Vec::new(), claims.kinds.clone());
        // What an earlier pass stamped may never have reached the status.
        let held = self.memory.informers.iter().map(|informer| informer.query());
        kinds.extend(held.filter(|query| query.detail == Detail::Stamped).map(|query| query.kind.clone()));
        let former: Vec<&StampedRef> =
            self.owner.status.stamped_refs().filter(|old| !claims.has_name(old) && !self.report.names(old)).collect();
        for reference in &former {
            let named = &reference.object.to;
            match self.services.discovery.kind(&self.services.client, &named.api_version, &named.kind).await {
                Ok(kind) => kinds.push(kind),
                Err(ApiError::UnknownKind { .. }) => {}
                Err(error) => left.push(self.left_behind((*reference).clone(), error.into())?),
            }
        }
        let mut seen = HashSet::new();
        for kind in kinds.into_iter().filter(|kind| seen.insert(kind.resource())) {
            let named: Vec<_> = former.iter().filter(|reference| reference.object.to.kind == kind.name).collect();
            let informers = self.informers.len();
            let left_before = left.len();
            match self.find_orphans(kind, claims, tenant, !named.is_empty()).await {
                Ok((source, orphans)) => left.extend(self.delete_all(&source, orphans, claims, tenant).await?),
                Err(refusal) => {
                    for reference in named {
                        left.push(self.left_behind((*reference).clone(), refusal.clone())?);
                    }
                }
            }
            // A kind that is done with is no longer in use.
            if left.len() == left_before {
                self.informers.truncate(informers);
            }
        }
        Ok(left)
    }

    async fn find_orphans(
        &mut self,
        kind: Arc<Kind>,
        claims: &Claims,
        tenant: &Client,
        is_suspect: bool,
    ) -> Result<(Source, Vec<Live>), Refusal> {
        let source = self.stamped_source(kind, tenant)?;
        // Looking costs nothing in an informer, but a request without one.
        if matches!(source, Source::Live(..)) && !is_suspect {
            return Ok((source, Vec::new()));
        }
        let unclaimed =
            source.owned_by(&self.owner.id).await?.into_iter().filter(|object| !claims.uids.contains(&object.uid));
        let orphans = unclaimed.map(Live::from).filter(|Live { value, .. }| {
            let is_spared = meta::label(value, label::RESOURCE_NAME)
                .is_some_and(|name| claims.spared.iter().any(|spared| spared == name));
            let is_kept = is_run(value) && meta::annotation(value, annotation::KEEP) == Some("true");
            is_ours(value, &self.owner.id, self.owner.uid()) && !(is_spared || is_kept || meta::is_deleting(value))
        });
        Ok((source, orphans.collect()))
    }

    async fn delete_all(
        &mut self,
        source: &Source,
        orphans: Vec<Live>,
        claims: &Claims,
        tenant: &Client,
    ) -> Result<Vec<Orphan>, Interruption> {
        let reference = |orphan: &Live| source.kind().stamped_ref(&orphan.snapshot.key);
        let (mut left, mut refused) = (Vec::new(), None);
        for orphan in &orphans {
            if let Some(heir) = claims.possible_heir(&orphan.value) {
                let message = format!("it is kept until resource [{heir}] has been stamped");
                left.push(Orphan { stamped_ref: reference(orphan), message });
                continue;
            }
            // After one refusal, the others of its kind would be refused too.
            if refused.is_none() {
                let mut writer = Writer { tenant, source, journal: &mut self.journal };
                let deletion = async { Ok(writer.delete(orphan, "no resource stamps it any more").await?) };
                let retry = self.memory.orphans.entry(source.kind().resource()).or_default();
                refused = retry.attempt(|| Digest::of(&tenant.identity()), deletion).await.err();
            }
            if let Some(refusal) = &refused {
                left.push(self.left_behind(reference(orphan), refusal.clone())?);
            }
        }
        Ok(left)
    }

    fn left_behind(&mut self, stamped_ref: StampedRef, refusal: Refusal) -> Result<Orphan, Interruption> {
        let halt = self.halt(refusal, |cause| {
            Reason::UnknownError.because(format!("unable to delete object [{stamped_ref}]: {cause}"))
        });
        let message = settle::<()>(Err(halt))?.err().map(|failure| failure.verdict().message).unwrap_or_default();
        if !self.owner.status.orphans.iter().any(|known| known.stamped_ref == stamped_ref && known.message == message) {
            self.report.warn("OrphanNotDeleted", &message);
        }
        Ok(Orphan { stamped_ref, message })
    }
}
