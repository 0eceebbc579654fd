//! Runs are pruned by each tenant's policy.

use crate::runs::*;
use crate::scene::*;

#[test]
fn by_count_sparing_what_is_protected_with_an_event_and_the_rule_for_each() {
    let (s, operator) = Scene::running();
    run_template(&s, "");
    let owner = s.edit(&runnable(&s, "job", "a"), "spec: {retentionPolicy: {maxSuccessfulRuns: 2, maxFailedRuns: 1}}");
    s.annotate(&finish(&s, "a", "True"), "carto.run/keep", "true");
    s.observed(&runnable(&s, "job", "unfinished"));
    let runs = ["b", "c", "d", "e", "f", "g"].into_iter().zip(["True", "False"].into_iter().cycle());
    for (value, succeeded) in runs {
        run(&s, value, succeeded);
    }
    remain(&s, ["a", "d", "f", "g", "unfinished"]);
    assert_eq!(
        s.events(&owner).iter().filter(|event| event.contains("StampedObjectRemoved: Deleted object [tasks")).count(),
        3
    );
    assert_has(&operator.0.log(), "at most 1 failed runs are kept, by the Runnable's retentionPolicy.maxFailedRuns");
    assert!(
        s.requests(s.began)
            .iter()
            .filter(|request| request.verb == "delete")
            .all(|request| request.acting_as.ends_with(":default"))
    );
}

#[test]
fn tenants_set_limits_at_run_time_and_a_bad_value_prunes_nothing() {
    let (s, operator) = Scene::running();
    immutable_chain(&s, "lifecycle: tekton, retentionPolicy: {maxSuccessfulRuns: 4}");
    let workload = s.workload("workload", "image: a");
    for value in ["a", "b", "c", "d", "e"] {
        s.workload("workload", &format!("image: {value}"));
        finish(&s, value, "True");
    }
    remain(&s, ["b", "c", "d", "e"]);
    let (namespace, limit) = (s.get("v1", "Namespace", "", &s.ns), "carto.run/max-successful-runs");
    s.annotate(&namespace, limit, "3");
    remain(&s, ["c", "d", "e"]);
    s.annotate(&workload, limit, "a few");
    assert_has(&s.event(&workload, "Warning RunsNotPruned"), "max-successful-runs of Workload [workload] is [a few]");
    s.annotate(&namespace, limit, "1");
    remain(&s, ["c", "d", "e"]);
    let (_operator, mark) = s.restart(operator, "namespaces");
    assert_eq!(s.calls(mark, ""), NOTHING);
    assert_eq!(
        s.requests(mark).iter().filter(|request| request.resource == "namespaces").count(),
        2,
        "one list and one watch"
    );
    s.annotate(&workload, limit, "2");
    remain(&s, ["d", "e"]);
}

#[test]
fn a_run_expires_when_it_is_due_with_no_request_before() {
    let (s, _operator) = Scene::running();
    run_template(&s, "metadata: {labels: {channel: $(runnable.spec.inputs.value)$}}");
    let owner = runnable(&s, "job", "release");
    for value in &["release", "nightly", "next"] {
        run(&s, value, "True");
    }
    s.rest();
    let nightly =
        s.list("example.com/v1", "Task", &s.ns).into_iter().find(|task| task["spec"]["input"] == "nightly").unwrap();
    let created: jiff::Timestamp = text(&nightly["metadata"]["creationTimestamp"]).parse().unwrap();
    let age = jiff::Timestamp::now().as_second() - created.as_second() + 4;
    let mark = s.plane.mark();
    s.edit(&owner, &format!("spec: {{retentionPolicy: {{maxAge: 30d, rules: [{{selector: {{matchLabels: {{channel: nightly}}}}, maxAge: {age}s}}]}}}}"));
    becomes(|| inputs(&s), ["next", "release"]);
    assert!(jiff::Timestamp::now().as_second() >= created.as_second() + age, "it went early");
    s.rest();
    assert_eq!(s.calls(mark, ""), ["write"; 4], "the status, then the deletion, its event and the inventory");
}

#[test]
fn runs_of_a_kind_without_a_status_do_not_pile_up_and_go_in_exact_order() {
    let (s, _operator) = Scene::running();
    let body = with(config_map("value: $(runnable.spec.inputs.value)$"), "metadata: {name: null, generateName: run-}");
    s.template_of("ClusterRunTemplate", "run", body, "");
    let values: Vec<String> = (10..24).map(|number| format!("v{number}")).collect();
    for value in &values {
        s.observed(&runnable(&s, "job", value));
    }
    s.rest();
    let mut left: Vec<_> = s.list("v1", "ConfigMap", &s.ns).iter().map(|run| text(&run["data"]["value"])).collect();
    left.sort();
    assert_eq!(left, values[4..]);
}
