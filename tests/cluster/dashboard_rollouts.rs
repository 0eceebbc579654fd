//! The page shows rollouts and the language, and takes commands.

use crate::page::Page;
use crate::rollouts::{CANARY, Fleet};
use crate::scene::*;
use crate::web_service::finish;

#[test]
fn a_rollout_is_followed_and_steered_by_those_who_may_and_from_nowhere_else() {
    let (f, _operator) = Fleet::new(&format!("waves: [{CANARY}, {{name: everyone, approval: true}}]"));
    let (page, view) = (Page::signed_in(&f, &f.user), format!("blueprints/ClusterSupplyChain/{}", f.named("chain")));
    f.version("bad");
    f.reaches("Halted", "");
    page.visit(&view);
    page.shows("#failing", "/w0: resource [app] is not healthy: it crashes");
    page.shows("#changes", "+    version: bad");
    page.shows(".wave.is-False", "canary");
    page.looks_right("rollout-halted");
    f.version("2");
    f.reaches("AwaitingApproval", "");
    page.shows(".wave.is-Unknown", "0 of 3");
    page.shows("main", "4 to change");

    let address = format!("/api/v1/views/{view}?command=pause&serial=0");
    let post = |user: &User, headers: &[(&str, &str)]| {
        page.served
            .web
            .send("POST", &address, &[&[("authorization", &*format!("Bearer {}", user.token))], headers].concat(), "")
            .code
    };
    f.kubectl("apply -f config/roles.yaml");
    f.create_account(&f.ns, "reader");
    f.kubectl(&format!(
        "create clusterrolebinding reader --clusterrole=platen-chains-reader --serviceaccount={}:reader",
        f.ns
    ));
    let (reader, own) = (f.plane.service_account(&f.ns, "reader"), ("x-platen-page", "yes"));
    assert_eq!(
        [post(&f.user, &[]), post(&f.user, &[own, ("sec-fetch-site", "cross-site")]), post(&reader, &[own])],
        [403; 3]
    );
    let onlooker = Page::signed_in(&f, &reader);
    onlooker.visit(&view);
    onlooker.shows("#message", "needs approval");
    assert_eq!(onlooker.evaluate("document.querySelector('.commands')"), Value::Null);

    // The rollout moves on while the question is open.
    page.click("[data-action=approve]");
    page.shows("dialog", "wave [everyone] needs approval");
    page.looks_right("rollout-confirm");
    for verb in &["pause", "resume"] {
        f.command(verb, &[]);
    }
    page.click("#confirm");
    page.shows("dialog [role=alert]", "has just moved on");
    page.click("dialog .plain");
    f.has(&["2", "1", "1", "1"]);
    let give = |verb: &str, phase: &str| {
        page.click(&format!("[data-action={verb}]"));
        page.click("#confirm");
        page.comes_to("document.querySelector('dialog')", Value::Null);
        f.reaches(phase, "");
    };
    give("pause", "Paused");
    give("resume", "AwaitingApproval");
    give("approve", "Complete");
    page.shows(".title", "Complete");
    give("undo", "RolledBack");
    f.has(&["1"; 4]);
}

#[test]
fn the_web_service_shows_its_loop_conditions_reads_outputs_and_params() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    s.kubectl(&format!("apply -n {} -f examples/web-service", s.ns));
    let (workload, page) = (s.get(CARTO, "Workload", &s.ns, "checkout"), Page::signed_in(&s, &s.user));
    for task in &["test", "migrate"] {
        finish(&s, task);
    }
    page.visit(&format!("owners/Workload/{}/checkout", s.ns));
    page.comes_to("document.querySelector('[data-key=Outputs] a')?.href", "https://checkout.shop.example.com/");
    page.shows(".node[aria-current]", "checkout-us");
    page.click("#items p:nth-child(2) a");
    page.shows("#yaml", "name: checkout-us");
    page.shows("[data-key=Reads]", "ConfigMap team-settings");
    page.comes_to("document.querySelectorAll('.edge.waits').length", 2);
    page.looks_right("web-service");

    s.edit(&workload, "spec: {params: [{name: public, value: false}]}");
    page.click("[data-key=node-ingress]");
    page.shows("[data-key=ingress]", "its condition does not hold: params.public");
    s.edit(&s.get(CARTO, "ClusterSupplyChain", "", "web"), "spec: {outputs: {url: \"'javascript:alert(1)'\"}}");
    page.shows("[data-key=Outputs] pre", "javascript:");
    page.click("main a[href*=ClusterSupplyChain]");
    for part in &["replicas", "integer", "maximum: 20"] {
        page.shows("[data-key=Params]", part);
    }
    page.looks_right("web-chain");
}

/// Plays the kubelet: a Pod is ready unless its image is `bad`. Kubernetes' own controllers report all the rest.
fn run_pods(s: &Scene) {
    for pod in s.list("v1", "Pod", &s.ns) {
        if pod["spec"]["containers"][0]["image"] != "bad" && pod["status"]["phase"] == "Pending" {
            let running = with(pod.clone(), "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}");
            drop(s.call("PUT", &format!("{}/status", s.path_of(&pod)), Some(&running)));
        }
    }
}

