//! The health of one live object, for a reader that has the owner and the template, and evaluates nothing.

use serde_json::Value;

use super::{RenderContext, Template};
use crate::api::ConditionStatus;
use crate::engine::Owner;
use crate::engine::status::ResourceLocation;
use crate::language::OwnerBudget;
use crate::object::{Kind, Tracked, meta};

/// `is_main` is false for the later items of a List.
pub fn judge_object(owner: &Owner, template: &Template, kind: &Kind, object: &Value, is_main: bool) -> ConditionStatus {
    let location = ResourceLocation { owner_kind: owner.id.kind, blueprint: "", resource: None };
    let context = RenderContext::new(owner, location, template, OwnerBudget::default());
    let mut observed = context.observed(Tracked::public(object), kind);
    observed.has_outputs = !is_main || context.outputs(&observed, &kind.stamped_ref(&meta::key(object))).is_ok();
    let stricter = context.stricter_health(&observed, is_main).map(|health| health.status);
    stricter.filter(|it| *it == ConditionStatus::False).unwrap_or_else(|| context.health(&observed, is_main).status)
}
