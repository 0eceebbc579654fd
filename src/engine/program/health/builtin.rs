//! Each kind's own health, as `kubectl rollout status` and kstatus have it.
//!
//! Unlike kstatus, a Job has to have finished, a Pod that failed is unhealthy, and a load balancer needs its address.
//! The kinds of other projects are in `kinds.yaml`.

use serde_json::Value;

use super::kinds::KindStatus;
use super::{ObservedObject, condition, run_condition};
use crate::api::ConditionStatus::{self, False, True, Unknown};
use crate::object::{is_blank, meta};

type BuiltinHealth = (ConditionStatus, String);

/// The scheduler sets it on a claim once a Pod uses that.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

/// With `expects_a_status` false, a kind that is not known may stay without one.
pub fn judge(observed: &ObservedObject, expects_a_status: bool) -> BuiltinHealth {
    let object = observed.object.expose();
    let kind = observed.kind;
    let spec = &object["spec"];
    let status = &object["status"];
    match (kind.group(), &*kind.name) {
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") => rollout(object, &kind.name),
        ("batch", "Job") => said(run_condition(object).unwrap_or((Unknown, ""))),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => match meta::text(&status["phase"]) {
            "Bound" => said((True, "")),
            "Lost" => said((False, "its volume is lost")),
            _ if observed.binds_on_first_use && meta::annotation(object, SELECTED_NODE).is_none() => {
                said((True, "it will be bound when a Pod uses it"))
            }
            _ => said((Unknown, "it is not bound yet")),
        },
        ("", "Service") if spec["type"] == "LoadBalancer" && is_blank(&status["loadBalancer"]["ingress"]) => {
            said((Unknown, "its load balancer has no address yet"))
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            match (condition(object, "NamesAccepted"), condition(object, "Established")) {
                (Some(refused @ (False, _)), _) => said(refused),
                (_, Some((True, _))) => said((True, "")),
                _ => said((Unknown, "it is not established yet")),
            }
        }
        _ => KindStatus::new(object, kind).judge(expects_a_status),
    }
}

fn said((status, message): (ConditionStatus, &str)) -> BuiltinHealth {
    (status, message.into())
}

fn rollout(object: &Value, kind: &str) -> BuiltinHealth {
    let spec = &object["spec"];
    let status = &object["status"];
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let progressing = meta::condition(object, "Progressing").unwrap_or(&Value::Null);
    if status["observedGeneration"].is_null() {
        return said((Unknown, "its controller has not seen it yet"));
    } else if progressing["reason"] == "ProgressDeadlineExceeded" {
        return (False, format!("it has passed its progress deadline: {}", meta::text(&progressing["message"])));
    }
    let (desired, present, updated, available) = match kind {
        "DaemonSet" => (count("desiredNumberScheduled"), 0, count("updatedNumberScheduled"), count("numberAvailable")),
        _ => {
            let available = count(if kind == "StatefulSet" { "readyReplicas" } else { "availableReplicas" });
            (spec["replicas"].as_i64().unwrap_or(1), count("replicas"), count("updatedReplicas"), available)
        }
    };
    let strategy = &spec["updateStrategy"];
    let partition = strategy["rollingUpdate"]["partition"].as_i64();
    let is_rolling = kind != "ReplicaSet" && strategy["type"] != "OnDelete";
    let to_update = if is_rolling { desired.saturating_sub(partition.unwrap_or(0)) } else { 0 };
    let has_two_revisions = is_rolling && partition.is_none() && status["currentRevision"] != status["updateRevision"];
    let waits_for = if updated < to_update {
        format!("{updated} of {to_update} Pods are updated")
    } else if present > desired || has_two_revisions {
        "old Pods have yet to go".into()
    } else if available < desired {
        format!("{available} of {desired} Pods are available")
    } else {
        return said((True, ""));
    };
    match condition(object, "ReplicaFailure") {
        Some((True, cause)) => (Unknown, format!("{waits_for}: {cause}")),
        _ => (Unknown, waits_for),
    }
}

