//! The page does not mislead.

use crate::dashboard_cache::member;
use crate::page::Page;
use crate::runs::{finish, run_template, runnable};
use crate::scene::*;

/// Each edge that touches a node, text that crosses its border, and a chosen node that is out of sight.
const FLAWS: &str = "(() => {
    const [found, boxes] = [[], [...document.querySelectorAll('.node rect')].map(rect => rect.getBBox())];
    const isIn = (p, b) => p.x > b.x + 2 && p.x < b.x + b.width - 2 && p.y > b.y + 2 && p.y < b.y + b.height - 2;
    for (const edge of document.querySelectorAll('.edge'))
        for (let at = 0; at < edge.getTotalLength(); at += 4)
            if (boxes.some(box => isIn(edge.getPointAtLength(at), box))) found.push('an edge under a node');
    for (const text of document.querySelectorAll('.node text')) {
        const [own, box] = [text.getBBox(), text.parentNode.querySelector('rect').getBBox()];
        if (own.x + own.width > box.x + box.width) found.push(text.textContent);
    }
    const [frame, chosen] = ['#chain', '.node[aria-current]'].map(it => document.querySelector(it).getBoundingClientRect());
    if (!isIn({ x: chosen.x + chosen.width / 2, y: chosen.y + chosen.height / 2 }, frame) || chosen.bottom > innerHeight) found.push('out of sight');
    return [...new Set(found)];
})()";
const FITS: &str = "(box => box.scrollWidth <= box.clientWidth && box.scrollHeight <= box.clientHeight)(document.getElementById('chain'))";

#[test]
fn a_long_chain_can_be_followed_and_opens_at_a_refusal_that_comes_after_a_wait() {
    let (s, _operator) = Scene::running();
    let name = |index: usize| format!("{}{index}", if index == 5 { "WWWWWWWWWWWWWWWWWWWWWWWW-" } else { "r" });
    let resource = |index: usize| {
        let body = named_config_map(
            &format!("a-rather-long-name-for-an-object-{index}"),
            if index == 11 { "'a/b': c" } else { "a: b" },
        );
        let resource = s.template_of(
            "ClusterConfigTemplate",
            &format!("r{index}"),
            body,
            if index == 0 { "configPath: .data.later" } else { "configPath: .data.a" },
        );
        let reads = [1, 3, 7].into_iter().filter_map(|back| index.checked_sub(back).filter(|earlier| *earlier > 0));
        with(resource, &json!({ "name": name(index), "configs": Value::from_iter(reads.map(|it| json!({ "name": format!("in{it}"), "resource": name(it) }))) }).to_string())
    };
    s.chain(&Vec::from_iter((0..12).map(resource)));
    s.reports(&s.workload("workload", ""), "False", "TemplateRejectedByAPIServer");
    let page = Page::signed_in(&s, &s.user);
    page.resize(1280, 720);
    page.visit(&format!("?namespace={}&state=False", s.ns));
    page.shows("tbody", "Refused by the API server");
    page.click("tbody a");
    page.shows("#blocker", "[r11] TemplateRejectedByAPIServer");
    page.shows(".node[aria-current]", "r11");
    assert_eq!(
        (page.evaluate(FLAWS), page.evaluate("document.querySelectorAll('.edge').length")),
        (json!([]), json!(22))
    );
    page.click("[data-action=zoom-in]");
    page.comes_to(FITS, false);
    assert_eq!(page.evaluate(FLAWS), json!([]));
    page.click("[data-action=zoom-fit]");
    page.comes_to(FITS, true);
    page.looks_right("long-chain");
}

