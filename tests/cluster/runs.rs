//! Each run is created exactly once.

use std::time::Duration;

use crate::scene::*;

/// A run template that stamps a Task, with more of that Task as YAML.
pub fn run_template(s: &Scene, more: &str) {
    let body = task("{metadata: {name: null, generateName: run-}, spec: {input: $(runnable.spec.inputs.value)$}}");
    s.template_of("ClusterRunTemplate", "run", with(body, more), "outputs: {result: .status.result}");
}

pub fn runnable(s: &Scene, name: &str, value: &str) -> Value {
    s.carto("Runnable", name, json!({ "runTemplateRef": { "name": s.named("run") }, "inputs": { "value": value } }))
}

fn tasks(s: &Scene) -> Vec<Value> {
    s.list("example.com/v1", "Task", &s.ns)
}

pub fn inputs(s: &Scene) -> Vec<String> {
    let mut inputs: Vec<_> = tasks(s).iter().map(|task| text(&task["spec"]["input"])).collect();
    inputs.sort();
    inputs
}

#[track_caller]
pub fn remain<const N: usize>(s: &Scene, expected: [&str; N]) {
    becomes(|| inputs(s), expected);
    s.rest();
    assert_eq!(inputs(s), expected);
}

#[track_caller]
pub fn unfinished(s: &Scene, value: &str) -> Value {
    eventually(|| {
        tasks(s)
            .into_iter()
            .find(|task| task["spec"]["input"] == value && task.get("status").is_none())
            .ok_or(format!("no run of {value}"))
    })
}

pub fn complete_job(s: &Scene, job: &Value) -> Value {
    let complete = "{startTime: '2030-01-01T00:00:00Z', completionTime: '2030-01-01T00:00:01Z', succeeded: 1,
        conditions: [{type: SuccessCriteriaMet, status: 'True'}, {type: Complete, status: 'True'}]}";
    s.set_status(job, yaml(complete))
}

#[track_caller]
pub fn finish(s: &Scene, value: &str, succeeded: &str) -> Value {
    s.set_status(
        &unfinished(s, value),
        json!({ "result": value, "conditions": [{ "type": "Succeeded", "status": succeeded }] }),
    )
}

#[track_caller]
pub fn run(s: &Scene, value: &str, succeeded: &str) -> Value {
    runnable(s, "job", value);
    finish(s, value, succeeded)
}

/// A chain in which a run's result goes into the ConfigMap `stamped`.
pub fn immutable_chain(s: &Scene, lifecycle: &str) {
    let metadata =
        if lifecycle.contains("lifecycle: mutable") { "{name: mutable}" } else { "{name: null, generateName: run-}" };
    let body = task(&format!("{{metadata: {metadata}, spec: {{input: $(workload.spec.image)$}}}}"));
    s.chain(&[
        s.template_of("ClusterImageTemplate", "test", body, &format!("{{imagePath: .status.result, {lifecycle}}}")),
        with(s.template(config_map("tested: $(image)$")), "images: [{name: tested, resource: test}]"),
    ]);
}

#[test]
fn a_kind_with_no_spec_or_a_filled_in_one_gets_one_copy_even_under_a_webhook() {
    let s = Scene::new();
    let _webhook = Webhook::start(&s.plane, &s.ns, |object, _| {
        object["metadata"]["annotations"]["nonce"] = number().to_string().into();
    });
    let operator = s.start(&[]);
    let owners = [("ConfigMap", "data: {a: b}".into()), ("Pod", format!("spec: {{{POD}}}"))].map(|(kind, content)| {
        let name = kind.to_lowercase();
        s.template_of(
            "ClusterRunTemplate",
            &name,
            object("v1", kind, &format!("{{metadata: {{name: null, generateName: {}-}}, {content}}}", "x".repeat(80))),
            "",
        );
        s.carto("Runnable", &name, json!({ "runTemplateRef": { "name": s.named(&name) } }))
    });
    for (owner, unused) in owners.iter().cycle().zip(0..6) {
        s.observed(&s.merge(owner, json!({ "spec": { "inputs": { "unused": unused } } })));
    }
    s.rest();
    let (_operator, mark) = s.restart(operator, "pods");
    assert_eq!(s.calls(mark, ""), NOTHING);
    assert_eq!([s.names("ConfigMap"), s.names("Pod")].concat().iter().map(String::len).collect::<Vec<_>>(), [63, 63]);
    s.set_status(&s.list("v1", "Pod", &s.ns)[0], json!({ "phase": "Succeeded" }));
    s.ready(&owners[1]);
}

