//! All that Platen decides. It has no client, runtime, clock or process: an [`Executor`] answers what it needs
//! to know and carries out its actions, so the operator, every command and the simulation run the same code.
//!
//! [`evaluate`] is the way in. It is `async` only so that it can stop at each question and go on with the answer.

mod disposal;
mod evaluation;
mod executor;
mod grace;
mod inventory;
mod journal;
mod memo;
mod owner;
mod premise;
pub mod program;
pub mod record;
mod retry;
pub mod rollout;
pub mod runs;
pub mod stamp;
mod state;
pub mod status;
#[cfg(test)]
mod tests;
mod wanted;

pub use evaluation::{Evaluated, Forecast, Interruption, evaluate, forecast, render};
pub use executor::{
    Action, Answer, Dependency, Effect, Executor, Moment, Need, Operation, Sought, Terms, Versions, YttCall, YttFailure,
};
use inventory::Inventory;
pub use journal::{Cause, Change, Journal, Rendition, Tally, Verb};
pub use owner::Owner;
pub use premise::Premise;
pub use retry::Backoff;
pub use state::OwnerState;
