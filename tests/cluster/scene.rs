//! What one test works with, and the objects that many tests stamp.

use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
pub use serde_json::{Value, json};
pub use testbed::*;

use crate::rest::Probe;

pub const CARTO: &str = "carto.run/v1alpha1";
pub const BINARY: &str = env!("CARGO_BIN_EXE_platen");

static SHARED: LazyLock<Arc<ControlPlane>> = LazyLock::new(|| {
    let plane = ControlPlane::with_crds();
    plane.api.install_crds(&[open_crd("Task")]);
    Arc::new(plane)
});
static NUMBERS: AtomicUsize = AtomicUsize::new(1);

pub fn number() -> usize {
    NUMBERS.fetch_add(1, Relaxed)
}

pub struct Scene {
    pub plane: Arc<ControlPlane>,
    pub ns: String,
    /// The operator's.
    pub user: User,
    pub began: Mark,
    blueprints: Mutex<Vec<Value>>,
    operators: Mutex<Vec<Probe>>,
    /// The resource whose watches a proxy holds back.
    lagging: Mutex<Option<String>>,
}

impl Deref for Scene {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.plane.api
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        for object in self.blueprints.lock().iter() {
            let _ = self.call("DELETE", &self.path_of(object), None);
        }
    }
}

/// Shows its log if the test fails.
pub struct Operator(pub Process);

impl Drop for Operator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.0.log();
            for line in log.lines().rev().take(12).collect::<Vec<_>>().iter().rev() {
                eprintln!("  | {line:.600}");
            }
        }
    }
}

impl Scene {
    pub fn new() -> Self {
        Self::on(SHARED.clone())
    }

    /// A control plane of its own, for a test that disturbs the whole cluster, or watches all of it.
    pub fn private() -> Self {
        Self::on(Arc::new(ControlPlane::with_crds()))
    }

    /// Runs the command line as this user.
    pub fn cli_as(&self, user: &User, args: &[&str]) -> Ran {
        platen(&repository(""), &[args, &[&format!("--kubeconfig={}", user.kubeconfig.display())]].concat())
    }