#[test]
fn returning_to_old_inputs_runs_again_and_another_runnable_is_not_disturbed() {
    let (s, _operator) = Scene::running();
    run_template(&s, "");
    for value in &["a", "b", "a"] {
        run(&s, value, "True");
    }
    runnable(&s, "other", "a");
    remain(&s, ["a", "a", "a", "b"]);
}

#[test]
fn kills_at_random_moments_and_a_second_replica_cause_no_duplicate_and_no_gap() {
    let (s, mut rng) = (Scene::new(), fastrand::Rng::with_seed(1));
    run_template(&s, "");
    let mut operators = [s.start(&[]), s.start(&[])];
    let values: Vec<String> = (10..40).map(|number| format!("v{number}")).collect();
    for value in &values {
        runnable(&s, "job", value);
        std::thread::sleep(Duration::from_millis(rng.u64(..60)));
        for index in [0, 1].into_iter().filter(|_| rng.bool()) {
            operators[index].0.kill();
            operators[index] = s.start(&[]);
        }
        unfinished(&s, value);
    }
    s.rest();
    assert_eq!(inputs(&s), values);
}

#[test]
fn a_lost_reply_and_a_stale_cache_cause_no_duplicate() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    proxy.hold_watches("/tasks?");
    proxy.inject(Fault::LoseReply, "POST /tasks", 1);
    let _operator = s.start_as(&proxy.user, &[]);
    run_template(&s, "");
    s.observed(&runnable(&s, "job", "a"));
    assert_eq!(s.calls(s.began, "tasks")[..3], ["write", "refused", "get"]);
    s.observed(&runnable(&s, "job", "b"));
    proxy.heal();
    remain(&s, ["a", "b"]);
}

#[test]
fn a_replica_with_a_stale_owner_does_not_run_old_inputs_again() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    let _operators = [s.start_as(&proxy.user, &[]), s.start(&[])];
    run_template(&s, "");
    run(&s, "a", "True");
    s.rest();
    s.lag(&proxy, "runnables");
    run(&s, "b", "True");
    remain(&s, ["a", "b"]);
    s.heal(&proxy);
    remain(&s, ["a", "b"]);
}

#[test]
fn a_replica_with_a_stale_chain_deletes_nothing_that_the_other_has_stamped() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    let _operators = [s.start_as(&proxy.user, &[]), s.start(&[])];
    let first = s.template(task("spec: {input: mutable}"));
    s.chain(std::slice::from_ref(&first));
    s.ready(&s.workload("workload", ""));
    s.rest();
    s.lag(&proxy, "clustersupplychains");
    let run = task("{metadata: {name: null, generateName: run-}, spec: {input: run}}");
    s.chain(&[first, s.template_of("ClusterTemplate", "r1", run, "lifecycle: tekton")]);
    remain(&s, ["mutable", "run"]);
    assert!(s.requests(s.began).iter().all(|request| request.verb != "delete"));
}

#[test]
fn a_deleted_success_keeps_its_outputs_and_a_deleted_failure_is_retried() {
    let (s, operator) = Scene::running();
    run_template(&s, "");
    let owner = runnable(&s, "job", "a");
    s.delete(&unfinished(&s, "a"));
    s.delete(&finish(&s, "a", "True"));
    s.sees(&owner, "/status/outputs/result", "a");
    s.event(&owner, "Normal ResourceOutputChanged: Runnable [job] found a new output in [tasks.example.com/run-");
    s.rest();
    let (_operator, mark) = s.restart(operator, "tasks");
    assert_eq!((s.calls(mark, ""), inputs(&s)), (vec![], vec![]));
    s.ready(&owner);

    let failed = run(&s, "b", "False");
    s.reports(&owner, "False", "SucceededCondition");
    s.sees(&owner, "/status/outputs/result", "a");
    s.delete(&failed);
    finish(&s, "b", "True");
    s.sees(&owner, "/status/outputs/result", "b");
    s.annotate(&owner, "carto.run/rerun", "1");
    remain(&s, ["b", "b"]);
    s.annotate(&owner, "carto.run/rerun", Value::Null);
    remain(&s, ["b", "b"]);
}

