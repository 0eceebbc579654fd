//! Plans, waves, halts and going back. Each test has a control plane of its own, since every operator that
//! sees a blueprint is a shard of its rollout.

use std::ops::Deref;

use crate::scene::*;

pub const CANARY: &str = "{name: canary, selector: {matchLabels: {tier: canary}}}";
const BY_READY: &str = "healthRule: {singleConditionType: Ready}";

/// Four Workloads, of which w0 is the canary. Each stamps a Task, whose controller the test plays.
pub struct Fleet {
    pub scene: Scene,
    pub chain: Value,
    pub owners: Vec<Value>,
}

impl Deref for Fleet {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Fleet {
    /// `rollout` is the entries of a YAML map.
    pub fn new(rollout: &str) -> (Self, Operator) {
        let fleet = Self::unserved(rollout);
        let operator = fleet.start(&[]);
        fleet.complete(&["1"; 4]);
        (fleet, operator)
    }

    pub fn unserved(rollout: &str) -> Self {
        let scene = Scene::private();
        scene.install_crds(&[open_crd("Task")]);
        let owners: Vec<_> = (0..4).map(|index| scene.workload(&format!("w{index}"), "image: a")).collect();
        scene.edit(&owners[0], "metadata: {labels: {tier: canary}}");
        let mut fleet = Self { scene, chain: Value::Null, owners };
        fleet.chain = fleet.chain_with(&[fleet.version("1")], &format!("rollout: {{quietPeriod: 200ms, {rollout}}}"));
        fleet
    }

    pub fn version(&self, version: &str) -> Value {
        self.named_version(version, OWN_NAME)
    }

    pub fn named_version(&self, version: &str, name: &str) -> Value {
        let body = task(&format!(
            "{{metadata: {{name: '{name}'}}, spec: {{version: '{version}', image: $(workload.spec.image)$}}}}"
        ));
        self.template_of("ClusterTemplate", "app", body, BY_READY)
    }

    pub fn tasks(&self) -> Vec<Value> {
        self.list("example.com/v1", "Task", &self.ns)
    }

    /// The version `bad` is never healthy.
    pub fn report(&self) {
        for task in self.tasks() {
            let ready = json!({ "type": "Ready", "status": if task["spec"]["version"] == "bad" { "False" } else { "True" }, "message": "it crashes" });
            let status =
                json!({ "status": { "observedGeneration": task["metadata"]["generation"], "conditions": [ready] } });
            drop(self.call(
                "PUT",
                &format!("{}/status", self.path_of(&task)),
                Some(&with(task.clone(), &status.to_string())),
            ));
        }
    }

    fn versions(&self) -> Vec<String> {
        self.tasks().iter().map(|task| text(&task["spec"]["version"])).collect()
    }

    /// The Tasks come to these versions, in the order of their names, and stay so.
    #[track_caller]
    pub fn has(&self, versions: &[&str]) {
        becomes(|| self.versions(), Vec::from_iter(versions.iter().map(ToString::to_string)));
        self.rest();
        assert_eq!(self.versions(), versions);
    }

    pub fn rollout(&self) -> Value {
        self.fresh(&self.chain)["status"]["rollout"].take()
    }

    /// Reports health until the rollout is in this phase, and its message holds this text.
    #[track_caller]
    pub fn reaches(&self, phase: &str, part: &str) -> Value {
        eventually(|| {
            self.report();
            Some(self.rollout())
                .filter(|it| it["phase"] == phase && text(&it["message"]).contains(part))
                .ok_or(self.rollout().to_string())
        })
    }

    #[track_caller]
    pub fn complete(&self, versions: &[&str]) -> Value {
        eventually(|| {
            self.report();
            (self.versions() == versions).then_some(()).ok_or(format!("{:?} {}", self.versions(), self.rollout()))
        });
        self.reaches("Complete", "");
        self.report();
        self.rest();
        self.rollout()
    }

    #[track_caller]
    pub fn command(&self, verb: &str, more: &[&str]) -> String {
        let ran = self.cli(&[&["rollout", verb, &self.named("chain")], more].concat());
        assert_eq!(ran.code, 0, "{ran}");
        ran.stdout
    }

