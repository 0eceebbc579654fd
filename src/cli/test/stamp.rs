//! Renders the object of a test case, or the List of its objects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use super::case::{Case, RealChain};
use crate::api::{OwnerKind, TemplateKind};
use crate::cli::files::{entries, load_file, read_text};
use crate::engine::program::{Catalog, Node, Program};
use crate::engine::{GivenInputs, MockChain, Owner, Preview};
use crate::executor::Offline;
use crate::object::meta;
use crate::ytt::Ytt;

pub async fn stamp(case: &Case, ytt: &Arc<Ytt>) -> Result<Value> {
    let template_file = case.template.as_ref().context("it has no template.yaml")?;
    let templates = load(template_file, case.template_values.as_deref(), ytt).await?;
    let first =
        templates.iter().find_map(|object| Some((TemplateKind::named(meta::kind(object))?, meta::name(object))));
    let (kind, name) = first.with_context(|| format!("{} has no template", template_file.display()))?;
    let owner_file = case.workload.as_ref().context("it has no workload.yaml")?;
    let owner = load(owner_file, None, ytt)
        .await?
        .into_iter()
        .find_map(|object| Some(Owner::new(OwnerKind::named(meta::kind(&object))?, object)));
    let owner = owner.with_context(|| format!("{} has no Workload", owner_file.display()))?;

    let mut catalog = Catalog::default();
    for path in chain_files(&case.chain)? {
        for object in &load(&path, case.chain.ytt_path.as_deref(), ytt).await? {
            catalog.insert(object);
        }
    }
    for object in &templates {
        catalog.insert(object);
    }
    let template = catalog.template(kind, name)?;

    let offline = Offline::new(ytt.clone(), []);
    let preview = Preview { executor: &offline.serving(&owner), catalog: &catalog, owner: &owner };
    let mut rendered = if kind == TemplateKind::Run || case.chain.paths.is_empty() {
        let params = case.mock.blueprint_params.as_deref().unwrap_or_default();
        let inputs = case.mock.blueprint_inputs.as_ref().unwrap_or(&Value::Null);
        preview.template(template, MockChain { params, inputs }).await?
    } else {
        // A case need not have the templates of the other resources, so the program is linked without checks.
        let blueprint = catalog.select(&owner).map_err(|unselected| unselected.failure)?;
        let program = Program::link(blueprint.clone().into(), &catalog);
        preview.resource(&program, target_node(&case.chain, &program)?, given_inputs(&case.chain)).await?
    };
    if owner.namespace().is_empty() {
        for object in &mut rendered.objects {
            meta::take(object, "namespace");
        }
    }
    Ok(if rendered.is_list { list(rendered.objects) } else { rendered.objects.pop().unwrap_or_default() })
}

pub fn list(items: Vec<Value>) -> Value {
    json!({ "apiVersion": "v1", "kind": "List", "items": items })
}

/// A file's objects, after ytt has rendered it if there are values to do so with.
async fn load(path: &Path, values: Option<&Path>, ytt: &Ytt) -> Result<Vec<Value>> {
    match values {
        Some(values) => {
            let rendered = ytt.preprocess(&read_text(path)?, &read_text(values)?).await;
            rendered.with_context(|| format!("{}, with {}", path.display(), values.display()))
        }
        None => Ok(load_file(path)?.into_iter().map(|manifest| manifest.value).collect()),
    }
}

fn chain_files(chain: &RealChain) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in &chain.paths {
        if path.is_dir() {
            files.extend(entries(path)?.into_iter().filter(|entry| !entry.is_dir()));
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

/// The resource that the case is about.
fn target_node<'p>(given: &RealChain, program: &'p Program) -> Result<&'p Node> {
    match (&given.target_resource_name, &program.nodes[..]) {
        (Some(name), nodes) => nodes
            .iter()
            .find(|node| node.resource.name == *name)
            .ok_or_else(|| anyhow!("[{}] has no resource [{name}]", program.blueprint.name)),
        (None, [only]) => Ok(only),
        (None, _) => bail!("set given.supplyChain.targetResourceName in info.yaml"),
    }
}

fn given_inputs(given: &RealChain) -> GivenInputs<'_> {
    // Cartographer's cases have a source's `url` and `revision` within `source`.
    let outputs = given.previous_outputs.iter().map(|(resource, outputs)| {
        (resource.as_str(), outputs.get("source").and_then(Value::as_object).unwrap_or(outputs))
    });
    GivenInputs { reads: &given.reads, skipped: &given.skipped, outputs: outputs.collect() }
}
