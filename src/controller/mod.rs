//! The operator: watches wake a queue, and each owner is taken through one pass, whose results go
//! into its status and events.
//!
//! ```text
//! triggers → queue → pass (chain | runnable → resource | series → orphans) → commit
//! ```
//!
//! A pass writes stamped objects only, so `platen diff` can rehearse one.

mod blueprint_status;
mod chain;
mod commit;
mod confirm;
mod endpoints;
mod events;
mod folding;
mod grace;
mod inventory;
mod leader;
mod memory;
mod operator;
mod orphans;
mod pass;
mod queue;
mod report;
mod resource;
mod runnable;
mod series;
mod triggers;
mod wanted;
mod watchlist;

pub use endpoints::serve;
pub use leader::Election;
pub use memory::Memory;
pub use operator::{Operator, Settings};
pub use pass::{Interruption, Pass, Services};