    fn reasons(&self) -> Vec<String> {
        let events = self.list("v1", "Event", "default");
        events
            .iter()
            .filter(|it| it["involvedObject"]["kind"] == "ClusterSupplyChain")
            .map(|it| text(&it["reason"]))
            .collect()
    }
}

#[test]
fn waves_advance_on_current_health_across_a_restart_for_one_more_request_an_owner() {
    let (f, operator) =
        Fleet::new(&format!("waves: [{CANARY}, {{name: quarter, percent: 25}}, {{name: all, approval: true}}]"));
    let mark = f.rest();
    f.version("2");
    f.has(&["2", "1", "1", "1"]);
    let (operator, restarted) = f.restart(operator, "tasks");
    assert_eq!(f.calls(restarted, ""), NOTHING);
    assert_eq!(f.reaches("AwaitingApproval", "wave [all] needs approval")["owners"]["passed"], 2);
    assert_has(&f.command("status", &[]), "✓ quarter (25%)\n           … all (all that are left, needs approval)");
    f.command("approve", &[]);
    let done = f.complete(&["2"; 4]);
    assert_eq!(f.fresh(&f.owners[3])["status"]["revision"], done["target"]);
    assert_has(&f.cli(&["tree", "w3", "-n", &f.ns]).stdout, &format!("at revision [{}]", text(&done["target"])));
    assert_eq!(
        summary(&f.fresh(&f.chain)["status"]["conditions"]),
        ["TemplatesReady=True/Ready", "Ready=True/Ready", "RolledOut=True/Complete"]
    );
    // Without a rollout there is one status for the edit, and one for its health.
    assert_eq!((f.calls(mark, "tasks"), f.writes(mark, "workloads/status")), (vec!["write"; 4], 3 * 4));
    let waves = [
        "WaveStarted",
        "WaveEnded",
        "WaveStarted",
        "WaveEnded",
        "RolloutAwaitingApproval",
        "WaveStarted",
        "WaveEnded",
        "RolloutComplete",
    ];
    assert!(
        f.reasons().ends_with(
            &[&["RolloutStarted", "RolloutPlanned"][..], &waves]
                .concat()
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
        ),
        "{:?}",
        f.reasons()
    );
    let (_operator, mark) = f.restart(operator, "tasks");
    assert_eq!(f.calls(mark, ""), NOTHING);
}

#[test]
fn a_halt_holds_while_owners_are_served_and_the_next_edit_starts_again() {
    let (f, operator) = Fleet::new(&format!("waves: [{CANARY}]"));
    f.version("bad");
    f.reaches("Halted", "/w0]: resource [app] is not healthy: it crashes");
    assert_eq!(f.cli(&["rollout", "status", &f.named("chain"), "--watch"]).code, 1);
    drop(operator);
    let port = free_port();
    let _operator = f.start(&[&format!("--metrics-port={port}")]);
    f.edit(&f.owners[1], "spec: {image: b}");
    f.sees(&task("metadata: {name: w1}"), "/spec", yaml("{version: '1', image: b}"));
    f.workload("w4", "image: a");
    f.has(&["bad", "1", "1", "1", "1"]);
    let halted =
        format!(r#"platen_rollout_phase{{kind="ClusterSupplyChain",blueprint="{}",phase="Halted"}}"#, f.named("chain"));
    assert_eq!(metric(port, &halted), 1);

    // The canary has no excuse, so a second bad edit stops there too.
    f.template_of(
        "ClusterTemplate",
        "app",
        task(&format!("{{metadata: {{name: '{OWN_NAME}'}}, spec: {{version: bad}}}}")),
        BY_READY,
    );
    f.sees(&task("metadata: {name: w0}"), "/spec", yaml("version: bad"));
    f.reaches("Halted", "w0");
    f.version("2");
    let watch = std::thread::scope(|scope| {
        let watch = scope.spawn(|| f.cli(&["rollout", "status", &f.named("chain"), "--watch"]));
        f.complete(&["2"; 5]);
        watch.join().unwrap()
    });
    assert_eq!(watch.code, 0, "{watch}");
}

#[test]
fn a_rollback_holds_through_a_prune_and_the_same_files_until_it_is_resumed() {
    let (f, operator) = Fleet::new(&format!("waves: [{CANARY}], onFailure: Rollback"));
    let mark = f.rest();
    f.version("bad");
    f.reaches("RolledBack", "it crashes");
    f.has(&["1"; 4]);
    let spec = f.fresh(&f.chain)["spec"].take();
    f.delete(&f.chain);
    f.reports(&f.owners[0], "False", "SupplyChainNotFound");
    let (_operator, _) = f.restart(operator, "workloads");
    f.version("bad");
    f.carto("ClusterSupplyChain", "chain", spec);
    f.reaches("RolledBack", "it crashes");
    f.ready(&f.owners[0]);
    f.has(&["1"; 4]);
    assert_eq!(f.writes(mark, "tasks"), 2);
    f.command("resume", &[]);
    f.has(&["bad", "1", "1", "1"]);
}

#[test]
fn a_blueprint_that_is_pruned_during_a_wave_goes_on_there_and_excuses_nobody() {
    let (f, _operator) = Fleet::new(&format!("waves: [{CANARY}], maxInFlight: 1"));
    f.version("2");
    f.has(&["2", "1", "1", "1"]);
    f.report();
    f.sees(&f.chain, "/status/rollout/owners/updated", 2);
    f.rest();
    let spec = f.fresh(&f.chain)["spec"].take();
    f.delete(&f.chain);
    f.reports(&f.owners[3], "False", "SupplyChainNotFound");
    f.carto("ClusterSupplyChain", "chain", with(spec, "rollout: {maxInFlight: 9}"));
    f.has(&["2"; 4]);
    assert_eq!(f.rollout()["wave"], "rest");
    assert_eq!(f.complete(&["2"; 4])["owners"], yaml("{total: 4, updated: 4, passed: 4, failing: 0, excused: 0}"));
}

#[test]
fn deletions_wait_for_a_person_on_the_way_out_and_on_the_way_back() {
    let (f, operator) = Fleet::new("");
    let mark = f.rest();
    f.named_version("2", &format!("{OWN_NAME}-new"));
    let plan = f.reaches("AwaitingApproval", "would delete 4 objects")["plan"].take();
    assert_eq!((&plan["created"], &plan["deleted"], f.calls(mark, "tasks")), (&json!(4), &json!(4), vec![]));
    let (_operator, _) = f.restart(operator, "tasks");
    f.command("approve", &[]);
    f.complete(&["2"; 4]);

    f.command("undo", &[]);
    f.reaches("RolledBack", "approval is needed for 4 deletions");
    f.has(&["1", "2", "1", "2", "1", "2", "1", "2"]);
    assert_eq!(f.fresh(&f.owners[0])["status"]["orphans"][0]["stampedRef"]["name"], "w0-new");
    f.command("approve", &[]);
    f.has(&["1"; 4]);
    assert_has(&f.cli(&["rollout", "approve", &f.named("chain")]).stderr, "nothing waits for approval");
}

#[test]
fn an_object_that_may_be_replaced_counts_as_deleted() {
    let (f, _operator) = Fleet::new("");
    let edition = |app: &str| {
        let mut body = with(
            deployment("app:1"),
            &format!("metadata: {{name: '{OWN_NAME}', annotations: {{carto.run/on-immutable: replace}}}}"),
        );
        for at in &["/spec/selector/matchLabels/app", "/spec/template/metadata/labels/app"] {
            set(&mut body, at, app.into());
        }
        f.template_of("ClusterTemplate", "pods", body, "healthRule: {alwaysHealthy: {}}")
    };
    let selects =
        |app: &str| f.sees(&with(deployment(""), "metadata: {name: w2}"), "/spec/selector/matchLabels/app", app);
    f.merge(&f.chain, json!({ "spec": { "resources": [f.version("1"), edition("a")] } }));
    selects("a");
    f.complete(&["1"; 4]);
    edition("b");
    f.reaches("AwaitingApproval", "would delete 4 objects");
    f.command("approve", &[]);
    selects("b");
    f.complete(&["1"; 4]);
    f.command("undo", &[]);
    f.reaches("RolledBack", "approval is needed for 4 deletions");
    selects("b");
    f.command("approve", &[]);
    selects("a");
}

#[test]
fn the_plan_follows_outputs_through_ytt_and_counts_runs_without_a_request() {
    let (f, _operator) = Fleet::new("waves: [{name: all, approval: true}]");
    let source = |value: &str| {
        f.template_of(
            "ClusterConfigTemplate",
            "source",
            named_config_map(OWN_NAME, &format!("a: {value}")),
            "configPath: .data.a",
        )
    };
    let program = "#@ load('@ytt:data', 'data')\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  generateName: run-\ndata:\n  a: #@ data.values.config";
    f.carto("ClusterTemplate", "run", json!({ "ytt": program, "lifecycle": "immutable" }));
    let run = json!({ "name": "run", "templateRef": { "kind": "ClusterTemplate", "name": f.named("run") }, "configs": [{ "name": "in", "resource": "source" }] });
    f.merge(&f.chain, json!({ "spec": { "resources": [f.version("1"), source("one"), run] } }));
    let counts = || {
        let plan = f.reaches("AwaitingApproval", "")["plan"].take();
        ["changed", "created", "deleted", "reruns", "failing", "unknown"].map(|count| plan[count].as_u64().unwrap())
    };
    assert_eq!(counts(), [0, 4, 0, 4, 0, 0]);
    f.command("approve", &[]);
    f.complete(&["1"; 4]);
    let mark = f.rest();
    source("two");
    assert_eq!(counts(), [4, 0, 0, 4, 0, 0]);
    let mut others = f.requests(mark);
    others.retain(|it| !(it.resource.starts_with("cluster") || it.resource == "events"));
    // The type checker reads the schema of Tasks for the edit, unless it still has that.
    assert!(others.len() <= 1 && others.iter().all(|it| it.name == "tasks.example.com"), "{others:?}");
    source("$(params.missing)$");
    assert_eq!(f.reaches("Halted", "would no longer render")["plan"]["failing"], 4);
    assert_eq!(f.calls(mark, "configmaps"), NOTHING);
}

#[test]
fn a_deployment_with_no_health_rule_has_to_come_up_and_an_undated_status_has_to_change() {
    let (f, _operator) = Fleet::new("waves: [{name: canary, selector: {matchLabels: {tier: canary}}, soak: 1h}]");
    f.report();
    let canary = f.find(&task("metadata: {name: w0}"));
    let undated = |message: &str| {
        f.set_status(
            &canary,
            yaml(&format!(
                "{{observedGeneration: null, conditions: [{{type: Ready, status: 'True', message: {message}}}]}}"
            )),
        )
    };
    undated("old");
    f.rest();
    let pods = with(deployment("app:1"), &format!("metadata: {{name: '{OWN_NAME}'}}"));
    f.merge(
        &f.chain,
        json!({ "spec": { "resources": [f.version("2"), f.template_of("ClusterTemplate", "pods", pods, "")] } }),
    );
    let state = || {
        f.rest();
        f.fresh(&f.owners[0])["status"]["move"]["state"].take()
    };
    let pods = f.find(&with(deployment(""), "metadata: {name: w0}"));
    assert_eq!(state(), "Pending");
    f.ready(&f.owners[0]);
    f.report_pods(&pods, Pods::Available);
    assert_eq!(state(), "Pending");
    undated("new");
    assert_eq!(state(), "Passed");
    assert_has(&text(&f.rollout()["message"]), "soaks until");
    f.report_pods(&pods, Pods::Crashed);
    assert_eq!(state(), "Pending");
    f.edit(&f.chain, "spec: {rollout: {timeout: 1s}}");
    f.reaches("Halted", "has not passed in time");
}

#[test]
fn excused_owners_take_no_place_and_prove_nothing() {
    let (f, _operator) = Fleet::new(&format!("waves: [{CANARY}], maxInFlight: 1"));
    f.set_status(&f.find(&task("metadata: {name: w0}")), yaml("conditions: [{type: Ready, status: 'False'}]"));
    f.annotate(&f.owners[1], "carto.run/paused", "true");
    f.rest();
    f.version("2");
    f.has(&["2", "1", "1", "1"]);
    f.reaches("AwaitingApproval", "proves nothing");
    f.command("pause", &[]);
    assert_eq!(f.rollout()["phase"], "Paused");
    f.command("resume", &[]);
    f.command("approve", &[]);
    f.rest();
    assert_eq!(f.versions().iter().filter(|it| *it == "2").count(), 2);
    f.complete(&["2", "1", "2", "2"]);
    f.annotate(&f.owners[1], "carto.run/paused", Value::Null);
    f.complete(&["2"; 4]);
}

#[test]
fn an_owner_that_takes_too_long_fails_and_has_another_go_on_resume() {
    let (f, _operator) = Fleet::new(&format!("waves: [{CANARY}], timeout: 1s"));
    f.version("2");
    f.sees(&f.chain, "/status/rollout/phase", "Halted");
    assert_has(&f.command("status", &[]), "/w0] has not passed in time");
    f.edit(&f.chain, "spec: {rollout: {timeout: 1h}}");
    f.command("resume", &[]);
    f.complete(&["2"; 4]);
}

#[test]
fn a_wave_ends_only_when_every_shard_has_reported() {
    let f = Fleet::unserved(&format!("waves: [{CANARY}]"));
    f.edit(&f.owners[0], "metadata: {labels: {shard: a}}");
    let shard = |selector: &str| f.start_unscoped(&f.user, &[&format!("--shard-selector={selector}")]);
    let port = free_port();
    let flags = ["--shard-selector=shard!=a", "--shard-name=b", &format!("--metrics-port={port}")];
    let (a, _b) = (shard("shard=a"), f.start_unscoped(&f.user, &flags));
    let awaited = format!(
        r#"platen_rollout_awaited_shard{{kind="ClusterSupplyChain",blueprint="{}",shard="shard=a"}}"#,
        f.named("chain")
    );
    f.complete(&["1"; 4]);
    f.sees(&f.chain, "/status/rollout/owners/total", 4);
    drop(a);
    f.version("bad");
    f.reaches("Progressing", "shard [shard=a] has not reported");
    becomes(|| [metric(port, &awaited), metric(port, r#"platen_shard{shard="b"}"#)], [1, 1]);
    f.has(&["1"; 4]);
    let a = shard("shard=a");
    f.reaches("Halted", "w0");
    becomes(|| metric(port, &awaited), 0);
    f.has(&["bad", "1", "1", "1"]);
    f.version("2");
    f.complete(&["2"; 4]);
    drop(a);
    f.version("3");
    f.command("forget", &["shard=a"]);
    f.reaches("AwaitingApproval", "its selector takes no owner");
}
