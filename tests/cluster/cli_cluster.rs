//! `platen diff` and `platen tree`.

use crate::runs::{finish, immutable_chain, run_template};
use crate::scene::*;

/// Runs a command as a user of its own, and shows that it wrote nothing.
fn command(s: &Scene, args: &[&str]) -> Ran {
    let (user, mark) = (s.plane.new_user(), s.plane.mark());
    let ran =
        platen(&repository(""), &[args, &["-n", &s.ns, "--kubeconfig", user.kubeconfig.to_str().unwrap()]].concat());
    assert!(!s.plane.requests(&user, mark).iter().any(Request::is_write));
    ran
}

/// The output without what differs from run to run.
fn stable(s: &Scene, ran: Ran) -> String {
    let text = ran.to_string().replace(&s.ns, "team");
    regex::Regex::new("[0-9a-f-]{36}|[0-9a-f]{32}|[0-9a-f]{10}").unwrap().replace_all(&text, "ID").into()
}

fn diff(s: &Scene, objects: &[Value], more: &[&str]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({ "kind": "List", "items": objects }).to_string()).unwrap();
    command(s, &[&["diff", "-f", file.path().to_str().unwrap()], more].concat())
}

fn template(s: &Scene, kind: &str, name: &str, body: Value) -> Value {
    json!({ "apiVersion": CARTO, "kind": kind, "metadata": { "name": s.named(name) }, "spec": { "template": body } })
}

/// The changes that `diff` predicts, in order.
pub fn forecast(s: &Scene, args: &[&str]) -> Result<Vec<Value>, String> {
    let ran = command(s, &[&["diff", "-o", "json"], args].concat());
    let data: Value = serde_json::from_str(&ran.stdout).ok().filter(|_| ran.code < 2).ok_or(ran.to_string())?;
    let changes = data["owners"].as_array().unwrap().iter().flat_map(|owner| owner["changes"].as_array().unwrap());
    Ok(changes.cloned().collect())
}

/// The resource of each of them.
pub fn predict(s: &Scene, args: &[&str]) -> Result<Vec<String>, String> {
    let resource = |change: &Value| text(&change["object"]["resource"]).split('.').next().unwrap().into();
    Ok(forecast(s, args)?.iter().map(resource).collect())
}

/// The resource of each write to a stamped object, in order.
pub fn written(s: &Scene, since: Mark) -> Vec<String> {
    let as_the_tenant =
        s.requests(since).into_iter().filter(|request| request.is_write() && request.acting_as.ends_with(":default"));
    as_the_tenant.map(|request| request.resource).collect()
}

#[test]
fn diff_shows_what_a_webhook_would_make_of_an_edit_for_every_owner() {
    let s = Scene::new();
    let _webhook = Webhook::start(&s.plane, &s.ns, |object, _| {
        object["data"]["knob"] = text(&object["data"]["knob"]).to_uppercase().into();
    });
    let _operator = s.start(&[]);
    let edit = |data| [template(&s, "ClusterTemplate", "r0", named_config_map(OWN_NAME, data))];
    s.stamp(&[named_config_map(OWN_NAME, "knob: old")]);
    s.ready(&s.workload("second", ""));
    assert_eq!((diff(&s, &edit("knob: OLD"), &[]).code, command(&s, &["diff"]).code), (0, 0));
    insta::assert_snapshot!(stable(&s, diff(&s, &edit("knob: new"), &[])));
    let refused = diff(&s, &edit("knob: old, count: 3"), &[]);
    assert!(refused.code == 2 && refused.stdout.contains(".data.count: expected string"), "{refused}");
}

