//! The examples for Flux, Tekton, kpack and Helm, with their own accounts' rights.
//!
//! Those controllers do not run here. The tests report statuses in the form that each documents.

use crate::scene::*;

const ARCHIVES: &str = "http://source-controller.flux-system.svc.cluster.local./gitrepository/team/shop";

/// Applies an example in the namespace `team`, with CRDs for its kinds that take any fields.
fn apply(example: &str, kinds: &[(&str, &str, &str)]) -> (Scene, Operator) {
    let mut s = Scene::private();
    let mut crds = Vec::new();
    for (api_version, kind, plural) in kinds {
        let (group, version) = api_version.split_once('/').unwrap();
        let names =
            format!("{{metadata: {{name: {plural}.{group}}}, spec: {{group: {group}, names: {{plural: {plural}}}}}}}");
        let mut crd = with(open_crd(kind), &names);
        crd["spec"]["versions"] = json!([with(crd["spec"]["versions"][0].take(), &format!("name: {version}"))]);
        crds.push(crd);
    }
    s.install_crds(&crds);
    s.ns = "team".into();
    s.kubectl("create namespace team");
    s.kubectl(&format!("apply -n team -f examples/{example}"));
    let operator = s.start_unscoped(&s.user, &[]);
    (s, operator)
}

fn find(s: &Scene, api_version: &str, kind: &str, name: &str) -> Value {
    s.find(&json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name } }))
}

/// Reports one condition on the object's current generation, with more of the status as YAML.
fn report(s: &Scene, object: &Value, condition: &str, more: &str) {
    let generation = &s.fresh(object)["metadata"]["generation"];
    s.set_status(object, with(json!({ "observedGeneration": generation, "conditions": [yaml(condition)] }), more));
}

/// Has Flux find a commit, and returns the PipelineRun that tests it.
fn push(s: &Scene, commit: &str) -> Value {
    let artifact = format!("artifact: {{url: '{ARCHIVES}/{commit}.tar.gz', revision: 'main@sha1:{commit}'}}");
    let source = find(s, "source.toolkit.fluxcd.io/v1", "GitRepository", "shop");
    report(s, &source, "{type: Ready, status: 'True', reason: Succeeded}", &artifact);
    eventually(|| {
        let mut runs = s.list("tekton.dev/v1", "PipelineRun", &s.ns).into_iter();
        runs.find(|run| text(&run["spec"]["params"][1]["value"]).ends_with(commit)).ok_or(format!("no run of {commit}"))
    })
}

#[test]
fn a_commit_that_passes_its_tests_is_deployed_and_one_that_fails_is_not_built() {
    let kinds = [
        ("source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories"),
        ("tekton.dev/v1", "Pipeline", "pipelines"),
        ("tekton.dev/v1", "PipelineRun", "pipelineruns"),
        ("kpack.io/v1alpha2", "Image", "images"),
    ];
    let (s, _operator) = apply("flux-tekton-kpack", &kinds);
    let workload = find(&s, CARTO, "Workload", "shop");
    s.set_status(&push(&s, "0a1b"), yaml("conditions: [{type: Succeeded, status: 'True', reason: Succeeded}]"));
    let image = find(&s, "kpack.io/v1alpha2", "Image", "shop");
    let built = "registry.example.com/apps/team/shop@sha256:4e5f";
    report(&s, &image, "{type: Ready, status: 'True'}", &format!("latestImage: '{built}'"));
    let app = find(&s, "apps/v1", "Deployment", "shop");
    s.sees(&app, IMAGE, built);
    s.report_pods(&app, Pods::Available);
    s.ready(&workload);

    s.set_status(&push(&s, "2c3d"), yaml("conditions: [{type: Succeeded, status: 'False', reason: Failed}]"));
    assert_has(&s.reports(&workload, "False", "HealthyConditionRule"), "[tests]");
    s.rest();
    s.sees(&image, "/spec/source/blob/url", format!("{ARCHIVES}/0a1b.tar.gz"));
    s.sees(&workload, "/status/outputs", json!({ "commit": "main@sha1:0a1b", "image": built }));
}

#[test]
fn workloads_share_a_helm_repository_and_are_as_healthy_as_their_releases() {
    let kinds = [
        ("source.toolkit.fluxcd.io/v1", "HelmRepository", "helmrepositories"),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases"),
    ];
    let (s, _operator) = apply("helm-release", &kinds);
    let catalog = find(&s, CARTO, "Workload", "catalog");
    let example = manifests(&repository("examples/helm-release/workload.yaml")).remove(0);
    let search = s.apply(&s.here(&with(example, "metadata: {name: search}")));
    let charts = find(&s, "source.toolkit.fluxcd.io/v1", "HelmRepository", "platform-charts");
    report(&s, &charts, "{type: Ready, status: 'True', reason: Succeeded}", "{}");
    let release = |name| find(&s, "helm.toolkit.fluxcd.io/v2", "HelmRelease", name);
    report(&s, &release("catalog"), "{type: Ready, status: 'True', reason: InstallSucceeded}", "{}");
    report(&s, &release("search"), "{type: Ready, status: 'False', reason: InstallFailed, message: timed out}", "{}");
    s.ready(&catalog);
    assert_has(&s.reports(&search, "False", "HealthyConditionRule"), "timed out");
    assert_eq!(s.fresh(&charts)["metadata"]["ownerReferences"].as_array().unwrap().len(), 2);
}
