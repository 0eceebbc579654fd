//! Platen: a supply-chain operator that writes only when something would really change.
//!
//! Data flows one way: watch → select → render → decide → write → report. `docs/architecture.md`
//! has the layers. The crate is a program, and has no public Rust items.

mod api;
mod blueprint;
mod cache;
mod cli;
mod cluster;
mod controller;
mod dashboard;
mod duration;
mod inspect;
mod metrics;
mod object;
mod runs;
mod stamp;
mod template;
#[cfg(test)]
mod testing;
mod yaml;

// Reconciles mostly wait for the network. Two threads keep a slow render from stalling the watches,
// and more would only add heaps.
#[tokio::main(worker_threads = 2)]
async fn main() -> std::process::ExitCode {
    cli::main().await
}
