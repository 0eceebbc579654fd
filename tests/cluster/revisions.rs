//! Revisions: when they are made, what they shield owners from, pins, and pruning.

use crate::rollouts::{CANARY, Fleet};
use crate::scene::*;

fn revisions(s: &Scene) -> Vec<Value> {
    s.list(CARTO, "ClusterBlueprintRevision", "")
}

#[test]
fn setting_a_rollout_writes_no_object_and_removing_it_moves_everyone() {
    let f = Fleet::unserved("");
    f.edit(&f.chain, "spec: {rollout: null}");
    let _operator = f.start(&[]);
    f.has(&["1"; 4]);
    let (mark, rollout) = (f.rest(), "spec: {rollout: {quietPeriod: 1h}}");
    f.edit(&f.chain, rollout);
    f.complete(&["1"; 4]);
    f.version("2");
    f.has(&["1"; 4]);
    assert_eq!((f.calls(mark, "tasks"), revisions(&f).len()), (vec![], 1));
    assert_has(&f.command("status", &[]), "once the quiet period is over");

    f.edit(&f.chain, "spec: {rollout: null}");
    f.has(&["2"; 4]);
    assert_eq!((f.rollout(), f.fresh(&f.owners[0])["status"]["revision"].take()), (Value::Null, Value::Null));
    f.edit(&f.chain, rollout);
    f.complete(&["2"; 4]);
    assert_eq!(f.writes(mark, "tasks"), 4);
}

#[test]
fn a_template_that_is_broken_or_gone_harms_no_owner() {
    let (f, operator) = Fleet::new("");
    let template = f.carto("ClusterTemplate", "app", json!({ "cel": task("spec: '${1 +}'") }));
    f.sees(&f.chain, "/status/conditions/1/reason", "InvalidBlueprint");
    f.delete(&template);
    f.sees(&f.chain, "/status/conditions/1/reason", "TemplatesNotFound");
    let (_operator, _) = f.restart(operator, "tasks");
    f.delete(&f.find(&task("metadata: {name: w1}")));
    f.ready(&f.owners[0]);
    f.complete(&["1"; 4]);

    let [revision] = &revisions(&f)[..] else { panic!("{:?}", revisions(&f)) };
    let mut edited = revision.clone();
    set(&mut edited, "/spec/templates/0/spec/template/spec/version", "2".into());
    assert_has(
        &f.call("PUT", &f.path_of(revision), Some(&edited)).unwrap_err().message,
        "a revision cannot be changed",
    );
    f.delete(revision);
    f.version("1");
    becomes(|| revisions(&f).len(), 1);
    f.ready(&f.owners[0]);
}

#[test]
fn a_pin_holds_an_owner_to_a_revision_that_was_stable_and_keeps_it_from_being_pruned() {
    let (f, _operator) = Fleet::new(&format!("waves: [{CANARY}], historyLimit: 0"));
    let (first, pinned) = (f.rollout()["stable"].take(), &f.owners[3]);
    f.annotate(pinned, "carto.run/revision", first.clone());
    f.version("2");
    assert_eq!(f.complete(&["2", "2", "2", "1"])["owners"]["total"], 3);
    f.version("bad");
    let bad = f.reaches("Halted", "")["target"].take();
    for (pin, cause) in [(bad, "has never been stable"), (json!("../other"), "is not a revision of")] {
        f.annotate(pinned, "carto.run/revision", pin);
        f.rest();
        assert_has(&f.reports(pinned, "False", "InvalidRevision"), cause);
    }
    f.annotate(pinned, "carto.run/revision", first);
    f.ready(pinned);
    let history = f.command("history", &["--diff"]);
    for part in &["1        was stable", "target, Halted", "+    version: bad"] {
        assert_has(&history, part);
    }

    f.version("3");
    f.edit(&f.chain, "spec: {params: [{name: registry, value: ours}]}");
    f.complete(&["3", "3", "3", "1"]);
    assert_has(&f.reports(pinned, "False", "InvalidRevision"), "other fixed params");
    assert_eq!(revisions(&f).len(), 2);
    f.annotate(pinned, "carto.run/revision", Value::Null);
    f.complete(&["3"; 4]);
    assert_eq!(revisions(&f).len(), 1);
}

#[test]
fn undo_returns_to_a_named_revision_and_diff_knows_where_owners_are() {
    let (f, _operator) = Fleet::new("");
    let first = text(&f.rollout()["stable"]);
    for version in ["2", "3"] {
        f.version(version);
        f.complete(&[version; 4]);
    }
    f.command("undo", &["--to", &first]);
    f.has(&["1"; 4]);
    assert_eq!(f.reaches("RolledBack", "a person undid it")["stable"], first);
    assert_eq!(f.cli(&["diff"]).code, 0);

    let file = tempfile::NamedTempFile::new().unwrap();
    let template = f.get(CARTO, "ClusterTemplate", "", &f.named("app"));
    std::fs::write(file.path(), with(template, "metadata: {managedFields: null}").to_string()).unwrap();
    let diff = f.cli(&["diff", "-f", file.path().to_str().unwrap()]).to_string();
    for part in &["goes by waves [rest]", "4 to patch"] {
        assert_has(&diff, part);
    }
}

#[test]
fn a_delivery_rolls_out_too() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    let resource = s.template(config_map("a: one"));
    let rollout = yaml("{quietPeriod: 100ms, waves: [{name: all, approval: true}]}");
    let delivery = s.carto(
        "ClusterDelivery",
        "delivery",
        json!({ "selector": { "scene": s.ns }, "resources": [resource], "rollout": rollout }),
    );
    s.ready(&s.carto("Deliverable", "app", json!({})));
    s.template(config_map("a: two"));
    s.sees(&delivery, "/status/rollout/phase", "AwaitingApproval");
    s.holds("a: one");
    s.annotate(
        &delivery,
        "carto.run/rollout",
        format!("approve {}", text(&s.fresh(&delivery)["status"]["rollout"]["target"])),
    );
    s.holds("a: two");
    s.sees(&delivery, "/status/rollout/phase", "Complete");
}

#[test]
fn without_the_crd_of_revisions_other_blueprints_are_served_and_a_rollout_waits_for_it() {
    let f = Fleet::unserved("");
    let crd = f.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "clusterblueprintrevisions.carto.run");
    f.delete(&crd);
    becomes(|| f.fresh(&crd), Value::Null);
    let _operator = f.start(&[]);
    f.sees(&f.chain, "/status/conditions/1/reason", "RevisionNotStored");
    f.reports(&f.owners[0], "Unknown", "WaitingForRevision");
    f.install_crds(&[with(crd, "{status: null, metadata: {uid: null, resourceVersion: null, managedFields: null}}")]);
    f.complete(&["1"; 4]);
}