#[test]
fn canaries_that_the_real_deployment_controller_fails_are_failing_and_can_all_be_listed() {
    let s = Scene::private();
    let (_controllers, _operator) = (s.plane.controller_manager(), s.start(&[]));
    let edit = |image: &str, deadline: u32| {
        let own = format!("{{app: '{OWN_NAME}'}}");
        let spec = format!(
            "progressDeadlineSeconds: {deadline}, selector: {{matchLabels: {own}}}, template: {{metadata: {{labels: {own}}}}}"
        );
        s.template(with(deployment(image), &format!("{{metadata: {{name: '{OWN_NAME}'}}, spec: {{{spec}}}}}")))
    };
    for index in 0..8 {
        let tier = if index < 7 { "canary" } else { "stable" };
        s.edit(&s.workload(&format!("w{index}"), ""), &format!("metadata: {{labels: {{tier: {tier}}}}}"));
    }
    let chain = s.chain_with(
        &[edit("good", 600)],
        &format!("rollout: {{quietPeriod: 200ms, maxFailing: 6, waves: [{CANARY}]}}"),
    );
    let available = || {
        run_pods(&s);
        s.list("apps/v1", "Deployment", &s.ns).iter().filter(|it| it["status"]["availableReplicas"] == 1).count()
    };
    becomes(available, 8);
    let page = Page::signed_in(&s, &s.user);
    page.visit(&format!("blueprints/ClusterSupplyChain/{}", s.named("chain")));
    page.shows(".title", "Complete");
    s.rest();

    edit("bad", 2);
    page.shows(".title", "Halted");
    page.shows("#failing", "and 2 more");
    page.click("#all-failing");
    page.shows(".tally.is-False", "7");
    page.shows("tbody", "Failed in the rollout");
    page.click("tbody a");
    page.shows("#blocker", "has timed out progressing");

    edit("mended", 600);
    page.visit(&format!("blueprints/ClusterSupplyChain/{}", s.named("chain")));
    becomes(
        || {
            run_pods(&s);
            s.fresh(&chain)["status"]["rollout"]["phase"].take()
        },
        "Complete",
    );
    page.shows("#changes", "+          - image: mended");
    page.shows("#changes", "-          - image: good");
}

#[test]
fn a_command_is_about_what_was_shown_and_is_never_called_done_or_undone_by_mistake() {
    let (f, operator) = Fleet::new(&format!("waves: [{CANARY}, {{name: everyone, approval: true}}]"));
    let proxy = Proxy::start(&f.plane, &f.user);
    let page = Page::through(&f, &proxy.user, &f.user);
    f.version("2");
    let stable = text(&f.reaches("AwaitingApproval", "")["stable"]);
    f.command("pause", &[]);
    page.visit("blueprints");
    page.click("[data-key=Blueprints] a");
    page.click("[data-action=resume]");
    f.command("undo", &[]);
    page.click("#confirm");
    page.shows("dialog [role=alert]", "has just moved on");
    page.evaluate("history.back()");
    page.lacks("dialog");
    f.has(&["1"; 4]);

    f.command("resume", &[]);
    f.version("3");
    becomes(|| f.reaches("AwaitingApproval", "")["pending"].is_null() && f.tasks()[0]["spec"]["version"] == "3", true);
    let target = text(&f.reaches("AwaitingApproval", "")["target"]);
    page.click("[data-key=Blueprints] a");
    page.shows("#changes h2", &format!("From {stable} to {target}"));
    page.shows("#changes", r#"-    version: "1""#);

    drop(operator);
    proxy.inject(Fault::LoseReply, "PATCH ", 1);
    page.confirm("[data-action=pause]");
    page.shows("dialog [role=alert]", "It is not known whether this was stored");
    page.click("dialog .plain");
    page.shows("#pending", "\"pause\" is stored, and no operator has taken it");
    page.click("[data-action=approve]");
    page.shows("dialog", "This replaces \"pause\"");
    f.annotate(&f.chain, "carto.run/rollout", "undo # by a colleague");
    page.click("#confirm");
    page.shows("dialog [role=alert]", "[undo # by a colleague] is waiting for the operator");
}

#[test]
fn a_plan_that_lists_only_some_of_its_deletions_says_so() {
    let (f, _operator) = Fleet::new("");
    for index in 4..8 {
        f.workload(&format!("w{index}"), "image: a");
    }
    f.complete(&["1"; 8]);
    f.named_version("1", &format!("{OWN_NAME}-renamed"));
    f.reaches("AwaitingApproval", "would delete 8 objects");
    let page = Page::signed_in(&f, &f.user);
    page.visit(&format!("blueprints/ClusterSupplyChain/{}", f.named("chain")));
    page.shows("[data-key='fact Deletes']", "and 3 more");
}
