//! `make bench`: the cost of an instance beside a Workload, of each defined kind, and of the type checker.
//!
//! The first argument is the number of owners. Workloads and instances take turns, each on a new control plane.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod common;

use common::{BINARY, CARTO, Figures, carto, medians, report, workload};
use serde_json::{Value, json};
use testbed::{ControlPlane, Process, Proxy, Request, User, eventually, yaml};

const APPS: &str = "apps.carto.run/v1alpha1";
const KINDS: usize = 100;

fn main() {
    let count = std::env::args().find_map(|arg| arg.parse().ok()).unwrap_or(1000);
    let round = || {
        let [workloads, instances] = [false, true].map(|is_defined| Bench::new().owners(is_defined, count));
        vec![
            ("Requests for each new Workload", workloads.requests),
            ("Requests for each new instance", instances.requests),
            ("CPU milliseconds for each Workload", workloads.cpu_milliseconds),
            ("An instance's CPU time against that", instances.cpu_milliseconds / workloads.cpu_milliseconds),
        ]
    };
    report("instances", &[(format!("{count} owners"), medians(round))]);
    report("kinds", &[(format!("{KINDS} defined kinds"), Bench::new().kinds())]);
    report("schemas", &[("One chain of ConfigMaps".into(), Bench::new().schemas())]);
}

/// The same three resources, whether the chain selects Workloads or defines `kind`.
fn chain(name: &str, kind: Option<&str>) -> Value {
    let resource = |(part, value): (&str, &str)| {
        let body = include_str!("common/part.cel.yaml").replace("PART", part).replace("VALUE", value);
        json!({ "name": part, "object": yaml(&body.replace("workload.spec.?resources", "params.?resources")) })
    };
    let values =
        [("source", "params.image"), ("image", "objects.source.data.value"), ("config", "objects.image.data.value")];
    let mut spec = yaml(
        "params: [{name: image, required: true}, {name: replicas, required: false},
            {name: resources, required: false}]",
    );
    spec["resources"] = values.map(resource).into();
    match kind {
        Some(kind) => spec["defines"] = json!({ "kind": kind }),
        None => spec["selector"] = json!({ "bench": "yes" }),
    }
    carto("ClusterSupplyChain", name, spec)
}

struct CostOfAnOwner {
    requests: f64,
    cpu_milliseconds: f64,
}

struct Bench {
    plane: ControlPlane,
    user: User,
}

impl Bench {
    fn new() -> Self {
        let plane = ControlPlane::with_crds();
        plane.api.create_tenant("team");
        Self { user: plane.new_user(), plane }
    }

    /// The operator, once it has come to and its requests until then.
    fn run(&self, user: &User) -> (Process, Vec<Request>) {
        let mark = self.plane.mark();
        let operator = self.plane.operator(&BINARY, user, &[]);
        (operator, self.plane.requests_until_quiet(&self.user, mark))
    }

    fn owners(&self, is_defined: bool, count: usize) -> CostOfAnOwner {
        eprintln!("{count} {}", if is_defined { "instances" } else { "Workloads" });
        let api = &self.plane.api;
        api.apply(&chain("chain", is_defined.then_some("App")));
        drop(self.run(&self.user));
        let (api_version, kind) = if is_defined { (APPS, "App") } else { (CARTO, "Workload") };
        let spec = yaml(if is_defined { "image: app" } else { "params: [{name: image, value: app}]" });
        for index in 0..count {
            let mut owner = workload("team", &format!("app-{index}"), spec.clone());
            owner["apiVersion"] = api_version.into();
            owner["kind"] = kind.into();
            api.apply(&owner);
        }
        let (operator, requests) = self.run(&self.user);
        let is_ready = |owner: &Value| owner["status"]["conditions"][3]["status"] == "True";
        assert_eq!(api.list(api_version, kind, "team").iter().filter(|owner| is_ready(owner)).count(), count);
        let calls = requests.iter().filter(|request| !request.is_upkeep()).count();
        let each = |total: f64| total / count as f64;
        CostOfAnOwner { requests: each(calls as f64), cpu_milliseconds: each(1000.0 * operator.cpu_seconds()) }
    }

    /// Each figure is the difference that so many more kinds make to an operator which has one already.
    fn kinds(&self) -> Figures {
        let watches = |requests: &[Request]| requests.iter().filter(|request| request.verb == "watch").count() as f64;
        let define =
            |index: usize| self.plane.api.apply(&chain(&format!("chain-{index}"), Some(&format!("App{index}"))));
        define(0);
        drop(self.run(&self.user));
        let (operator, with_one) = self.run(&self.user);
        let memory_with_one = operator.memory_mib("VmRSS");
        let mark = self.plane.mark();
        for chain in Vec::from_iter((1..=KINDS).map(define)) {
            let is_served = || self.plane.api.fresh(&chain)["status"]["conditions"][2]["status"] == "True";
            eventually(|| is_served().then_some(()).ok_or("its kind is not served".into()));
        }
        self.plane.requests_until_quiet(&self.user, mark);
        let peak = operator.memory_mib("VmHWM");
        drop(operator);
        let (operator, with_all) = self.run(&self.user);
        let each = |more: f64| more / KINDS as f64;
        vec![
            ("Watches for each kind", each(watches(&with_all) - watches(&with_one))),
            ("MiB resident for each, at the peak while they are defined", each(peak - memory_with_one)),
            ("MiB resident for each, after a restart", each(operator.memory_mib("VmRSS") - memory_with_one)),
            ("Requests after that restart", with_all.iter().filter(|request| !request.is_upkeep()).count() as f64),
        ]
    }

    /// The audit log has no request for OpenAPI, so a proxy tells.
    fn schemas(&self) -> Figures {
        self.plane.api.apply(&chain("chain", None));
        let proxy = Proxy::start(&self.plane, &self.user);
        let (_operator, _) = self.run(&proxy.user);
        let count = |is_it: fn(&str) -> bool| proxy.addresses().iter().filter(|address| is_it(address)).count() as f64;
        vec![
            ("OpenAPI documents fetched, of the core group", count(|address| address == "/openapi/v3/api/v1")),
            (
                "Other OpenAPI documents",
                count(|address| address.starts_with("/openapi") && address != "/openapi/v3/api/v1"),
            ),
            (
                "Requests for CRDs, apart from one list of those of defined kinds",
                count(|address| address.contains("customresourcedefinitions") && !address.contains("defined-kind")),
            ),
        ]
    }
}
