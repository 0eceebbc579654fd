//! `examples/web-service`, with only the rights of `examples/tenant.yaml`.

use crate::runs::complete_job;
use crate::scene::*;

const FOLDER: &str = "examples/web-service";

/// Completes the one Job that is unfinished, once it is for this task.
pub fn finish(s: &Scene, task: &str) {
    s.rest();
    let mut unfinished = s.list("batch/v1", "Job", &s.ns);
    unfinished.retain(|job| job["status"]["succeeded"].is_null());
    assert_eq!(
        Vec::from_iter(unfinished.iter().map(|job| &job["spec"]["template"]["spec"]["containers"][0]["name"])),
        [task]
    );
    complete_job(s, &unfinished[0]);
}

fn images(s: &Scene) -> Vec<String> {
    s.rest();
    s.list("apps/v1", "Deployment", &s.ns)
        .iter()
        .map(|it| text(it.pointer(IMAGE).unwrap()).rsplit(':').take(1).collect())
        .collect()
}

#[test]
fn a_release_is_tested_and_migrated_before_it_reaches_any_region() {
    let s = Scene::private();
    s.delete(&s.bind(&s.ns, "default", "cluster-admin"));
    assert!(s.plane.kubectl(&["apply", "-n", &s.ns, "-f", "examples/tenant.yaml", "-f", FOLDER]).status.success());
    let (operator, workload) = (s.start(&[]), s.get(CARTO, "Workload", &s.ns, "checkout"));
    s.sees(&workload, "/status/outputs/url", "https://checkout.shop.example.com");
    for (before, release) in [(vec![], "1.0.0"), (vec!["1.0.0"; 2], "1.1.0")] {
        s.observed(
            &s.edit(&workload, &format!("spec: {{source: {{image: 'registry.example.com/checkout:{release}'}}}}")),
        );
        finish(&s, "test");
        assert_eq!(images(&s), before);
        finish(&s, "migrate");
        assert_eq!(images(&s), [release; 2]);
        assert_has(&s.reports(&workload, "Unknown", "HealthyConditionRule"), "object [deployments.apps/checkout-eu]");
        for live in s.list("apps/v1", "Deployment", &s.ns) {
            s.report_pods(&live, Pods::Available);
        }
        s.ready(&workload);
    }
    let kubeconfig = format!("--kubeconfig={}", s.plane.new_user().kubeconfig.display());
    let tree = platen(&repository(""), &["tree", "checkout", "-n", &s.ns, &kubeconfig]).stdout;
    for part in &["url: https://checkout.shop.example.com", "deployments.apps/checkout-us, for [us]"] {
        assert_has(&tree, part);
    }
    s.rest();
    let (_operator, mark) = s.restart(operator, "deployments");
    assert_eq!(s.calls(mark, ""), ["get"], "the settings");

    let mut edited = manifests(&repository(FOLDER)).pop().unwrap();
    edited["spec"] = with(s.fresh(&workload)["spec"].take(), "params: [{name: regions, value: [eu, ap]}]");
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    std::fs::write(file.path(), edited.to_string()).unwrap();
    let predicted = crate::cli_cluster::predict(&s, &["-f", file.path().to_str().unwrap()]).unwrap();
    let mark = s.rest();
    s.merge(&workload, json!({ "spec": edited["spec"] }));
    s.sees(&workload, "/status/outputs/url", format!("http://checkout.{}.svc", s.ns));
    s.rest();
    assert_eq!((predicted.len(), crate::cli_cluster::written(&s, mark)), (3, predicted));
}

#[test]
fn it_lints_renders_and_passes_its_template_tests() {
    let run = |args: &[&str]| platen(&repository(""), args);
    assert_has(&run(&["lint", "-f", FOLDER]).stdout, "0 errors, 0 warnings");
    assert_has(&run(&["test", &format!("{FOLDER}/tests")]).to_string(), "4 passed, 0 failed");
    let kinds = Vec::from_iter(documents(&run(&["render", "-f", FOLDER]).stdout).iter().map(|it| text(&it["kind"])));
    assert_eq!(kinds, ["ConfigMap", "Job", "Job", "Deployment", "Deployment", "Service", "Ingress"]);
    let evaluated =
        run(&["eval", "-f", FOLDER, "[workload.metadata.name, params.replicas, reads.settings.data.domain]"]);
    assert_eq!(yaml(&evaluated.stdout), json!(["checkout", 2, "shop.example.com"]));
}
