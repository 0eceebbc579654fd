//! The kinds of the API, as values that code can be generic over.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::label;

pub const GROUP: &str = "carto.run";
pub const API_VERSION: &str = "carto.run/v1alpha1";
/// The field manager of every write.
pub const FIELD_MANAGER: &str = "platen";

/// A kind that owns stamped objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum OwnerKind {
    Workload,
    Deliverable,
    Runnable,
}

impl OwnerKind {
    pub const ALL: [Self; 3] = [Self::Workload, Self::Deliverable, Self::Runnable];
    /// The owners that a blueprint selects.
    pub const CHAINED: [Self; 2] = [Self::Workload, Self::Deliverable];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The kind of owner that blueprints of the kind `name` select.
    pub fn of_blueprint(name: &str) -> Option<Self> {
        Self::CHAINED.into_iter().find(|kind| kind.blueprint_kind() == name)
    }

    pub fn name(self) -> &'static str {
        self.pick("Workload", "Deliverable", "Runnable")
    }

    pub fn noun(self) -> &'static str {
        self.pick("workload", "deliverable", "runnable")
    }

    pub fn short_name(self) -> &'static str {
        self.pick("wld", "dlv", "run")
    }

    /// The kind that says what to stamp for this owner.
    pub fn blueprint_kind(self) -> &'static str {
        self.pick("ClusterSupplyChain", "ClusterDelivery", "ClusterRunTemplate")
    }

    pub fn blueprint_noun(self) -> &'static str {
        self.pick("supply chain", "delivery", "run template")
    }

    /// The type of the owner's first condition.
    pub fn blueprint_condition(self) -> &'static str {
        self.pick("SupplyChainReady", "DeliveryReady", "RunTemplateReady")
    }

    pub fn name_label(self) -> &'static str {
        self.pick(label::WORKLOAD_NAME, label::DELIVERABLE_NAME, label::RUNNABLE_NAME)
    }

    pub fn namespace_label(self) -> &'static str {
        self.pick(label::WORKLOAD_NAMESPACE, label::DELIVERABLE_NAMESPACE, label::RUNNABLE_NAMESPACE)
    }

    pub fn blueprint_label(self) -> &'static str {
        self.pick(label::SUPPLY_CHAIN_NAME, label::DELIVERY_NAME, label::RUN_TEMPLATE_NAME)
    }

    /// The label by which informers find what this kind of owner stamped.
    pub fn watch_label(self) -> &'static str {
        self.pick(label::RESOURCE_NAME, label::RESOURCE_NAME, label::RUNNABLE_NAME)
    }

    pub fn pick<T>(self, workload: T, deliverable: T, runnable: T) -> T {
        match self {
            Self::Workload => workload,
            Self::Deliverable => deliverable,
            Self::Runnable => runnable,
        }
    }
}

impl fmt::Display for OwnerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum TemplateKind {
    #[serde(rename = "ClusterTemplate")]
    Plain,
    #[serde(rename = "ClusterSourceTemplate")]
    Source,
    #[serde(rename = "ClusterImageTemplate")]
    Image,
    #[serde(rename = "ClusterConfigTemplate")]
    Config,
    #[serde(rename = "ClusterDeploymentTemplate")]
    Deployment,
    #[serde(rename = "ClusterRunTemplate")]
    Run,
}

impl TemplateKind {
    pub const ALL: [Self; 6] = [Self::Plain, Self::Source, Self::Image, Self::Config, Self::Deployment, Self::Run];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Plain => "ClusterTemplate",
            Self::Source => "ClusterSourceTemplate",
            Self::Image => "ClusterImageTemplate",
            Self::Config => "ClusterConfigTemplate",
            Self::Deployment => "ClusterDeploymentTemplate",
            Self::Run => "ClusterRunTemplate",
        }
    }
}

impl fmt::Display for TemplateKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
