//! The objects of a loop or a List, each with its own state. The status has only that of the whole resource.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::Objects;
use super::template::template_of;
use crate::api::{ConditionStatus, ObjectStatus, ResourceStatus, StampedRef};
use crate::engine::Owner;
use crate::engine::program::judge_object;
use crate::object::meta;

#[derive(Serialize)]
pub struct ObjectView {
    pub reference: StampedRef,
    pub key: Option<String>,
    /// This is absent where the user may not read the object or its template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<ConditionStatus>,
}

pub async fn members(objects: &dyn Objects, owner: &Owner, resource: &ResourceStatus) -> Vec<ObjectView> {
    let is_ready = resource.conditions.readiness() == ConditionStatus::True;
    let has_objects = resource.objects.iter().any(|member| member.run.is_none());
    let judged = if has_objects && !is_ready { judge(objects, owner, resource).await } else { None };
    let view = |member: &ObjectStatus| {
        let of_the_object = || judged.as_ref()?.get(member.stamped_ref.object.uid.as_ref()?).copied();
        let state = member.run.as_ref().map(|run| run.outcome.into()).or_else(of_the_object);
        let state = state.or(is_ready.then_some(ConditionStatus::True));
        ObjectView { reference: member.stamped_ref.clone(), key: member.key.clone(), state }
    };
    resource.objects.iter().map(view).collect()
}

/// The health of each object, by its UID. It takes one list for each kind and namespace.
async fn judge(
    objects: &dyn Objects,
    owner: &Owner,
    resource: &ResourceStatus,
) -> Option<HashMap<String, ConditionStatus>> {
    let template = template_of(objects, owner, resource).await?;
    let mut keys = BTreeSet::new();
    let mut places = BTreeMap::<_, HashMap<&str, bool>>::new();
    for ObjectStatus { stamped_ref: StampedRef { object, .. }, key, .. } in &resource.objects {
        let is_main = keys.insert(key);
        let place = (&object.to.api_version, &object.to.kind, &object.to.namespace);
        places.entry(place).or_default().insert(object.uid.as_deref().unwrap_or_default(), is_main);
    }
    let mut states = HashMap::new();
    for ((api_version, kind, namespace), members) in places {
        let Ok(kind) = objects.kind(api_version, kind).await else { continue };
        for object in objects.list(&kind, Some(namespace), Some(&owner.id.selector())).await.unwrap_or_default() {
            if let Some(is_main) = members.get(meta::uid(&object)) {
                states.insert(meta::uid(&object).into(), judge_object(owner, &template, &kind, &object, *is_main));
            }
        }
    }
    Some(states)
}
