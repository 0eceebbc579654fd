//! `make bench`: whether work grows in step with the job. Each job is measured at two sizes, on a new control plane.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod common;

use std::time::{Duration, Instant};

use common::*;
use serde_json::{Value, json};
use testbed::*;

fn main() {
    let rounds = medians(|| {
        let seconds = [Cluster::writes_of_an_owner(), Cluster::writes_one_by_one()];
        vec![
            ("Seconds until its 200 objects exist", seconds[0]),
            ("Seconds for a client that writes them one by one", seconds[1]),
            ("Ratio of the two", seconds[0] / seconds[1]),
        ]
    });
    report("together", &[("One owner, 20 ms away".into(), rounds)]);

    let at_size = |scale: usize| {
        let (edit, restart) = Cluster::start().renders_of_a_ytt_loop(50 * scale);
        vec![
            ("Requests for a run for each of 50 objects of a read", Cluster::start().runs_of_a_read(50 * scale)),
            ("Renders when one of 50 entries of a ytt loop changes", edit),
            ("Renders of that loop at a restart", restart),
            ("CPU seconds of the API server for deleting 100 orphans", Cluster::start().orphans(100 * scale)),
            ("Peak MiB with 17 owners that share a read of 37 MB", Cluster::start().shared_read(17 * scale)),
        ]
    };
    report("growth", &[("As named".into(), at_size(1)), ("Ten times as many".into(), at_size(10))]);
}

const ROUND_TRIP: Duration = Duration::from_millis(20);
const INDEPENDENT: usize = 200;

struct Cluster {
    plane: ControlPlane,
    user: User,
}

fn config_map(name: &str, data: Value) -> Value {
    let metadata = json!({ "name": name, "namespace": "team", "labels": { "input": "yes" } });
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data })
}

/// A resource that stamps a ConfigMap for each of these items.
fn each(name: &str, items: &str) -> Value {
    let metadata = json!({ "name": format!("{name}-${{item}}") });
    let object = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "a": "b" } });
    json!({ "name": name, "forEach": { "items": items }, "object": object })
}

fn counted(count: usize) -> Value {
    workload("team", "app", json!({ "params": [{ "name": "count", "value": count }] }))
}

impl Cluster {
    fn start() -> Self {
        let plane = ControlPlane::with_crds();
        plane.api.create_tenant("team");
        Self { user: plane.new_user(), plane }
    }

    fn operator(&self, flags: &[&str]) -> Process {
        self.plane.operator(&BINARY, &self.user, flags)
    }

    /// Applies a chain of these resources that reads the ConfigMaps of `config_map`.
    fn apply_reader(&self, resources: Value) {
        let mut chain = chain(resources);
        chain["spec"]["reads"] = yaml("[{name: all, apiVersion: v1, kind: ConfigMap, matchLabels: {input: 'yes'}}]");
        self.plane.api.apply(&chain);
    }

    /// Applies an owner, and returns the requests until the operator is at rest again.
    fn submit(&self, owner: &Value) -> Vec<Request> {
        let mark = self.plane.mark();
        self.plane.api.apply(owner);
        let requests = self.plane.requests_until_quiet(&self.user, mark);
        self.wait_until_ready(owner);
        requests
    }

    fn wait_until_ready(&self, owner: &Value) {
        eventually(|| {
            let now = self.plane.api.fresh(owner);
            let (status, ready) = (&now["status"], &now["status"]["conditions"][3]);
            let is_ready = status["observedGeneration"] == now["metadata"]["generation"] && ready["status"] == "True";
            is_ready.then_some(()).ok_or(ready.to_string())
        });
    }

    fn writes_of_an_owner() -> f64 {
        let cluster = Self::start();
        let relay = Relay::with_round_trip(&cluster.plane, &cluster.user, ROUND_TRIP);
        let _operator = cluster.plane.operator(&BINARY, &relay.user, &[]);
        cluster.plane.api.apply(&chain(json!([each("part", "lists.range(params.count)")])));
        // The operator starts its informer of ConfigMaps for the first that it stamps.
        cluster.submit(&counted(1));
        let (mut tail, mut written, began) = (cluster.plane.tail(cluster.plane.mark()), 0, Instant::now());
        cluster.plane.api.apply(&counted(1 + INDEPENDENT));
        while written < INDEPENDENT {
            assert!(began.elapsed() < Duration::from_secs(60), "only {written} were written");
            std::thread::sleep(Duration::from_millis(2));
            written += tail.new_lines().lines().filter(|line| line.contains("/configmaps/part-")).count();
        }
        let seconds = began.elapsed().as_secs_f64();
        cluster.wait_until_ready(&counted(0));
        seconds
    }

