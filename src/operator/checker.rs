//! Runs the type checker on blueprints with the cluster's schemas, and again when one of their CRDs changes.

use crate::cluster::Schemas;
use crate::engine::check::Finding;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::blueprints::BlueprintReview;
use super::context::Context;
use crate::api::{ApiError, ConditionStatus, ConditionType, GROUP, KindDefinition, OwnerKind, Reason};
use crate::cluster::cache::{Informer, StoreEvent};
use crate::cluster::{ListQuery, is_built_in};
use crate::engine::check::{check_program, named_kinds};
use crate::engine::program::{Blueprint, Catalog, Program, Revision};
use crate::engine::status::ConditionState;
use crate::executor::Services;
use crate::object::{Detail, Digest, Key, Kind, Version, group_of};

/// Discovery lists a kind a moment after its CRD is there.
const UNTIL_SERVED: Duration = Duration::from_secs(1);
const MAX_LISTED: usize = 5;

#[derive(Default)]
pub struct Checker {
    pub schemas: Arc<Schemas>,
    /// For each blueprint, a digest of what was last checked and of what came of it.
    checked: Arc<Mutex<HashMap<(OwnerKind, String), Digest>>>,
    /// The informer of every CRD's metadata. It starts once a blueprint depends on one, and is dropped if it is
    /// refused.
    crds: OnceLock<Mutex<Option<Arc<Informer>>>>,
}

impl Checker {
    pub fn informer(&self) -> Option<Arc<Informer>> {
        self.crds.get()?.lock().clone()
    }

    pub fn forget(&self, kind: OwnerKind, blueprint: &str) {
        self.checked.lock().remove(&(kind, blueprint.into()));
    }

    /// The blueprint's condition `Checked`, if it has one.
    pub async fn condition(
        &self,
        context: &Context,
        review: BlueprintReview<'_>,
    ) -> Result<Option<ConditionState>, ApiError> {
        let BlueprintReview { catalog, blueprint, previous, .. } = review;
        let is_always_there = blueprint.spec.defines.is_some() || blueprint.spec.has_inline_objects();
        let Ok(program) = catalog.program(blueprint) else {
            let state = ConditionState::new(
                ConditionStatus::Unknown,
                Reason::InvalidBlueprint,
                "it is checked once it is Ready",
            );
            return Ok(is_always_there.then_some(state));
        };
        let generations =
            (&blueprint.generation, Vec::from_iter(program.templates().map(|template| &template.generation)));
        let digest = |state: &Option<ConditionState>| Digest::of(&(&generations, format!("{state:?}")));
        let id = (blueprint.owner_kind, blueprint.name.clone());
        let stored = ConditionState::find(&previous.conditions, &ConditionType::Checked);
        if self.checked.lock().get(&id) == Some(&digest(&stored)) {
            return Ok(stored);
        }
        let findings = self.findings(context, program).await?;
        let state = if findings.is_empty() {
            is_always_there.then(|| ConditionState::ok(Reason::Ready))
        } else {
            Some(ConditionState::new(ConditionStatus::False, Reason::TypeError, &describe(&findings)))
        };
        self.checked.lock().insert(id, digest(&state));
        Ok(state)
    }

    /// What the revision `target` has that `stable` does not.
    pub async fn new_findings(
        &self,
        context: &Context,
        catalog: &Catalog,
        target: &str,
        stable: &str,
    ) -> Result<Vec<String>, ApiError> {
        let findings_in = async |name: &str| match catalog.revision(name).map(Revision::program) {
            Some(Ok(program)) => self.findings(context, program).await,
            _ => Ok(Vec::new()),
        };
        let findings = findings_in(target).await?;
        let earlier = if findings.is_empty() { Vec::new() } else { findings_in(stable).await? };
        Ok(findings.iter().filter(|finding| !finding.is_among(&earlier)).map(ToString::to_string).collect())
    }

    async fn findings(&self, context: &Context, program: &Program) -> Result<Vec<Finding>, ApiError> {
        let Services { client, discovery, .. } = &context.services;
        let kinds = named_kinds(program);
        if kinds.iter().any(|(api_version, _)| may_change(group_of(api_version))) {
            self.watch_crds(context).await;
        }
        Ok(check_program(program, &self.schemas.shapes(client, discovery, kinds).await?))
    }

    /// From now on, a change to a CRD has the blueprints that depend on its group reconciled again.
    pub async fn watch_crds(&self, context: &Context) {
        let slot = self.crds.get_or_init(|| {
            let (triggers, schemas, checked) = (context.triggers.clone(), self.schemas.clone(), self.checked.clone());
            let listener = move |event: StoreEvent| {
                let Some((_, group)) = event.object().key.name.split_once('.') else { return };
                schemas.forget_group(group);
                let catalog = triggers.catalog();
                let all = OwnerKind::CHAINED.into_iter().flat_map(|kind| catalog.blueprints(kind));
                for blueprint in all.filter(|blueprint| depends_on(&catalog, blueprint, group)) {
                    checked.lock().remove(&(blueprint.owner_kind, blueprint.name.clone()));
                    let key = Key::cluster_scoped(&blueprint.name);
                    triggers.registry.enqueue_blueprint_at(blueprint.owner_kind, &key, Instant::now() + UNTIL_SERVED);
                }
            };
            let query = ListQuery::all(Kind::definition(), Detail::Metadata);
            Mutex::new(Some(Informer::start(
                context.services.client.clone(),
                query,
                Version::ANY,
                None,
                Some(Box::new(listener)),
            )))
        });
        let Some(informer) = self.informer() else { return };
        informer.tried().await;
        slot.lock().take_if(|informer| informer.refusal().is_some());
    }
}

fn may_change(group: &str) -> bool {
    !is_built_in(group) && group != GROUP
}

fn depends_on(catalog: &Catalog, blueprint: &Blueprint, group: &str) -> bool {
    let kinds = catalog.program(blueprint).map(named_kinds).unwrap_or_default();
    let wants_a_crd = |definition: &KindDefinition| {
        definition.group() == group
            && catalog.claim(definition.owner_kind()).is_none_or(|claim| claim.chain != blueprint.name)
    };
    kinds.iter().any(|(api_version, _)| group_of(api_version) == group)
        || blueprint.spec.defines.as_ref().is_some_and(wants_a_crd)
}

fn describe(findings: &[Finding]) -> String {
    let listed = Vec::from_iter(findings.iter().take(MAX_LISTED).map(ToString::to_string)).join("; ");
    match findings.len().saturating_sub(MAX_LISTED) {
        0 => listed,
        more => format!("{listed}; and {more} more, which `platen lint` lists"),
    }
}
