//! What a canary has to show before its wave ends.

use crate::rollouts::{CANARY, Fleet};
use crate::scene::*;

const SOAKING: &str = "{name: canary, selector: {matchLabels: {tier: canary}}, soak: 3s}";

#[test]
fn a_canary_that_crashes_during_its_soak_starts_again_and_runs_out_of_time() {
    let f = Fleet::unserved("timeout: 3s, waves: [{name: canary, selector: {matchLabels: {tier: canary}}, soak: 1h}]");
    let version = |image| {
        f.template_of("ClusterTemplate", "app", with(deployment(image), &format!("metadata: {{name: {OWN_NAME}}}")), "")
    };
    version("app:1");
    let _operator = f.start(&[]);
    for owner in &f.owners {
        f.ready(owner);
    }
    f.reaches("Complete", "");
    version("app:2");
    let canary = f.here(&with(deployment(""), "metadata: {name: w0}"));
    f.sees(&canary, IMAGE, "app:2");
    f.report_pods(&canary, Pods::Available);
    f.sees(&f.owners[0], "/status/move/state", "Passed");
    f.report_pods(&canary, Pods::Crashed);
    f.sees(&f.owners[0], "/status/move/relapses", 1);
    f.reaches("Halted", "has not passed in time");
}

#[test]
fn a_canary_that_the_edit_does_not_reach_proves_nothing() {
    let (f, _operator) = Fleet::new(&format!("waves: [{CANARY}]"));
    let spec = "{version: '${workload.metadata.name == \"w0\" ? \"1\" : \"2\"}', image: '${workload.spec.image}'}";
    f.cel(
        "app",
        task(&format!("{{metadata: {{name: '${{workload.metadata.name}}'}}, spec: {spec}}}")),
        "healthRule: {singleConditionType: Ready}",
    );
    assert_eq!(f.reaches("AwaitingApproval", "")["gate"], "WaveEnd");
    f.has(&["1"; 4]);
    f.command("approve", &[]);
    f.complete(&["1", "2", "2", "2"]);
}

#[test]
fn a_wave_waits_for_a_shard_that_is_down_and_its_name_outlasts_its_selector() {
    let f = Fleet::unserved(&format!("waves: [{SOAKING}]"));
    let canaries = f.start(&["--shard-name=canaries", "--shard-selector=tier=canary"]);
    let _others = f.start(&["--shard-name=others", "--shard-selector=!tier"]);
    f.complete(&["1"; 4]);
    f.version("2");
    f.reaches("Progressing", "soak");
    drop(canaries);
    f.reaches("Progressing", "shard [canaries]");
    f.has(&["2", "1", "1", "1"]);
    let _canaries = f.start(&["--shard-name=canaries", "--shard-selector=tier=canary,scene"]);
    assert_eq!(f.complete(&["2"; 4])["shards"].as_array().unwrap().len(), 2);
    let mark = f.rest();
    f.rest();
    assert_eq!(f.calls(mark, ""), NOTHING);
}

#[test]
fn an_undo_in_the_quiet_period_stops_the_pending_edit_and_keeps_the_release_before() {
    let (f, _operator) = Fleet::new("");
    f.version("2");
    let released = f.complete(&["2"; 4])["stable"].clone();
    f.edit(&f.chain, "spec: {rollout: {quietPeriod: 4s}}");
    f.version("3");
    becomes(|| summary(&f.fresh(&f.chain)["status"]["conditions"]).pop(), Some("RolledOut=Unknown/EditPending".into()));
    f.command("undo", &[]);
    assert_eq!(f.reaches("RolledBack", "")["stable"], released);
    f.has(&["2"; 4]);
}
