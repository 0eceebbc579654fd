//! The one way in for the commands that render from files: `render`, `lint`, `test` and `eval`.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::render::{RenderedEntry, Renderer};
use super::{EvaluationContext, Scheduler, StepError, evaluate};
use crate::api::{BlueprintParam, TemplateKind, label};
use crate::engine::program::{
    Catalog, Chain, LoopItem, Node, Outputs, Program, ReadContext, ReadFailure, Reads, RenderContext, Template,
    TemplateChoice,
};
use crate::engine::release::ReleaseInput;
use crate::engine::resource_state::ResourceState;
use crate::engine::state::RequeueState;
use crate::engine::status::{Failure, ResourceLocation};
use crate::engine::{Executor, Journal, Owner, OwnerState, RenderedResource};
use crate::language::{Context, OwnerBudget, ParamDeclaration, Params};
use crate::object::{Tracked, label_value};

#[derive(Clone, Copy)]
pub struct Preview<'a> {
    pub executor: &'a dyn Executor,
    pub catalog: &'a Catalog,
    pub owner: &'a Owner,
}

/// What a test says that the rest of a real chain has come to.
pub struct GivenInputs<'a> {
    pub reads: &'a Map<String, Value>,
    pub skipped: &'a [String],
    /// The outputs of earlier resources, by resource.
    pub outputs: BTreeMap<&'a str, &'a Map<String, Value>>,
}

/// What a test gives a template in place of a chain.
pub struct MockChain<'a> {
    pub params: &'a [BlueprintParam],
    /// The variables, such as `sources` and `item`, by name.
    pub inputs: &'a Value,
}

pub struct RenderedObjects {
    pub objects: Vec<Value>,
    /// Whether they come from a loop or a List. Otherwise there is exactly one.
    pub is_list: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PreviewError {
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error("resource [{0}] passes an input through, and stamps nothing")]
    PassesThrough(String),
    #[error("the rendering has not finished")]
    Unfinished,
}

impl From<StepError> for PreviewError {
    fn from(error: StepError) -> Self {
        error.into_failure().map_or(Self::Unfinished, Self::Failed)
    }
}

impl<'a> Preview<'a> {
    /// What each of the owner's resources renders.
    pub async fn all_resources(self) -> Vec<RenderedResource> {
        evaluate(self.executor, self.catalog, self.owner, &mut OwnerState::default()).await.journal.rendered_resources
    }

    /// What one resource renders. One that is skipped gives an empty list.
    pub async fn resource(
        self,
        program: &Program,
        node: &Node,
        given: GivenInputs<'_>,
    ) -> Result<RenderedObjects, PreviewError> {
        program.check_params(self.owner)?;
        let release = given.outputs.get(ReleaseInput::NAME).map(|outputs| ReleaseInput::given(outputs));
        let mut chain =
            Chain::new(self.owner, program, Reads::given(given.reads.clone()), release, OwnerBudget::default())?;
        for other in &program.nodes {
            chain.set_done(&other.resource.name);
        }
        for resource in given.skipped {
            chain.skip(resource);
        }
        for (resource, values) in given.outputs {
            chain.provide(resource, Outputs::given(values.clone()));
        }
        match chain.choose(node)? {
            TemplateChoice::Stamp(render_context, items) => self.render(*render_context, items).await,
            TemplateChoice::Skip(..) => Ok(RenderedObjects { objects: Vec::new(), is_list: true }),
            TemplateChoice::Hold(_, failure) => Err(failure.into()),
            TemplateChoice::PassThrough(_) => Err(PreviewError::PassesThrough(node.resource.name.clone())),
        }
    }

    /// What a template renders with no blueprint. A run template needs no mock, and takes no notice of it.
    pub async fn template(self, template: &Template, mock: MockChain<'_>) -> Result<RenderedObjects, PreviewError> {
        let render_context = if template.kind == TemplateKind::Run {
            RenderContext::of_runnable(self.owner, template, OwnerBudget::default())
        } else {
            mock.render_context(self.owner, template)
        };
        self.render(render_context, None).await
    }

