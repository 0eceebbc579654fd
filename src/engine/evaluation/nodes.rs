//! Takes the resources of a program in order, and tells the chain what each gives to later ones.
//!
//! Neighbours that do not depend on each other are all rendered first, so that their objects can be written together.

use std::collections::VecDeque;

use super::batch::Batch;
use super::release::ReleaseRole;
use super::resource::Work;
use super::{Evaluation, EvaluationContext, Requeue, StepError, made_from};
use crate::api::Status;
use crate::engine::desired::FailedResource;
use crate::engine::program::{Chain, Node, ObjectContent, Outputs, Template, TemplateChoice};
use crate::engine::render::RenderOutput;
use crate::engine::resource_state::ResourceState;
use crate::engine::status::{Failure, ResourceResult};
use crate::object::{Digest, Key};

pub(super) struct NodeEvaluator<'e, 'a> {
    pub evaluation: &'e mut Evaluation<'a>,
    pub chain: &'e mut Chain<'a>,
    pub role: &'e mut ReleaseRole<'a>,
    pub account: &'e Key,
}

/// A resource whose template has been chosen.
struct Begun<'a> {
    node: &'a Node,
    choice: Result<TemplateChoice<'a>, Failure>,
    /// This is present where the resource may be part of a batch.
    output: Option<Result<RenderOutput, StepError>>,
    /// It has to be given back, however the evaluation ends.
    state: ResourceState,
}

impl<'a> NodeEvaluator<'_, 'a> {
    pub async fn evaluate(mut self, mut nodes: &'a [Node]) -> Result<(), Requeue> {
        while !nodes.is_empty() {
            self.evaluation.context.make_room().await?;
            let mut group = self.begin_group(nodes).await;
            nodes = &nodes[group.len()..];
            let outcome = self.finish_group(&mut group).await;
            for unfinished in group {
                self.evaluation.remembered.resources.restore(unfinished.state);
            }
            outcome?;
        }
        Ok(())
    }

    /// Begins the first of `nodes`, and as many of the next as may be written with it.
    async fn begin_group(&mut self, nodes: &'a [Node]) -> VecDeque<Begun<'a>> {
        let executor = self.evaluation.context.executor;
        let mut group = VecDeque::new();
        for (index, node) in nodes.iter().enumerate() {
            let has_next = nodes.get(index + 1).is_some_and(|next| may_join(next, &nodes[..=index]))
                && index + 1 < executor.batch_size();
            group.push_back(self.begin(node, has_next || index > 0).await);
            if !has_next {
                break;
            }
        }
        group
    }

    async fn begin(&mut self, node: &'a Node, is_in_a_group: bool) -> Begun<'a> {
        let mut choice = self.chain.choose(node);
        let mut state = self.evaluation.remembered.resources.take(Some(&node.resource.name));
        let mut output = None;
        if let Ok(TemplateChoice::Stamp(render_context, _)) = &mut choice {
            render_context.lost = self.evaluation.report.lost_inputs(node, &render_context.awaited);
            if is_in_a_group {
                output = Some(self.evaluation.progress.renderer().render(render_context, None, &mut state).await);
            }
        }
        Begun { node, choice, output, state }
    }

    /// What is left in `group` afterwards has not been written.
    async fn finish_group(&mut self, group: &mut VecDeque<Begun<'a>>) -> Result<(), Requeue> {
        while !group.is_empty() {
            let count = self.write_ahead(group).await;
            let mut outcome = Ok(());
            for begun in group.drain(..count) {
                outcome = outcome.and(self.finish(begun).await);
            }
            outcome?;
        }
        Ok(())
    }

    /// Returns how many of the group have to be finished next.
    async fn write_ahead(&mut self, group: &mut VecDeque<Begun<'a>>) -> usize {
        if group.len() == 1 {
            return 1;
        }
        let evaluator = self.evaluation.resource_evaluator(self.account);
        let mut batch = Batch::new(evaluator.context);
        for Begun { choice, output, state, .. } in group {
            let (Ok(TemplateChoice::Stamp(render_context, _)), Some(Ok(output))) = (choice, output) else { break };
            let Some((rendered, kind)) = output.only_object() else { break };
            let write = evaluator.object_write(render_context, rendered, kind, state);
            if render_context.check_inputs().is_err() || !batch.add(write, &evaluator.progress.desired) {
                break;
            }
        }
        batch.send(evaluator.applier).await
    }

    /// Evaluates and reports one resource.
    async fn finish(&mut self, Begun { node, choice, output, mut state }: Begun<'a>) -> Result<(), Requeue> {
        let name = &*node.resource.name;
        let is_loop = matches!(choice, Ok(TemplateChoice::Stamp(_, Some(_))));
        let mut result = self.act_on(choice, output, &mut state).await;
        if let Ok(result) = &mut result {
            note_new_secret(result, &mut state);
        }
        let Self { evaluation, chain, role, .. } = self;
        evaluation.remembered.resources.restore(state);
        let result = result?;

        let context = evaluation.context;
        let desired = &mut evaluation.progress.desired;
        if result.is_unstamped() {
            let is_new = !has_an_object_from(&context.owner.status, name, result.template);
            desired.fail(FailedResource { resource: name, template: result.template, is_new });
        }
        if !result.has_moved_on() {
            desired.lag(name);
        }
        evaluation.report.add_resource(node, &result);
        role.see(context, node, &result, chain);
        if role.counts_as_done(context, &result) || !context.mode().waits_for_health() {
            chain.set_done(name);
        }
        pass_on(context, name, result, is_loop, chain);
        role.hold_readers_of(name, chain);
        Ok(())
    }

    async fn act_on(
        &mut self,
        choice: Result<TemplateChoice<'a>, Failure>,
        output: Option<Result<RenderOutput, StepError>>,
        state: &mut ResourceState,
    ) -> Result<ResourceResult<'a>, Requeue> {
        let evaluation = &mut *self.evaluation;
        match choice {
            Ok(TemplateChoice::Stamp(mut render_context, items)) => {
                let is_loop = items.is_some();
                let work = items.map(Work::Loop).or(output.map(Work::Rendered)).unwrap_or(Work::Single);
                let evaluator = evaluation.resource_evaluator(self.account);
                let mut result = evaluator.evaluate(&mut render_context, work, state).await?;
                made_from::credit(evaluation.context, &render_context, is_loop, &mut result);
                Ok(ResourceResult { lost_inputs: render_context.lost, ..result })
            }
            Ok(TemplateChoice::PassThrough(outputs)) => Ok(ResourceResult::passed_through(outputs)),
            Ok(TemplateChoice::Skip(render_context, skipped_with)) => {
                // The resource's `when` decides what is deleted, so all that it read has to be current.
                evaluation.progress.desired.derive_from(&render_context);
                *state = ResourceState { name: state.name.take(), ..ResourceState::default() };
                Ok(ResourceResult { skipped_with, ..ResourceResult::skipped(None) })
            }
            Ok(TemplateChoice::Hold(render_context, failure)) => {
                evaluation.progress.renderer().note(&render_context, Err(&failure));
                Ok(ResourceResult::failed(Some(render_context.template), failure))
            }
            Err(failure) => {
                evaluation.progress.renderer().note_failure(&failure);
                Ok(ResourceResult::failed(None, failure))
            }
        }
    }
}

