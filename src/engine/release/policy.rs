//! A Deliverable's `follow`, with its defaults.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::api::{DEFAULT_GROUP, Follow, OnReleaseFailure, OwnerKind, Promotion, duration};
use crate::engine::Owner;
use crate::object::{Key, OwnerKey};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Debug)]
pub struct StagePolicy {
    pub upstream: OwnerKey,
    /// The Secret with the kubeconfig of the upstream's cluster, if that is another.
    pub kubeconfig_secret: Option<Key>,
    pub promotion: Promotion,
    pub on_failure: OnReleaseFailure,
    pub soak: Duration,
    pub timeout: Duration,
    pub history_limit: Option<usize>,
}

impl StagePolicy {
    /// `None` for an owner that follows nothing.
    pub fn of(owner: &Owner) -> Option<Self> {
        Self::read(owner.setting("follow"), owner.namespace()).filter(|_| owner.id.kind == OwnerKind::DELIVERABLE)
    }

    pub fn read(follow: &Value, namespace: &str) -> Option<Self> {
        let follow = Follow::deserialize(follow.as_object()?).ok()?;
        let (kind, name) = match (&follow.workload, &follow.kind) {
            (Some(name), Some(kind)) => {
                let (kind, group) = kind.split_once('.').unwrap_or((kind, DEFAULT_GROUP));
                (OwnerKind::claimed(group, kind)?, name)
            }
            (Some(name), None) => (OwnerKind::WORKLOAD, name),
            (None, _) => (OwnerKind::DELIVERABLE, follow.deliverable.as_ref()?),
        };
        let parse = |text: &Option<String>| duration::parse(text.as_deref()?).ok();
        Some(Self {
            upstream: OwnerKey { kind, key: Key::new(follow.namespace.as_deref().unwrap_or(namespace), name) },
            kubeconfig_secret: follow.kubeconfig_secret.as_deref().map(|name| Key::new(namespace, name)),
            promotion: follow.promotion,
            on_failure: follow.on_failure,
            soak: parse(&follow.soak).unwrap_or_default(),
            timeout: parse(&follow.timeout).unwrap_or(DEFAULT_TIMEOUT),
            history_limit: follow.history_limit,
        })
    }

    /// The upstream, if it is in this cluster.
    pub fn local_upstream(&self) -> Option<&OwnerKey> {
        self.kubeconfig_secret.is_none().then_some(&self.upstream)
    }
}