    pub fn cli(&self, args: &[&str]) -> Ran {
        self.cli_as(&self.plane.new_user(), args)
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        let output = self.plane.kubectl(&Vec::from_iter(line.split(' ')));
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn on(plane: Arc<ControlPlane>) -> Self {
        let ns = format!("test{}x", number());
        plane.api.create_tenant(&ns);
        Self {
            user: plane.new_user(),
            began: plane.mark(),
            plane,
            ns,
            blueprints: Mutex::default(),
            operators: Mutex::default(),
            lagging: Mutex::default(),
        }
    }

    /// A scene whose operator is running.
    pub fn running() -> (Self, Operator) {
        let scene = Self::new();
        let operator = scene.start(&[]);
        (scene, operator)
    }

    pub fn start(&self, flags: &[&str]) -> Operator {
        self.start_as(&self.user, flags)
    }

    pub fn start_as(&self, user: &User, flags: &[&str]) -> Operator {
        self.start_unscoped(user, &[flags, &[&format!("--namespace={}", self.ns)]].concat())
    }

    pub fn start_unscoped(&self, user: &User, flags: &[&str]) -> Operator {
        self.launch(flags, |flags| self.plane.operator(Path::new(BINARY), user, flags))
    }

    /// Gives an operator a metrics port if it has none, so that `rest` can ask it how far it is.
    pub fn launch(&self, flags: &[&str], spawn: impl FnOnce(&[&str]) -> Process) -> Operator {
        let given = flags.iter().find_map(|flag| flag.strip_prefix("--metrics-port=")?.parse().ok());
        let port = given.unwrap_or_else(free_port);
        let flag = format!("--metrics-port={port}");
        let process = spawn(&Vec::from_iter(flags.iter().copied().chain(given.is_none().then_some(&*flag))));
        self.operators.lock().push(Probe { id: process.id(), port });
        Operator(process)
    }

    /// Applies an object of Platen's API. A cluster-scoped one gets the scene's name before its own.
    pub fn carto(&self, kind: &str, name: &str, spec: Value) -> Value {
        if !kind.starts_with("Cluster") {
            let metadata = json!({ "name": name, "namespace": self.ns, "labels": { "scene": self.ns } });
            return self.apply(&json!({ "apiVersion": CARTO, "kind": kind, "metadata": metadata, "spec": spec }));
        }
        let applied = self.apply(
            &json!({ "apiVersion": CARTO, "kind": kind, "metadata": { "name": self.named(name) }, "spec": spec }),
        );
        self.blueprints.lock().push(applied.clone());
        applied
    }

    pub fn named(&self, name: &str) -> String {
        format!("{}-{name}", self.ns)
    }

    /// Applies a template, with more of its spec as YAML, and returns a resource that uses it.
    pub fn template_of(&self, kind: &str, name: &str, body: Value, more: &str) -> Value {
        self.carto(kind, name, with(json!({ "template": body }), more));
        json!({ "name": name, "templateRef": { "kind": kind, "name": self.named(name) } })
    }

    /// The same for a ClusterTemplate in CEL.
    pub fn cel(&self, name: &str, body: Value, more: &str) -> Value {
        self.carto("ClusterTemplate", name, with(json!({ "cel": body }), more));
        json!({ "name": name, "templateRef": { "kind": "ClusterTemplate", "name": self.named(name) } })
    }

    /// Applies the ClusterTemplate of the resource `r0`.
    pub fn template(&self, body: Value) -> Value {
        self.template_of("ClusterTemplate", "r0", body, "")
    }

    pub fn chain(&self, resources: &[Value]) -> Value {
        self.chain_with(resources, "")
    }

    /// A chain with more of its spec as YAML.
    pub fn chain_with(&self, resources: &[Value], more: &str) -> Value {
        self.carto(
            "ClusterSupplyChain",
            "chain",
            with(json!({ "selector": { "scene": self.ns }, "resources": resources }), more),
        )
    }

    /// Applies the Workload `workload` with these params, as a YAML map's entries, and waits until that is handled.
    pub fn given(&self, params: &str) -> Value {
        let params = yaml(&format!("{{{params}}}"));
        let params: Value =
            params.as_object().unwrap().iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
        let workload = self.carto("Workload", "workload", json!({ "params": params }));
        self.observed(&workload);
        self.rest();
        workload
    }

    pub fn workload(&self, name: &str, spec: &str) -> Value {
        self.carto("Workload", name, with(json!({}), spec))
    }

    /// A Ready Workload, at rest, whose chain stamps these objects.
    pub fn stamp(&self, bodies: &[Value]) -> Value {
        let template = |(index, body): (usize, &Value)| {
            self.template_of("ClusterTemplate", &format!("r{index}"), body.clone(), "")
        };
        self.chain(&bodies.iter().enumerate().map(template).collect::<Vec<_>>());
        let workload = self.workload("workload", "");
        self.ready(&workload);
        self.rest();
        workload
    }

    /// A merge patch, as YAML.
    pub fn edit(&self, object: &Value, patch: &str) -> Value {
        self.merge(object, yaml(patch))
    }

    /// A whole update, as `kubectl edit` or a controller makes it, with these values at JSON pointers.
    pub fn update_as(&self, manager: &str, object: &Value, values: &[(&str, Value)]) -> Value {
        eventually(|| {
            let mut edited = self.fresh(object);
            for (pointer, value) in values {
                set(&mut edited, pointer, value.clone());
            }
            let reply = self.call("PUT", &format!("{}?fieldManager={manager}", self.path_of(object)), Some(&edited));
            reply.map_err(|refused| refused.message)
        })
    }

    pub fn annotate(&self, object: &Value, key: &str, value: impl Into<Value>) {
        self.merge(object, json!({ "metadata": { "annotations": { key: value.into() } } }));
    }

    /// Forces a reconcile, by a param that no template reads.
    pub fn poke(&self, owner: &Value) {
        self.observed(&self.merge(owner, json!({ "spec": { "params": [{ "name": "unused", "value": number() }] } })));
    }

    #[track_caller]
    pub fn observed(&self, owner: &Value) {
        self.sees(owner, "/status/observedGeneration", self.fresh(owner)["metadata"]["generation"].clone());
    }

    /// The object in this namespace that `body` names, once it exists.
    #[track_caller]
    pub fn find(&self, body: &Value) -> Value {
        eventually(|| {
            Some(self.fresh(&self.here(body)))
                .filter(Value::is_object)
                .ok_or(format!("{} does not exist", body["metadata"]))
        })
    }

    pub fn here(&self, body: &Value) -> Value {
        with(body.clone(), &format!("metadata: {{namespace: {}}}", self.ns))
    }

    /// Waits until the object has this value at a JSON pointer.
    #[track_caller]
    pub fn sees(&self, object: &Value, pointer: &str, expected: impl Into<Value>) {
        becomes(|| self.fresh(&self.here(object)).pointer(pointer).cloned().unwrap_or_default(), expected.into());
    }

    /// Waits until the ConfigMap `stamped` holds this data, as YAML.
    #[track_caller]
    pub fn holds(&self, data: &str) {
        self.sees(&config_map(""), "/data", yaml(data));
    }

    pub fn names(&self, kind: &str) -> Vec<String> {
        self.list("v1", kind, &self.ns).iter().map(|object| text(&object["metadata"]["name"])).collect()
    }

    #[track_caller]
    pub fn ready(&self, owner: &Value) {
        self.reports(owner, "True", "Ready");
    }

    /// Waits for this Ready condition, and returns its message.
    #[track_caller]
    pub fn reports(&self, owner: &Value, status: &str, reason: &str) -> String {
        self.condition(owner, "Ready", status, reason)
    }

    /// Waits for a condition of this type, and returns its message.
    #[track_caller]
    pub fn condition(&self, object: &Value, kind: &str, status: &str, reason: &str) -> String {
        eventually(|| {
            let now = self.fresh(object);
            let mut all = now["status"]["conditions"].as_array().into_iter().flatten();
            let found = all.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null);
            let is_it = found["status"] == status && found["reason"] == reason;
            is_it
                .then(|| text(&found["message"]))
                .ok_or(format!("expected {kind} {status} {reason}, and last saw {found}"))
        })
    }

