//! The type checker, where the operator, a rollout, `lint` and `diff` use it.

use crate::scene::*;

const ALWAYS: &str = "healthRule: {alwaysHealthy: {}}";

fn misspelt() -> Value {
    serde_json::from_str(&deployment("app:1").to_string().replace("resources", "resouces")).unwrap()
}

fn on_file(s: &Scene, line: &str, objects: &[Value]) -> Ran {
    let file = s.plane.folder().join(format!("{}.json", number()));
    let bare = objects.iter().map(|object| with(object.clone(), "{status: null, metadata: {managedFields: null}}"));
    std::fs::write(&file, format!("{:#}", Value::from_iter(bare))).unwrap();
    s.cli(&Vec::from_iter(line.split(' ').chain(["-f", file.to_str().unwrap()])))
}

#[test]
fn a_finding_is_reported_and_stops_no_owner_and_follows_the_crd() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    let chain = s.chain(&[
        inline("app", misspelt(), ALWAYS),
        inline("db", object("example.com/v1", "Gadget", "spec: {size: 1}"), ALWAYS),
    ]);
    let expected = "resource [app]: spec.template.spec.containers[0]: \
        a Deployment has no field [resouces]: did you mean [resources]?";
    assert_eq!(s.condition(&chain, "Checked", "False", "TypeError"), expected);
    s.ready(&chain);
    becomes(|| s.kubectl("get events -n default --field-selector=reason=TypeError -o name").lines().count(), 1);

    s.install_crds(&[typed_crd("Gadget", &[("v1", "{size: {type: string}}")])]);
    becomes(|| s.condition(&chain, "Checked", "False", "TypeError").contains("spec.size needs a string"), true);
    assert_has(&on_file(&s, "lint --cluster", std::slice::from_ref(&chain)).stdout, "spec.size needs a string");
    assert!(!on_file(&s, "lint", std::slice::from_ref(&chain)).stdout.contains("spec.size"));
    s.install_crds(&[typed_crd("Gadget", &[("v1", "{size: {type: integer}}")])]);
    becomes(|| s.condition(&chain, "Checked", "False", "TypeError"), expected);

    let workload = s.given("");
    s.ready(&workload);
    s.sees(&workload, "/status/resources/0/droppedFields", json!(["spec.template.spec.containers[0].resouces"]));
}

#[test]
fn a_chain_of_before_the_checker_has_the_condition_only_with_a_finding_and_lint_only_warns() {
    let (s, _operator) = Scene::running();
    let chain = s.chain(&[s.template(deployment("app:1"))]);
    s.ready(&chain);
    let types = || Vec::from_iter(summary(&s.fresh(&chain)["status"]["conditions"]).into_iter().skip(2));
    assert_eq!(types(), NOTHING);
    let template = s.carto("ClusterTemplate", "r0", json!({ "template": misspelt() }));
    becomes(types, ["Checked=False/TypeError"]);
    let files = [chain.clone(), template];
    assert_eq!(["lint", "lint --strict"].map(|line| on_file(&s, line, &files).code), [0, 1]);
    s.template(deployment("app:1"));
    becomes(types, NOTHING);
}

#[test]
fn only_a_new_finding_fails_diff_and_halts_a_rollout_which_resume_lets_go_on() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    let edit = |body: Value| s.chain_with(&[inline("app", body, ALWAYS)], "rollout: {quietPeriod: 200ms}");
    let chain = edit(deployment("app:1"));
    s.ready(&s.workload("workload", ""));
    let mut wrong = chain.clone();
    wrong["spec"]["resources"][0]["object"] = misspelt();
    let diff = on_file(&s, "diff", std::slice::from_ref(&wrong));
    assert!(diff.code == 2 && diff.stdout.contains("a new finding"), "{diff}");

    let mark = s.rest();
    edit(misspelt());
    assert_has(&s.condition(&chain, "RolledOut", "False", "Halted"), "resouces");
    assert_eq!(s.calls(mark, "deployments"), NOTHING);
    assert_eq!(s.cli(&["rollout", "resume", &s.named("chain")]).code, 0);
    s.sees(&chain, "/status/rollout/phase", "Complete");

    let diff = on_file(&s, "diff", &[wrong]);
    assert!(diff.code == 0 && diff.stdout.contains("an old finding"), "{diff}");
    edit(with(misspelt(), "spec: {replicas: 2}"));
    s.sees(&deployment(""), "/spec/replicas", 2);
}
