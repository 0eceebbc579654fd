//! `make bench`: the operator beside a plain client that sends only the unavoidable writes.
//!
//! Arguments are the numbers of Workloads to measure a chain of ytt with. Chains of tags and of CEL are measured
//! with the first. Each time, the operator and the plain client get a new control plane each, since a fuller server is a
//! slower one. A rollout is measured with the last number, on the chain of CEL.

mod common;
mod rollout;

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use common::*;
use serde_json::{Value, json};
use testbed::*;

const PARTS: [&str; 3] = ["source", "image", "config"];
/// The number of workers of the operator, and of the plain client.
const CONCURRENCY: usize = 16;

#[derive(Clone, Copy, Debug)]
enum Language {
    Ytt,
    Cel,
    Tags,
}

fn main() {
    let given: Vec<usize> = std::env::args().filter_map(|arg| arg.parse().ok()).collect();
    let sizes = if given.is_empty() { vec![1000, 10_000] } else { given };
    let runs = [(Language::Tags, sizes[0]), (Language::Cel, sizes[0])]
        .into_iter()
        .chain(sizes.iter().map(|count| (Language::Ytt, *count)));
    let measure =
        |(language, count)| (format!("{language:?}, {count} Workloads"), Bench::new(language, count).measure());
    report("bench", &runs.map(measure).collect::<Vec<_>>());
    let count = sizes[sizes.len() - 1];
    report("rollout", &[(format!("Cel, {count} Workloads"), Bench::new(Language::Cel, count).measure_a_rollout())]);
}

struct Bench {
    plane: ControlPlane,
    user: User,
    language: Language,
    count: usize,
}

impl Bench {
    fn new(language: Language, count: usize) -> Self {
        let plane = ControlPlane::with_crds();
        Self { user: plane.new_user(), plane, language, count }
    }

    fn measure(self) -> Figures {
        let (api, language, count) = (&self.plane.api, self.language, self.count);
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
        let created = self.rest(mark, "watch", "configmaps");
        let (cpu, own_cpu) = (operator.cpu_seconds(), operator.own_cpu_seconds());
        let server_cpu = self.plane.apiserver.lock().cpu_seconds() - server_cpu;
        assert!(
            api.list(CARTO, "Workload", "")
                .iter()
                .all(|workload| workload["status"]["conditions"][3]["status"] == "True")
        );

        self.step("editing a template, and one Workload meanwhile");
        let mark = self.plane.mark();
        self.install_chain("two");
        self.wait_for_statuses(mark, count / 10);
        let edit_seconds = self.edit_during_backlog();
        self.wait_for_statuses(mark, count);
        let edited = self.rest(mark, "patch", "configmaps");

        self.step("restarting");
        let (mark, peak) = (self.plane.mark(), operator.memory_mib("VmHWM"));
        drop(operator);
        let operator = self.start();
        let restarted = self.rest(mark, "watch", "configmaps");
        let (peak, restart_cpu) = (peak.max(operator.memory_mib("VmHWM")), operator.cpu_seconds());
        drop(operator);

        self.step("handing over to a standby");
        let handover_seconds = self.hand_over();
        let page_seconds = self.search_the_dashboard();

        self.step("the plain client");
        let status = api.fresh(&workloads[0])["status"].take();
        drop(self);
        let baseline = Self::new(language, count).plain_client(&status);
        let each = |seconds: f64| 1000.0 * seconds / count as f64;
        vec![
            ("Seconds until all are Ready", seconds),
            ("Seconds for the plain client", baseline),
            ("Ratio of the two", seconds / baseline),
            ("Requests for each new Workload", calls(&created) / count as f64),
            ("Requests for each Workload after a template edit", calls(&edited) / count as f64),
            ("Requests after a restart", calls(&restarted)),
            ("Seconds for a user's edit during that fan-out", edit_seconds),
            ("CPU milliseconds for each new Workload, ytt's included", each(cpu)),
            ("The same, the operator's own", each(own_cpu)),
            ("The same, the API server's", each(server_cpu)),
            ("CPU milliseconds for each Workload at a restart, ytt's included", each(restart_cpu)),
            ("MiB resident when empty", empty_memory),
            ("MiB resident at the peak, the restart included", peak),
            ("Seconds from SIGTERM until the standby has handled an edit", handover_seconds),
            ("Milliseconds for a search of the dashboard's cached list", 1000.0 * page_seconds),
            ("Watches", created.iter().filter(|request| request.verb == "watch").count() as f64),
        ]
    }

