//! An app's stages on the page, and the commands that move them.

use crate::page::Page;
use crate::scene::*;
use crate::stage::{Build, Stage};

#[test]
fn stages_show_what_runs_waits_soaks_and_has_failed_and_are_moved_by_those_who_may() {
    let (build, operator) = Build::released();
    let staging = Stage::new(&build, "staging", "workload: shop, onFailure: Rollback");
    let production = Stage::new(&build, "production", "deliverable: staging, promotion: Manual");
    Stage::new(&build, "preview", "workload: shop, soak: 1h").reports("a", "True");
    staging.reports("a", "True");
    let page = Page::signed_in(&build, &build.user);
    page.visit(&format!("owners/Workload/{}/shop", build.ns));
    page.shows("[data-key=node-app]", "commit a");
    page.click("#stages");
    let names = "[...document.querySelectorAll('.stages > li')].map(column => [...column.querySelectorAll('h2')].map(it => it.textContent))";
    page.comes_to(names, json!([["shop"], ["preview", "staging"], ["production"]]));
    let of = |stage: &str, part: &str| format!("[data-key=stage-{}-{stage}] {part}", build.ns);
    page.shows(&of("preview", ".present"), "Soaking");
    page.shows(&of("production", ".waiting code"), "a");

    let promote = |commit: &str| {
        page.shows(&of("production", ".waiting code"), commit);
        page.click(&of("production", "[data-key=promote]"));
        page.shows("dialog .diff", &format!("+  image: shop:{commit}"));
        page.click("#confirm");
        production.reports(commit, "True");
    };
    promote("a");
    build.release("b");
    staging.reports("b", "True");
    promote("b");
    build.release("c");
    staging.reports("c", "False");
    staging.reports("b", "True");
    page.shows(&of("staging", ".failed"), "as reported");
    page.shows(&of("production", ".present"), "Verified");
    page.looks_right("stages");

    for (words, count) in [("shop:b+deliverable", "2All"), ("shop:c+workload", "1All")] {
        page.visit(&format!("?namespace={}&q={words}", build.ns));
        page.shows(".tally", count);
    }

    // A request that nobody has taken is pending, and one that came while the question was open is not replaced.
    drop(operator);
    page.visit(&format!("stages/Deliverable/{}/production", build.ns));
    page.click(&of("production", "[data-key=rollBack]"));
    page.shows("dialog .diff", "+  image: shop:a");
    assert_eq!(production.command("promote", &[]).code, 0);
    page.click("#confirm");
    page.shows("dialog [role=alert]", "Nothing was done: the stage has just moved on");
    page.click("dialog .plain");
    page.shows(&of("production", ".request"), "is pending");
    page.click(&of("production", "[data-key=rollBack]"));
    page.shows("dialog", "This replaces the pending request");
    page.click("#confirm");
    page.lacks("dialog");
    let _operator = build.start(&[]);
    production.runs("a");

    build.kubectl(&format!("create role reader -n {} --verb=get,list --resource=workloads.carto.run,deliverables.carto.run,releases.carto.run", build.ns));
    build.kubectl(&format!("create rolebinding reader -n {0} --role=reader --serviceaccount={0}:onlooker", build.ns));
    let page = Page::signed_in(&build, &crate::dashboard_cache::member(&build, "onlooker", "none").0);
    page.visit(&format!("stages/Deliverable/{}/staging", build.ns));
    page.comes_to(names, json!([["shop"], ["preview", "staging"], ["production"]]));
    page.shows("#gaps", "in other namespaces are missing");
    page.lacks(".commands");
}
