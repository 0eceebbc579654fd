//! The engine as a whole, against a model of the API server.

mod model;
mod purity;
mod replica;
mod rules;
mod simulation;
mod world;