    fn writes_one_by_one() -> f64 {
        let cluster = Self::start();
        let relay = Relay::with_round_trip(&cluster.plane, &cluster.user, ROUND_TRIP);
        let api = Api::new(&relay.user.kubeconfig);
        let write = |index: usize| api.apply(&config_map(&format!("part-{index}"), json!({ "a": "b" })));
        write(0);
        let began = Instant::now();
        for index in 1..=INDEPENDENT {
            write(index);
        }
        began.elapsed().as_secs_f64()
    }

    fn runs_of_a_read(self, count: usize) -> f64 {
        for index in 0..count {
            self.plane.api.apply(&config_map(&format!("input-{index}"), json!({})));
        }
        self.apply_reader(yaml(
            "[{name: run, lifecycle: immutable, forEach: {items: 'reads.all.map(it, it.metadata.name)'},
               object: {apiVersion: v1, kind: ConfigMap, metadata: {generateName: run-}, data: {of: '${item}'}}}]",
        ));
        let _operator = self.operator(&[]);
        self.submit(&counted(0)).iter().filter(|request| !request.is_upkeep()).count() as f64
    }

    /// The renders for an edit of one entry, and those for a restart.
    fn renders_of_a_ytt_loop(self, count: usize) -> (f64, f64) {
        let api = &self.plane.api;
        for index in 0..count {
            api.apply(&config_map(&format!("input-{index}"), json!({ "value": "one" })));
        }
        let program = "#@ load('@ytt:data', 'data')\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  \
                       name: #@ 'of-' + data.values.key\ndata: #@ data.values.item.data\n";
        api.apply(&carto("ClusterTemplate", "copy", json!({ "ytt": program })));
        self.apply_reader(yaml(
            "[{name: copy, templateRef: {kind: ClusterTemplate, name: copy},
               forEach: {items: reads.all, key: item.metadata.name}}]",
        ));
        let port = free_port();
        let start = || self.operator(&[&format!("--metrics-port={port}")]);
        let renders_at_rest = || -> f64 {
            self.plane.requests_until_quiet(&self.user, self.plane.mark());
            becomes(|| Web::at(port).get("/statusz", "").json()["work"].take(), 0);
            let metrics = Web::at(port).get("/metrics", "").text();
            let series = metrics.lines().filter(|line| line.starts_with("platen_ytt_renders_total"));
            series.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum::<u32>().into()
        };
        let operator = start();
        self.submit(&counted(0));
        let at_first = renders_at_rest();
        assert!(at_first >= count as f64);
        api.apply(&config_map("input-0", json!({ "value": "two" })));
        let for_the_edit = renders_at_rest() - at_first;
        drop(operator);
        let _operator = start();
        (for_the_edit, renders_at_rest())
    }

    fn orphans(self, count: usize) -> f64 {
        let halves = ["a", "b"].map(|name| each(name, "lists.range(params.count / 2)"));
        self.plane.api.apply(&chain(halves.into()));
        let _operator = self.operator(&[]);
        self.submit(&counted(count));
        let server = || self.plane.apiserver.lock().cpu_seconds();
        let before = server();
        let deletions = self.submit(&counted(0)).iter().filter(|request| request.verb == "delete").count();
        assert_eq!(deletions, count);
        server() - before
    }

    fn shared_read(self, owners: usize) -> f64 {
        let api = &self.plane.api;
        let noise = || String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(1_000_000));
        for index in 0..37 {
            api.apply(&config_map(&format!("input-{index}"), json!({ "noise": noise() })));
        }
        self.apply_reader(yaml(
            "[{name: size, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${workload.metadata.name}'},
                                    data: {size: '${string(size(reads.all))}'}}}]",
        ));
        let owners =
            Vec::from_iter((0..owners).map(|index| api.apply(&workload("team", &format!("app-{index}"), json!({})))));
        let operator = self.operator(&[]);
        for owner in &owners {
            self.wait_until_ready(owner);
        }
        operator.memory_mib("VmHWM")
    }
}
