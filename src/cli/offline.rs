//! Takes an owner through its blueprint with no cluster, by the operator's own rendering.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::files::Manifest;
use crate::api::{ObjectSelector, OwnerKind, TemplateKind};
use crate::blueprint::{Assignment, Catalog, Chain, Choice, Failure, Outputs, Owner, Unrendered};
use crate::object::{Kind, meta};
use crate::stamp::{Rendered, kind_of};
use crate::template::{Rendering, Ytt};

/// Without discovery, these are the kinds known to be cluster-scoped, with any whose name starts with `Cluster`.
const CLUSTER_SCOPED: [&str; 14] = [
    "APIService",
    "CSIDriver",
    "CustomResourceDefinition",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

pub struct Offline<'a> {
    pub catalog: &'a Catalog,
    pub ytt: Arc<Ytt>,
    /// Where CRDs and the objects that Runnables select are looked for.
    pub manifests: &'a [Manifest],
    /// By resource, what its live object would have produced.
    pub supplied: HashMap<String, Map<String, Value>>,
}

/// What became of one resource, or of an owner that got no further.
pub struct Step {
    pub template: Option<(TemplateKind, String)>,
    pub object: Result<Value, Failure>,
    /// The inputs that had no value, as the resource and its output.
    pub awaited: Vec<(String, &'static str)>,
}

impl From<Failure> for Step {
    fn from(failure: Failure) -> Self {
        Self { template: None, object: Err(failure), awaited: Vec::new() }
    }
}

impl Offline<'_> {
    pub async fn walk(&self, owner: &Owner) -> Vec<Step> {
        let walked = match owner.id.kind {
            OwnerKind::Runnable => self.walk_runnable(owner).await.map(|step| vec![step]),
            _ => self.walk_chain(owner).await,
        };
        walked.unwrap_or_else(|failure| vec![failure.into()])
    }

    async fn walk_chain(&self, owner: &Owner) -> Result<Vec<Step>, Failure> {
        let blueprint = self.catalog.select(owner).map_err(|unselected| unselected.failure)?;
        self.catalog.check_templates(blueprint)?;
        let (mut chain, mut steps) = (Chain::new(owner, blueprint, self.catalog), Vec::new());
        for (index, resource) in blueprint.spec.resources.iter().enumerate() {
            let mut values = Map::new();
            match chain.choose(index) {
                Err(failure) => steps.push(failure.into()),
                Ok(Choice::PassThrough(outputs)) => values = outputs.unwrap_or_default().values,
                Ok(Choice::Stamp(assignment)) => {
                    let step = self.step(&assignment).await;
                    // An output that the template itself spells out needs no cluster. A run has to succeed first.
                    if let (Ok(object), false) = (&step.object, assignment.template.makes_runs()) {
                        values = assignment.outputs(object, &Default::default(), false).unwrap_or_default();
                    }
                    steps.push(step);
                }
            }
            values.extend(self.supplied.get(&resource.name).cloned().unwrap_or_default());
            chain.provide(&resource.name, Outputs::new(values));
        }
        Ok(steps)
    }

    async fn walk_runnable(&self, owner: &Owner) -> Result<Step, Failure> {
        let template = self.catalog.template(TemplateKind::Run, owner.run_template_name().unwrap_or_default())?;
        let mut assignment = Assignment::of_runnable(owner, template);
        if let Ok(selector) = ObjectSelector::deserialize(&owner.object()["spec"]["selector"]) {
            let resource = &selector.resource;
            let of_kind = self
                .manifests
                .iter()
                .filter(|one| one.kind() == resource.kind && one.value["apiVersion"] == resource.api_version);
            let found = of_kind.map(|one| one.within(owner.namespace())).filter(|object| {
                meta::namespace(object) == owner.namespace() && selector.matches(meta::labels(object))
            });
            let [selected] = <[Value; 1]>::try_from(found.collect::<Vec<_>>()).map_err(|found| {
                let cause = format!(
                    "its selector must find exactly one {} among the files, and found {}",
                    resource.kind,
                    found.len()
                );
                assignment.cannot_render(cause).warning_if(false)
            })?;
            assignment.set("selected", selected);
        }
        Ok(self.step(&assignment).await)
    }

    pub async fn step(&self, assignment: &Assignment<'_>) -> Step {
        let mut memo = None;
        let object = loop {
            match assignment.render(&self.ytt, &mut memo) {
                Err(Unrendered::Pending(ytt)) => ytt.await,
                Err(Unrendered::Failed(failure)) => break Err(failure),
                Ok(object) => break self.finish(object, assignment),
            }
        };
        let awaited = assignment.awaited.iter().map(|(resource, output)| (resource.to_string(), *output)).collect();
        Step { template: Some((assignment.template.kind, assignment.template.name.clone())), object, awaited }
    }

    fn finish(&self, rendering: Rendering, assignment: &Assignment) -> Result<Value, Failure> {
        let (api_version, name) = kind_of(&rendering.object).map_err(|error| assignment.cannot_render(error))?;
        let specs =
            self.manifests.iter().filter(|one| one.kind() == "CustomResourceDefinition").map(|crd| &crd.value["spec"]);
        let defined = specs
            .into_iter()
            .find(|spec| spec["names"]["kind"] == name && api_version.split('/').next() == spec["group"].as_str());
        let is_cluster_scoped = CLUSTER_SCOPED.contains(&name) || (name.starts_with("Cluster") && name != "Cluster");
        let kind = Kind::known(
            api_version,
            name,
            "",
            defined.map_or(!is_cluster_scoped, |spec| spec["scope"] == "Namespaced"),
            true,
        );
        Rendered::new(rendering, assignment, &kind)
            .map(|rendered| rendered.body)
            .map_err(|error| assignment.cannot_render(error))
    }
}