    #[track_caller]
    pub fn loses(&self, object: &Value) {
        becomes(|| self.fresh(object), Value::Null);
    }

    /// Gives the scene's account every right in the cluster.
    pub fn empower(&self) {
        self.kubectl(&format!(
            "create clusterrolebinding {0} --clusterrole=cluster-admin --serviceaccount={0}:default",
            self.ns
        ));
    }

    /// The operator's requests, apart from those for the status and the events of other tests' blueprints.
    pub fn requests(&self, since: Mark) -> Vec<Request> {
        let mut requests = self.plane.requests(&self.user, since);
        requests.retain(|r| {
            !(r.resource.starts_with("cluster") && r.resource.ends_with("/status") && !r.name.starts_with(&self.ns))
        });
        requests.retain(|r| !(r.resource == "events" && r.namespace == "default" && !r.name.starts_with(&self.ns)));
        requests
    }

    /// Each request for this resource, or for any, as a word: `write`, `dry-run`, `get` or `refused`.
    pub fn calls(&self, since: Mark, resource: &str) -> Vec<&'static str> {
        let requests = self
            .requests(since)
            .into_iter()
            .filter(|r| !r.is_upkeep() && (resource.is_empty() || r.resource == resource));
        let word = |r: Request| match (r.code >= 300, r.is_dry_run(), r.is_write()) {
            (true, ..) => "refused",
            (_, true, _) => "dry-run",
            (.., true) => "write",
            _ => "get",
        };
        // Shown only if the test fails.
        requests.inspect(|r| println!("{} {} {}", r.verb, r.uri, r.code)).map(word).collect()
    }

    pub fn writes(&self, since: Mark, resource: &str) -> usize {
        self.calls(since, resource).into_iter().filter(|call| *call == "write").count()
    }

    /// Waits until each operator that runs has caught up.
    #[track_caller]
    pub fn rest(&self) -> Mark {
        eventually(|| {
            let running: Vec<Probe> =
                self.operators.lock().iter().copied().filter(|probe| probe.is_running()).collect();
            assert!(!running.is_empty(), "no operator is running");
            running.iter().try_for_each(|probe| probe.has_caught_up(self, self.lagging.lock().as_deref()))
        });
        self.plane.mark()
    }

    /// Waits until each operator has heard of every change to this resource, whether or not it has acted on them.
    pub fn heard_of(&self, resource: &str) {
        eventually(|| self.operators.lock().iter().try_for_each(|probe| probe.has_heard_of(self, resource)));
    }

    /// Makes the caches of one resource stale, until `heal`. Meanwhile `rest` does not wait for them.
    pub fn lag(&self, proxy: &Proxy, resource: &str) {
        proxy.hold_watches(&format!("/{resource}?"));
        *self.lagging.lock() = Some(resource.into());
    }

    pub fn heal(&self, proxy: &Proxy) {
        proxy.heal();
        *self.lagging.lock() = None;
    }

    /// Kills the operator, starts another, and waits until that has listed `resource` and come to rest.
    pub fn restart(&self, operator: Operator, resource: &str) -> (Operator, Mark) {
        drop(operator);
        let (mark, operator) = (self.plane.mark(), self.start(&[]));
        becomes(|| self.requests(mark).iter().any(|request| request.resource == resource), true);
        self.rest();
        (operator, mark)
    }

    /// Restarts so that the new operator finds the owner without a status, and so remembers nothing.
    #[track_caller]
    pub fn restart_without_status(&self, operator: Operator, owner: &Value) -> (Operator, Mark) {
        drop(operator);
        self.set_status(owner, Value::Null);
        let (mark, operator) = (self.plane.mark(), self.start(&[]));
        self.ready(owner);
        self.rest();
        (operator, mark)
    }

    /// The owner's events in order, each as `Type Reason: message`, and as often as it was repeated.
    pub fn events(&self, owner: &Value) -> Vec<String> {
        let all = self.list("v1", "Event", &self.ns);
        let own = all.iter().filter(|event| event["involvedObject"]["uid"] == owner["metadata"]["uid"]);
        let line =
            |event: &Value| format!("{} {}: {}", text(&event["type"]), text(&event["reason"]), text(&event["message"]));
        own.flat_map(|event| vec![line(event); event["count"].as_u64().unwrap_or(1) as usize]).collect()
    }

    pub fn warnings(&self, owner: &Value) -> Vec<String> {
        self.events(owner).into_iter().filter(|event| event.starts_with("Warning")).collect()
    }

    /// Waits for an event that holds this text, and returns it.
    #[track_caller]
    pub fn event(&self, owner: &Value, part: &str) -> String {
        eventually(|| {
            let events = self.events(owner);
            events
                .iter()
                .find(|event| event.contains(part))
                .cloned()
                .ok_or(format!("no event has [{part}]: {events:?}"))
        })
    }
}

