//! After a disturbance: at most the write that is needed, and then no request at all.

use std::time::{Duration, Instant};

use crate::scene::*;

pub fn mirror_and_inject(object: &mut Value) {
    let Some(Value::Array(containers)) = object.pointer_mut("/spec/template/spec/containers") else { return };
    for container in containers.iter_mut() {
        container["image"] = format!("mirror/{}", text(&container["image"]).trim_start_matches("mirror/")).into();
    }
    if containers.len() == 1 {
        containers.push(json!({ "name": "sidecar", "image": "mirror/proxy" }));
    }
    object["metadata"]["labels"]["injected"] = "yes".into();
}

pub fn add_nonce(object: &mut Value) {
    object["spec"]["template"]["metadata"]["annotations"]["nonce"] = number().to_string().into();
}

fn settles_under(mutate: fn(&mut Value, &Value)) {
    let s = Scene::new();
    let (_webhook, operator) = (Webhook::start(&s.plane, &s.ns, mutate), s.start(&[]));
    let workload = s.stamp(&[deployment("app:1")]);
    let (live, mark) = (s.find(&deployment("")), s.plane.mark());
    s.poke(&workload);
    s.annotate(&live, "example.com/foreign", "yes");
    let (_operator, _) = s.restart(operator, "deployments");
    assert_eq!(s.calls(mark, "deployments"), NOTHING);
    s.edit(&live, "spec: {replicas: 7}");
    s.sees(&live, "/spec/replicas", 1);
    s.template(deployment("app:2"));
    becomes(|| text(s.fresh(&live).pointer(IMAGE).unwrap()).ends_with("app:2"), true);
    s.rest();
    // An edit asks what becomes of the defaults, and once more about what the webhook added.
    let calls = s.calls(mark, "deployments").join(" ").replace("dry-run dry-run", "dry-run");
    assert_eq!(calls, "dry-run write dry-run write");
}

#[test]
fn under_a_webhook_that_adds_and_rewrites_fields() {
    settles_under(|object, _| mirror_and_inject(object));
}

#[test]
fn under_a_webhook_with_a_new_value_on_every_call() {
    settles_under(|object, _| add_nonce(object));
}

#[test]
fn under_a_webhook_that_acts_only_on_create() {
    settles_under(|object, request| {
        if request["operation"] == "CREATE" {
            mirror_and_inject(object);
        }
    });
}

#[test]
fn under_a_webhook_that_skips_dry_runs() {
    settles_under(|object, request| {
        if request["dryRun"] != true {
            mirror_and_inject(object);
        }
    });
}

#[test]
fn a_nonce_in_a_field_that_we_own_is_no_reason_to_write() {
    let s = Scene::new();
    let _webhook = Webhook::start(&s.plane, &s.ns, |object, _| object["data"]["a"] = number().to_string().into());
    let operator = s.start(&[]);
    let workload = s.stamp(&[config_map("a: b")]);
    let (_operator, mark) = s.restart_without_status(operator, &workload);
    assert_eq!(s.calls(mark, "configmaps"), ["dry-run", "dry-run"]);
}

#[test]
fn a_webhook_that_is_down_is_named_and_outlasted() {
    let s = Scene::new();
    let (webhook, _operator) = (Webhook::start(&s.plane, &s.ns, |_, _| {}), s.start(&[]));
    let workload = s.stamp(&[config_map("a: b")]);
    webhook.set_down(true);
    let mark = s.plane.mark();
    s.template(config_map("a: c"));
    assert_has(&s.reports(&workload, "False", "TemplateRejectedByAPIServer"), "mutate.example.com");
    webhook.set_down(false);
    s.ready(&workload);
    s.rest();
    assert_eq!((s.writes(mark, "configmaps"), s.warnings(&workload).len()), (1, 1));
}

#[test]
fn defaults_and_normal_forms_are_not_drift_and_a_restart_is_silent() {
    let (s, operator) = Scene::running();
    let pod = format!("spec: {{{POD}, restartPolicy: Never}}");
    let bodies = [
        config_map("a: b"),
        deployment("app:1"),
        with(
            deployment("app:1"),
            "{kind: StatefulSet, spec: {volumeClaimTemplates: [{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}}",
        ),
        object("v1", "Service", "spec: {ports: [{port: 80}]}"),
        object("v1", "Service", "{metadata: {name: node}, spec: {type: NodePort, ports: [{port: 80}]}}"),
        object("batch/v1", "Job", &format!("spec: {{template: {{{pod}}}}}")),
        object("v1", "Pod", &pod),
        object("v1", "ServiceAccount", ""),
        object("v1", "Secret", "stringData: {a: b}"),
    ];
    let workload = s.stamp(&bodies);
    let mark = s.plane.mark();
    for body in &bodies {
        s.annotate(&s.find(body), "example.com/foreign", "yes");
    }
    s.rest();
    let (operator, _) = s.restart(operator, "secrets");
    assert_eq!(s.calls(mark, ""), NOTHING);

    let (operator, mark) = s.restart_without_status(operator, &workload);
    // On a busy machine, starting the informers of eight kinds makes a reconcile slow.
    let statuses = 1 + operator.0.log().matches("recorded the progress").count();
    let writes = [s.writes(mark, "workloads/status"), s.writes(mark, "")];
    assert_eq!(writes, [statuses; 2], "with nothing remembered, only the status is written");

    drop(operator);
    s.edit(&s.find(&bodies[0]), "data: {a: edited}");
    s.edit(&s.find(&bodies[8]), "stringData: {a: edited}");
    let _operator = s.start(&[]);
    s.holds("a: b");
    s.sees(&bodies[8], "/data/a", "Yg==");
}

