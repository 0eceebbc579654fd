//! What the flags of `platen run` set.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use super::Scope;
use crate::api::OwnerKind;
use crate::cluster::ServerUrl;
use crate::cluster::cache::{DeclaredKind, MissPolicy};

pub struct Settings {
    /// The kinds of owner that are served, each with how many of its owners are reconciled at once.
    pub workers: BTreeMap<OwnerKind, NonZeroUsize>,
    /// How many instances of each defined kind are reconciled at once.
    pub instance_workers: NonZeroUsize,
    pub scope: Scope,
    /// Whether the annotation `carto.run/record` is written and believed.
    pub keeps_records: bool,
    /// The servers of the other clusters that stages may follow.
    pub allowed_clusters: Vec<ServerUrl>,
    pub miss_policy: MissPolicy,
    pub declared_kinds: Vec<DeclaredKind>,
    pub idle_timeout: Duration,
    pub live_interval: Duration,
    pub resync_period: Duration,
    pub blueprint_grace: Duration,
    pub ytt_path: PathBuf,
    pub ytt_processes: usize,
}