pub const NOTHING: [&str; 0] = [];

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// `base` with a merge patch, as YAML.
pub fn with(mut base: Value, patch: &str) -> Value {
    if !patch.is_empty() {
        json_patch::merge(&mut base, &yaml(patch));
    }
    base
}

/// Sets the value at a JSON pointer, which may be one past the end of a list.
pub fn set(object: &mut Value, pointer: &str, value: Value) {
    json_patch::jsonptr::Pointer::parse(pointer).unwrap().assign(object, value).unwrap();
}

/// The same on every run, unless `PROPTEST_RNG_SEED` names another.
pub fn seed() -> u64 {
    std::env::var("PROPTEST_RNG_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// A list of conditions, each as `Type=Status/Reason`.
pub fn summary(conditions: &Value) -> Vec<String> {
    let all = conditions.as_array().into_iter().flatten();
    all.map(|one| format!("{}={}/{}", text(&one["type"]), text(&one["status"]), text(&one["reason"]))).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "[{part}] is not in: {text}");
}

/// An object named `stamped`, with more as YAML.
pub fn object(api_version: &str, kind: &str, more: &str) -> Value {
    with(json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": "stamped" } }), more)
}

/// The ConfigMap `stamped`, with these entries of a YAML map as its data.
pub fn config_map(data: &str) -> Value {
    named_config_map("stamped", data)
}

pub fn named_config_map(name: &str, data: &str) -> Value {
    object("v1", "ConfigMap", &format!("{{metadata: {{name: '{name}'}}, data: {{{data}}}}}"))
}

/// A resource that has its object in it, with more of the resource as YAML.
pub fn inline(name: &str, body: Value, more: &str) -> Value {
    with(json!({ "name": name, "object": body }), more)
}

pub const OWN_NAME: &str = "$(workload.metadata.name)$";
pub const POD: &str = "containers: [{name: app, image: 'app:1', resources: {requests: {cpu: 1000m}}}]";
pub const IMAGE: &str = "/spec/template/spec/containers/0/image";

pub fn deployment(image: &str) -> Value {
    let pods = format!("{{metadata: {{labels: {{app: a}}}}, spec: {{{}}}}}", POD.replace("app:1", image));
    object(
        "apps/v1",
        "Deployment",
        &format!("spec: {{replicas: 1, selector: {{matchLabels: {{app: a}}}}, template: {pods}}}"),
    )
}

pub fn task(more: &str) -> Value {
    object("example.com/v1", "Task", more)
}

/// A kind in example.com that takes any fields, and has a status.
pub fn open_crd(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let version = |name, storage| json!({ "name": name, "served": true, "storage": storage, "schema": schema, "subresources": { "status": {} } });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{plural}.example.com") },
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": { "kind": kind, "plural": plural },
            "versions": [version("v1", true), version("v2", false)],
        },
    })
}

