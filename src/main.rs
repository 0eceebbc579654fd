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
mod turns;
mod ytt;

// Most of the work is making and dropping JSON values, a fifth of it in glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// This thread mostly waits for the network. The operator starts others for its reconciles.
#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    cli::main().await
}
