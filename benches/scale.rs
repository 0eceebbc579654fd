//! `make bench`: the operator beside a plain client that sends only the unavoidable writes.
//!
//! Numbers among the arguments are the numbers of Workloads. Speed is measured with the first, and memory with the
//! last. The words `speed`, `life` and `rollout` pick parts. Each time, the operator and the plain client get a new
//! control plane each, since a fuller server is a slower one.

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

#[derive(Clone, Copy, Debug, PartialEq)]
enum Language {
    Ytt,
    Cel,
    Tags,
    /// CEL, for the instances of a defined kind.
    Kind,
}

fn main() {
    let given: Vec<usize> = std::env::args().filter_map(|arg| arg.parse().ok()).collect();
    let sizes = if given.is_empty() { vec![1000, 10_000] } else { given };
    let (few, many) = (sizes[0], sizes[sizes.len() - 1]);
    let picked = Vec::from_iter(std::env::args().filter(|arg| ["speed", "life", "rollout"].contains(&arg.as_str())));
    let is_picked = |part: &str| picked.is_empty() || picked.iter().any(|it| it == part);
    let title = |language, count| format!("{language:?}, {count} owners");
    if is_picked("speed") {
        let measure = |language| (title(language, few), medians(|| Bench::new(language, few).measure_speed()));
        report("speed", &[Language::Tags, Language::Cel, Language::Kind, Language::Ytt].map(measure));
    }
    if is_picked("life") {
        let measure = |count: &usize| (title(Language::Ytt, *count), Bench::new(Language::Ytt, *count).measure_life());
        report("life", &Vec::from_iter(sizes.iter().map(measure)));
    }
    if is_picked("rollout") {
        let measure = |count| Bench::new(Language::Cel, count).measure_a_rollout();
        let mut columns = vec![(title(Language::Cel, few), medians(|| measure(few)))];
        columns.extend((many > few).then(|| (title(Language::Cel, many), measure(many))));
        report("rollout", &columns);
    }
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

    /// Installs the chain and lets an operator see it, which defines its kind. Returns that operator's memory.
    fn prepare(&self) -> f64 {
        self.install_chain("one");
        let (mark, empty) = (self.plane.mark(), self.start());
        self.rest(mark, "watch", &format!("{}s", self.kind().1.to_lowercase()));
        empty.memory_mib("VmRSS")
    }

    fn measure_speed(self) -> Figures {
        let (language, count) = (self.language, self.count);
        self.prepare();
        self.step("stamping");
        self.submit();
        let (mark, server_cpu, began) = (self.plane.mark(), self.server_cpu(), Instant::now());
        let operator = self.start();
        self.wait_for_statuses(mark, count);
        let seconds = began.elapsed().as_secs_f64();
        let created = self.rest(mark, "watch", "configmaps");
        let (cpu, own_cpu, server_cpu) =
            (operator.cpu_seconds(), operator.own_cpu_seconds(), self.server_cpu() - server_cpu);
        let owners = self.plane.api.list(self.kind().0, self.kind().1, "");
        assert!(owners.iter().all(|owner| owner["status"]["conditions"][3]["status"] == "True"));

        self.step("the plain client");
        drop((operator, self));
        let (baseline, baseline_server_cpu) = Self::new(language, count).plain_client(&owners[0]["status"]);
        let each = |seconds: f64| 1000.0 * seconds / count as f64;
        vec![
            ("Seconds until all are Ready", seconds),
            ("Seconds for the plain client", baseline),
            ("Ratio of the two", seconds / baseline),
            ("Requests for each new owner", calls(&created) / count as f64),
            ("CPU milliseconds for each new owner, ytt's included", each(cpu)),
            ("The same, the operator's own", each(own_cpu)),
            ("The same, the API server's", each(server_cpu)),
            ("The same, the API server's for the plain client", each(baseline_server_cpu)),
            ("The operator's own, in percent of the API server's", 100.0 * own_cpu / server_cpu),
        ]
    }

    fn measure_life(self) -> Figures {
        let count = self.count;
        let empty_memory = self.prepare();
        self.step("submitting Workloads, each in a namespace of its own");
        self.submit();
        self.step("stamping");
        let (mark, operator) = (self.plane.mark(), self.start());
        self.wait_for_statuses(mark, count);
        let created = self.rest(mark, "watch", "configmaps");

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

        vec![
            ("Requests for each new Workload", calls(&created) / count as f64),
            ("Requests for each Workload after a template edit", calls(&edited) / count as f64),
            ("Requests after a restart", calls(&restarted)),
            ("Seconds for a user's edit during that fan-out", edit_seconds),
            ("CPU milliseconds for each Workload at a restart, ytt's included", 1000.0 * restart_cpu / count as f64),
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
        let workers = ["workloads", "instances"].map(|kind| format!("--max-concurrent-{kind}={CONCURRENCY}"));
        self.plane.operator(&BINARY, &self.user, &[&workers[0], &workers[1]])
    }

    /// The owners' `apiVersion` and kind.
    fn kind(&self) -> (&str, &str) {
        if self.language == Language::Kind { ("apps.carto.run/v1alpha1", "App") } else { (CARTO, "Workload") }
    }

    fn server_cpu(&self) -> f64 {
        self.plane.apiserver.lock().cpu_seconds()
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
                Language::Cel | Language::Kind => {
                    let value = expression.replace("data.values.", "").replace("owner.", "workload.");
                    spec["cel"] =
                        yaml(&include_str!("common/part.cel.yaml").replace("PART", part).replace("VALUE", &value));
                }
                Language::Ytt => spec["ytt"] = program(part, expression).into(),
            }
            self.plane.api.apply(&carto(kind, part, spec));
        }
        let mut chain = chain(yaml(
            "[{name: source, templateRef: {kind: ClusterSourceTemplate, name: source}},
              {name: image, templateRef: {kind: ClusterImageTemplate, name: image}, sources: [{name: s, resource: source}]},
              {name: config, templateRef: {kind: ClusterTemplate, name: config}, images: [{name: i, resource: image}]}]",
        ));
        if self.language == Language::Kind {
            let spec = chain["spec"].as_object_mut().unwrap();
            spec.remove("selector");
            spec.insert("defines".into(), json!({ "kind": "App" }));
            let params = "[{name: image, required: true}, {name: replicas, required: false}, {name: resources, required: false}]";
            spec.insert("params".into(), yaml(params));
        }
        self.plane.api.apply(&chain);
    }

    fn submit(&self) -> Vec<Value> {
        self.in_parallel(|index| {
            let namespace = format!("team-{index}");
            self.plane.api.create_tenant(&namespace);
            let mut owner = workload(&namespace, "app", json!({ "image": "app" }));
            owner["apiVersion"] = self.kind().0.into();
            owner["kind"] = self.kind().1.into();
            self.plane.api.apply(&owner)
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

    /// Three applies, three events and one status for each Workload. It is audited, as the operator is. Returns its
    /// time, and the server's CPU time.
    fn plain_client(&self, status: &Value) -> (f64, f64) {
        self.prepare();
        let (workloads, api) = (self.submit(), Api::new(&self.plane.new_user().kubeconfig));
        let (began, server_cpu) = (Instant::now(), self.server_cpu());
        self.in_parallel(|index| {
            let workload = &workloads[index];
            let namespace = &workload["metadata"]["namespace"];
            let about = json!({ "apiVersion": workload["apiVersion"], "kind": workload["kind"], "name": "app", "uid": workload["metadata"]["uid"] });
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
        (began.elapsed().as_secs_f64(), self.server_cpu() - server_cpu)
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
                .filter(|line| line.contains("s/app/status") && line.contains("\"code\":200"))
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
