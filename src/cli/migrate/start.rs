//! `platen migrate start`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::check;
use super::cluster::{CRD, Cluster, DEPLOYMENT, describe, say};
use crate::api::{self, GROUP};
use crate::cli::{YttArgs, install};
use crate::object::meta;

const WEBHOOKS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

pub async fn run(cluster: &Cluster, image: Option<&str>, is_forced: bool, ytt: &YttArgs) -> Result<bool> {
    let key = &cluster.cartographer;
    let deployment = cluster.find(DEPLOYMENT, key).await?;
    let deployment = deployment
        .with_context(|| format!("there is no Deployment [{key}]: name Cartographer's with --cartographer"))?;
    let webhooks = webhooks(cluster).await?;
    if cluster.saved().await?.is_empty() {
        if !(is_forced || check::run(&cluster.client, ytt).await?) {
            eprintln!("Nothing was changed. Mend these, or go on with --force.");
            return Ok(false);
        }
        say(&format!("Saving the CRDs, the webhooks and the Deployment as ConfigMaps in [{}]", key.namespace))?;
        let mut crds = cluster.list(CRD, None, None).await?;
        crds.retain(|crd| crd["spec"]["group"] == GROUP);
        cluster.save(&[&crds[..], &webhooks].concat(), &deployment).await?;
    } else {
        say("Going on with an earlier start, whose copies are kept")?;
    }
    cluster.stop(&deployment).await?;
    for configuration in &webhooks {
        say(&format!("Deleting {}", describe(configuration)))?;
        cluster.delete(configuration).await?;
    }
    say("Putting Platen's CRDs in place")?;
    for crd in api::crds() {
        cluster.put_crd(&crd).await?;
    }
    let Some(image) = image else {
        return say("Install the operator now. Helm needs --take-ownership for the CRDs, and Helm 4 also --force-conflicts.\n`platen migrate revert` goes back.").map(|()| true);
    };
    for object in install::operator(image)? {
        cluster.apply(&object).await?;
    }
    say("Platen is installed in [platen-system]. `platen migrate revert` goes back.").map(|()| true)
}

/// The webhooks that Cartographer serves. A policy engine's may have rules for the same kinds, and has to stay.
async fn webhooks(cluster: &Cluster) -> Result<Vec<Value>> {
    let is_cartographers = |hook: &Value| {
        let mut groups = meta::items(&hook["rules"]).iter().flat_map(|rule| meta::items(&rule["apiGroups"]));
        hook["clientConfig"]["service"]["namespace"] == *cluster.cartographer.namespace
            && groups.all(|group| group == GROUP)
    };
    let mut found = Vec::new();
    for kind in WEBHOOKS {
        found.extend(cluster.list(("admissionregistration.k8s.io/v1", kind), None, None).await?);
    }
    found.retain(|it| {
        !meta::items(&it["webhooks"]).is_empty() && meta::items(&it["webhooks"]).iter().all(is_cartographers)
    });
    Ok(found)
}