/// A kind in example.com whose spec has, in each version, just these properties. The first is stored.
pub fn typed_crd(kind: &str, versions: &[(&str, &str)]) -> Value {
    let version = |(name, properties): &(&str, &str)| {
        let schema = yaml(&format!(
            "openAPIV3Schema: {{type: object, properties: {{spec: {{type: object, properties: {properties}}}}}}}"
        ));
        json!({ "name": name, "served": true, "storage": *name == versions[0].0, "schema": schema })
    };
    let mut crd = open_crd(kind);
    crd["spec"]["versions"] = versions.iter().map(version).collect();
    crd
}

/// What a run of the command line gave.
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the command line in `folder`, with no cluster unless the arguments name one.
pub fn platen(folder: &Path, args: &[&str]) -> Ran {
    let mut command = std::process::Command::new(BINARY);
    command.current_dir(folder).env("KUBECONFIG", "/dev/null").env("PATH", tool("ytt").parent().unwrap());
    let output = command.args(args).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), stdout, stderr }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}[exit {}]", self.stdout, self.stderr, self.code)
    }
}

/// The body of a GET from the operator's metrics port, if the answer is 200.
pub fn fetch(port: u16, path: &str) -> Result<String, String> {
    let answer = Web::at(port).send("GET", path, &[], "");
    if answer.code == 200 { Ok(answer.text()) } else { Err(format!("{} {}", answer.code, answer.text())) }
}

/// The value of one series, or 0 if there is none.
pub fn metric(port: u16, series: &str) -> u64 {
    let page = eventually(|| fetch(port, "/metrics"));
    page.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap_or(0)
}
