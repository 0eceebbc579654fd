//! Platen: a supply-chain operator that writes only when something would really change.
//!
//! `engine` decides, an `executor` acts, and the rest is wiring. `docs/architecture.md` has the layers.
//! The crate is a program, and has no public Rust items.

mod api;
mod cli;
mod cluster;
mod dashboard;
mod engine;
mod executor;
mod inspect;
mod language;
mod metrics;
mod object;
mod operator;
#[cfg(test)]
mod testing;
mod ytt;

// Most of the work is making and dropping JSON values, a fifth of it in glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// Reconciles mostly wait for the network, and every step between waits is bounded. Further threads
// would spend their time waking each other.
#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    cli::main().await
}
