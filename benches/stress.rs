//! `make bench`: long chains, large files and bad neighbours.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod common;

use std::process::{Command, Stdio};
use std::time::Duration;

use common::*;
use serde_json::{Value, json};
use testbed::*;

/// Long enough for bad neighbours to have taken what they can.
const HEAD_START: Duration = Duration::from_secs(2);

fn main() {
    let (endless, hanging) = ([1, 40].map(beside_endless_ytt), [1, 40].map(beside_hanging_webhooks));
    let figures = vec![
        ("CPU time of a ytt chain of 96 resources, against one of 12", long_against_short_chain()),
        ("CPU time of render for 16,000 owners, against 2,000", many_against_few_owners("render")),
        ("The same for lint", many_against_few_owners("lint")),
        ("Seconds for an edit beside 80 endless ytt programs in one namespace", endless[0]),
        ("The same in 40 namespaces", endless[1]),
        ("Seconds for a template edit that 80 Workloads share whose webhook hangs, in one namespace", hanging[0]),
        ("The same with webhooks in 40 namespaces", hanging[1]),
    ];
    report("stress", &[("Measured".into(), figures)]);
}

/// A chain of ytt resources, of which the last is `config`.
fn blueprints(length: usize, value: &str) -> Vec<Value> {
    let names: Vec<_> = (1..length).map(|number| format!("part-{number}")).chain(["config".into()]).collect();
    let resource = |name| json!({ "name": name, "templateRef": { "kind": "ClusterTemplate", "name": name } });
    let template = |name: &String| carto("ClusterTemplate", name, json!({ "ytt": program(name, value) }));
    names.iter().map(template).chain([chain(names.iter().map(resource).collect())]).collect()
}

struct Cluster {
    operator: Process,
    plane: ControlPlane,
}

impl Cluster {
    fn start() -> Self {
        let plane = ControlPlane::with_crds();
        plane.api.create_tenant("good");
        Self { operator: plane.operator(&BINARY, &plane.new_user(), &[]), plane }
    }

    /// Seconds until the good tenant's Workload is stamped with `expected`, once these objects are applied.
    fn apply(&self, objects: &[Value], expected: &str) -> f64 {
        let api = &self.plane.api;
        seconds_until_stamped(api, "good", expected, || {
            for object in objects {
                api.apply(object);
            }
        })
    }

    /// 80 Workloads, in so many namespaces.
    fn add_neighbours(&self, namespaces: usize) -> Vec<String> {
        let names: Vec<String> = (0..namespaces).map(|number| format!("bad-{number}")).collect();
        for namespace in &names {
            self.plane.api.create_tenant(namespace);
        }
        for (number, namespace) in names.iter().cycle().take(80).enumerate() {
            self.plane.api.apply(&workload(namespace, &format!("app-{number}"), json!({ "image": "bad" })));
        }
        names
    }
}

fn good(image: &str) -> Value {
    workload("good", "app", json!({ "image": image }))
}

fn long_against_short_chain() -> f64 {
    const EDITS: usize = 8;
    let [short, long] = [12, 96].map(|length| {
        let cluster = Cluster::start();
        cluster.apply(&[blueprints(length, "owner.spec.image"), vec![good("first")]].concat(), "first");
        let before = cluster.operator.cpu_seconds();
        for image in (0..EDITS).map(|edit| format!("edit-{edit}")) {
            cluster.apply(&[good(&image)], &image);
        }
        cluster.operator.cpu_seconds() - before
    });
    long / short
}

fn many_against_few_owners(command: &str) -> f64 {
    let file = tempfile::NamedTempFile::new().unwrap();
    let [few, many] = [2000, 16_000].map(|count| {
        let owners = (0..count).map(|number| workload("good", &format!("app-{number}"), json!({ "image": "app" })));
        let objects = blueprints(1, "owner.spec.image").into_iter().chain(owners);
        std::fs::write(file.path(), objects.map(|object| format!("---\n{object}\n")).collect::<String>()).unwrap();
        let (mut platen, before) = (Command::new(&*BINARY), cpu_times(std::process::id())[1]);
        platen.args([command, "-f"]).arg(file.path()).arg("--ytt-path").arg(tool("ytt")).stdout(Stdio::null());
        assert!(platen.status().unwrap().success());
        cpu_times(std::process::id())[1] - before
    });
    many / few
}

/// The slowest of five edits.
fn beside_endless_ytt(namespaces: usize) -> f64 {
    let value = "str([0 for a in range(100000) for b in range(100000) if a < 0]) if owner.spec.image == 'bad' else owner.spec.image";
    let mut cluster = Cluster::start();
    cluster.apply(&[blueprints(3, value), vec![good("first")]].concat(), "first");
    cluster.add_neighbours(namespaces);
    let edit = |image: String| {
        std::thread::sleep(HEAD_START);
        cluster.apply(&[good(&image)], &image)
    };
    let slowest = (0..5).map(|number| format!("edit-{number}")).map(edit).fold(0.0, f64::max);
    // Gently, so that no ytt outlives it.
    cluster.operator.signal("TERM");
    cluster.operator.wait();
    slowest
}

fn beside_hanging_webhooks(namespaces: usize) -> f64 {
    let cluster = Cluster::start();
    cluster.apply(&[blueprints(1, "'first'"), vec![good("app")]].concat(), "first");
    let webhook = |namespace: String| Webhook::start(&cluster.plane, &namespace, |_, _| {});
    let webhooks: Vec<_> = cluster.add_neighbours(namespaces).into_iter().map(webhook).collect();
    std::thread::sleep(HEAD_START);
    for webhook in &webhooks {
        webhook.hang();
    }
    let edit = |value: &str| cluster.apply(&blueprints(1, &format!("'{value}'")), value);
    ["second", "third"].map(edit).into_iter().fold(0.0, f64::max)
}
