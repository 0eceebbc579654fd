//! Reports on a Deployment as Kubernetes' own controller would, had a kubelet run its Pods.

use serde_json::{Value, json};

use crate::Api;

#[derive(Clone, Copy)]
pub enum Pods {
    /// The rollout is complete, and every Pod is available.
    Available,
    /// The rollout was complete, and then every Pod crashed. `Progressing` stays True.
    Crashed,
    /// The new Pod has not come up by the deadline, and the old ones still serve.
    Stuck,
}

impl Api {
    pub fn report_pods(&self, deployment: &Value, pods: Pods) {
        let live = self.fresh(deployment);
        let wanted = live["spec"]["replicas"].as_u64().unwrap();
        let (total, updated, available) = match pods {
            Pods::Available => (wanted, wanted, wanted),
            Pods::Crashed => (wanted, wanted, 0),
            Pods::Stuck => (wanted + 1, 1, wanted),
        };
        let set = format!("ReplicaSet \"{}-5d4f8c7b9\"", live["metadata"]["name"].as_str().unwrap());
        let availability = match pods {
            Pods::Crashed => {
                ("False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability.".into())
            }
            _ => ("True", "MinimumReplicasAvailable", "Deployment has minimum availability.".into()),
        };
        let progress = match pods {
            Pods::Stuck => ("False", "ProgressDeadlineExceeded", format!("{set} has timed out progressing.")),
            _ => ("True", "NewReplicaSetAvailable", format!("{set} has successfully progressed.")),
        };
        let conditions = [("Available", availability), ("Progressing", progress)].map(
            |(kind, (status, reason, message))| json!({ "type": kind, "status": status, "reason": reason, "message": message }),
        );
        let status = json!({
            "observedGeneration": live["metadata"]["generation"], "conditions": conditions,
            "replicas": total, "updatedReplicas": updated, "readyReplicas": available, "availableReplicas": available,
            "unavailableReplicas": total - available,
        });
        self.set_status(&live, status);
    }
}
