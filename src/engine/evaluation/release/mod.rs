//! An owner's part in releases, around the evaluation of its resources.
//!
//! Before them, the owner settles which release it is on. After them, a [`Stage`] judges that release, and a [`Maker`]
//! makes a new one.

mod maker;
mod stage;
mod store;
mod upstream;

use self::maker::Maker;
use self::stage::Stage;
pub use self::store::ReleaseStep;
use super::Evaluation;
use super::context::EvaluationContext;
use super::error::{Requeue, StepError};
use crate::api::{Reason, annotation};
use crate::engine::executor::Mode;
use crate::engine::program::{Blueprint, Chain, Node};
use crate::engine::release::{ReleaseInput, ReleaseRequest, StagePolicy};
use crate::engine::status::{Failure, ResourceResult};

pub enum ReleaseRole<'a> {
    None,
    /// The owner follows another, whatever its blueprint says of releases.
    Stage(Box<Stage>),
    Maker(Box<Maker<'a>>),
    /// With no cluster, a person says what a stage's release has.
    Given(ReleaseInput),
}

impl<'a> ReleaseRole<'a> {
    /// Fails for a stage that has no release. The futures are boxed, since most owners have no use for them.
    pub(super) async fn begin(evaluation: &mut Evaluation<'a>, blueprint: &'a Blueprint) -> Result<Self, StepError> {
        let context @ EvaluationContext { owner, executor, .. } = evaluation.context;
        let is_offline = context.mode() == Mode::Offline;
        Ok(match (StagePolicy::of(owner), &blueprint.spec.release) {
            (Some(_), _) if is_offline => {
                let outputs = executor.assumed_outputs(ReleaseInput::NAME).ok_or_else(|| {
                    Failure::new(Reason::WaitingForRelease, "it follows another owner, and has been given no release")
                })?;
                Self::Given(ReleaseInput::given(outputs))
            }
            (Some(policy), _) => {
                Self::Stage(Box::pin(Stage::begin(evaluation.release_step(blueprint), policy)).await?.into())
            }
            (None, Some(_)) if is_offline => Self::None,
            (None, Some(policy)) => {
                Self::Maker(Box::pin(Maker::begin(evaluation.release_step(blueprint), policy)).await?.into())
            }
            (None, None) => {
                if ReleaseRequest::of(owner).is_some() {
                    let (key, name) = (annotation::RELEASE, &blueprint.name);
                    let message = format!(
                        "the annotation {key} names a release, but [{name}] makes none, and this owner follows no other"
                    );
                    evaluation.release_step(blueprint).report.note(Some(Failure::new(Reason::InvalidRelease, message)));
                }
                Self::None
            }
        })
    }

    pub fn input(&self) -> Option<ReleaseInput> {
        match self {
            Self::Stage(stage) => Some(stage.input.clone()),
            Self::Given(input) => Some(input.clone()),
            Self::None | Self::Maker(_) => None,
        }
    }

    pub fn see(&mut self, context: EvaluationContext, node: &Node, result: &ResourceResult, chain: &Chain) {
        match self {
            Self::Stage(stage) => stage.see(node, result, chain, context.now().time),
            Self::Maker(maker) => maker.see(node, result, context.now().time),
            Self::None | Self::Given(_) => {}
        }
    }

    /// Whether `dependsOn` lets others go ahead. A smoke test must not pass on the release before.
    pub fn counts_as_done(&self, context: EvaluationContext, result: &ResourceResult) -> bool {
        result.is_done() && !(matches!(self, Self::Stage(_)) && result.is_doubted(context.now().time))
    }

    pub fn hold_readers_of(&self, resource: &'a str, chain: &mut Chain<'a>) {
        if let Self::Maker(maker) = self {
            maker.hold_readers_of(resource, chain);
        }
    }

    pub(super) async fn conclude(
        self,
        evaluation: &mut Evaluation<'a>,
        blueprint: &'a Blueprint,
    ) -> Result<(), Requeue> {
        match self {
            _ if evaluation.context.mode() != Mode::Reconcile => Ok(()),
            Self::Stage(stage) => Box::pin(stage.conclude(evaluation.release_step(blueprint))).await,
            Self::Maker(maker) => Box::pin(maker.conclude(evaluation.release_step(blueprint))).await,
            Self::None | Self::Given(_) => Ok(()),
        }
    }
}
