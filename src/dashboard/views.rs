//! What the page shows, put together here so that a browser never has to load 10,000 objects.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::response::Response;
use futures::future::join_all;
use serde_json::{Value, json};

use super::labels::state_label;
use super::read_cache::CachedRead;
use super::rows::{BlueprintUsage, Filter, Row};
use super::visitor::Visitor;
use crate::api::{API_VERSION, ApiError, ConditionStatus, OwnerKind, REVISION_KIND, Reason, TemplateKind};
use crate::inspect::{self, Objects, Tree};
use crate::object::{Key, Kind, OwnerKey, meta};

const PAGE_SIZE: usize = 50;
const RECENT_EVENTS: usize = 30;
/// This stands in the address of an owner that has no namespace.
const NO_NAMESPACE: &str = "_";

pub async fn owners(visitor: Visitor, Query(filter): Query<Filter>) -> Result<Response, ApiError> {
    let (lists, hidden) = owner_lists(&visitor, &filter.namespace).await?;
    let catalog = if filter.uses.is_empty() { None } else { inspect::catalog(&visitor).await.ok() };
    let mut found: Vec<&Row> = rows(&lists).filter(filter.test(BlueprintUsage::new(catalog.as_ref()))).collect();
    let states = [ConditionStatus::True, ConditionStatus::False, ConditionStatus::Unknown];
    let counts: Value = states
        .iter()
        .map(|state| (state.to_string(), found.iter().filter(|row| row.state == *state).count()))
        .collect();
    if let Some(state) = states.iter().find(|state| state.to_string() == filter.state) {
        found.retain(|row| row.state == *state);
    }
    found.sort_by_key(|row| (&row.namespace, &row.name));
    let pages = found.len().div_ceil(PAGE_SIZE).max(1);
    let page = filter.page.clamp(1, pages);
    let shown = found.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default();
    let is_empty = rows(&lists).next().is_none();
    let is_missing = is_empty && !filter.namespace.is_empty() && is_missing(&visitor, &filter.namespace).await;
    let kinds = Vec::from_iter(inspect::owner_kinds(&visitor).await.iter().map(|(kind, _)| kind.qualified_name()));
    Ok(visitor.show(json!({
        "rows": shown,
        "kinds": kinds,
        "page": page,
        "pages": pages,
        "counts": counts,
        "hidden": hidden,
        "isEmpty": is_empty,
        "namespaceIsMissing": is_missing,
    })))
}

async fn is_missing(visitor: &Visitor, namespace: &str) -> bool {
    visitor.get(&Kind::namespace(), &Key::cluster_scoped(namespace)).await.is_err_and(|error| error.is_not_found())
}

pub async fn owner(
    visitor: Visitor,
    Path((kind, namespace, name)): Path<(String, String, String)>,
) -> Result<Response, ApiError> {
    let namespace = if namespace == NO_NAMESPACE { "" } else { &namespace };
    let kind =
        OwnerKind::of_qualified_name(&kind).ok_or(ApiError::UnknownKind { api_version: API_VERSION.into(), kind })?;
    let tree = inspect::tree(&visitor, &OwnerKey { kind, key: Key::new(namespace, &name) }).await?;
    let wiring = wiring(&visitor, kind, &tree).await;
    let kind = Kind::event();
    let selector = format!("involvedObject.uid={}", tree.uid);
    let all = Key::new(if namespace.is_empty() { "default" } else { namespace }, "");
    let events = visitor.read_plainly(&kind, all, ("fieldSelector", &selector)).await.map(|list| {
        let mut events: Vec<Value> = list.items(&kind).collect();
        events.sort_by(|a, b| meta::text(&a["lastTimestamp"]).cmp(meta::text(&b["lastTimestamp"])));
        let brief = |event: &Value| json!({ "type": event["type"], "reason": event["reason"], "message": event["message"], "time": event["lastTimestamp"] });
        events.iter().rev().take(RECENT_EVENTS).map(brief).collect::<Value>()
    });
    let events_error = events.as_ref().err().map(ToString::to_string);
    Ok(visitor.show(
        json!({ "tree": with_labels(&tree), "wiring": wiring, "events": events.ok(), "eventsError": events_error }),
    ))
}

/// The tree, with the state of each resource in the page's words.
fn with_labels(tree: &Tree) -> Value {
    let mut shown = json!(tree);
    for (index, resource) in tree.resources.iter().enumerate() {
        let entry = &mut shown["resources"][index];
        entry["label"] = state_label(resource.ready, &resource.health, !resource.runs.is_empty()).into();
        entry["isSkipped"] = (resource.health == Reason::Skipped).into();
    }
    shown
}

