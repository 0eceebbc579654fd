//! The page, in real Chromium. Screenshots go to `target/tmp`.

use std::path::Path;

use crate::dashboard_cache::{member, serve};
use crate::runs::finish;
use crate::scene::*;

const HOSTILE: &str = "<img src=x onerror=document.title='taken'>";

fn screenshot(browser: &Browser, name: &str) {
    browser.screenshot(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.png")));
}

#[test]
fn a_user_signs_in_finds_a_workload_by_keyboard_and_sees_its_graph_change() {
    let s = Scene::private();
    let _operator = s.start_unscoped(&s.user, &[]);
    s.install_crds(&[open_crd("Task")]);
    s.create_tenant("payments");
    assert!(
        s.plane
            .kubectl(&[
                "apply",
                "-n",
                "payments",
                "-f",
                "examples/pipeline",
                "-f",
                "examples/delivery",
                "-f",
                "examples/retention"
            ])
            .status
            .success()
    );
    s.edit(&s.get(CARTO, "ClusterImageTemplate", "", "build"), "spec: {imagePath: .metadata.annotations.built}");
    for index in 0..60 {
        s.workload(&format!("unmatched-{index:02}"), "");
    }
    let (served, browser) = (serve(&s, &s.user, &["--cache-refresh-debounce=200ms"]), Browser::start(s.plane.folder()));
    browser.open(&format!("http://127.0.0.1:{}/", served.port));
    browser.shows("h1", "Sign in");
    browser.press(&format!("wrong{}", Browser::ENTER));
    browser.shows("[role=alert]", "refused");
    screenshot(&browser, "sign-in");
    browser.press(&format!("{}{}", s.user.token, Browser::ENTER));
    browser.shows(".pager", "Page 1 of 2");
    browser.shows(".tally.is-False", "60");
    screenshot(&browser, "owners");

    browser.press("/pay source-to");
    becomes(|| browser.evaluate("document.querySelectorAll('tbody tr').length"), 1);
    while browser.evaluate("document.activeElement.textContent") != "shop" {
        browser.press(Browser::TAB);
    }
    browser.press(Browser::ENTER);
    browser.shows("#blocker", "[image] MissingValueAtPath");
    browser.shows("#yaml", "name: shop-image");
    let states = || browser.evaluate("[...document.querySelectorAll('.node')].map(node => node.ariaLabel).join()");
    assert_eq!(states(), "source: Ready,image: Waiting,config: Waiting,deployment: Waiting");
    screenshot(&browser, "blocked");
    s.annotate(&s.get("v1", "ConfigMap", "payments", "shop-image"), "built", "registry.example.com/shop:v1.0.0");
    becomes(states, "source: Ready,image: Ready,config: Ready,deployment: Waiting");
    let app = eventually(|| {
        s.list("apps/v1", "Deployment", "payments")
            .into_iter()
            .find(|app| app["metadata"]["name"] == "shop")
            .ok_or("no Deployment".into())
    });
    s.report_pods(&app, Pods::Available);
    becomes(states, "source: Ready,image: Ready,config: Ready,deployment: Ready");
    browser.shows("main", "Created object [deployments.apps/shop]");
    assert_eq!(browser.evaluate("location.hash"), "#/owners/Workload/payments/shop");

    let background = || browser.evaluate("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.prefer("dark");
    assert_ne!(background(), light);
    screenshot(&browser, "dark");
    browser.open(&format!("http://127.0.0.1:{}/#/blueprints", served.port));
    browser.shows("[data-key='ClusterImageTemplate/build']", "1 owner");
    screenshot(&browser, "blueprints");
    browser.evaluate("document.querySelector('[data-key=\"ClusterDelivery/staged\"]').click()");
    browser.shows("tbody", "Deliverable");
    browser.shows(".tally", "1All");
}

#[test]
fn hostile_text_stays_text_and_withdrawn_rights_clear_the_page() {
    let (s, _operator) = Scene::running();
    let body = task("{metadata: {name: null, generateName: run-}, spec: {input: a}}");
    s.chain(&[s.template_of("ClusterImageTemplate", "r0", body, "{lifecycle: tekton, imagePath: .status.image}")]);
    let workload = s.workload("workload", "");
    s.set_status(&finish(&s, "a", "True"), json!({ "image": HOSTILE }));
    s.ready(&workload);
    let mut status = s.fresh(&workload)["status"].take();
    drop(_operator);
    (status["resources"][0]["name"], status["supplyChainRef"]["name"]) = (HOSTILE.into(), HOSTILE.into());
    s.set_status(&workload, status);

    let ((user, binding), served, browser) =
        (member(&s, "reader", "cluster-admin"), serve(&s, &s.user, &[]), Browser::start(s.plane.folder()));
    let open = |view: &str| browser.open(&format!("http://127.0.0.1:{}/#/{view}", served.port));
    open("");
    browser.shows("h1", "Sign in");
    browser.press(&format!("{}{}", user.token, Browser::ENTER));
    browser.shows(".notice", "enter it in the list of owners");
    open(&format!("?namespace={}&q=nothing", s.ns));
    browser.shows(".notice", "Nothing matches");
    open(&format!("?namespace={}", s.ns));
    browser.shows("tbody", HOSTILE);
    open(&format!("owners/Workload/{}/absent", s.ns));
    browser.shows(".notice", "Not found");
    open(&format!("owners/Workload/{}/workload", s.ns));
    for place in &["#yaml", ".node", "dd pre", ".columns h2"] {
        browser.shows(place, HOSTILE);
    }
    assert_eq!(
        browser.evaluate("[document.querySelectorAll('main img').length, document.title]"),
        json!([0, "workload · Platen"])
    );
    assert_has(served.web.get("/", "").header("content-security-policy"), "default-src 'none'; script-src 'self';");
    s.delete(&binding);
    browser.shows("main", "Not permitted");
    assert_eq!(browser.evaluate("document.querySelector('.node')"), Value::Null);
}

#[test]
fn the_link_of_open_signs_in_one_browser_once() {
    let s = Scene::new();
    let (served, browser) = (serve(&s, &s.user, &["--open"]), Browser::start(s.plane.folder()));
    let link = eventually(|| {
        served.process.log().split("once: ").nth(1).map(|link| link.trim().to_owned()).ok_or("no link".into())
    });
    let (code, owners) = (link.split_once("#code=").unwrap().1, "/api/v1/views/owners");
    assert_eq!(["", code].map(|token| served.web.get(owners, token).code), [401, 401]);
    browser.open(&link);
    browser.shows("#sign-out:not([hidden])", "Sign out");
    browser.open(&format!("http://127.0.0.1:{}/#/?namespace={}", served.port, s.ns));
    browser.shows(".notice", "Nothing here yet");
    assert_eq!(browser.evaluate("document.cookie"), "");
    assert_eq!(
        served.web.send("POST", "/api/v1/session", &[("authorization", &format!("Bearer {code}"))], "").code,
        401
    );
    assert_has(&platen(&repository(""), &["dashboard", "--open", "--listen=0.0.0.0:0"]).stderr, "loopback");
}