#[test]
fn a_run_that_expired_or_vanished_unseen_is_reported_and_not_repeated() {
    let (s, operator) = Scene::running();
    run_template(&s, "");
    let owner = runnable(&s, "job", "a");
    s.observed(&owner);
    drop(operator);
    s.delete(&unfinished(&s, "a"));
    let _operator = s.start(&[]);
    assert_has(&s.reports(&owner, "Unknown", "RunVanished"), "carto.run/rerun");
    remain(&s, []);
    run_template(&s, "spec: {ttlSecondsAfterFinished: 0}");
    s.delete(&finish(&s, "a", "False"));
    s.reports(&owner, "False", "RunVanished");
    remain(&s, []);
    s.annotate(&owner, "carto.run/rerun", "please");
    remain(&s, ["a"]);
}

#[test]
fn a_selected_object_is_read_as_the_tenant_and_its_changes_start_runs() {
    let (s, _operator) = Scene::running();
    run_template(&s, "spec: {input: $(selected.data.value)$}");
    let selector = "selector: {resource: {apiVersion: v1, kind: ConfigMap}, matchingLabels: {pick: me}}";
    let owner = s.carto("Runnable", "job", with(json!({ "runTemplateRef": { "name": s.named("run") } }), selector));
    assert_has(&s.reports(&owner, "False", "TemplateStampFailure"), "no object has these labels");
    let pick = |name, data| s.apply(&with(s.here(&named_config_map(name, data)), "metadata: {labels: {pick: me}}"));
    pick("first", "value: a");
    unfinished(&s, "a");
    pick("first", "value: b");
    remain(&s, ["a", "b"]);
    pick("second", "value: c");
    assert_has(&s.reports(&owner, "False", "TemplateStampFailure"), "more than one");
    assert!(
        s.requests(s.began)
            .iter()
            .filter(|r| r.resource == "configmaps" && r.verb == "get")
            .all(|r| r.acting_as.ends_with(":default"))
    );
}

#[test]
fn a_runnables_failures_have_their_own_reasons() {
    let (s, _operator) = Scene::running();
    let owner = runnable(&s, "job", "a");
    s.reports(&owner, "False", "RunTemplateNotFound");
    run_template(&s, "metadata: {labels: {not a key: a}}");
    s.reports(&owner, "False", "StampedObjectRejectedByAPIServer");
    run_template(&s, "metadata: {name: fixed}");
    s.set_status(&unfinished(&s, "a"), yaml("conditions: [{type: Succeeded, status: 'True'}]"));
    assert_has(
        &s.reports(&owner, "False", "OutputPathNotSatisfied"),
        "[.status.result] from object [tasks.example.com/fixed]",
    );
    runnable(&s, "job", "b");
    assert_has(&s.reports(&owner, "False", "StampedObjectConflict"), "generateName");
    s.delete(&s.get("example.com/v1", "Task", &s.ns, "fixed"));
    remain(&s, ["b"]);
}

#[test]
fn a_chain_reads_the_latest_successful_run_even_after_it_is_gone() {
    let (s, operator) = Scene::running();
    immutable_chain(&s, "lifecycle: tekton");
    let workload = s.workload("workload", "image: a");
    s.reports(&workload, "Unknown", "MissingValueAtPath");
    let first = finish(&s, "a", "True");
    s.ready(&workload);
    s.workload("workload", "image: b");
    finish(&s, "b", "False");
    s.reports(&workload, "False", "HealthyConditionRule");
    s.delete(&first);
    s.rest();
    let (_operator, mark) = s.restart(operator, "configmaps");
    assert_eq!(s.calls(mark, ""), NOTHING);
    s.delete(&s.find(&config_map("")));
    s.holds("tested: a");
    remain(&s, ["b"]);
}

#[test]
fn switching_between_mutable_and_immutable_leaves_no_orphan() {
    let (s, _operator) = Scene::running();
    immutable_chain(&s, "lifecycle: mutable");
    let workload = s.workload("workload", "image: a");
    let mutable = unfinished(&s, "a");
    s.observed(&workload);
    immutable_chain(&s, "lifecycle: immutable");
    becomes(|| s.fresh(&mutable), Value::Null);
    s.workload("workload", "image: b");
    remain(&s, ["a", "b"]);
    immutable_chain(&s, "lifecycle: mutable");
    remain(&s, ["b"]);
    s.find(&mutable);
}