#[test]
fn a_run_with_a_health_rule_has_the_outcome_that_its_rule_gives() {
    let (s, _operator) = Scene::running();
    let body = task("{metadata: {name: null, generateName: run-}, spec: {input: $(params.value)$}}");
    let rule = "{lifecycle: immutable, healthRule: {singleConditionType: Passed}}";
    s.chain(&[s.template_of("ClusterTemplate", "tests", body, rule)]);
    let mut workload = Value::Null;
    for (value, passed) in [("one", Some("True")), ("two", Some("False")), ("three", None)] {
        workload = s.workload("workload", &format!("params: [{{name: value, value: {value}}}]"));
        let run = crate::runs::unfinished(&s, value);
        if let Some(status) = passed {
            s.set_status(&run, json!({ "conditions": [{ "type": "Passed", "status": status }] }));
        }
        s.rest();
    }
    let page = Page::signed_in(&s, &s.user);
    page.visit(&format!("owners/Workload/{}/{}", s.ns, text(&workload["metadata"]["name"])));
    for (position, outcome) in [(1, "Running"), (2, "Failed"), (3, "Succeeded")] {
        page.shows(&format!("#runs p:nth-child({position})"), outcome);
    }
}

#[test]
fn a_failed_run_opens_and_outputs_say_which_run_they_are_from() {
    let (s, _operator) = Scene::running();
    run_template(&s, "");
    runnable(&s, "job", "one");
    let first = finish(&s, "one", "True");
    s.set_status(&first, yaml("result: passed"));
    runnable(&s, "job", "two");
    let failed = crate::runs::unfinished(&s, "two");
    s.set_status(&failed, yaml("conditions: [{type: Succeeded, status: 'False', reason: TestsFailed, message: 3 of 9, lastTransitionTime: '2099-01-01T00:00:00Z'}]"));
    s.rest();
    runnable(&s, "job", "three");
    let (page, view) = (Page::signed_in(&s, &s.user), format!("owners/Runnable/{}/job", s.ns));
    page.visit(&view);
    page.shows("#outputs", &format!("From run {}", text(&first["metadata"]["name"])));
    page.comes_to("document.querySelectorAll('#runs a').length", 3);
    page.shows("#blocker", "which has not finished");
    page.click("#runs p:nth-child(2) a");
    for part in &["TestsFailed: 3 of 9", "Started", "Took", "input: two"] {
        page.shows("#run", part);
    }
    page.shows("#yaml", &text(&failed["metadata"]["name"]));
    assert_eq!(page.evaluate("document.body.innerText.includes('SucceededCondition')"), false);
    page.looks_right("runs");

    s.kubectl(&format!("create role owners -n {} --verb=get,list --resource=runnables.carto.run", s.ns));
    s.kubectl(&format!("create rolebinding owners -n {0} --role=owners --serviceaccount={0}:limited", s.ns));
    let page = Page::signed_in(&s, &member(&s, "limited", "none").0);
    page.visit(&view);
    page.shows("#runs", "Earlier ones cannot be shown: you may not list tasks.example.com");
}

#[test]
fn someone_with_one_namespace_stays_in_it_and_learns_why_nothing_matches() {
    let (s, _operator) = Scene::running();
    s.stamp(&[config_map("a: b")]);
    s.reports(
        &s.edit(&s.workload("stray", ""), "metadata: {labels: {scene: null, type: wbe}}"),
        "False",
        "SupplyChainNotFound",
    );
    let page = Page::signed_in(&s, &member(&s, "reader", "cluster-admin").0);
    page.visit(&format!("owners/Workload/{}/stray", s.ns));
    for part in &["type=wbe", "you may not list clustersupplychains", "platen-chains-reader"] {
        page.shows("main", part);
    }
    for way in ["#nav-owners", "#nav-home", "[data-key=users]"] {
        page.visit(&format!("owners/Workload/{}/workload", s.ns));
        page.shows("#yaml", "stamped");
        page.click(way);
        page.shows("tbody", "workload");
    }
    page.press("/nothing");
    page.click("#clear");
    page.shows("tbody", "stray");
    let boxes = "[...document.querySelectorAll('.controls input')].map(box => box.value)";
    page.comes_to(boxes, json!(["", s.ns]));
    page.evaluate("history.back()");
    page.comes_to(boxes, json!(["nothing", s.ns]));
    page.visit("owners/Workload/team/%E0");
    page.shows("main", "This address is not valid");
}

