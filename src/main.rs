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

// Most of the work is making and dropping JSON values, a fifth of it in glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// Reconciles mostly wait for the network, and every step between waits is bounded. Further threads
// would spend their time waking each other.
#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    cli::main().await
}
