//! `make demo`: the operator on a private control plane, with the shipped manifest's rights.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use testbed::{ControlPlane, Mark, Pods, Process, User, becomes, eventually, yaml};

struct Demo {
    plane: ControlPlane,
    binary: PathBuf,
}

fn main() {
    let binary = std::fs::canonicalize(std::env::args().nth(1).expect("usage: demo PLATEN_BINARY [--stay]")).unwrap();
    heading("Starting a private etcd and kube-apiserver");
    let demo = Demo { plane: ControlPlane::start(), binary: binary.clone() };
    demo.kubectl("apply -f crds/ -f deploy/platen.yaml");
    demo.kubectl("wait --for=condition=Established crd --all --output=name");
    demo.kubectl("apply -f examples/tenant.yaml");

    heading("There is no kubelet here, so the operator runs beside it, with the token of its own account");
    let account = demo.plane.service_account("platen-system", "platen");
    let mut operator = demo.plane.operator(&binary, &account, &[]);

    define_a_kind(&demo, &account);
    stamp_three_chains(&demo, &account);
    take_a_bad_edit_back(&demo, &account);
    promote_a_commit(&demo, &account);

    heading("A restart writes nothing");
    let mark = demo.plane.mark();
    operator.kill();
    let _operator = demo.plane.operator(&binary, &account, &[]);
    eventually(|| {
        let has_listed = demo.plane.requests(&account, mark).iter().any(|request| request.resource == "deployments");
        has_listed.then_some(()).ok_or("the operator has not started".into())
    });
    demo.count(&account, mark, 0);

    if std::env::args().any(|arg| arg == "--stay") {
        stay_up(&demo);
    } else {
        println!("\n`make demo STAY=1` stays up, and opens the dashboard.");
    }
    heading("Cleaning up");
}

