//! Each folder of `examples/` does what it says, with only the rights of `examples/tenant.yaml`.

use crate::cli_cluster::{predict, written};
use crate::scene::*;

/// Applies an example, and returns its owner. On the way it shows that `lint` finds nothing, that
/// `diff` predicts the writes, and that `render` gives the objects.
fn apply(folder: &str) -> (Scene, Operator, Value) {
    let s = Scene::new();
    s.delete(&s.bind(&s.ns, "default", "cluster-admin"));
    let folder = format!("examples/{folder}");
    let kubectl = |path| assert!(s.plane.kubectl(&["apply", "-n", &s.ns, "-f", path]).status.success());
    kubectl("examples/tenant.yaml");
    assert_has(&platen(&repository(""), &["lint", "-f", &folder]).stdout, "0 errors, 0 warnings");
    let predicted = eventually(|| predict(&s, &["-f", &folder]));
    kubectl(&folder);
    let owner = s.find(manifests(&repository(&folder)).last().unwrap());
    let operator = s.start(&[]);
    s.observed(&owner);
    s.rest();
    assert_eq!(written(&s, s.began), predicted);

    let rendered = documents(&platen(&repository(""), &["render", "-n", &s.ns, "-f", &folder]).stdout);
    assert_eq!(rendered.len(), predicted.len());
    for (mut object, resource) in rendered.into_iter().zip(0..) {
        let status = &s.fresh(&owner)["status"];
        let reference = status.get("stampedRef").unwrap_or(&status["resources"][resource]["stampedRef"]);
        object["metadata"]["name"] = reference["name"].clone();
        let live = s.fresh(&object);
        assert!(contains(&live, &object), "{object}\nis not within\n{live}");
    }
    (s, operator, owner)
}

#[test]
fn the_rollout_example_is_free_of_mistakes_and_renders_with_no_cluster() {
    assert_has(&platen(&repository(""), &["lint", "-f", "examples/rollout"]).stdout, "0 errors, 0 warnings");
    assert_eq!(documents(&platen(&repository(""), &["render", "-f", "examples/rollout"]).stdout).len(), 3);
}

/// `make demo` takes it through its stages.
#[test]
fn the_promotion_example_is_free_of_mistakes_and_renders_a_given_release_with_no_cluster() {
    let run = |args: &[&str]| platen(&repository(""), &[args, &["-f", "examples/promotion"]].concat());
    assert_has(&run(&["lint"]).stdout, "0 errors, 0 warnings");
    assert_has(&run(&["render"]).stderr, "--output-of release.OUTPUT=VALUE");
    let rendered = run(&["render", "--output-of", "release.image=cart:7"]);
    assert_eq!((rendered.code, rendered.stdout.matches("image: cart:7").count()), (0, 4), "{rendered}");
}

/// The server adds defaults, so the live object has more.
fn contains(live: &Value, rendered: &Value) -> bool {
    match rendered {
        Value::Object(fields) => fields.iter().all(|(name, field)| contains(&live[name], field)),
        Value::Array(items) => {
            live.get(items.len()).is_none() && items.iter().zip(0..).all(|(item, index)| contains(&live[index], item))
        }
        scalar => live == scalar,
    }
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
    let app = s.find(&with(deployment(""), "metadata: {name: shop}"));
    assert_has(&s.reports(&workload, "Unknown", "HealthyConditionRule"), "[deployment]");
    s.report_pods(&app, Pods::Available);
    s.ready(&workload);
    s.edit(&workload, "spec: {source: {git: {ref: {tag: v2}}}}");
    s.sees(&app, IMAGE, "registry.example.com/shop:v2");
}

#[test]
fn delivery_promotes_only_what_staging_has_rolled_out() {
    let (s, _operator, deliverable) = apply("delivery");
    assert_has(
        &s.reports(&deliverable, "Unknown", "ConditionNotMet"),
        "could not find value on output [.status.observedGeneration]",
    );
    let staging = s.find(&with(deployment(""), "metadata: {name: shop-staging}"));
    s.report_pods(&staging, Pods::Available);
    s.ready(&deliverable);
    s.edit(&deliverable, "spec: {source: {image: shop:v2}}");
    assert_has(&s.reports(&deliverable, "Unknown", "ConditionNotMet"), "do not match: 2 != 1");
    let promoted = named_config_map("shop-promoted", "");
    s.sees(&promoted, "/data/image", "registry.example.com/shop:v1.0.0");
    s.report_pods(&staging, Pods::Available);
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
    for (channel, wanted) in [("release", "v1.0.0"), ("nightly", "n1"), ("nightly", "n2"), ("nightly", "n3")] {
        s.merge(&runnable, json!({ "spec": { "inputs": { "channel": channel, "revision": wanted } } }));
        crate::runs::complete_job(
            &s,
            &eventually(|| {
                jobs().into_iter().find(|job| revision(job) == wanted).ok_or(format!("no Job for {wanted}"))
            }),
        );
        s.sees(&runnable, "/status/outputs/revision", wanted);
    }
    s.ready(&runnable);
    becomes(
        || jobs().iter().map(revision).collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>(),
        ["n2", "n3", "v1.0.0"],
    );
}