/// What only the blueprint or its revision says, if the user may read that.
async fn wiring(visitor: &Visitor, kind: OwnerKind, tree: &Tree) -> Option<Value> {
    let name = tree.blueprint_name.as_ref().filter(|_| kind.has_chain())?;
    let (kind, stored, spec) = match &tree.revision {
        Some(revision) => (REVISION_KIND, revision, "/spec/blueprint/spec"),
        None => (kind.blueprint_kind(), name, "/spec"),
    };
    let object = visitor.get(&Kind::own(kind), &Key::cluster_scoped(stored)).await.ok()?;
    let spec = object.pointer(spec)?;
    let by_resource = |pointer: &str| -> Value {
        let resources = meta::items(&spec["resources"]).iter();
        resources
            .filter_map(|resource| Some((meta::text(&resource["name"]), resource.pointer(pointer)?.clone())))
            .collect()
    };
    Some(json!({
        "blueprint": name, "reads": meta::items(&spec["reads"]), "dependsOn": by_resource("/dependsOn"),
        "when": by_resource("/when"), "items": by_resource("/forEach/items"),
    }))
}

pub async fn blueprints(visitor: Visitor, Query(filter): Query<Filter>) -> Result<Response, ApiError> {
    let catalog = inspect::catalog(&visitor).await?;
    // Without the right to list owners, the blueprints are still worth showing.
    let lists = owner_lists(&visitor, &filter.namespace).await.ok().map(|(lists, _)| lists);
    let mut users = HashMap::<String, usize>::new();
    let mut usage = BlueprintUsage::new(Some(&catalog));
    for row in lists.iter().flat_map(|lists| rows(lists)) {
        for used in usage.of(row).iter() {
            *users.entry(used.clone()).or_default() += 1;
        }
    }
    let entry = |kind: &str, name: &str, related: Vec<&str>, problem: Option<String>| {
        let owners = lists.as_ref().map(|_| users.get(&*format!("{kind}/{name}")).copied().unwrap_or_default());
        json!({ "kind": kind, "name": name, "owners": owners, "related": related, "problem": problem })
    };
    let all = || OwnerKind::CHAINED.into_iter().flat_map(|kind| catalog.blueprints(kind));
    let blueprints = all().map(|blueprint| {
        let problem =
            catalog.program(blueprint).err().or_else(|| blueprint.diagnostic()).map(|failure| failure.message);
        entry(
            blueprint.owner_kind.blueprint_kind(),
            &blueprint.name,
            blueprint.templates().map(|(.., name)| name).collect(),
            problem,
        )
    });
    let templates = TemplateKind::ALL
        .into_iter()
        .flat_map(|kind| catalog.template_names(kind).map(move |name| (kind, name)))
        .map(|(kind, name)| {
            let used_by = all().filter(|blueprint| blueprint.uses(kind, name)).map(|blueprint| &*blueprint.name);
            entry(
                kind.name(),
                name,
                used_by.collect(),
                catalog.template(kind, name).err().map(|failure| failure.message),
            )
        });
    Ok(visitor.show(json!({ "blueprints": blueprints.collect::<Value>(), "templates": templates.collect::<Value>() })))
}

/// The lists that the user may see, with their rows worked out, and why the others are hidden.
async fn owner_lists(visitor: &Visitor, namespace: &str) -> Result<(Vec<Arc<CachedRead>>, Vec<String>), ApiError> {
    let kinds =
        inspect::owner_kinds(visitor).await.into_iter().filter(|(_, kind)| kind.namespaced || namespace.is_empty());
    let results = join_all(kinds.map(|(owner_kind, kind)| owner_list(visitor, owner_kind, kind, namespace))).await;
    let errors: Vec<&ApiError> = results.iter().filter_map(|result| result.as_ref().err()).collect();
    match errors.first() {
        Some(first) if errors.len() == results.len() => Err((*first).clone()),
        _ => Ok((results.iter().flatten().cloned().collect(), errors.iter().map(ToString::to_string).collect())),
    }
}

async fn owner_list(
    visitor: &Visitor,
    owner_kind: OwnerKind,
    kind: Arc<Kind>,
    namespace: &str,
) -> Result<Arc<CachedRead>, ApiError> {
    let list = visitor.read_plainly(&kind, Key::new(namespace, ""), ("", "")).await?;
    let source = list.clone();
    let work_out = move || source.items(&kind).map(|object| Row::new(owner_kind, object)).collect();
    list.rows.get_or_init(|| async { tokio::task::spawn_blocking(work_out).await.unwrap_or_default() }).await;
    Ok(list)
}

fn rows(lists: &[Arc<CachedRead>]) -> impl Iterator<Item = &Row> {
    lists.iter().filter_map(|list| list.rows.get()).flatten()
}
