//! Each folder of `examples/` does what it says, with only the rights of `examples/tenant.yaml`.

use crate::scene::*;

/// Applies an example, and returns its owner.
fn apply(folder: &str) -> (Scene, Operator, Value) {
    let s = Scene::new();
    s.delete(&s.bind(&s.ns, "default", "cluster-admin"));
    let folder = format!("examples/{folder}");
    let applied = s.plane.kubectl(&["apply", "-n", &s.ns, "-f", "examples/tenant.yaml", "-f", &folder]);
    assert!(applied.status.success(), "{applied:?}");
    let owner = s.find(manifests(&repository(&folder)).last().unwrap());
    let operator = s.start(&[]);
    (s, operator, owner)
}

#[test]
fn hello_stamps_its_config_map() {
    let (s, _operator, workload) = apply("hello");
    s.ready(&workload);
    s.sees(&named_config_map("workload-templated", ""), "/data/message", "hello, workload");
}

#[test]
fn pipeline_carries_a_new_tag_through_to_the_deployment() {
    let (s, _operator, workload) = apply("pipeline");
    s.ready(&workload);
    s.edit(&workload, "spec: {source: {git: {ref: {tag: v2}}}}");
    s.sees(&with(deployment(""), "metadata: {name: shop}"), IMAGE, "registry.example.com/shop:v2");
}

#[test]
fn delivery_promotes_only_what_staging_has_rolled_out() {
    let (s, _operator, deliverable) = apply("delivery");
    assert_has(
        &s.reports(&deliverable, "Unknown", "ConditionNotMet"),
        "could not find value on output [.status.observedGeneration]",
    );
    let staging = s.find(&with(deployment(""), "metadata: {name: shop-staging}"));
    s.set_status(
        &staging,
        yaml("{observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}"),
    );
    s.ready(&deliverable);
    s.edit(&deliverable, "spec: {source: {image: shop:v2}}");
    assert_has(&s.reports(&deliverable, "Unknown", "ConditionNotMet"), "do not match: 2 != 1");
    let promoted = named_config_map("shop-promoted", "");
    s.sees(&promoted, "/data/image", "registry.example.com/shop:v1.0.0");
    s.set_status(&staging, yaml("observedGeneration: 2"));
    s.sees(&promoted, "/data/image", "shop:v2");
}

#[test]
fn options_pass_an_input_through_and_switch_without_an_orphan() {
    let (s, _operator, workload) = apply("options");
    s.ready(&workload);
    let skipped = &s.fresh(&workload)["status"]["resources"][1];
    assert_eq!(summary(&skipped["conditions"]), ["ResourceSubmitted=True/PassThrough", "Ready=True/Ready"]);
    assert_eq!(
        (&skipped["outputs"][0]["preview"], skipped.get("stampedRef")),
        (&json!("registry.example.com/search:7\n"), None)
    );
    s.event(&workload, "[scanned] passed through a new output");
    s.edit(&workload, "{metadata: {labels: {example.com/scan: 'yes'}}, spec: {image: null}}");
    becomes(|| s.names("ConfigMap"), ["search-build", "search-scan"]);
    s.edit(&workload, "metadata: {labels: {example.com/scan: null}}");
    becomes(|| s.names("ConfigMap"), ["search-build"]);
}

#[test]
fn ytt_makes_a_key_of_each_variable() {
    let (s, _operator, _) = apply("ytt");
    s.sees(
        &named_config_map("mailer-env", ""),
        "/data",
        yaml("{SMTP_HOST: mail.example.com, SMTP_PORT: '587', LOG_LEVEL: debug}"),
    );
}

#[test]
fn retention_keeps_releases_while_nightly_jobs_go() {
    let (s, _operator, runnable) = apply("retention");
    let jobs = || s.list("batch/v1", "Job", &s.ns);
    let revision = |job: &Value| text(&job["metadata"]["annotations"]["example.com/revision"]);
    let complete = "{startTime: '2030-01-01T00:00:00Z', completionTime: '2030-01-01T00:00:01Z', succeeded: 1,
        conditions: [{type: SuccessCriteriaMet, status: 'True'}, {type: Complete, status: 'True'}]}";
    for (channel, wanted) in [("release", "v1.0.0"), ("nightly", "n1"), ("nightly", "n2"), ("nightly", "n3")] {
        s.merge(&runnable, json!({ "spec": { "inputs": { "channel": channel, "revision": wanted } } }));
        s.set_status(
            &eventually(|| {
                jobs().into_iter().find(|job| revision(job) == wanted).ok_or(format!("no Job for {wanted}"))
            }),
            yaml(complete),
        );
        s.sees(&runnable, "/status/outputs/revision", wanted);
    }
    s.ready(&runnable);
    becomes(
        || jobs().iter().map(revision).collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>(),
        ["n2", "n3", "v1.0.0"],
    );
}