fn define_a_kind(demo: &Demo, account: &User) {
    heading("One file defines a kind, and says what each instance of it gets");
    let mark = demo.plane.mark();
    demo.kubectl("apply -f examples/webapp/webapp.yaml");
    demo.kubectl("wait --for=condition=KindReady clustersupplychain/webapp");
    // kubectl asks discovery, which lists a kind a moment after it is served.
    demo.plane.api.path("apps.carto.run/v1alpha1", "WebApp", "", "");
    demo.kubectl("apply -f examples/webapp/test/instance.yaml");
    demo.come_up("store", 1);
    demo.kubectl("wait --for=condition=Ready webapp/store");
    demo.kubectl("get webapps");
    demo.platen("tree webapp/store");
    let mistake = ["patch", "webapp/store", "--type=merge", r#"--patch={"spec":{"replicas":"three"}}"#];
    let refused = demo.plane.kubectl(&mistake);
    print!("$ kubectl {}\n{}", mistake.join(" "), String::from_utf8_lossy(&refused.stderr));
    assert!(!refused.status.success(), "the server should have refused that");
    demo.count(account, mark, 1);
}

fn stamp_three_chains(demo: &Demo, account: &User) {
    heading("A ConfigMap has no spec, and is still written only once");
    let mark = demo.plane.mark();
    demo.kubectl("apply -f examples/hello");
    demo.kubectl("wait --for=condition=Ready workload/workload");
    for poke in 1..=3 {
        demo.kubectl(&format!("annotate --overwrite workload/workload example.com/poke={poke}"));
    }
    demo.kubectl("describe workload/workload");
    demo.count(account, mark, 1);

    heading("source → image → config → deployment: each output feeds the next template");
    let mark = demo.plane.mark();
    demo.kubectl("apply -f examples/pipeline");
    demo.come_up("shop", 1);
    demo.kubectl("wait --for=condition=Ready workload/shop");
    demo.kubectl("describe workload/shop");
    demo.kubectl("get workloads,deployments --output=wide");
    demo.count(account, mark, 4);

    heading("A web service in CEL: tests, then a migration, then a Deployment for each region");
    let mark = demo.plane.mark();
    demo.kubectl("apply -f examples/web-service");
    demo.end_job("checkout-test", true);
    demo.end_job("checkout-migrate", true);
    demo.come_up("checkout-eu", 1);
    demo.come_up("checkout-us", 1);
    demo.kubectl("wait --for=condition=Ready workload/checkout");
    demo.kubectl("get workload/checkout --output=wide");
    demo.platen("tree checkout");
    println!(
        "\nA run cannot be taken back, so before each of the two, the server is asked whether its input is current."
    );
    demo.count(account, mark, 5);
}

fn take_a_bad_edit_back(demo: &Demo, account: &User) {
    heading("A bad edit stops at its canary, and goes back");
    demo.kubectl("apply -f examples/rollout");
    for name in ["search", "orders", "payments"] {
        demo.come_up(name, 1);
    }
    demo.kubectl("wait --for=condition=Ready workload/search workload/orders workload/payments");
    demo.rest(account);
    let mark = demo.plane.mark();
    let typo = r#"[{"op":"replace","path":"/spec/cel/spec/template/spec/containers/0/args/0","value":"--prot=8080"}]"#;
    demo.kubectl(&format!("patch clustertemplate/api-deployment --type=json --patch={typo}"));
    demo.fail_to_come_up("search");
    demo.kubectl("wait --for=condition=RolledOut=False clustersupplychain/api");
    demo.come_up("search", 3);
    demo.rest(account);
    demo.platen("rollout status api");
    demo.platen("rollout history api --diff");
    println!("\nThe edit, and the way back. Each follows a dry run, which shows that nobody else's field is lost.");
    demo.count(account, mark, 4);
}

fn promote_a_commit(demo: &Demo, account: &User) {
    heading("A commit goes from Git through tests and an image to dev, staging and production");
    demo.kubectl("apply -f examples/promotion");
    demo.end_job("cart-tests", true);
    demo.come_up("cart-dev", 1);
    demo.come_up("cart-staging", 1);
    demo.end_job("cart-staging-smoke", true);
    demo.await_verified("cart-staging", "a1b2c3d");
    demo.platen("release promote cart-production");
    demo.come_up("cart-production", 1);
    demo.await_verified("cart-production", "a1b2c3d");

    heading("A bad commit fails its smoke test in staging, which goes back. Production never sees it");
    demo.kubectl(
        r#"patch workload/cart --type=merge --patch={"spec":{"source":{"git":{"ref":{"commit":"bad4e5f"}}}}}"#,
    );
    demo.end_job("cart-tests", true);
    demo.come_up("cart-dev", 2);
    demo.come_up("cart-staging", 2);
    demo.end_job("cart-staging-smoke", false);
    demo.come_up("cart-staging", 3);
    demo.end_job("cart-staging-smoke", true);
    demo.rest(account);
    demo.platen("release list cart-staging");
    demo.platen("release where a1b2c3d");
    demo.platen("release where bad4e5f");
    demo.deployment("cart-production", 1);
}

fn stay_up(demo: &Demo) {
    let (admin, log) = (demo.plane.new_user().kubeconfig, demo.plane.folder().join("dashboard.log"));
    let args = [
        "dashboard".into(),
        "--open".into(),
        "--listen=127.0.0.1:0".into(),
        format!("--kubeconfig={}", admin.display()),
    ];
    let mut dashboard = Process::spawn(&demo.binary, &args, &log, None);
    heading("Staying up, with the dashboard");
    print!("{}", eventually(|| Some(dashboard.log()).filter(|said| said.contains("#code=")).ok_or(dashboard.log())));
    println!("For kubectl and platen: export KUBECONFIG={}\nPress Enter to stop.", admin.display());
    std::io::stdin().read_line(&mut String::new()).unwrap();
    // If it were killed, the file with its link would stay behind.
    dashboard.signal("TERM");
    dashboard.wait();
}

fn heading(text: &str) {
    println!("\n=== {text}");
}

impl Demo {
    fn kubectl(&self, line: &str) {
        println!("$ kubectl {line}");
        let output = self.plane.kubectl(&line.split(' ').collect::<Vec<_>>());
        print!("{}", String::from_utf8_lossy(&output.stdout));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn platen(&self, line: &str) {
        println!("$ platen {line}");
        let kubeconfig = format!("--kubeconfig={}", self.plane.new_user().kubeconfig.display());
        assert!(Command::new(&self.binary).args(line.split(' ')).arg(kubeconfig).status().unwrap().success());
    }

    /// Waits until the Deployment has this generation.
    fn deployment(&self, name: &str, generation: i64) -> serde_json::Value {
        eventually(|| {
            let deployment = self.plane.api.get("apps/v1", "Deployment", "default", name);
            (deployment["metadata"]["generation"] == generation)
                .then_some(deployment)
                .ok_or("it has not been written".into())
        })
    }

    fn come_up(&self, name: &str, generation: i64) {
        let deployment = self.deployment(name, generation);
        println!("Standing in for the kubelet: Deployment {name} has come up");
        self.plane.api.report_pods(&deployment, Pods::Available);
    }

    fn fail_to_come_up(&self, name: &str) {
        let edited = self.deployment(name, 2);
        println!("Standing in for the kubelet: the new Pods of Deployment {name} crash");
        self.plane.api.report_pods(&edited, Pods::Stuck);
    }

    /// Waits until the operator has been silent for longer than it waits between two statuses of a blueprint.
    fn rest(&self, account: &User) {
        eventually(|| {
            let mark = self.plane.mark();
            std::thread::sleep(Duration::from_millis(1500));
            self.plane.requests(account, mark).is_empty().then_some(()).ok_or("the operator is still busy".into())
        });
    }

    /// Waits for the one unfinished Job whose name starts so, and reports as the Job controller does at its end.
    fn end_job(&self, prefix: &str, succeeds: bool) {
        let is_it = |job: &serde_json::Value| {
            job["metadata"]["generateName"] == format!("{prefix}-") && job["status"].get("conditions").is_none()
        };
        let job = eventually(|| {
            self.plane.api.list("batch/v1", "Job", "default").into_iter().find(is_it).ok_or("no Job".into())
        });
        let (word, count, conditions, reason) = if succeeds {
            (
                "succeeded",
                "completionTime: '2030-01-01T00:00:01Z', succeeded: 1",
                ["SuccessCriteriaMet", "Complete"],
                "CompletionsReached",
            )
        } else {
            (
                "failed",
                "failed: 1",
                ["FailureTarget", "Failed"],
                "BackoffLimitExceeded, message: Job has reached the specified backoff limit",
            )
        };
        let conditions =
            conditions.map(|kind| format!("{{type: {kind}, status: 'True', reason: {reason}}}")).join(", ");
        println!("Standing in for the kubelet: Job {} has {word}", job["metadata"]["name"]);
        self.plane.api.set_status(
            &job,
            yaml(&format!("{{startTime: '2030-01-01T00:00:00Z', {count}, conditions: [{conditions}]}}")),
        );
    }

    /// Waits until a stage has verified the commit.
    fn await_verified(&self, stage: &str, commit: &str) {
        let is_it = |release: &serde_json::Value| {
            release["metadata"]["labels"]["carto.run/deliverable-name"] == stage
                && release["spec"]["madeFrom"][0]["revision"] == commit
                && release["status"]["phase"] == "Verified"
        };
        becomes(|| self.plane.api.list("carto.run/v1alpha1", "Release", "default").iter().any(is_it), true);
    }

    /// Prints the operator's requests for stamped objects, as the API server's audit log has them.
    fn count(&self, account: &User, since: Mark, expected: usize) {
        self.rest(account);
        let mut requests = self.plane.requests(account, since);
        requests.retain(|request| {
            !request.is_upkeep()
                && request.name != "team-settings"
                && matches!(&*request.resource, "configmaps" | "deployments")
        });
        println!("\nRequests for stamped ConfigMaps and Deployments, from the audit log: {}", requests.len());
        for request in &requests {
            let remark = if request.is_dry_run() { ", a dry run" } else { "" };
            println!("  {} {}/{} as {}{remark}", request.verb, request.resource, request.name, request.acting_as);
        }
        assert_eq!(requests.len(), expected, "the operator should have sent no more than it had to");
    }
}
