//! Turns a definition's resources into a chain's resources and reads.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::definition::{ExternalRef, GraphResource};
use super::expression::{Binding, Bindings, as_an_operand};
use super::{ImportError, values};
use crate::executor::is_cluster_scoped_by_name;
use crate::object::meta;

pub struct Graph<'a> {
    resources: &'a [GraphResource],
    /// What the id of each resource stands for in another's expressions.
    pub bindings: Bindings<'a>,
    /// The `forEach` of each collection, by its id.
    loops: BTreeMap<&'a str, Value>,
}

fn binding(replacement: String, needs: &'static [&'static str], resource: &GraphResource) -> Binding {
    Binding { replacement, needs, is_a_secret: resource.is_a_secret() }
}

fn place(index: usize) -> String {
    format!("/spec/resources/{index}")
}

impl<'a> Graph<'a> {
    pub fn new(resources: &'a [GraphResource], params: &[Value]) -> Result<Self, ImportError> {
        let mut graph = Self { resources, bindings: Bindings::new(), loops: BTreeMap::new() };
        for resource in resources.iter().filter(|resource| resource.for_each.is_empty()) {
            let needs: &[&str] = if resource.external_ref.is_some() { &["reads"] } else { &["objects"] };
            graph.bindings.insert(&resource.id, binding(format!("{}.{}", needs[0], resource.id), needs, resource));
        }
        // One collection may loop over another, wherever that is listed.
        let mut pending =
            Vec::from_iter(resources.iter().enumerate().filter(|(_, resource)| !resource.for_each.is_empty()));
        while !pending.is_empty() {
            let before = pending.len();
            let mut errors = Vec::new();
            pending.retain(|(index, resource)| {
                graph.add_collection(resource, params, &place(*index)).map_err(|error| errors.push(error)).is_err()
            });
            errors.into_iter().next().filter(|_| pending.len() == before).map_or(Ok(()), Err)?;
        }
        Ok(graph)
    }

    /// kro reads a collection as a list in the order of its items, and a chain as a map by key.
    fn add_collection(&mut self, resource: &'a GraphResource, params: &[Value], at: &str) -> Result<(), ImportError> {
        const MAX_LENGTH: usize = 10_000;
        let items = self.items(resource, at)?;
        let key = if lists_scalars(&items, params) { None } else { Some(self.key(resource, at)?) };
        let list = format!(
            "{}.map(item, objects.{}[{}])",
            as_an_operand(&items),
            resource.id,
            key.as_deref().unwrap_or("string(item)")
        );
        if list.len() > MAX_LENGTH {
            return Err(ImportError::new(
                at,
                format!("its forEach would be longer than the limit of {MAX_LENGTH} bytes"),
            ));
        }
        self.bindings.insert(
            &resource.id,
            Binding { replacement: list, needs: &["objects", "owner", "params", "reads"], is_a_secret: false },
        );
        self.loops.insert(&resource.id, json!({ "items": items, "key": key }));
        Ok(())
    }

    /// With several lists, each item is a map that has one entry of each.
    fn items(&self, resource: &GraphResource, at: &str) -> Result<String, ImportError> {
        let list = |(index, (name, text)): (usize, (&String, &String))| {
            values::standalone(text, &self.bindings, &format!("{at}/forEach/{index}/{name}"))
        };
        let mut lists = resource.iterators().enumerate().map(list).collect::<Result<Vec<_>, _>>()?;
        if lists.len() == 1 {
            return Ok(lists.remove(0));
        }
        let names = Vec::from_iter(resource.iterators().map(|(name, _)| name.as_str()));
        if let Some(taken) = names.iter().find(|name| ["objects", "owner", "params", "reads"].contains(name)) {
            return Err(ImportError::new(
                &format!("{at}/forEach"),
                format!("a chain needs the name [{taken}]: rename that iterator"),
            ));
        }
        let entry =
            format!("{{{}}}", Vec::from_iter(names.iter().map(|name| format!("\"{name}\": {name}"))).join(", "));
        let nested = lists
            .iter()
            .zip(&names)
            .rfold(entry, |inner, (list, name)| format!("{}.map({name}, {inner})", as_an_operand(list)));
        Ok(format!("{nested}.flatten({})", names.len().saturating_sub(1)))
    }

    /// kro tells a collection's objects apart by their names and namespaces.
    fn key(&self, resource: &GraphResource, at: &str) -> Result<String, ImportError> {
        let metadata = resource.template.as_ref().map_or(&Value::Null, |template| &template["metadata"]);
        let is_an_iterator = |names: &Vec<String>| resource.iterators().any(|(name, _)| *name == names[0]);
        let mut identity = meta::text(&metadata["name"]).to_owned();
        if values::variables_in(&metadata["namespace"]).iter().any(is_an_iterator) {
            identity = format!("{}/{identity}", meta::text(&metadata["namespace"]));
        }
        values::as_one_expression(
            &identity.into(),
            &self.with_iterators(resource),
            &format!("{at}/template/metadata/name"),
        )
    }