#[test]
fn another_controllers_status_and_annotations_cost_no_request() {
    let (s, _operator) = Scene::running();
    s.stamp(&[task("spec: {a: 1}")]);
    let (live, mark) = (s.find(&task("")), s.plane.mark());
    for beat in 0..30 {
        s.set_status(&live, json!({ "beat": beat }));
        s.annotate(&live, "example.com/beat", beat.to_string());
    }
    s.rest();
    assert_eq!(s.calls(mark, ""), NOTHING);
}

#[test]
fn a_fight_backs_off_names_the_field_and_the_manager_and_ends() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[config_map("contested: ours")]);
    let (live, mark, began) = (s.find(&config_map("")), s.plane.mark(), Instant::now());
    while began.elapsed() < Duration::from_secs(5) {
        s.edit(&live, "data: {contested: theirs}");
        std::thread::sleep(Duration::from_millis(30));
    }
    let calls = s.calls(mark, "configmaps").len();
    assert!(calls <= 16, "{calls} requests");
    let culprit = "manager [someone] changed [/data/contested]";
    assert_has(&s.reports(&workload, "False", "StampedObjectContested"), culprit);
    assert_has(&s.event(&workload, "Warning StampedObjectContested"), culprit);
    s.holds("contested: ours");
    s.ready(&workload);
}

#[test]
fn an_ignored_path_is_set_at_creation_and_then_neither_reset_nor_removed() {
    let (s, _operator) = Scene::running();
    let body = |image, replicas| {
        with(
            deployment(image),
            &format!(
                "{{metadata: {{annotations: {{carto.run/ignore-paths: /spec/replicas}}}}, spec: {{replicas: {replicas}}}}}"
            ),
        )
    };
    s.stamp(&[body("app:1", "2")]);
    let live = s.find(&deployment(""));
    s.template(body("app:2", "null"));
    s.sees(&live, IMAGE, "app:2");
    s.sees(&live, "/spec/replicas", 2);
    let mark = s.rest();
    s.edit(&live, "spec: {replicas: 9}");
    s.template(body("app:2", "5"));
    s.rest();
    assert_eq!(s.calls(mark, ""), NOTHING);
    s.template(body("app:3", "5"));
    s.sees(&live, IMAGE, "app:3");
    assert_eq!(s.fresh(&live)["spec"]["replicas"], 9);
}

#[test]
fn drift_can_be_reported_once_and_left() {
    let (s, operator) = Scene::running();
    let body = |data| with(config_map(data), "metadata: {annotations: {carto.run/drift: warn}}");
    let workload = s.stamp(&[body("knob: a")]);
    let live = s.edit(&s.find(&config_map("")), "data: {knob: edited}");
    assert_has(&s.event(&workload, "Warning StampedObjectDrifted"), "manager [someone] changed [/data/knob]");
    s.rest();
    let (_operator, mark) = s.restart(operator, "configmaps");
    assert_eq!((s.calls(mark, ""), s.fresh(&live)), (vec![], live.clone()));
    s.edit(&live, "data: {knob: again}");
    becomes(|| s.warnings(&workload).len(), 2);
    s.template(body("knob: b"));
    s.holds("knob: b");
}

#[test]
fn a_paused_owner_says_so_and_writes_nothing() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[config_map("a: b")]);
    s.annotate(&workload, "carto.run/paused", "true");
    assert_has(&s.reports(&workload, "Unknown", "Paused"), "carto.run/paused");
    let mark = s.rest();
    s.template(config_map("a: c"));
    s.edit(&workload, "spec: {image: app}");
    s.delete(&s.find(&config_map("")));
    s.rest();
    assert_eq!(s.calls(mark, ""), NOTHING);
    s.annotate(&workload, "carto.run/paused", Value::Null);
    s.holds("a: c");
}

#[test]
fn copying_the_whole_workload_into_an_output_feeds_no_loop() {
    let (s, _operator) = Scene::running();
    s.chain(&[s.template_of("ClusterConfigTemplate", "r0", task("spec: $(workload)$"), "configPath: .spec")]);
    s.ready(&s.workload("workload", ""));
    s.rest();
    assert_eq!((s.calls(s.began, "tasks"), s.calls(s.began, "workloads/status")), (vec!["write"], vec!["write"]));
}
