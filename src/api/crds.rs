//! Turns the derived schemas into the CRDs that are shipped.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::*;

/// Every CRD of the API, sorted by name.
pub fn crds() -> Vec<Value> {
    let derived = [
        ClusterBlueprintRevision::crd(),
        ClusterConfigTemplate::crd(),
        ClusterDelivery::crd(),
        ClusterDeploymentTemplate::crd(),
        ClusterImageTemplate::crd(),
        ClusterRunTemplate::crd(),
        ClusterSourceTemplate::crd(),
        ClusterSupplyChain::crd(),
        ClusterTemplate::crd(),
        Deliverable::crd(),
        Release::crd(),
        Runnable::crd(),
        Workload::crd(),
    ];
    derived.into_iter().map(|crd| finish(&crd.spec.names.kind, json!(crd))).collect()
}

fn finish(kind: &str, mut crd: Value) -> Value {
    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"] = columns(kind).into();
    if kind == RELEASE_KIND {
        // Only the operator writes a Release, so one request may as well set all of it.
        version["subresources"] = json!({});
    }
    let root = &mut version["schema"]["openAPIV3Schema"];
    drop_serde_artifacts(root);
    root["description"] = root["properties"]["spec"]["description"].clone();
    if let Some(Value::Object(status)) =
        root.pointer_mut("/properties/status/properties").filter(|_| kind != RELEASE_KIND)
    {
        status.retain(|field, _| status_fields(kind).contains(&field.as_str()));
    }
    rules::attach(kind, &mut root["properties"]["spec"]);
    crd
}

/// Serde's defaults and `Option`s must not become the server's: an object is stored as it was
/// written, and an explicit null is pruned.
fn drop_serde_artifacts(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    for keyword in ["default", "nullable", "title"] {
        keywords.remove(keyword);
    }
    // The server warns of a format that it does not know.
    keywords.retain(|keyword, value| !(keyword == "format" && value == "uint"));
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                for field in fields.values_mut() {
                    drop_serde_artifacts(field);
                }
            }
            ("items" | "additionalProperties", inner) => drop_serde_artifacts(inner),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            _ => {}
        }
    }
}

fn status_fields(kind: &str) -> &'static [&'static str] {
    match kind {
        "Workload" => &[
            "observedGeneration",
            "conditions",
            "observedRequest",
            "supplyChainRef",
            "textParams",
            "resources",
            "outputs",
            "orphans",
            "inventory",
            "cleanup",
            "ownerUid",
            "formerBlueprint",
            "revision",
            "move",
            "release",
        ],
        "Deliverable" => &[
            "observedGeneration",
            "conditions",
            "observedRequest",
            "deliveryRef",
            "resources",
            "outputs",
            "orphans",
            "inventory",
            "cleanup",
            "ownerUid",
            "formerBlueprint",
            "revision",
            "move",
            "release",
            "pendingRelease",
        ],
        "Runnable" => &[
            "observedGeneration",
            "observedRequest",
            "conditions",
            "outputs",
            "stampedRef",
            "run",
            "orphans",
            "inventory",
            "ownerUid",
        ],
        _ => &["observedGeneration", "conditions", "rollout"],
    }
}

fn columns(kind: &str) -> Vec<Value> {
    const SOURCE: (&str, &str) = ("Source", ".spec.source['git.url','image']");
    const STAMPS: (&str, &str) = ("Stamps", ".spec['template.kind','cel.kind']");
    const READY: (&str, &str) = ("Ready", ".status.conditions[?(@.type==\"Ready\")].status");
    const REASON: (&str, &str) = ("Reason", ".status.conditions[?(@.type==\"Ready\")].reason");
    let texts: &[(&str, &str)] = match kind {
        "Workload" => &[SOURCE, ("SupplyChain", ".status.supplyChainRef.name"), READY, REASON],
        "Deliverable" => &[SOURCE, ("Delivery", ".status.deliveryRef.name"), READY, REASON],
        "Runnable" => &[("Template", ".spec.runTemplateRef.name"), ("Run", ".status.run.name"), READY, REASON],
        "ClusterSupplyChain" | "ClusterDelivery" => {
            &[READY, REASON, ("Rollout", ".status.rollout.phase"), ("Wave", ".status.rollout.wave")]
        }
        REVISION_KIND => &[
            ("Blueprint", ".spec.blueprint.name"),
            ("Stable-Since", r".metadata.annotations.carto\.run/stable-since"),
            ("Stopped", r".metadata.annotations.carto\.run/stopped"),
        ],
        RELEASE_KIND => &[("ID", ".spec.id"), ("Commit", ".spec.madeFrom[0].revision"), ("Phase", ".status.phase")],
        "ClusterRunTemplate" => &[STAMPS],
        _ => &[STAMPS, ("Lifecycle", ".spec.lifecycle")],
    };
    let age = json!({ "name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp" });
    let wide: &[(&str, &str, &str)] = match kind {
        "Workload" | "Deliverable" => &[
            ("URL", "string", ".status.outputs.url"),
            ("Revision", "string", ".status.revision"),
            ("Release", "string", ".status.release.id"),
        ],
        "ClusterSupplyChain" | "ClusterDelivery" => &[
            ("Updated", "integer", ".status.rollout.owners.updated"),
            ("Failing", "integer", ".status.rollout.owners.failing"),
            ("Owners", "integer", ".status.rollout.owners.total"),
            ("Stable", "string", ".status.rollout.stable"),
            ("Target", "string", ".status.rollout.target"),
        ],
        _ => &[],
    };
    let texts = texts.iter().map(|(name, path)| json!({ "name": name, "type": "string", "jsonPath": path }));
    let wide =
        wide.iter().map(|(name, kind, path)| json!({ "name": name, "type": kind, "jsonPath": path, "priority": 1 }));
    texts.chain([age]).chain(wide).collect()
}