fn pod(object: &Value) -> BuiltinHealth {
    let mut containers = meta::items(&object["status"]["containerStatuses"]).iter();
    match (run_condition(object), containers.find(|it| it["state"]["waiting"]["reason"] == "CrashLoopBackOff")) {
        (Some(ended @ (True | False, _)), _) => said(ended),
        (_, Some(crashing)) => (False, format!("container [{}] keeps crashing", meta::text(&crashing["name"]))),
        _ if matches!(condition(object, "Ready"), Some((True, _))) => said((True, "")),
        _ => said((Unknown, "it is not ready yet")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::{Kind, Tracked};
    use crate::testing::yaml;

    /// Each line is a verdict, a kind, and the object's spec and status, where `Type=Status/Reason` is a condition.
    const CASES: &str = "
        Unknown apps/v1 Deployment {replicas: 0} | {}
        True apps/v1 Deployment {replicas: 0} | {SEEN}
        Unknown apps/v1 Deployment {replicas: 2} | {SEEN, replicas: 2, updatedReplicas: 1, availableReplicas: 2}
        Unknown apps/v1 Deployment {replicas: 2} | {SEEN, replicas: 3, updatedReplicas: 2, availableReplicas: 3}
        Unknown apps/v1 Deployment {replicas: 2} | {SEEN, replicas: 2, updatedReplicas: 2, availableReplicas: 1}
        True apps/v1 Deployment {replicas: 2} | {SEEN, replicas: 2, updatedReplicas: 2, availableReplicas: 2}
        False apps/v1 Deployment {} | {SEEN, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}
        Unknown apps/v1 StatefulSet {} | {SEEN, updatedReplicas: 1, readyReplicas: 1, currentRevision: a, updateRevision: b}
        True apps/v1 StatefulSet {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}} | {SEEN, updatedReplicas: 1, readyReplicas: 3}
        True apps/v1 StatefulSet {updateStrategy: {type: OnDelete}} | {SEEN, readyReplicas: 1, updateRevision: b}
        Unknown apps/v1 DaemonSet {} | {SEEN, desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2}
        True apps/v1 DaemonSet {} | {SEEN, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}
        True apps/v1 ReplicaSet {} | {SEEN, replicas: 1, availableReplicas: 1}
        Unknown batch/v1 Job {} | {active: 1}
        False batch/v1 Job {} | {conditions: [{type: Failed, status: 'True'}]}
        True v1 Pod {} | {phase: Running, conditions: [{type: Ready, status: 'True'}]}
        False v1 Pod {} | {phase: Running, containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}
        Unknown v1 PersistentVolumeClaim {} | {phase: Pending}
        Unknown v1 Service {type: LoadBalancer} | {loadBalancer: {}}
        True v1 Service {type: ClusterIP} | {}
        False apiextensions.k8s.io/v1 CustomResourceDefinition {} | {conditions: [{type: NamesAccepted, status: 'False'}]}
        Unknown example.com/v1 Widget {} | {}
        True example.com/v1 Widget {} | {SEEN}
        Unknown example.com/v1 Widget {} | {conditions: [{type: Ready, status: 'False'}]}
        Unknown example.com/v1 Widget {} | {conditions: [{type: Ready, status: 'True'}, {type: Reconciling, status: 'True'}]}
        False example.com/v1 Widget {} | {conditions: [{type: Stalled, status: 'True'}]}
        True autoscaling/v2 HorizontalPodAutoscaler {} | {conditions: [AbleToScale=True, ScalingLimited=False]}
        False example.com/v1 Widget {} | {conditions: [Ready=True, ApplyFailed=True]}
        False example.com/v1 Widget {} | {conditions: [Available=True, Progressing=False/ProgressDeadlineExceeded]}
        False example.com/v1 Widget {} | {phase: Failed}
        Unknown example.com/v1 Widget {} | {conditions: [Available=False]}
        Unknown example.com/v1 Widget {} | {conditions: [Progressing=True]}
        Unknown example.com/v1 Widget {} | {conditions: [Bound=False]}
        True example.com/v1 Widget {} | {conditions: [Bound=True, Paused=False]}
        True example.com/v1 Widget {} | {conditions: [Ready=True, {type: Failed, status: 'True', observedGeneration: 0}]}
        True networking.istio.io/v1 VirtualService {} | {}
        True tekton.dev/v1 Pipeline {} | {}
        True source.toolkit.fluxcd.io/v1 HelmRepository {type: oci} | {observedGeneration: -1}
        Unknown source.toolkit.fluxcd.io/v1 HelmRepository {} | {observedGeneration: -1}
        False kustomize.toolkit.fluxcd.io/v1 Kustomization {} | {conditions: [Reconciling=True/ProgressingWithRetry, Ready=False/HealthCheckFailed]}
        Unknown helm.toolkit.fluxcd.io/v2 HelmRelease {} | {conditions: [Ready=False/DependencyNotReady]}
        False kpack.io/v1alpha2 Image {} | {conditions: [Ready=False/BuildFailed, BuilderReady=True]}
        Unknown kpack.io/v1alpha2 Build {} | {SEEN}
        False tekton.dev/v1 PipelineRun {} | {conditions: [Succeeded=False/Failed]}
        Unknown tekton.dev/v1 TaskRun {} | {conditions: [Succeeded=Unknown/Running]}
        False serving.knative.dev/v1 Service {} | {conditions: [Ready=False/RevisionFailed]}
        False kappctrl.k14s.io/v1alpha1 App {} | {conditions: [ReconcileFailed=True]}
        Unknown kappctrl.k14s.io/v1alpha1 App {} | {SEEN}
        True kappctrl.k14s.io/v1alpha1 App {} | {conditions: [ReconcileSucceeded=True]}
        False argoproj.io/v1alpha1 Rollout {} | {phase: Degraded, conditions: [Available=True]}
        Unknown argoproj.io/v1alpha1 Rollout {} | {phase: Paused, conditions: [Available=True]}
        True argoproj.io/v1alpha1 Rollout {} | {phase: Healthy, conditions: [Healthy=True, Progressing=True, Paused=False]}
        False argoproj.io/v1alpha1 Application {} | {health: {status: Healthy}, conditions: [{type: ComparisonError}]}
        Unknown argoproj.io/v1alpha1 Application {} | {health: {status: Healthy}, sync: {status: OutOfSync}}
        True argoproj.io/v1alpha1 Application {} | {health: {status: Healthy}, sync: {status: Synced}}
        False argoproj.io/v1alpha1 ApplicationSet {} | {conditions: [ErrorOccurred=True]}
        Unknown argoproj.io/v1alpha1 Workflow {} | {phase: Running}
        Unknown gateway.networking.k8s.io/v1 HTTPRoute {} | {parents: []}
        False gateway.networking.k8s.io/v1 HTTPRoute {} | {parents: [{conditions: [Accepted=True]}, {conditions: [Accepted=False/NotAllowedByListeners]}]}
        True gateway.networking.k8s.io/v1 HTTPRoute {} | {parents: [{conditions: [Accepted=True, ResolvedRefs=True]}]}
        Unknown gateway.networking.k8s.io/v1 Gateway {} | {conditions: [Accepted=True, Programmed=False/AddressNotAssigned]}
        False s3.aws.upbound.io/v1beta1 Bucket {} | {conditions: [Ready=True, Synced=False/ReconcileError]}
        False s3.aws.upbound.io/v1beta1 Bucket {} | {conditions: [Synced=True, LastAsyncOperation=False/AsyncCreateFailure]}
        Unknown pkg.crossplane.io/v1 Provider {} | {conditions: [Installed=True]}
        Unknown cert-manager.io/v1 Certificate {} | {conditions: [Ready=False/DoesNotExist, Issuing=True/DoesNotExist]}
        False cert-manager.io/v1 Certificate {} | {conditions: [Ready=False/DoesNotExist, Issuing=False/Failed]}
        False cert-manager.io/v1 CertificateRequest {} | {conditions: [Denied=True]}
        False cert-manager.io/v1 ClusterIssuer {} | {conditions: [Ready=False/ErrRegisterACMEAccount]}";

    #[test]
    fn each_kind_is_judged_by_its_own_rule() {
        let condition = regex::Regex::new(r"(\w+)=(\w+)/?(\w*)").unwrap();
        for case in CASES.lines().skip(1).map(str::trim) {
            let [expected, api_version, kind, rest] = case.splitn(4, ' ').collect::<Vec<_>>()[..] else {
                panic!("{case}")
            };
            let rest = rest.replace(" |", ", status:").replace("SEEN", "observedGeneration: 1");
            let rest = condition.replace_all(&rest, "{type: $1, status: '$2', reason: '$3'}");
            let object = yaml(&format!(
                "{{apiVersion: {api_version}, kind: {kind}, metadata: {{generation: 1}}, spec: {rest}}}"
            ));
            let kind = Kind::known(api_version, kind, "", true, true);
            let budget = Default::default();
            let observed = ObservedObject::new(Tracked::public(&object), &kind, &budget);
            assert_eq!(judge(&observed, true).0.to_string(), expected, "{case}");
        }
    }
}
