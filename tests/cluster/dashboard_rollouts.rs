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
