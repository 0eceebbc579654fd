//! The page of all blueprints and templates, and that of one template.

use std::collections::HashMap;

use axum::extract::{Path, Query};
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::labels::in_words;
use super::rows::OwnerLists;
use super::usage::BlueprintUsage;
use super::visitor::Visitor;
use crate::api::{API_VERSION, ApiError, BlueprintStatus, OwnerKind, TemplateKind};
use crate::engine::program::{Blueprint, Catalog};
use crate::inspect::{self, Objects};
use crate::object::{Key, Kind, meta, yaml};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Scope {
    namespace: String,
}

/// How many owners an edit of each blueprint and template would reach.
struct Reach {
    /// The counts are absent where no owner can be listed.
    counts: Option<HashMap<String, usize>>,
    /// Each way in which the counts fall short of the whole cluster.
    gaps: Vec<String>,
}

impl Reach {
    /// It counts the whole cluster, and only for someone who may not see that, the namespace that they have chosen.
    async fn count(visitor: &Visitor, catalog: &Catalog, namespace: &str) -> Self {
        let mut gaps = Vec::new();
        let mut lists = OwnerLists::read(visitor, "").await;
        if lists.is_err() && !namespace.is_empty() {
            gaps.push(format!("only namespace [{namespace}] is counted"));
            lists = OwnerLists::read(visitor, namespace).await;
        }
        let lists = match lists {
            Ok(lists) => lists,
            Err(error) => return Self { counts: None, gaps: vec![error.to_string()] },
        };
        let mut counts = HashMap::<String, usize>::new();
        let mut usage = BlueprintUsage::new(Some(catalog));
        for row in lists.rows() {
            for used in usage.of(row).iter() {
                *counts.entry(used.clone()).or_default() += 1;
            }
        }
        Self { counts: Some(counts), gaps: [gaps, lists.hidden].concat() }
    }

    fn of(&self, kind: &str, name: &str) -> Option<usize> {
        Some(self.counts.as_ref()?.get(&format!("{kind}/{name}")).copied().unwrap_or_default())
    }
}

fn blueprints(catalog: &Catalog) -> impl Iterator<Item = &Blueprint> {
    OwnerKind::CHAINED.into_iter().flat_map(|kind| catalog.blueprints(kind))
}

pub async fn list(visitor: Visitor, Query(scope): Query<Scope>) -> Result<Response, ApiError> {
    let catalog = inspect::catalog(&visitor).await?;
    let reach = Reach::count(&visitor, &catalog, scope.namespace.trim()).await;
    let mut rollouts = HashMap::new();
    for kind in OwnerKind::CHAINED {
        for object in visitor.list(&Kind::own(kind.blueprint_kind()), None, None).await? {
            let Some(rollout) = BlueprintStatus::of(&object).rollout else { continue };
            let phase = json!({ "status": { "phase": rollout.phase, "stop": rollout.progress.stop }, "phaseLabel": in_words(&rollout.phase.to_string()) });
            rollouts.insert((kind, meta::name(&object).to_owned()), phase);
        }
    }

    let of_blueprint = |blueprint: &Blueprint| {
        let kind = blueprint.owner_kind.blueprint_kind();
        let problem = catalog.program(blueprint).err().or_else(|| blueprint.diagnostic());
        json!({
            "kind": kind, "name": blueprint.name, "owners": reach.of(kind, &blueprint.name),
            "related": Vec::from_iter(blueprint.templates().map(|(.., name)| name)),
            "problem": problem.map(|failure| failure.message),
            "rollout": rollouts.get(&(blueprint.owner_kind, blueprint.name.clone())),
        })
    };
    let of_template = |(kind, name): (TemplateKind, &str)| {
        let users = blueprints(&catalog).filter(|blueprint| blueprint.uses(kind, name));
        json!({
            "kind": kind.name(), "name": name, "owners": reach.of(kind.name(), name),
            "related": Vec::from_iter(users.map(|blueprint| &blueprint.name)),
            "problem": catalog.template(kind, name).err().map(|failure| failure.message),
        })
    };
    let templates =
        TemplateKind::ALL.into_iter().flat_map(|kind| catalog.template_names(kind).map(move |name| (kind, name)));
    Ok(visitor.show(json!({
        "blueprints": Value::from_iter(blueprints(&catalog).map(of_blueprint)),
        "templates": Value::from_iter(templates.map(of_template)),
        "gaps": reach.gaps,
    })))
}

pub async fn template(
    visitor: Visitor,
    Path((kind, name)): Path<(String, String)>,
    Query(scope): Query<Scope>,
) -> Result<Response, ApiError> {
    let kind = TemplateKind::named(&kind).ok_or(ApiError::UnknownKind { api_version: API_VERSION.into(), kind })?;
    let object = visitor.get(&Kind::own(kind.name()), &Key::cluster_scoped(&name)).await?;
    let catalog = inspect::catalog(&visitor).await?;
    let reach = Reach::count(&visitor, &catalog, scope.namespace.trim()).await;
    let user = |blueprint: &Blueprint| json!({ "kind": blueprint.owner_kind.blueprint_kind(), "name": blueprint.name, "hasRollout": blueprint.spec.rollout.is_some() });
    let problem =
        catalog.template(kind, &name).map_or_else(|failure| Some(failure.message), |it| it.first_diagnostic());
    Ok(visitor.show(json!({
        "yaml": yaml::to_manifest(&object["spec"]),
        "blueprints": Value::from_iter(blueprints(&catalog).filter(|it| it.uses(kind, &name)).map(user)),
        "owners": reach.of(kind.name(), &name), "gaps": reach.gaps, "problem": problem,
    })))
}
