//! The engine as a whole, against a model of the API server.

mod fleet;
mod golden;
mod model;
mod pipeline;
mod process;
mod purity;
mod replica;
mod rollouts;
mod rules;
mod sabotage;
mod simulation;
mod site;
mod stage_process;
mod stages;
mod teardown;
mod world;
