//! A stored program: made from a blueprint and its templates, named by their content, and compiled when first used.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Blueprint, Catalog, Program, Template};
use crate::api::{
    API_VERSION, CopiedObject, ObjectRef, OwnerKind, REVISION_KIND, ResourceStatus, RevisionSpec, TemplateKind,
};
use crate::engine::status::Failure;
use crate::object::{Digest, Version, meta};

/// They take effect at once.
const NOT_REVISED: [&str; 4] = ["selector", "selectorMatchExpressions", "selectorMatchFields", "rollout"];
const DIGEST_LENGTH: usize = 8;
const MAX_PREFIX: usize = 253 - DIGEST_LENGTH - 1;

#[derive(Debug)]
pub struct Revision {
    pub name: String,
    pub uid: String,
    pub version: Version,
    pub owner_kind: OwnerKind,
    pub spec: RevisionSpec,
    pub created: Option<Timestamp>,
    pub annotations: BTreeMap<String, String>,
    program: OnceLock<Result<Arc<Program>, Failure>>,
}

impl Revision {
    /// The revision of a blueprint as it is now. There is none of one that has a mistake, or lacks a template.
    pub fn draft(
        owner_kind: OwnerKind,
        object: &Value,
        template: impl Fn(TemplateKind, &str) -> Option<Value>,
    ) -> Result<Self, Failure> {
        let live = Blueprint::compile(owner_kind, object);
        let mut blueprint = copy(object);
        live.diagnostic().map_or(Ok(()), Err)?;
        if let Value::Object(fields) = &mut blueprint.spec {
            fields.retain(|field, _| !NOT_REVISED.contains(&&**field));
        }
        let named: BTreeSet<_> = live.templates().map(|(_, kind, name)| (kind.name(), name, kind)).collect();
        let templates = named.into_iter().filter_map(|(_, name, kind)| template(kind, name).as_ref().map(copy));
        let draft = Self::new(owner_kind, RevisionSpec { blueprint, templates: templates.collect() });
        draft.program()?;
        Ok(draft)
    }

    /// `None` for one whose name is not that of its content.
    pub fn read(object: &Value) -> Option<Self> {
        let spec = RevisionSpec::deserialize(&object["spec"]).ok()?;
        let revision = Self {
            uid: meta::uid(object).into(),
            version: meta::version(object),
            created: meta::text(&object["metadata"]["creationTimestamp"]).parse().ok(),
            annotations: Deserialize::deserialize(&object["metadata"]["annotations"]).unwrap_or_default(),
            ..Self::new(OwnerKind::of_blueprint(&spec.blueprint.kind)?, spec)
        };
        (revision.name == meta::name(object)).then_some(revision)
    }

    fn new(owner_kind: OwnerKind, spec: RevisionSpec) -> Self {
        let parts = [&spec.blueprint].into_iter().chain(&spec.templates);
        let digest = Digest::of(&Vec::from_iter(parts.map(|part| (&part.kind, &part.name, &part.spec)))).to_string();
        let name = format!("{}-{digest:.DIGEST_LENGTH$}", prefix(&spec.blueprint.name));
        let (uid, version, created, annotations, program) = Default::default();
        Self { name, uid, version, owner_kind, spec, created, annotations, program }
    }

    pub fn manifest(&self) -> Value {
        json!({ "apiVersion": API_VERSION, "kind": REVISION_KIND, "metadata": { "name": self.name }, "spec": self.spec })
    }

    pub fn is_of(&self, owner_kind: OwnerKind, blueprint: &str) -> bool {
        self.owner_kind == owner_kind.family() && self.spec.blueprint.name == blueprint
    }

    /// Whether a revision of this name, which need not exist, would be the blueprint's.
    pub fn is_named_after(name: &str, blueprint: &str) -> bool {
        name.rsplit_once('-').is_some_and(|(start, _)| start == prefix(blueprint))
    }

