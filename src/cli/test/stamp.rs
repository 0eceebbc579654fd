//! Renders the object of a test case, or the List of its objects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use super::case::{Case, RealChain};
use crate::api::{OwnerKind, Reason, TemplateKind};
use crate::cli::files::{admit_instance, entries, load_file, read_text};
use crate::cli::lint::check_instance;
use crate::engine::program::{Catalog, Node, Program};
use crate::engine::{GivenInputs, MockChain, Owner, Preview, RenderedResource};
use crate::executor::Offline;
use crate::object::meta;
use crate::ytt::Ytt;

pub async fn stamp(case: &Case, ytt: &Arc<Ytt>) -> Result<Value> {
    match &case.template {
        Some(template_file) => stamp_a_template(case, template_file, ytt).await,
        None if case.chain.paths.is_empty() => {
            bail!("it has no template.yaml, and its info.yaml names no supply chain")
        }
        None => stamp_a_chain(case, ytt).await,
    }
}

/// All that the chain renders for the owner, or only what the target resource does.
async fn stamp_a_chain(case: &Case, ytt: &Arc<Ytt>) -> Result<Value> {
    let catalog = catalog_of(&case.chain, ytt).await?;
    let owner_file = case.workload.as_ref().context("it has no instance.yaml or workload.yaml")?;
    let manifests = load_file(owner_file)?;
    let refusals: String =
        manifests.iter().flat_map(|manifest| check_instance(manifest, &catalog)).map(|it| it.describe()).collect();
    if !refusals.is_empty() {
        bail!("{}", refusals.trim_end());
    }
    let owner = manifests.iter().find_map(|manifest| manifest.owner(&catalog, "default"));
    let owner = owner.with_context(|| {
        format!("{} has no Workload, and no instance of a kind that the chain defines", owner_file.display())
    })?;
    let given = case.objects.as_deref().map(load_file).transpose()?.unwrap_or_default();
    let mut offline = Offline::new(ytt.clone(), given.iter().map(|manifest| &manifest.value));
    offline.assumed =
        given_inputs(&case.chain).outputs.into_iter().map(|(name, outputs)| (name.into(), outputs.clone())).collect();
    if let Some(program) = catalog.select(&owner).ok().and_then(|blueprint| catalog.program(blueprint).ok())
        && case.chain.target_resource_name.is_some()
    {
        target_node(&case.chain, program)?;
    }
    let rendered =
        Preview { executor: &offline.serving(&owner), catalog: &catalog, owner: &owner }.all_resources().await;
    let is_wanted = |it: &RenderedResource| {
        it.name.is_none() || case.chain.target_resource_name.as_ref().is_none_or(|name| it.name.as_ref() == Some(name))
    };
    let mut objects = Vec::new();
    for resource in rendered.into_iter().filter(is_wanted) {
        let mut object = resource.object.map_err(|failure| match failure.reason {
            Reason::WaitingForInput => anyhow!("{failure}: give the object with its status in objects.yaml"),
            Reason::WaitingForRelease => anyhow!("{failure}: give its outputs in previousOutputs.release"),
            _ => failure.into(),
        })?;
        meta::take(&mut object, "ownerReferences");
        objects.push(object);
    }
    Ok(list(objects))
}

async fn catalog_of(chain: &RealChain, ytt: &Ytt) -> Result<Catalog> {
    let mut catalog = Catalog::default();
    for path in chain_files(chain)? {
        for object in &load(&path, chain.ytt_path.as_deref(), ytt).await? {
            catalog.insert(object);
        }
    }
    Ok(catalog)
}

async fn stamp_a_template(case: &Case, template_file: &Path, ytt: &Arc<Ytt>) -> Result<Value> {
    let templates = load(template_file, case.template_values.as_deref(), ytt).await?;
    let first =
        templates.iter().find_map(|object| Some((TemplateKind::named(meta::kind(object))?, meta::name(object))));
    let (kind, name) = first.with_context(|| format!("{} has no template", template_file.display()))?;
    let mut catalog = catalog_of(&case.chain, ytt).await?;
    for object in &templates {
        catalog.insert(object);
    }
    let owner_file = case.workload.as_ref().context("it has no workload.yaml")?;
    let owner = load(owner_file, None, ytt).await?.into_iter().find_map(|mut object| {
        let kind = OwnerKind::named(meta::kind(&object))
            .or(catalog.owner_kind(meta::api_version(&object), meta::kind(&object)))?;
        admit_instance(&mut object, &catalog);
        Some(Owner::new(kind, object))
    });
    let owner = owner.with_context(|| format!("{} has no Workload", owner_file.display()))?;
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
