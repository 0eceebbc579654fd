//! The six kinds of template.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum TemplateKind {
    #[default]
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
