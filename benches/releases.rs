//! `make bench`: what a promotion costs, for apps of three stages. The first argument is the number of apps.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod common;

use std::time::{Duration, Instant};

use common::{BINARY, CARTO, Figures, carto, chain, report, workload};
use serde_json::{Value, json};
use testbed::{ControlPlane, User, yaml};

/// Each has a namespace of its own, and follows the one before.
const STAGES: [&str; 3] = ["dev", "staging", "production"];
/// The last round has to prune, as every round does once a history is full.
const HISTORY_LIMIT: usize = 2;

fn main() {
    let count = std::env::args().find_map(|arg| arg.parse().ok()).unwrap_or(1000);
    let columns = [10, count].map(|count| (format!("{count} apps"), Bench::new(count).measure()));
    report("releases", &columns);
}

struct Bench {
    plane: ControlPlane,
    user: User,
    count: usize,
}

fn config_map(image: &str) -> Value {
    let data = json!({ "image": format!("${{{image}}}") });
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "${owner.metadata.name}" }, "data": data })
}

impl Bench {
    fn new(count: usize) -> Self {
        let plane = ControlPlane::with_crds();
        let api = &plane.api;
        let source =
            json!({ "urlPath": ".data.image", "revisionPath": ".data.image", "cel": config_map("owner.spec.image") });
        api.apply(&carto("ClusterSourceTemplate", "source", source));
        let mut chain = chain(yaml("[{name: source, templateRef: {kind: ClusterSourceTemplate, name: source}}]"));
        chain["spec"]["release"] = json!({ "resource": "source", "historyLimit": HISTORY_LIMIT });
        api.apply(&chain);
        let resources = json!([{ "name": "app", "object": config_map("release.outputs.url") }]);
        api.apply(&carto(
            "ClusterDelivery",
            "delivery",
            json!({ "selector": { "bench": "yes" }, "resources": resources }),
        ));
        api.create_tenant("build");
        for (upstream, stage) in ["build"].into_iter().chain(STAGES).zip(STAGES) {
            api.create_tenant(stage);
            let line = format!(
                "-n {upstream} create rolebinding {stage} --clusterrole=cluster-admin --serviceaccount={stage}:default"
            );
            assert!(plane.kubectl(&Vec::from_iter(line.split(' '))).status.success());
            for name in (0..count).map(|index| format!("app-{index}")) {
                let field = if upstream == "build" { "workload" } else { "deliverable" };
                let follow = json!({ field: name, "namespace": upstream, "historyLimit": HISTORY_LIMIT });
                let mut deliverable = workload(stage, &name, json!({ "follow": follow }));
                deliverable["kind"] = "Deliverable".into();
                api.apply(&deliverable);
            }
        }
        Self { user: plane.new_user(), plane, count }
    }

    fn measure(&self) -> Figures {
        let start = || self.plane.operator(&BINARY, &self.user, &[]);
        let began = self.plane.mark();
        let operator = start();
        self.release("v1");

        self.release("v2");
        self.plane.requests_until_quiet(&self.user, began);

        let (mark, cpu) = (self.plane.mark(), operator.cpu_seconds());
        let seconds = self.release("v3");
        let mut requests = self.plane.requests_until_quiet(&self.user, mark);
        requests.retain(|it| STAGES.contains(&&*it.namespace) && !matches!(&*it.resource, "events" | "configmaps"));
        let each = |total: f64| total / (self.count * STAGES.len()) as f64;
        let cpu = operator.cpu_seconds() - cpu;
        let peak = operator.memory_mib("VmHWM");

        drop(operator);
        let mark = self.plane.mark();
        let _operator = start();
        let after_restart = self.plane.requests_until_quiet(&self.user, mark);
        vec![
            (
                "Writes for each promotion, beyond events and the stamped object",
                each(requests.iter().filter(|it| it.is_write()).count() as f64),
            ),
            ("Reads for each promotion", each(requests.iter().filter(|it| it.verb == "get").count() as f64)),
            ("CPU milliseconds for each, the Workloads' included", each(1000.0 * cpu)),
            ("Seconds until every app's change is in production", seconds),
            (
                "Requests after a restart, and then at rest",
                after_restart.iter().filter(|it| !it.is_upkeep()).count() as f64,
            ),
            ("Watches after that restart", after_restart.iter().filter(|it| it.verb == "watch").count() as f64),
            ("MiB resident at the peak", peak),
        ]
    }

    /// Gives every app this image. Returns the seconds until production has verified all of them.
    fn release(&self, image: &str) -> f64 {
        eprintln!("{} apps: {image}", self.count);
        let (api, began) = (&self.plane.api, Instant::now());
        for index in 0..self.count {
            api.apply(&workload("build", &format!("app-{index}"), json!({ "image": image })));
        }
        let has_arrived = |index: &usize| {
            let stage = api.get(CARTO, "Deliverable", "production", &format!("app-{index}"));
            stage["status"]["resources"][0]["madeFrom"][0]["revision"] == image
        };
        for index in 0..self.count {
            while !has_arrived(&index) {
                assert!(began.elapsed() < Duration::from_secs(1800));
                std::thread::sleep(Duration::from_millis(200));
            }
        }
        began.elapsed().as_secs_f64()
    }
}