    /// What the expressions of the owner's blueprint see. If a read fails there are no reads, and its name and the
    /// cause come with the context.
    pub async fn context(self) -> (Context<'a>, Option<(&'a str, ReadFailure)>) {
        let Self { executor, catalog, owner } = self;
        let Ok(blueprint) = catalog.select(owner) else {
            let mut context = Context::new(&owner.view, OwnerBudget::default());
            context.set_params(Params::new(ParamDeclaration::in_order(&[], &[], &[]), &owner.params));
            return (context, None);
        };
        let context = blueprint.context(owner, &Reads::default(), OwnerBudget::default());
        let account = &blueprint.account(owner);
        let reader = ReadContext { executor, context: &context, namespace: owner.namespace(), account, afresh: false };
        match Reads::fetch(reader, blueprint).await {
            Ok(reads) => {
                let with_reads = blueprint.context(owner, &reads, OwnerBudget::default());
                let chain = catalog
                    .program(blueprint)
                    .and_then(|program| Chain::new(owner, program, reads, None, context.budget));
                (chain.map_or(with_reads, |chain| chain.context()), None)
            }
            Err((read, cause)) => (context, Some((&read.name, cause))),
        }
    }

    async fn render(
        self,
        mut render_context: RenderContext<'_>,
        items: Option<Vec<LoopItem>>,
    ) -> Result<RenderedObjects, PreviewError> {
        let Self { executor, catalog, owner } = self;
        let budget = &render_context.context.budget.clone();
        let mut requeues = RequeueState::default();
        let mut renderer = Renderer {
            context: EvaluationContext { executor, catalog, owner, budget },
            scheduler: &mut Scheduler::new(executor, &mut requeues),
            journal: &mut Journal::default(),
        };
        let state = &mut ResourceState::default();
        let is_loop = items.is_some();
        let entries = match items {
            Some(items) => renderer.render_loop(&mut render_context, items, state).await?,
            None => vec![RenderedEntry { item: None, output: renderer.render(&render_context, None, state).await? }],
        };
        let is_list = is_loop || entries.iter().any(|entry| entry.output.is_list);
        let objects = entries.into_iter().flat_map(|entry| entry.output.objects).map(|(rendered, _)| rendered.body);
        Ok(RenderedObjects { objects: objects.collect(), is_list })
    }
}

impl MockChain<'_> {
    /// The labels are those that Cartographer's own test runner gives.
    fn render_context<'a>(&self, owner: &'a Owner, template: &'a Template) -> RenderContext<'a> {
        let location = ResourceLocation { owner_kind: owner.id.kind, blueprint: "mock", resource: Some("mock") };
        let mut render_context = RenderContext::new(owner, location, template, OwnerBudget::default());
        let labels = [
            (owner.id.kind.name_label(), &*owner.id.key.name),
            (owner.id.kind.namespace_label(), owner.namespace()),
            (label::TEMPLATE_KIND, template.kind.name()),
            (label::TEMPLATE_NAME, &template.name),
        ];
        render_context.labels =
            labels.into_iter().map(|(key, value)| (key.into(), label_value(value).into())).collect();
        render_context.set("labels", render_context.labels.clone().into());
        let declarations = ParamDeclaration::in_order(&template.params, self.params, &[]);
        render_context.context.set_params(Params::new(declarations, &owner.params));
        for sort in ["source", "image", "config"] {
            render_context.set_inputs(sort, self.inputs_of(sort));
        }
        for name in ["deployment", "inputs", "reads", "release", "variables", "item", "key"] {
            if let Some(value) = self.inputs.get(name) {
                render_context.set(name, value.clone());
            }
        }
        render_context
    }

    fn inputs_of(&self, sort: &str) -> BTreeMap<String, Tracked> {
        let given = self.inputs[format!("{sort}s")].as_object().cloned().unwrap_or_default();
        let with_name = |(name, mut entry): (String, Value)| {
            if let Value::Object(fields) = &mut entry {
                fields.entry("name").or_insert(name.as_str().into());
            }
            (name, Tracked::public(entry))
        };
        given.into_iter().map(with_name).collect()
    }
}
