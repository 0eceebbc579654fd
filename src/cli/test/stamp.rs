//! Renders the object of a test case, or the List of its objects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Map, Value, json};

use super::case::{Case, RealChain};
use crate::api::label;
use crate::api::{OwnerKind, TemplateKind};
use crate::cli::files::{entries, load_file, read_text};
use crate::engine::program::{Catalog, Chain, LoopItem, Outputs, Program, Reads, RenderContext, TemplateChoice};
use crate::engine::status::ResourceLocation;
use crate::engine::{Owner, render};
use crate::executor::Offline;
use crate::language::{OwnerBudget, Params};
use crate::object::{Tracked, label_value, meta};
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
        load(&path, case.chain.ytt_path.as_deref(), ytt).await?.iter().for_each(|object| catalog.insert(object));
    }
    templates.iter().for_each(|object| catalog.insert(object));
    let template = catalog.template(kind, name)?;
    let program;
    let (mut render_context, items) = match (kind, case.chain.paths.is_empty()) {
        (TemplateKind::Run, _) => (RenderContext::of_runnable(&owner, template, OwnerBudget::default()), None),
        (_, true) => (
            mock(
                case,
                RenderContext::new(
                    &owner,
                    ResourceLocation { owner_kind: owner.id.kind, blueprint: "mock", resource: Some("mock") },
                    template,
                    OwnerBudget::default(),
                ),
            ),
            None,
        ),
        (_, false) => {
            // A case need not have the templates of the other resources.
            program = Program::link(
                catalog.select(&owner).map_err(|unselected| unselected.failure)?.clone().into(),
                &catalog,
            );
            real(&case.chain, &owner, &program)?
        }
    };
    let (offline, mut objects, mut is_list) = (Offline::new(ytt.clone(), []), Vec::new(), items.is_some());
    for item in items.map_or(vec![None], |items| items.into_iter().map(Some).collect()) {
        item.iter().for_each(|item| render_context.enter(item));
        let yielded =
            render(&offline.serving(&owner), &render_context).await.map_err(|it| it.into_failure(&render_context))?;
        is_list |= yielded.is_list;
        objects.extend(yielded.objects.into_iter().map(|(rendered, _)| rendered.body));
    }
    objects
        .iter_mut()
        .filter(|_| owner.namespace().is_empty())
        .for_each(|object| drop(meta::take(object, "namespace")));
    Ok(if is_list { list(objects) } else { objects.pop().unwrap_or_default() })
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
    let expand = |path: &PathBuf| if path.is_dir() { entries(path) } else { Ok(vec![path.clone()]) };
    Ok(chain
        .paths
        .iter()
        .map(expand)
        .collect::<Result<Vec<_>, _>>()?
        .concat()
        .into_iter()
        .filter(|path| !path.is_dir())
        .collect())
}

fn mock<'a>(case: &Case, mut render_context: RenderContext<'a>) -> RenderContext<'a> {
    let (owner, template) = (render_context.owner, render_context.template);
    let labels = [
        (owner.id.kind.name_label(), &*owner.id.key.name),
        (owner.id.kind.namespace_label(), owner.namespace()),
        (label::TEMPLATE_KIND, template.kind.name()),
        (label::TEMPLATE_NAME, &template.name),
    ];
    render_context.labels = labels.into_iter().map(|(key, value)| (key.into(), label_value(value).into())).collect();
    render_context.set("labels", render_context.labels.clone().into());
    render_context.context.set_params(Params::new(
        &template.params,
        case.mock.blueprint_params.iter().flatten(),
        &owner.params,
    ));
    let inputs = case.mock.blueprint_inputs.as_ref().unwrap_or(&Value::Null);
    for sort in ["source", "image", "config"] {
        let mut entries = inputs[format!("{sort}s")].as_object().cloned().unwrap_or_default();
        for (name, entry) in &mut entries {
            entry.as_object_mut().map(|fields| fields.entry("name").or_insert(name.as_str().into()));
        }
        render_context
            .set_inputs(sort, entries.into_iter().map(|(name, entry)| (name, Tracked::public(entry))).collect());
    }
    for name in ["deployment", "inputs", "reads", "item", "key"] {
        inputs.get(name).into_iter().for_each(|value| render_context.set(name, value.clone()));
    }
    render_context
}

/// With the entries of its loop. A resource that is skipped has a loop of none.
fn real<'a>(
    given: &'a RealChain,
    owner: &'a Owner,
    program: &'a Program,
) -> Result<(RenderContext<'a>, Option<Vec<LoopItem>>)> {
    let node = match (&given.target_resource_name, &program.nodes[..]) {
        (Some(name), nodes) => nodes
            .iter()
            .find(|node| node.resource.name == *name)
            .ok_or_else(|| anyhow!("[{}] has no resource [{name}]", program.blueprint.name))?,
        (None, [only]) => only,
        (None, _) => bail!("set given.supplyChain.targetResourceName in info.yaml"),
    };
    program.check_params(owner)?;
    let mut chain = Chain::new(owner, program, OwnerBudget::default());
    chain.reads = Reads::given(given.reads.clone());
    program.nodes.iter().for_each(|node| chain.set_done(&node.resource.name));
    given.skipped.iter().for_each(|resource| chain.skip(resource));
    for (resource, output) in &given.previous_outputs {
        let values: Map<String, Value> = output.get("source").and_then(Value::as_object).unwrap_or(output).clone();
        chain.provide(resource, Outputs::given(values));
    }
    match chain.choose(node)? {
        TemplateChoice::Stamp(render_context, items) => Ok((*render_context, items)),
        TemplateChoice::Skip(render_context) => Ok((*render_context, Some(Vec::new()))),
        TemplateChoice::Hold(_, failure) => Err(failure.into()),
        TemplateChoice::PassThrough(_) => {
            bail!("resource [{}] passes an input through, and stamps nothing", node.resource.name)
        }
    }
}