#[test]
fn diff_masks_secrets_and_predicts_deletions_and_the_reruns_of_a_stamped_runnable() {
    let (s, _operator) = Scene::running();
    run_template(&s, "");
    let secret = |value| object("v1", "Secret", &format!("stringData: {{password: {value}, user: correct-horse}}"));
    let runnable = |value| {
        object(
            CARTO,
            "Runnable",
            &format!("spec: {{runTemplateRef: {{name: {}}}, inputs: {{value: {value}}}}}", s.named("run")),
        )
    };
    s.stamp(&[secret("correct-horse"), runnable("a"), config_map("a: b")]);
    let edits = [
        template(&s, "ClusterTemplate", "r0", secret("battery-staple")),
        template(&s, "ClusterTemplate", "r1", runnable("b")),
        template(&s, "ClusterTemplate", "r2", named_config_map("renamed", "a: b")),
    ];
    insta::assert_snapshot!(stable(&s, diff(&s, &edits, &[])));
    let mark = s.plane.mark();
    for edit in &edits {
        s.apply(edit);
    }
    becomes(|| written(&s, mark).len(), 5);
    s.rest();
    let mut happened = written(&s, mark);
    happened.sort();
    assert_eq!(happened, ["configmaps", "configmaps", "runnables", "secrets", "tasks"]);
}

#[test]
fn diff_with_no_files_is_the_preflight_and_follows_an_edited_workload() {
    let (s, operator) = Scene::running();
    let workload = s.stamp(&[config_map("account: '[$(workload.spec.serviceAccountName)$]'")]);
    drop(operator);
    let edited = object(CARTO, "Workload", "{metadata: {name: workload}, spec: {serviceAccountName: default}}");
    assert_has(&diff(&s, &[edited], &["--as-self"]).stdout, "+  account: '[default]'");
    s.set_status(&workload, Value::Null);
    assert_eq!(predict(&s, &[]).unwrap(), NOTHING);
    s.edit(&s.find(&config_map("")), "data: {account: edited}");
    assert_eq!(predict(&s, &[]).unwrap(), ["configmaps"]);
}

#[test]
fn tree_starts_with_what_blocks_and_watch_follows_it() {
    let (s, _operator) = Scene::running();
    immutable_chain(&s, "lifecycle: tekton");
    let workload = s.workload("workload", "image: a");
    finish(&s, "a", "True");
    s.ready(&workload);
    let args = ["tree", "wld/workload", "--watch", "-n", &s.ns, "--kubeconfig", s.user.kubeconfig.to_str().unwrap()];
    let watcher = Process::spawn(BINARY.as_ref(), &args, &s.plane.folder().join(&s.ns), None);
    becomes(|| watcher.log().contains("image: a"), true);
    s.workload("workload", "image: b");
    finish(&s, "b", "False");
    becomes(|| watcher.log().contains("✗ run"), true);
    s.reports(&workload, "False", "HealthyConditionRule");
    insta::assert_snapshot!(stable(&s, command(&s, &["tree", "workload"])));
    insta::assert_snapshot!(stable(&s, command(&s, &["tree", "Workloads.carto.run/workload", "-o", "mermaid"])));
    assert_has(&command(&s, &["tree", "delivarable/a"]).stderr, "did you mean [deliverable]?");
}

#[test]
fn tree_says_which_terms_failed_or_tied() {
    let (s, _operator) = Scene::running();
    let deliverable = s.carto("Deliverable", "app", json!({}));
    let delivery = |name, terms| {
        s.carto("ClusterDelivery", name, with(json!({ "selector": { "scene": s.ns }, "resources": [] }), terms))
    };
    delivery("first", "selectorMatchFields: [{key: spec.source, operator: Exists}]");
    delivery("second", "selectorMatchFields: [{key: spec.source.image, operator: In, values: [a]}]");
    s.reports(&deliverable, "False", "DeliveryNotFound");
    assert_has(&command(&s, &["tree", "deliverable/app"]).stdout, "✗ field spec.source exists (it is not set)");
    s.edit(&deliverable, "spec: {source: {image: a}}");
    s.reports(&deliverable, "False", "MultipleDeliveryMatches");
    insta::assert_snapshot!(stable(&s, command(&s, &["tree", "deliverable/app"])));
}
