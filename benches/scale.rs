//! `make bench`: the operator beside a plain client that sends only the unavoidable writes.
//!
//! Arguments are the numbers of Workloads to measure. For each size, the operator and the plain
//! client get a new control plane each, since a fuller server is a slower one.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use testbed::*;

const BINARY: &str = env!("CARGO_BIN_EXE_platen");
const CARTO: &str = "carto.run/v1alpha1";
const PARTS: [&str; 3] = ["source", "image", "config"];
/// Of the operator, and of the plain client.
const CONCURRENCY: usize = 16;

fn main() {
    let given: Vec<usize> = std::env::args().filter_map(|arg| arg.parse().ok()).collect();
    let sizes = if given.is_empty() { vec![1000, 10_000] } else { given };
    let reports: Vec<Vec<(&str, f64)>> = sizes.iter().map(|count| Bench::new(*count).measure()).collect();

    println!("\n| Workloads |{}", sizes.iter().map(|count| format!(" {count} |")).collect::<String>());
    println!("|---|{}", "---:|".repeat(sizes.len()));
    for (row, (name, _)) in reports[0].iter().enumerate() {
        println!("| {name} |{}", reports.iter().map(|report| format!(" {} |", report[row].1)).collect::<String>());
    }
    let by_size: Map<String, Value> =
        sizes.iter().zip(reports).map(|(count, report)| (count.to_string(), report.into_iter().collect())).collect();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench.json");
    std::fs::write(&path, format!("{:#}\n", Value::Object(by_size))).unwrap();
    println!("\nAs JSON: {}", path.display());
}

struct Bench {
    plane: ControlPlane,
    user: User,
    count: usize,
}

impl Bench {
    fn new(count: usize) -> Self {
        let plane = ControlPlane::with_crds();
        Self { user: plane.new_user(), plane, count }
    }

    fn measure(self) -> Vec<(&'static str, f64)> {
        let (api, count) = (&self.plane.api, self.count);
        self.install_chain("one");
        let empty = self.start();
        self.rest(self.plane.mark(), "watch", "workloads");
        let empty_memory = empty.memory_mib("VmRSS");
        drop(empty);

        self.step("submitting Workloads, each in a namespace of its own");
        let workloads = self.submit();
        self.step("stamping");
        let (mark, server_cpu, began) = (self.plane.mark(), self.plane.apiserver.lock().cpu_seconds(), Instant::now());
        let operator = self.start();
        self.wait_for_statuses(mark, count);
        let seconds = began.elapsed().as_secs_f64();
        let (own_cpu, server_cpu) = (operator.cpu_seconds(), self.plane.apiserver.lock().cpu_seconds() - server_cpu);
        let created = self.rest(mark, "watch", "configmaps");
        assert!(
            api.list(CARTO, "Workload", "")
                .iter()
                .all(|workload| workload["status"]["conditions"][3]["status"] == "True")
        );

        self.step("editing a template, and one Workload meanwhile");
        let mark = self.plane.mark();
        self.install_chain("two");
        self.wait_for_statuses(mark, count / 10);
        let edit_seconds = self.edit_during_backlog(&workloads);
        self.wait_for_statuses(mark, count);
        let edited = self.rest(mark, "patch", "configmaps");

        self.step("restarting");
        let (mark, peak) = (self.plane.mark(), operator.memory_mib("VmHWM"));
        drop(operator);
        let operator = self.start();
        let restarted = self.rest(mark, "watch", "configmaps");
        let peak = peak.max(operator.memory_mib("VmHWM"));
        drop(operator);

        self.step("handing over to a standby");
        let handover_seconds = self.hand_over(&workloads[0]);
        let page_seconds = self.search_the_dashboard();

        self.step("the plain client");
        let status = api.fresh(&workloads[0])["status"].take();
        drop(self);
        let baseline = Self::new(count).plain_client(&status);
        let calls = |requests: &[Request]| {
            requests.iter().filter(|request| !request.is_upkeep() && !request.resource.starts_with("cluster")).count()
                as f64
        };
        let figures = [
            ("Seconds until all are Ready", seconds),
            ("Seconds for the plain client", baseline),
            ("Ratio of the two", seconds / baseline),
            ("Requests for each new Workload", calls(&created) / count as f64),
            ("Requests for each Workload after a template edit", calls(&edited) / count as f64),
            ("Requests after a restart", calls(&restarted)),
            ("Seconds for a user's edit during that fan-out", edit_seconds),
            ("Operator's CPU milliseconds for each new Workload", 1000.0 * own_cpu / count as f64),
            ("API server's CPU milliseconds for each new Workload", 1000.0 * server_cpu / count as f64),
            ("The one in percent of the other", 100.0 * own_cpu / server_cpu),
            ("MiB resident when empty", empty_memory),
            ("MiB resident at the peak, the restart included", peak),
            ("Seconds from SIGTERM until the standby has handled an edit", handover_seconds),
            ("Milliseconds for a search of the dashboard's cached list", 1000.0 * page_seconds),
            ("Watches", created.iter().filter(|request| request.verb == "watch").count() as f64),
        ];
        figures.map(|(name, figure)| (name, (figure * 100.0).round() / 100.0)).to_vec()
    }