/// Whether `node` can be rendered before the objects of `group` are written. ytt would keep those waiting.
fn may_join(node: &Node, group: &[Node]) -> bool {
    let renders_at_once = |node: &Node| {
        node.resource.for_each.is_none() && node.templates().iter().all(|template| template.ytt().is_none())
    };
    let is_needed = |earlier: &Node| node.dependencies.contains(&earlier.resource.name);
    !group.iter().any(is_needed) && renders_at_once(node) && group.first().is_some_and(renders_at_once)
}

fn pass_on<'a>(
    context: EvaluationContext,
    resource: &'a str,
    result: ResourceResult,
    is_loop: bool,
    chain: &mut Chain<'a>,
) {
    if let Some(content) = result.content {
        chain.provide_object(resource, content);
    } else if result.is_skipped && is_loop {
        chain.provide_object(resource, ObjectContent::by_key([]));
    }
    if result.is_skipped && !is_loop {
        chain.skip(resource);
    } else if let Some(assumed) = context.executor.assumed_outputs(resource) {
        let mut values = result.outputs.unwrap_or_default().values;
        values.extend(Outputs::given(assumed.clone()).values);
        chain.provide(resource, Outputs { values, ..Outputs::default() });
    } else if let Ok(outputs) = result.outputs {
        chain.provide(resource, outputs);
    }
}

/// Whether the resource has an object from this template, or with no template given, from any.
fn has_an_object_from(status: &Status, resource: &str, template: Option<&Template>) -> bool {
    let Some(previous) = status.resource(resource).filter(|previous| previous.stamped_ref.is_some()) else {
        return false;
    };
    template.is_none_or(|template| match &previous.template_ref {
        Some(used) => !template.is_inline() && used.to.name == template.name,
        None => template.is_inline(),
    })
}

/// A status shows only a mask of secret outputs, so it cannot tell that they have changed.
fn note_new_secret(result: &mut ResourceResult, state: &mut ResourceState) {
    if let Ok(outputs) = &result.outputs
        && outputs.is_secret()
    {
        let digest = Digest::of(outputs.to_map().expose());
        result.has_new_secret = state.secret_outputs.replace(digest).is_some_and(|last| last != digest);
    }
}
