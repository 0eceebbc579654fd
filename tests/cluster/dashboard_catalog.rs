//! Blueprints, templates and defined kinds on the page, and whom an edit would reach.

use crate::dashboard_cache::member;
use crate::page::Page;
use crate::rollouts::{CANARY, Fleet};
use crate::scene::*;

#[test]
fn counts_are_whole_or_say_that_they_are_not_and_go_by_the_live_blueprint() {
    let (f, _operator) = Fleet::new(&format!("waves: [{CANARY}]"));
    let body = task(&format!("{{metadata: {{name: '{OWN_NAME}'}}, spec: {{version: bad}}}}"));
    let next = f.template_of("ClusterTemplate", "next", body, "healthRule: {singleConditionType: Ready}");
    f.merge(&f.chain, json!({ "spec": { "resources": [with(next, "name: app")] } }));
    let target = text(&f.reaches("Halted", "")["target"]);
    f.create_tenant("empty");

    let (page, used) = (Page::signed_in(&f, &f.user), format!("[data-key='ClusterTemplate/{}']", f.named("next")));
    page.visit("blueprints?namespace=empty");
    page.shows(&used, "4 owners");
    page.shows("[data-key=Blueprints] .badge", "Halted");
    page.lacks("#gaps");
    page.click("[data-key=Templates] tr:nth-child(2) a");
    for part in ["4 owners", "in waves", "version: bad"] {
        page.shows("main", part);
    }
    page.looks_right("template");
    for word in [&target, "canary", "unhealthy"] {
        page.visit(&format!("?q={word}"));
        page.shows(".tally", "1All");
        page.visit("?q=");
        page.shows(".tally", "4All");
    }

    f.kubectl("apply -f config/roles.yaml");
    f.kubectl(&format!(
        "create clusterrolebinding reader --clusterrole=platen-chains-reader --serviceaccount={}:reader",
        f.ns
    ));
    let page = Page::signed_in(&f, &member(&f, "reader", "cluster-admin").0);
    page.visit("blueprints");
    page.shows("#gaps", "you may not list workloads");
    page.shows(&used, "See who");
    page.visit(&format!("blueprints?namespace={}", f.ns));
    page.shows("#gaps", "only namespace");
    page.shows(&used, "at least 4 owners");
}

#[test]
fn a_node_with_options_links_to_each_template() {
    let s = Scene::new();
    let option = |name: &str, operator: &str| {
        let template = s.template_of("ClusterTemplate", name, config_map(""), "")["templateRef"]["name"].take();
        json!({ "name": template, "selector": { "matchFields": [{ "key": "spec.image", "operator": operator }] } })
    };
    let options = [option("built", "Exists"), option("unbuilt", "DoesNotExist")];
    s.chain(&[json!({ "name": "app", "templateRef": { "kind": "ClusterTemplate", "options": options } })]);
    let page = Page::signed_in(&s, &s.user);
    page.visit(&format!("blueprints/ClusterSupplyChain/{}", s.named("chain")));
    page.click(".node");
    page.click("#templates p:nth-child(2) a");
    page.shows("h1", &s.named("unbuilt"));
}

#[test]
fn an_instance_is_listed_beside_workloads_with_its_fields_and_its_chains_findings() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    let chain = s.define("shops", "{name: size, default: 1}", "");
    s.serves(&chain);
    s.ready(&s.open_shop("store", "image: 'store:1'"));
    s.workload("workload", "");
    let page = Page::signed_in(&s, &s.user);
    page.comes_to(
        "[...document.querySelectorAll('td[data-heading=Kind]')].map(it => it.textContent).join()",
        "Shop,Workload",
    );
    page.click("tbody a");
    page.shows("[data-key=Fields]", "store:1");
    page.click("main a[href*=ClusterSupplyChain]");
    page.shows("[data-key='Fields of a Shop']", "What runs");

    let mut resources = s.fresh(&chain)["spec"]["resources"].take();
    resources[0]["object"]["imutable"] = true.into();
    s.merge(&chain, json!({ "spec": { "resources": resources } }));
    page.shows("[data-key=Findings]", "imutable");
}
