//! A real etcd and kube-apiserver on free loopback ports, for `make test`, `make demo` and `make bench`.
//!
//! It never reads a user's kubeconfig, and leaves no process behind. Being a test rig, it panics
//! when something is wrong.

mod aggregated;
mod api;
mod audit;
mod control_plane;
mod issuer;
mod kubelet;
mod process;
mod proxy;
mod relay;
mod statuses;
mod tls;
mod tunnel;
mod web;
mod webhook;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

pub use aggregated::AggregatedApi;
pub use api::{Api, Refused};
pub use audit::{Mark, Request};
pub use control_plane::{ControlPlane, Served, User};
pub use issuer::Issuer;
pub use kubelet::Kubelet;
pub use process::{Process, cpu_times};
pub use proxy::{Fault, Proxy};
pub use relay::Relay;
use serde_json::Value;
pub use statuses::Pods;
pub use tunnel::Tunnel;
pub use web::{Answer, Browser, Web};
pub use webhook::Webhook;

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// A path within the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// What a benchmark measures: the binary that was built with it, unless `PLATEN_BINARY` names another to compare.
pub fn measured_binary(built: &str) -> PathBuf {
    std::env::var_os("PLATEN_BINARY").unwrap_or(built.into()).into()
}

/// A program from `KUBEBUILDER_ASSETS`, from what `make tools` installed, or from PATH.
pub fn tool(name: &str) -> PathBuf {
    let from = |variable| std::env::split_paths(&std::env::var_os(variable).unwrap_or_default()).collect::<Vec<_>>();
    let folders = [from("KUBEBUILDER_ASSETS"), vec![repository(".tools/bin")], from("PATH")].concat();
    let found = folders
        .iter()
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is missing: `make test` installs it, or put it on PATH"))
}

/// No port is given twice, and each is below the range from which outgoing connections take theirs.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(20_000..30_000).into());
    let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}"))
}

pub fn documents(text: &str) -> Vec<Value> {
    let all: Vec<Value> = serde_saphyr::from_multiple(text).unwrap_or_else(|error| panic!("{error}"));
    all.into_iter().filter(|document| !document.is_null()).collect()
}

/// The objects in a YAML file, or in each of a folder's.
pub fn manifests(path: &Path) -> Vec<Value> {
    if path.is_file() {
        return documents(&std::fs::read_to_string(path).unwrap());
    }
    let mut files: Vec<_> = std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
        .iter()
        .filter(|file| file.extension().is_some_and(|it| it == "yaml"))
        .flat_map(|file| manifests(file))
        .collect()
}

/// Polls until `probe` succeeds. The deadline only ends a test that has failed; it measures nothing.
/// `PATIENCE` sets it, in seconds.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let seconds = std::env::var("PATIENCE").map_or(90, |seconds| seconds.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(seconds);
    loop {
        match probe() {
            Ok(found) => return found,
            Err(last) if Instant::now() > deadline => panic!("timed out: {last}"),
            Err(_) => std::thread::sleep(Duration::from_millis(50)),
        }
    }
}

/// Polls until `probe` gives the value that is expected.
#[track_caller]
pub fn becomes<T: PartialEq<E> + std::fmt::Debug, E: std::fmt::Debug>(mut probe: impl FnMut() -> T, expected: E) {
    eventually(|| match probe() {
        seen if seen == expected => Ok(()),
        seen => Err(format!("expected {expected:?}, and last saw {seen:?}")),
    });
}
