//! The engine as a whole, against a model of the API server.

mod fleet;
mod model;
mod purity;
mod replica;
mod rollouts;
mod rules;
mod simulation;
mod world;