    /// The template that a resource's status says it is rendered from.
    pub fn template_of(&self, resource: &ResourceStatus) -> Option<Arc<Template>> {
        let Some(ObjectRef { to: named, .. }) = &resource.template_ref else {
            return self.program().ok()?.blueprint.inline_template(&resource.name).cloned();
        };
        let copied =
            self.spec.templates.iter().find(|copied| copied.kind == named.kind && copied.name == named.name)?;
        Template::compile(TemplateKind::named(&copied.kind)?, &restore(copied)).ok().map(Arc::new)
    }

    pub fn time(&self, annotation: &str) -> Option<Timestamp> {
        self.annotations.get(annotation)?.parse().ok()
    }

    pub fn program(&self) -> Result<&Program, Failure> {
        self.program.get_or_init(|| self.link()).as_deref().map_err(Failure::clone)
    }

    fn link(&self) -> Result<Arc<Program>, Failure> {
        let mut catalog = Catalog::default();
        for template in &self.spec.templates {
            catalog.insert(&restore(template));
        }
        let blueprint = Blueprint::compile(self.owner_kind, &restore(&self.spec.blueprint));
        let blueprint = Arc::new(Blueprint { is_stored: true, ..blueprint });
        let program = catalog.link(&blueprint)?;
        let uncompiled = blueprint.templates().find_map(|(_, kind, name)| catalog.template(kind, name).err());
        blueprint.diagnostic().or(uncompiled).map_or(Ok(program), Err)
    }
}

fn prefix(blueprint: &str) -> &str {
    blueprint[..blueprint.floor_char_boundary(MAX_PREFIX)].trim_end_matches('.')
}

fn copy(object: &Value) -> CopiedObject {
    CopiedObject {
        kind: meta::kind(object).into(),
        name: meta::name(object).into(),
        uid: meta::uid(object).into(),
        generation: meta::generation(object),
        spec: object["spec"].clone(),
    }
}

fn restore(CopiedObject { kind, name, uid, generation, spec }: &CopiedObject) -> Value {
    json!({ "kind": kind, "metadata": { "name": name, "uid": uid, "generation": generation }, "spec": spec })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(blueprint: Value, value: &str) -> Result<Revision, Failure> {
        let resources = json!([{ "name": "app", "templateRef": { "kind": "ClusterTemplate", "name": "app" } }]);
        let mut object =
            json!({ "kind": "ClusterSupplyChain", "metadata": { "name": "web" }, "spec": { "resources": resources } });
        json_patch::merge(&mut object, &blueprint);
        let template =
            json!({ "kind": "ClusterTemplate", "metadata": { "name": "app" }, "spec": { "cel": { "data": value } } });
        Revision::draft(OwnerKind::WORKLOAD, &object, |_, _| (!value.is_empty()).then(|| template.clone()))
    }

    #[test]
    fn the_name_is_of_the_content_alone() {
        let name = |blueprint, value| draft(blueprint, value).unwrap().name;
        assert_eq!(name(json!({}), "1"), "web-a9092293");
        let same =
            json!({ "metadata": { "uid": "u", "generation": 7 }, "spec": { "selector": { "a": "b" }, "rollout": {} } });
        assert_eq!(name(same, "1"), name(json!({}), "1"));
        assert_ne!(name(json!({}), "2"), name(json!({}), "1"));
        assert_ne!(name(json!({ "kind": "ClusterDelivery" }), "1"), name(json!({}), "1"));
        let long = format!("{}.b", "a".repeat(MAX_PREFIX - 1));
        let cut = name(json!({ "metadata": { "name": long } }), "1");
        assert!(cut.len() <= 253 && !cut.contains(".-") && Revision::is_named_after(&cut, &long));
    }

    #[test]
    fn nothing_broken_becomes_a_revision() {
        assert!(draft(json!({}), "").unwrap_err().message.contains("did not find the template"));
        assert!(draft(json!({}), "${1 +}").unwrap_err().message.contains("has a mistake"));
    }

    #[test]
    fn one_that_is_not_what_its_name_says_is_not_read() {
        let mut manifest = draft(json!({}), "1").unwrap().manifest();
        assert!(Revision::read(&manifest).unwrap().program().is_ok());
        manifest["spec"]["templates"][0]["spec"]["cel"]["data"] = "2".into();
        assert!(Revision::read(&manifest).is_none());
    }
}
