//! All that Platen decides. It has no client, runtime, clock or process: an [`Executor`] answers what it needs
//! to know and carries out its actions, so the operator, every command and the simulation run the same code.
//!
//! [`evaluate`] is the way in. It is `async` only so that it can stop at each question and go on with the answer.

mod desired;
mod evaluation;
mod executor;
mod grace;
mod inventory;
mod journal;
mod orphan;
mod owner;
mod precondition;
pub mod program;
pub mod record;
mod render_cache;
mod retry;
pub mod rollout;
pub mod runs;
pub mod stamp;
mod state;
pub mod status;
#[cfg(test)]
mod tests;

pub use evaluation::{EvaluationResult, OwnerPlan, Requeue, evaluate, forecast, render};
pub use executor::{
    Action, ActionResult, BoxFuture, EvaluationOptions, Executor, Moment, ObjectQuery, Operation, ReadRequest,
    Versions, WatchKey, YttCall, YttFailure,
};
use inventory::Inventory;
pub use journal::{ChangeVerb, Journal, MetricEvent, ObjectChange, RenderedResource, WriteCause};
pub use owner::Owner;
pub use precondition::Precondition;
pub use retry::Backoff;
pub use state::OwnerState;
