//! All that Platen decides. It has no client, runtime, clock or process: an [`Executor`] answers what it needs
//! to know and carries out its actions, so the operator, the commands and the simulation share this code.
//!
//! [`evaluate`] is the operator's way in. Plans have [`plan_with_dry_runs`] and [`plan_revision`], and the commands
//! that read only files have [`Preview`]. All are `async` only so that they can stop at each question and go on with
//! the answer.

pub mod check;
mod deletion;
mod desired;
mod evaluation;
mod executor;
mod grace;
mod graph;
mod inventory;
mod journal;
pub mod kind;
mod lineage;
mod order;
mod orphan;
mod owner;
mod precondition;
pub mod program;
pub mod record;
pub mod release;
mod render;
mod render_cache;
mod resource_state;
mod retry;
pub mod rollout;
pub mod runs;
pub mod stamp;
mod state;
pub mod status;
#[cfg(test)]
mod tests;

pub use evaluation::{
    EvaluationResult, GivenInputs, MockChain, OwnerPlan, Preview, Requeue, evaluate, plan_revision, plan_with_dry_runs,
    plan_with_estimates,
};
pub use executor::{
    Action, ActionResult, BoxFuture, EvaluationOptions, Executor, Mode, Moment, ObjectQuery, Operation, ReadRequest,
    Versions, WatchKey, YttCall, YttFailure,
};
pub use graph::ResourceGraph;
use inventory::Inventory;
pub use journal::{ChangeVerb, Journal, MetricEvent, ObjectChange, RenderedResource, WriteCause};
pub use owner::Owner;
pub use precondition::Precondition;
pub use retry::Backoff;
pub use state::OwnerState;
