//! Finds the template of an owner's resource.

use std::sync::Arc;

use super::Objects;
use crate::api::{ObjectRef, REVISION_KIND, ResourceStatus, TemplateKind};
use crate::engine::Owner;
use crate::engine::program::{Blueprint, Revision, Template};
use crate::object::{Key, Kind};

/// The template that the resource is rendered from, if the user may read it. A Runnable's has no rule to be read.
pub async fn template_of(objects: &dyn Objects, owner: &Owner, resource: &ResourceStatus) -> Option<Arc<Template>> {
    let get = async |kind, name| objects.get(&Kind::own(kind), &Key::cluster_scoped(name)).await.ok();
    let owner_kind = owner.id.kind;
    if let Some(revision) = &owner.status.revision {
        return Revision::read(&get(REVISION_KIND, revision).await?)?.template_of(resource);
    }
    match &resource.template_ref {
        Some(ObjectRef { to: named, .. }) => {
            let kind = TemplateKind::named(&named.kind)?;
            Template::compile(kind, &get(kind.name(), &named.name).await?).ok().map(Arc::new)
        }
        None if owner_kind.has_chain() => {
            let blueprint = get(owner_kind.blueprint_kind(), owner.blueprint_name()?).await?;
            Blueprint::compile(owner_kind.family(), &blueprint).inline_template(&resource.name).cloned()
        }
        None => None,
    }
}