    fn step(&self, what: &str) {
        eprintln!("{} Workloads: {what}", self.count);
    }

    fn start(&self) -> Process {
        self.plane.operator(Path::new(BINARY), &self.user, &[&format!("--max-concurrent-workloads={CONCURRENCY}")])
    }

    fn install_chain(&self, edition: &str) {
        let carto = |kind, name, spec| {
            self.plane
                .api
                .apply(&json!({ "apiVersion": CARTO, "kind": kind, "metadata": { "name": name }, "spec": spec }))
        };
        let body = |part, value: &str| config_map(&format!("$(workload.metadata.name)$-{part}"), value);
        carto(
            "ClusterSourceTemplate",
            "source",
            json!({ "template": body("source", "url"), "urlPath": ".data.value", "revisionPath": ".data.value" }),
        );
        carto(
            "ClusterImageTemplate",
            "image",
            json!({ "template": body("image", "$(source.url)$"), "imagePath": ".data.value" }),
        );
        carto(
            "ClusterTemplate",
            "config",
            json!({ "template": body("config", &format!("$(image)$ $(workload.spec.image)$ {edition}")) }),
        );
        let resources = yaml(
            "[{name: source, templateRef: {kind: ClusterSourceTemplate, name: source}},
              {name: image, templateRef: {kind: ClusterImageTemplate, name: image}, sources: [{name: s, resource: source}]},
              {name: config, templateRef: {kind: ClusterTemplate, name: config}, images: [{name: i, resource: image}]}]",
        );
        carto("ClusterSupplyChain", "chain", json!({ "selector": { "bench": "yes" }, "resources": resources }));
    }

    fn submit(&self) -> Vec<Value> {
        self.in_parallel(|index| {
            let namespace = format!("team-{index}");
            self.plane.api.create_tenant(&namespace);
            let metadata = json!({ "namespace": namespace, "name": "app", "labels": { "bench": "yes" } });
            self.plane.api.apply(
                &json!({ "apiVersion": CARTO, "kind": "Workload", "metadata": metadata, "spec": { "image": "app" } }),
            )
        })
    }

    /// Edits a Workload that the fan-out has not reached yet, and waits for its object to follow.
    fn edit_during_backlog(&self, workloads: &[Value]) -> f64 {
        let waiting = workloads.iter().find(|workload| self.stamped_value(workload).contains("one"));
        let waiting = waiting.expect("the backlog is over already");
        self.edit(waiting, "edited")
    }

    /// Seconds until a Workload's object follows an edit.
    fn edit(&self, workload: &Value, image: &str) -> f64 {
        let began = Instant::now();
        self.plane.api.merge(workload, json!({ "spec": { "image": image } }));
        while !self.stamped_value(workload).contains(image) {
            assert!(began.elapsed() < Duration::from_secs(600));
            std::thread::sleep(Duration::from_millis(10));
        }
        began.elapsed().as_secs_f64()
    }

    fn stamped_value(&self, workload: &Value) -> String {
        let namespace = workload["metadata"]["namespace"].as_str().unwrap();
        self.plane.api.get("v1", "ConfigMap", namespace, "app-config")["data"]["value"].to_string()
    }

    fn hand_over(&self, workload: &Value) -> f64 {
        let replica = || {
            let (mark, replica) =
                (self.plane.mark(), self.plane.operator(Path::new(BINARY), &self.user, &["--leader-elect"]));
            self.rest(mark, "watch", "configmaps");
            replica
        };
        let (mut leader, _standby, began) = (replica(), replica(), Instant::now());
        leader.signal("TERM");
        assert!(leader.wait().success());
        self.edit(workload, "handed-over");
        began.elapsed().as_secs_f64()
    }

    fn search_the_dashboard(&self) -> f64 {
        let Served { web, .. } = &self.plane.dashboard(Path::new(BINARY), &self.user, &[]);
        let search = |words| {
            web.get(&format!("/api/v1/views/owners?q={words}"), &self.user.token).json()["counts"]["True"].clone()
        };
        search("first");
        let began = Instant::now();
        assert_eq!(search("team"), self.count);
        began.elapsed().as_secs_f64()
    }

    /// Three applies, three events and one status for each Workload. It is audited, as the operator is.
    fn plain_client(&self, status: &Value) -> f64 {
        let (workloads, api) = (self.submit(), Api::new(&self.plane.new_user().kubeconfig));
        let began = Instant::now();
        self.in_parallel(|index| {
            let workload = &workloads[index];
            let namespace = &workload["metadata"]["namespace"];
            let about = json!({ "apiVersion": CARTO, "kind": "Workload", "name": "app", "uid": workload["metadata"]["uid"] });
            for part in PARTS {
                let mut object = config_map(&format!("app-{part}"), "url");
                (object["metadata"]["namespace"], object["metadata"]["ownerReferences"]) = (json!(namespace), json!([about]));
                api.apply(&object);
                let mut event = json!({ "apiVersion": "v1", "kind": "Event", "metadata": { "namespace": namespace, "name": part }, "involvedObject": about });
                event["involvedObject"]["namespace"] = json!(namespace);
                api.create_as("plain", &event).unwrap();
            }
            api.set_status(workload, status.clone());
        });
        began.elapsed().as_secs_f64()
    }

    fn in_parallel<T: Send>(&self, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let (indexes, work): (Vec<usize>, _) = ((0..self.count).collect(), &work);
        std::thread::scope(|scope| {
            let shares = indexes.chunks(self.count.div_ceil(CONCURRENCY));
            let threads: Vec<_> =
                shares.map(|share| scope.spawn(move || share.iter().copied().map(work).collect::<Vec<_>>())).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        })
    }

    /// Follows the audit log, which costs the server nothing, until there have been so many status writes.
    fn wait_for_statuses(&self, since: Mark, count: usize) {
        let (mut tail, mut seen, mut last_news) = (self.plane.tail(since), 0, Instant::now());
        while seen < count {
            std::thread::sleep(Duration::from_millis(20));
            let more = tail
                .new_lines()
                .lines()
                .filter(|line| line.contains("/workloads/app/status") && line.contains("\"code\":200"))
                .count();
            assert!(last_news.elapsed() < Duration::from_secs(120), "only {seen} of {count}");
            if more > 0 {
                eprint!("  {}/{count}\r", seen + more);
                (seen, last_news) = (seen + more, Instant::now());
            }
        }
    }

    /// The requests since `mark`, once there has been one of this sort and then a silence.
    fn rest(&self, mark: Mark, verb: &str, resource: &str) -> Vec<Request> {
        eventually(|| {
            let quiet = self.plane.mark();
            std::thread::sleep(Duration::from_secs(4));
            let is_quiet = self.plane.requests(&self.user, quiet).iter().all(|request| request.resource == "leases");
            let all = if is_quiet { self.plane.requests(&self.user, mark) } else { Vec::new() };
            all.iter()
                .any(|request| request.verb == verb && request.resource == resource)
                .then_some(all)
                .ok_or("it never came to rest".into())
        })
    }
}

fn config_map(name: &str, value: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "value": value, "padding": "x".repeat(500) } })
}
