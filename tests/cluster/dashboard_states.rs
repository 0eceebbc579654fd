//! Each state of an owner, a resource, an item or a run is shown as the engine has judged it.

use crate::page::Page;
use crate::runs::{finish, run_template, runnable};
use crate::scene::*;
use crate::stage::report;

fn visit(s: &Scene, query: &str) -> Page {
    let page = Page::signed_in(s, &s.user);
    page.visit(&format!("owners/Workload/{}/workload{query}", s.ns));
    page
}

#[test]
fn resources_are_marked_as_old_behind_a_bad_param_and_a_deletion_says_what_holds_it() {
    let (s, _operator) = Scene::running();
    s.chain_with(&[s.template(config_map("a: b"))], "params: [{name: size, default: 1, schema: {type: integer}}]");
    let workload = s.given("size: 2");
    let page = visit(&s, "");
    page.shows(".node.is-True", "r0");
    s.given("size: large");
    s.delete(&s.find(&config_map("")));
    page.shows("#blocker", "InvalidParam");
    page.shows(".node", "As last evaluated");
    page.shows("#unshown", "It is gone");
    page.lacks("main .is-True");

    s.edit(&workload, "metadata: {finalizers: [example.com/backup]}");
    s.delete(&workload);
    page.shows("#blocker", "its deletion, which waits for the finalizers [example.com/backup]");
    page.visit(&format!("?namespace={}&q=being+deleted", s.ns));
    page.shows("tbody", "Being deleted");
}

#[test]
fn a_build_that_fails_before_its_first_image_has_failed_with_or_without_a_rule() {
    let (s, _operator) = Scene::running();
    let workload = s.workload("workload", "");
    let page = visit(&s, "");
    for rule in ["", "healthRule: {singleConditionType: Ready}"] {
        s.chain(&[s.template_of(
            "ClusterImageTemplate",
            "build",
            task("spec: {a: b}"),
            &format!("{{imagePath: .status.image, {rule}}}"),
        )]);
        let build = s.find(&task(""));
        report(&s, &build, "Unknown", "");
        page.visit(&format!("owners/Workload/{}/workload", s.ns));
        page.shows(".node.is-Unknown", "Waiting for an output");
        // With no rule, a kind that is not known has failed only once it says that it is stalled.
        let stalled = "conditions: [{type: Stalled, status: 'True', message: as reported}]";
        report(&s, &build, "False", if rule.is_empty() { stalled } else { "" });
        page.shows(".node.is-False", if rule.is_empty() { "Failed" } else { "Unhealthy" });
        page.shows("#blocker", "as reported");
        page.shows(".title", "Failing");
        page.visit(&format!("?namespace={}&state=False", s.ns));
        page.shows("tbody", "workload");
    }
    report(&s, &s.find(&task("")), "True", &format!("image: {}", "x".repeat(2000)));
    s.ready(&workload);

    page.visit(&format!("owners/Workload/{}/workload", s.ns));
    page.shows("#outputs", "This is only its start");
}

#[test]
fn a_link_to_a_run_that_is_gone_opens_no_other() {
    let (s, _operator) = Scene::running();
    run_template(&s, "");
    let runs = ["one", "two"].map(|value| {
        runnable(&s, "job", value);
        finish(&s, value, "True")
    });
    s.rest();
    s.delete(&runs[0]);
    let page = Page::signed_in(&s, &s.user);
    page.visit(&format!(
        "owners/Runnable/{}/job?resource=run&item=tasks.example.com/{}",
        s.ns,
        text(&runs[0]["metadata"]["name"])
    ));
    page.shows("#unshown", "It is gone");
    page.lacks("#yaml");
}

#[test]
fn each_item_of_a_loop_has_its_state_and_the_one_that_fails_is_opened() {
    let (s, _operator) = Scene::running();
    let each = "{forEach: {items: \"['eu', 'us', 'ap']\"}, healthRule: {singleConditionType: Ready}}";
    let read = "reads: [{name: key, apiVersion: v1, kind: Secret, objectName: key, optional: true}]";
    let more = format!("{{{read}, outputs: {{docs: \"'https://example.com/docs'\"}}}}");
    s.chain_with(&[inline("app", task("{metadata: {name: '${key}'}, spec: {a: b}}"), each)], &more);
    s.workload("workload", "");
    for (name, ready) in [("eu", "True"), ("us", "False")] {
        report(&s, &s.find(&task(&format!("metadata: {{name: {name}}}"))), ready, "");
    }
    let page = visit(&s, "");
    page.comes_to(
        "[...document.querySelectorAll('#items .badge')].map(it => it.textContent.slice(1)).join()",
        "Waiting,Ready,Failing",
    );
    page.shows("#yaml", "name: us");
    page.shows("#unmasked", "Only a Secret's own data is masked");
    page.comes_to("document.querySelector('[data-key=Outputs] a')?.href", "https://example.com/docs");
    page.looks_right("loop");
}

#[test]
fn an_entry_of_a_loop_of_pods_has_its_own_history_and_a_failed_pod_gives_its_reason() {
    let (s, _operator) = Scene::running();
    let spec = "{restartPolicy: Never, containers: [{name: test, image: '${key}:${params.version}'}]}";
    let pod = object("v1", "Pod", &format!("{{metadata: {{name: null, generateName: '${{key}}-'}}, spec: {spec}}}"));
    let looped = inline("tests", pod, "{forEach: {items: \"['unit', 'smoke']\"}, lifecycle: tekton}");
    s.chain_with(&[looped], "params: [{name: version, default: '1'}]");
    for version in ["1", "2"] {
        s.given(&format!("version: '{version}'"));
        for pod in s.list("v1", "Pod", &s.ns).iter().filter(|pod| pod["status"]["phase"] == "Pending") {
            let image = &pod["spec"]["containers"][0]["image"];
            let (phase, code, reason) =
                if image == "smoke:2" { ("Failed", 137, "OOMKilled") } else { ("Succeeded", 0, "Completed") };
            let state = json!({ "terminated": { "exitCode": code, "reason": reason } });
            let container = json!({ "name": "test", "image": image, "imageID": "", "ready": false, "restartCount": 0, "state": state });
            s.set_status(pod, json!({ "phase": phase, "containerStatuses": [container] }));
        }
        s.rest();
    }
    let page = visit(&s, "");
    page.shows("#run", "container [test]: ended with exit code 137 (OOMKilled)");
    page.comes_to(
        "[...document.querySelectorAll('#runs .badge')].map(it => it.textContent.slice(1)).join()",
        "Failed,Succeeded",
    );
    page.click("#runs p:nth-child(2) a");
    page.shows("#yaml", "smoke:1");
}

#[test]
fn what_people_type_is_taken_as_they_mean_it_and_a_starting_server_is_no_refusal() {
    let (s, _operator) = Scene::running();
    s.stamp(&[config_map("a: b")]);
    let proxy = Proxy::start(&s.plane, &s.user);
    let page = Page::through(&s, &proxy.user, &User { token: format!("Bearer {}", s.user.token), ..s.user.clone() });
    page.visit(&format!("?namespace=+{}+&page=abc&q=ready+workload", s.ns));
    page.shows("tbody", "workload");

    // Until it has read its roles, the server refuses even the access review.
    proxy.inject(Fault::Refuse(403), "selfsubjectaccessreviews", usize::MAX);
    page.shows("#connection", "cannot tell yet what you may see");
    page.shows("tbody", "workload");
    proxy.heal();
    page.comes_to("document.getElementById('connection').textContent", "");
}
