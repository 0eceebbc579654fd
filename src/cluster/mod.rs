//! The one door to the API server: requests for objects of any kind, as anyone; discovery, informers and the Lease.

pub mod cache;
mod client;
mod config;
mod credentials;
mod deadline;
mod defined_kinds;
mod discovery;
mod kubeconfig;
mod lease;
mod list;
mod logs;
mod oidc;
mod remote;
mod request;
mod route;
mod schemas;
mod transport;
mod verbs;
mod watch;

pub use client::{Client, Reply};
pub use config::load_config;
pub use deadline::LeaseDeadline;
pub use defined_kinds::{DefinedKind, defined_kinds};
pub use discovery::{Discovery, is_built_in};
pub use kubeconfig::ServerUrl;
pub use lease::Election;
pub use list::{ListQuery, Page};
pub use logs::pod_log;
pub use remote::{RemoteClusters, RemoteWatch};
pub use schemas::Schemas;
pub use transport::SetupError;
pub use verbs::WriteMode;
pub use watch::WatchEvent;
