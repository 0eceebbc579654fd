//! The list of owners, filtered here so that a browser never has to load 10,000 of them.

use std::collections::HashSet;

use axum::extract::Query;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rows::{OwnerLists, Row};
use super::usage::BlueprintUsage;
use super::visitor::Visitor;
use crate::api::{ApiError, BlueprintStatus, ConditionStatus, OwnerKind, RolloutProgress};
use crate::engine::program::Blueprint;
use crate::engine::rollout::{OwnerRolloutState, RolloutPolicy};
use crate::inspect::{self, Objects};
use crate::object::{Key, Kind, OwnerKey, meta};

const PAGE_SIZE: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    namespace: String,
    /// Words that must all be found.
    q: String,
    kind: String,
    state: String,
    /// A blueprint or a template, as `Kind/name`.
    uses: String,
    /// A blueprint, as `Kind/name`, in whose rollout the owners have failed.
    failing: String,
    /// Pages are counted from 1. Anything else means the first.
    page: String,
}

pub async fn list(visitor: Visitor, Query(filter): Query<Filter>) -> Result<Response, ApiError> {
    let namespace = filter.namespace.trim();
    let lists = OwnerLists::read(&visitor, namespace).await?;
    let mut found: Vec<&Row> = lists.rows().filter(|row| filter.kind.is_empty() || filter.kind == row.kind).collect();
    if !filter.uses.is_empty() {
        let catalog = inspect::catalog(&visitor).await.ok();
        let mut usage = BlueprintUsage::new(catalog.as_ref());
        found.retain(|row| usage.of(row).contains(&filter.uses));
    }
    if let Some((blueprint, progress)) = rollout_of(&visitor, &filter.failing).await? {
        found.retain(|row| is_failing(row, &blueprint, &progress));
    }
    for word in filter.q.split_whitespace().map(str::to_lowercase) {
        let by_release = on_a_release_with(&visitor, namespace, &word).await;
        found.retain(|row| row.searchable.contains(&word) || by_release.contains(&row.id));
    }

    let states = [ConditionStatus::True, ConditionStatus::False, ConditionStatus::Unknown];
    let count = |state: &ConditionStatus| (state.to_string(), found.iter().filter(|row| row.state == *state).count());
    let counts: Value = states.iter().map(count).collect();
    if let Some(state) = states.iter().find(|state| state.to_string() == filter.state) {
        found.retain(|row| row.state == *state);
    }
    found.sort_by_key(|row| (&row.namespace, &row.name));
    let pages = found.len().div_ceil(PAGE_SIZE).max(1);
    let page = filter.page.parse().unwrap_or(1).clamp(1, pages);
    let shown = found.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default();
    let is_empty = lists.rows().next().is_none();
    let is_missing = is_empty && !namespace.is_empty() && is_missing(&visitor, namespace).await;
    let kinds = Vec::from_iter(inspect::owner_kinds(&visitor).await.iter().map(|(kind, _)| kind.qualified_name()));
    Ok(visitor.show(json!({
        "rows": shown, "kinds": kinds, "page": page, "pages": pages, "counts": counts, "hidden": lists.hidden,
        "isEmpty": is_empty, "namespaceIsMissing": is_missing,
    })))
}

async fn is_missing(visitor: &Visitor, namespace: &str) -> bool {
    visitor.get(&Kind::namespace(), &Key::cluster_scoped(namespace)).await.is_err_and(|error| error.is_not_found())
}

async fn rollout_of(visitor: &Visitor, named: &str) -> Result<Option<(Blueprint, RolloutProgress)>, ApiError> {
    let Some((kind, name)) = named.split_once('/') else { return Ok(None) };
    let kind = OwnerKind::of_blueprint(kind).ok_or(ApiError::BadName(named.into()))?;
    let object = visitor.get(&Kind::own(kind.blueprint_kind()), &Key::cluster_scoped(name)).await?;
    Ok(Some((Blueprint::compile(kind, &object), BlueprintStatus::of(&object).rollout.unwrap_or_default().progress)))
}

fn is_failing(row: &Row, blueprint: &Blueprint, progress: &RolloutProgress) -> bool {
    let is_served = row.id.kind.family() == blueprint.owner_kind && row.blueprint == blueprint.name;
    row.unproven.as_ref().filter(|_| is_served).zip(blueprint.spec.rollout.as_ref()).is_some_and(|(owner, spec)| {
        OwnerRolloutState::of(owner, &blueprint.name, &RolloutPolicy::new(spec))
            .is_failing(progress, jiff::Timestamp::now())
    })
}

/// A stage's status does not have its image, so the owners are found whose present Release has this word in an output.
async fn on_a_release_with(visitor: &Visitor, namespace: &str, word: &str) -> HashSet<OwnerKey> {
    // An image has a path or a tag. Other words are not worth a list of every Release.
    if !word.contains([':', '/']) {
        return HashSet::new();
    }
    let mut releases = visitor.list(&Kind::release(), Some(namespace), None).await.unwrap_or_default();
    releases.sort_by_key(|release| std::cmp::Reverse(release["status"]["serial"].as_i64()));
    let mut seen = HashSet::new();
    let present =
        releases.iter().filter_map(|it| Some((meta::owner(it).filter(|owner| seen.insert(owner.clone()))?, it)));
    let has_it = |release: &Value| release["spec"]["outputs"].to_string().to_lowercase().contains(word);
    present.filter(|(_, release)| has_it(release)).map(|(owner, _)| owner).collect()
}