    fn with_iterators<'b>(&'b self, resource: &'b GraphResource) -> Bindings<'b> {
        let mut bindings = self.bindings.clone();
        for (name, _) in resource.iterators() {
            let replacement = if resource.for_each.len() == 1 { "item".into() } else { format!("item.{name}") };
            bindings.insert(name, Binding { replacement, needs: &["item"], is_a_secret: false });
        }
        bindings
    }

    pub fn resources(&self) -> Result<Vec<Value>, ImportError> {
        let stamped = self.resources.iter().enumerate().filter(|(_, resource)| resource.external_ref.is_none());
        stamped.map(|(index, resource)| self.resource(resource, &place(index))).collect()
    }

    fn resource(&self, resource: &GraphResource, at: &str) -> Result<Value, ImportError> {
        let template =
            resource.template.as_ref().ok_or_else(|| ImportError::new(at, "it needs a template or an externalRef"))?;
        if let Some(field) =
            ["ownerReferences", "resourceVersion"].iter().find(|field| template["metadata"].get(field).is_some())
        {
            let cause = "Platen sets this itself, and deletes the object with its instance: leave it out";
            return Err(ImportError::new(&format!("{at}/template/metadata/{field}"), cause));
        }
        let itself = if resource.for_each.is_empty() { &*resource.id } else { "each" };
        let itself = Bindings::from([(itself, binding("self".into(), &["self"], resource))]);
        let health_rule = match values::all_of(&resource.ready_when, &itself, &format!("{at}/readyWhen"))? {
            Some(healthy) => json!({ "cel": { "healthy": healthy } }),
            None => json!({ "alwaysHealthy": {} }),
        };
        let used = values::variables_in(&json!([template, resource.include_when, resource.for_each]));
        let is_awaited =
            |other: &&GraphResource| !other.ready_when.is_empty() && used.iter().any(|names| names[0] == other.id);
        let awaited = Vec::from_iter(self.resources.iter().filter(is_awaited).map(|other| &other.id));
        Ok(json!({
            "name": resource.id,
            "when": values::all_of(&resource.include_when, &self.bindings, &format!("{at}/includeWhen"))?,
            "forEach": self.loops.get(&*resource.id),
            "dependsOn": (!awaited.is_empty()).then_some(awaited),
            "healthRule": health_rule,
            "object": values::template(template, &self.with_iterators(resource), &format!("{at}/template"))?,
        }))
    }

    pub fn reads(&self) -> Result<Vec<Value>, ImportError> {
        let external = self
            .resources
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((it, it.external_ref.as_ref()?, place(index))));
        external.map(|(resource, reference, at)| read(resource, reference, &at)).collect()
    }
}

/// Whether the expression is a param that is a list of strings or of integers, each of which can be its own key.
fn lists_scalars(items: &str, params: &[Value]) -> bool {
    let param = params.iter().find(|param| items.strip_prefix("params.") == param["name"].as_str());
    param.is_some_and(|param| matches!(meta::text(&param["schema"]["items"]["type"]), "string" | "integer"))
}

fn read(resource: &GraphResource, reference: &ExternalRef, at: &str) -> Result<Value, ImportError> {
    let ExternalRef { api_version, kind, metadata } = reference;
    let others = [
        ("readyWhen", resource.ready_when.len()),
        ("includeWhen", resource.include_when.len()),
        ("forEach", resource.for_each.len()),
    ];
    if let Some((field, _)) = others.iter().find(|(_, count)| *count > 0) {
        let cause = "a chain makes its reads before any resource, and always: \
            use `optional`, and a `when` on what needs the object";
        return Err(ImportError::new(&format!("{at}/{field}"), cause));
    }
    let at = &format!("{at}/externalRef/metadata");
    let field = |name: &str, value: Value| values::template(&value, &Bindings::new(), &format!("{at}/{name}"));
    let text = |name: &str, text: &str| (!text.is_empty()).then(|| field(name, text.into())).transpose();
    let namespace = text("namespace", &metadata.namespace)?;
    let mut read = json!({ "name": resource.id, "apiVersion": api_version, "kind": kind, "namespace": namespace });
    match &metadata.selector {
        None => read["objectName"] = json!(text("name", &metadata.name)?),
        Some(_) if metadata.namespace.is_empty() && !is_cluster_scoped_by_name(kind) => {
            return Err(ImportError::new(
                at,
                "kro looks in every namespace here, and a read in one: give it a namespace",
            ));
        }
        Some(selector @ Value::Object(_)) => json_patch::merge(&mut read, &field("selector", selector.clone())?),
        Some(_) => {
            return Err(ImportError::new(
                &format!("{at}/selector"),
                "a read has expressions only in a selector's values",
            ));
        }
    }
    if read.get("objectName").or(read.get("matchExpressions")).or(read.get("matchLabels")).is_none() {
        read["matchLabels"] = json!({});
    }
    Ok(read)
}