    fn step(&self, what: &str) {
        eprintln!("{:?}, {} Workloads: {what}", self.language, self.count);
    }

    fn start(&self) -> Process {
        self.plane.operator(&BINARY, &self.user, &[&format!("--max-concurrent-workloads={CONCURRENCY}")])
    }

    fn install_chain(&self, edition: &str) {
        let last = [
            format!("$(image)$ $(workload.spec.image)$ {edition}"),
            format!("data.values.image + owner.spec.image + '{edition}'"),
        ];
        let templates = [
            ("ClusterSourceTemplate", ["url", "'url'"], "{urlPath: .data.value, revisionPath: .data.value}"),
            ("ClusterImageTemplate", ["$(source.url)$", "data.values.source.url"], "{imagePath: .data.value}"),
            ("ClusterTemplate", [&last[0], &last[1]], "{}"),
        ];
        for (part, (kind, [tags, expression], outputs)) in PARTS.into_iter().zip(templates) {
            let mut spec = yaml(outputs);
            match self.language {
                Language::Tags => spec["template"] = config_map(&format!("$(workload.metadata.name)$-{part}"), tags),
                Language::Cel => {
                    let value = expression.replace("data.values.", "").replace("owner.", "workload.");
                    spec["cel"] =
                        yaml(&include_str!("common/part.cel.yaml").replace("PART", part).replace("VALUE", &value));
                }
                Language::Ytt => spec["ytt"] = program(part, expression).into(),
            }
            self.plane.api.apply(&carto(kind, part, spec));
        }
        self.plane.api.apply(&chain(yaml(
            "[{name: source, templateRef: {kind: ClusterSourceTemplate, name: source}},
              {name: image, templateRef: {kind: ClusterImageTemplate, name: image}, sources: [{name: s, resource: source}]},
              {name: config, templateRef: {kind: ClusterTemplate, name: config}, images: [{name: i, resource: image}]}]",
        )));
    }

    fn submit(&self) -> Vec<Value> {
        self.in_parallel(|index| {
            let namespace = format!("team-{index}");
            self.plane.api.create_tenant(&namespace);
            self.plane.api.apply(&workload(&namespace, "app", json!({ "image": "app" })))
        })
    }

    /// Edits a Workload that the fan-out has not reached yet, and waits for its object to follow.
    fn edit_during_backlog(&self) -> f64 {
        let mut namespaces = (0..self.count).map(|index| format!("team-{index}"));
        let waiting = namespaces.find(|namespace| stamped_value(&self.plane.api, namespace).contains("one"));
        self.edit(&waiting.expect("the backlog is over already"), "edited")
    }

    fn edit(&self, namespace: &str, image: &str) -> f64 {
        let (api, edited) = (&self.plane.api, workload(namespace, "app", json!({ "image": image })));
        seconds_until_stamped(api, namespace, image, || drop(api.apply(&edited)))
    }

    fn hand_over(&self) -> f64 {
        let replica = || {
            let (mark, replica) = (self.plane.mark(), self.plane.operator(&BINARY, &self.user, &["--leader-elect"]));
            self.rest(mark, "watch", "configmaps");
            replica
        };
        let (mut leader, _standby, began) = (replica(), replica(), Instant::now());
        leader.signal("TERM");
        assert!(leader.wait().success());
        self.edit("team-0", "handed-over");
        began.elapsed().as_secs_f64()
    }

    fn search_the_dashboard(&self) -> f64 {
        let Served { web, .. } = &self.plane.dashboard(&BINARY, &self.user, &[]);
        // The search counts owners in every state, since the standby may have been stopped before it reported the last edit.
        let search = |words| -> u64 {
            let found = web.get(&format!("/api/v1/views/owners?q={words}"), &self.user.token).json();
            found["counts"].as_object().unwrap().values().filter_map(Value::as_u64).sum()
        };
        search("first");
        let began = Instant::now();
        assert_eq!(search("team"), self.count as u64);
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
                (seen, last_news) = (seen + more, Instant::now());
            }
            if std::io::stderr().is_terminal() {
                eprint!("  {seen}/{count}\r");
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

/// Those that are made for owners and their objects.
fn calls(requests: &[Request]) -> f64 {
    let is_about_a_blueprint = |it: &Request| it.resource.starts_with("cluster") || it.namespace == "default";
    requests.iter().filter(|request| !request.is_upkeep() && !is_about_a_blueprint(request)).count() as f64
}

fn config_map(name: &str, value: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "value": value, "padding": "x".repeat(500) } })
}