#[test]
fn what_is_out_of_date_says_so_and_an_unreconciled_owner_has_one_state() {
    let (s, operator) = Scene::running();
    let (workload, proxy) = (s.stamp(&[config_map("a: b")]), Proxy::start(&s.plane, &s.user));
    let (page, view) = (Page::through(&s, &proxy.user, &s.user), format!("owners/Workload/{}/workload", s.ns));
    page.visit(&view);
    for (fault, requests) in [(Fault::Refuse(500), "GET "), (Fault::Hang, "GET "), (Fault::Refuse(500), "POST ")] {
        page.shows(".title", "Ready");
        page.comes_to("document.getElementById('connection').textContent", "");
        proxy.inject(fault, requests, usize::MAX);
        page.shows("#connection", "Not up to date: this is from");
        if requests == "GET " {
            page.evaluate("location.reload()");
            page.shows("#connection", " s ago");
        }
        proxy.heal();
    }

    page.visit("blueprints");
    page.shows("main", "Templates");
    drop(operator);
    s.edit(&workload, "spec: {image: new}");
    // The entry is due for a refresh by now, and the first answer waits for that.
    std::thread::sleep(std::time::Duration::from_secs(3));
    page.visit(&view);
    page.shows("h1", "workload");
    assert_has(&text(&page.evaluate("document.querySelector('.title').textContent")), "Waiting");
    page.shows("#blocker", "has not been reconciled");
    assert_eq!(page.evaluate("document.querySelectorAll('.title .is-True, .node.is-True').length"), 0);
    page.visit(&format!("?namespace={}&state=Unknown", s.ns));
    page.shows("tbody", "Not reconciled yet");
}

/// `FLEET` sets its size, for screenshots.
#[test]
fn a_fleet_is_counted_whole_and_the_user_keeps_their_place_in_it() {
    let (s, size) = (Scene::private(), std::env::var("FLEET").map_or(120, |size| size.parse().unwrap()));
    let _operator = s.start(&[]);
    let template = |name: &str| {
        s.template_of("ClusterTemplate", name, named_config_map(OWN_NAME, ""), "")["templateRef"]["name"].take()
    };
    let option = |name, operator| json!({ "name": template(name), "selector": { "matchFields": [{ "key": "spec.image", "operator": operator, "values": ["rare"] }] } });
    s.chain(&[json!({ "name": "app", "templateRef": { "kind": "ClusterTemplate", "options": [option("usual", "NotIn"), option("rare", "In")] } })]);
    for index in 3..size {
        drop(s.workload(&format!("payments-reconciliation-settlement-worker-europe-west-{index:04}"), "image: a"));
    }
    for (name, image) in [("blocked", "a"), (&"x".repeat(120), "a"), ("odd", "rare")] {
        s.workload(name, &format!("{{serviceAccountName: missing, image: {image}}}"));
    }
    s.rest();
    let page = Page::signed_in(&s, &s.user);
    page.visit("blueprints");
    let used = |name: &str| format!("[data-key='ClusterTemplate/{}']", s.named(name));
    page.shows(&used("usual"), &format!("{} owners", size - 1));
    page.shows(&used("rare"), "1 owner");
    page.looks_right("blueprints");
    page.click(&used("rare"));
    page.shows(".tally", "1All");
    page.visit("?namespace=nowhere");
    page.shows("main", "No such namespace");
    page.visit("?state=False");
    page.shows(".tally", "All");
    page.looks_right("failing");

    page.visit("");
    page.shows(".pager", "Page 1 of");
    page.looks_right("fleet");
    page.evaluate("scrollTo(0, 900)");
    page.click("[data-key='Next →']");
    page.shows(".pager", "Page 2 of");
    page.comes_to("scrollY", 0);
    page.evaluate("history.back()");
    page.comes_to("scrollY", 900);
    let link = "document.querySelector('tbody tr:nth-child(20) a')";
    let name =
        page.evaluate(&format!("({link}.focus(), getSelection().selectAllChildren({link}), {link}.textContent)"));
    s.workload("a-newcomer", "image: a");
    page.shows("tbody", "a-newcomer");
    assert_eq!(page.evaluate("[document.activeElement.textContent, getSelection().toString()]"), json!([name, name]));
}
