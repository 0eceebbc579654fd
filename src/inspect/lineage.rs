//! How far an owner's newest commit has got, as its status tells.

use serde::Serialize;

use crate::api::{ConditionStatus, ConditionType, ResourceStatus, SourceRevision, Status};
use crate::engine::ResourceGraph;
use crate::engine::release::describe_sources;

#[derive(Debug, PartialEq, Serialize)]
pub struct CommitProgress {
    pub commit: String,
    /// The resources that are made from it, in the order of evaluation.
    pub reached: Vec<String>,
    /// The resources that it has yet to reach.
    pub behind: Vec<String>,
    /// All of that, in words.
    pub summary: String,
}

/// There is one for the release that a stage is on, or else for each source that is not made from another.
pub fn commit_progress(status: &Status) -> Vec<CommitProgress> {
    let graph = ResourceGraph::of(status);
    let is_a_source = |resource: &ResourceStatus| {
        resource.outputs.iter().any(|it| it.name == "revision")
            && resource.made_from.iter().any(|it| it.resource == resource.name)
    };
    let is_first = |resource: &&ResourceStatus| {
        let mut inputs = resource.inputs.iter().filter_map(|input| status.resource(&input.name));
        is_a_source(resource)
            && inputs.all(|input| input.made_from.is_empty() && input.conditions.readiness() == ConditionStatus::True)
    };
    let is_a_stage = status.conditions.get(&ConditionType::UpstreamReady).is_some();
    match &status.release {
        Some(release) if is_a_stage && !release.made_from.is_empty() => {
            vec![CommitProgress::new(&release.made_from, graph.in_order().filter(|it| !is_a_source(it)))]
        }
        _ => {
            let of = |first: &ResourceStatus| {
                CommitProgress::new(&first.made_from, graph.downstream_of(|it| it.name == first.name))
            };
            graph.in_order().filter(is_first).map(of).collect()
        }
    }
}

impl CommitProgress {
    fn new<'a>(newest: &[SourceRevision], resources: impl IntoIterator<Item = &'a ResourceStatus>) -> Self {
        // One that is Ready and has no lineage is skipped, or only waits for the others.
        let counts =
            |it: &&ResourceStatus| !it.made_from.is_empty() || it.conditions.readiness() != ConditionStatus::True;
        let has_it =
            |it: &&ResourceStatus| newest.iter().all(|new| it.made_from.iter().any(|own| own.revision == new.revision));
        let (reached, behind): (Vec<_>, Vec<_>) = resources.into_iter().filter(counts).partition(has_it);
        let [reached, behind] = [reached, behind].map(|all| Vec::from_iter(all.iter().map(|it| it.name.clone())));
        let commit = describe_sources(newest);
        let summary = match (&reached[..], &behind[..]) {
            (_, []) => format!("[{commit}] has reached every resource"),
            ([], _) => format!("[{commit}] has yet to reach [{}]", behind.join(", ")),
            _ => format!("[{commit}] has reached [{}], and not yet [{}]", reached.join(", "), behind.join(", ")),
        };
        Self { commit, reached, behind, summary }
    }

    pub fn briefly(&self) -> String {
        self.behind.first().map_or_else(|| self.commit.clone(), |next| format!("{} (not yet in {next})", self.commit))
    }
}
