//! Random template edits, hand edits and other controllers' additions, on real kinds.
//!
//! The oracle is the server. After each round, every object holds what creating its template afresh
//! would give, with what the controllers added; no object was written more than once for a template
//! edit; and a restart is silent.

use fastrand::Rng;

use crate::scene::*;

const WORKLOADS: usize = 30;
const ROUNDS: usize = 9;
const PODS: &str = "/spec/template/spec";
const APP: &str = "/spec/template/spec/containers/0";

/// A JSON pointer, and the values that a template may have there, as YAML. `~` is for none.
type Choice = (String, &'static [&'static str]);

struct Sort {
    base: Value,
    choices: Vec<Choice>,
    /// What a person may set, where the template has something else.
    hand_edits: Vec<(String, &'static str)>,
    /// What another controller adds, and keeps.
    additions: Vec<(String, &'static str)>,
}

fn pods(kind: &str, own: Choice) -> Sort {
    let at = |parent: &str, field: &str| format!("{parent}/{field}");
    let choices: [Choice; 8] = [
        (at(APP, "image"), &["app:1", "app:2", "app:latest"]),
        (at(PODS, "serviceAccountName"), &["~", "weak", "powerful"]),
        (
            at(APP, "ports"),
            &[
                "~",
                "[{name: http, containerPort: 80}]",
                "[{name: http, containerPort: 81}, {name: dns, containerPort: 53, protocol: UDP}]",
            ],
        ),
        (
            at(APP, "env"),
            &[
                "~",
                "[]",
                "[{name: A, value: a}]",
                "[{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
                "[{name: B, value: a}, {name: A, value: b}, {name: B, value: c}]",
            ],
        ),
        (at(APP, "livenessProbe"), &["~", "{tcpSocket: {port: 80}}", "{httpGet: {port: 80}, periodSeconds: 3}"]),
        (at(APP, "resources"), &["~", "{}", "null", "{limits: {cpu: 1000m}}"]),
        (
            at(PODS, "volumes"),
            &[
                "~",
                "[{name: v, emptyDir: {}}]",
                "[{name: v, emptyDir: {medium: Memory}}]",
                "[{name: v, configMap: {name: c}}]",
            ],
        ),
        own,
    ];
    Sort {
        base: with(deployment("app:1"), &format!("{{kind: {kind}, spec: {{replicas: null}}}}")),
        choices: choices.into(),
        hand_edits: vec![
            (at(APP, "image"), "by-hand:1"),
            (at(APP, "ports/0/containerPort"), "9090"),
            (at(APP, "env/0"), "{name: A, value: by-hand}"),
            (at(PODS, "serviceAccountName"), "by-hand"),
        ],
        additions: vec![("/spec/replicas".into(), "5"), (at(PODS, "containers/1"), "{name: proxy, image: 'proxy:1'}")],
    }
}

fn sorts() -> Vec<Sort> {
    let owned =
        |pairs: &[(&str, &'static str)]| pairs.iter().map(|(pointer, value)| (pointer.to_string(), *value)).collect();
    let service = Sort {
        base: object("v1", "Service", "spec: {}"),
        choices: vec![
            ("/spec/type".into(), &["~", "NodePort", "ClusterIP"]),
            (
                "/spec/ports".into(),
                &[
                    "[{port: 80}]",
                    "[{port: 81, targetPort: 8080}]",
                    "[{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]",
                ],
            ),
            ("/spec/sessionAffinity".into(), &["~", "ClientIP"]),
            ("/spec/selector".into(), &["~", "{}", "{app: a}"]),
        ],
        hand_edits: owned(&[("/spec/ports/0/port", "9090"), ("/spec/selector/app", "by-hand")]),
        additions: owned(&[("/spec/publishNotReadyAddresses", "true")]),
    };
    let release = Sort {
        base: object("example.com/v1", "Release", "spec: {size: s}"),
        choices: vec![
            ("/spec/tags".into(), &["~", "{}", "{a: b}", "{a: c, d: e}"]),
            ("/spec/values".into(), &["~", "{probe: null}", "{probe: {path: /}}", "{probe: {}, list: [{a: null}]}"]),
            ("/spec/tier".into(), &["~", "gold", "null"]),
            ("/spec/unknown".into(), &["~", "x"]),
        ],
        hand_edits: owned(&[("/spec/size", "by-hand"), ("/spec/tags/a", "by-hand")]),
        additions: owned(&[("/spec/note", "theirs")]),
    };
    vec![
        pods("Deployment", ("/spec/strategy".into(), &["~", "{type: Recreate}", "{rollingUpdate: {maxSurge: 2}}"])),
        pods(
            "StatefulSet",
            (
                "/spec/updateStrategy".into(),
                &["~", "{type: OnDelete}", "{type: RollingUpdate, rollingUpdate: {partition: 1}}"],
            ),
        ),
        service,
        release,
    ]
}

struct Case<'a> {
    sort: &'a Sort,
    name: String,
    chosen: Vec<&'static str>,
    additions: Vec<(&'a str, Value)>,
}

impl Case<'_> {
    fn template(&self) -> Value {
        let mut body = with(self.sort.base.clone(), &format!("metadata: {{name: {}}}", self.name));
        for ((pointer, _), value) in self.sort.choices.iter().zip(&self.chosen).filter(|(_, value)| **value != "~") {
            set(&mut body, pointer, yaml(value));
        }
        body
    }

    fn submit(&self, s: &Scene) -> Value {
        // A merge patch would lose nulls, and an apply empty maps.
        let patch =
            json!([{ "op": "add", "path": "/spec/params", "value": [{ "name": "it", "value": self.template() }] }]);
        s.call("JSONPATCH", &s.path(CARTO, "Workload", &s.ns, &self.name), Some(&patch)).unwrap()
    }

    fn afresh(&self, s: &Scene) -> Value {
        let mut body = with(s.here(&self.template()), "metadata: {name: afresh}");
        for (pointer, value) in &self.additions {
            set(&mut body, pointer, value.clone());
        }
        let path = s.path(&text(&body["apiVersion"]), &text(&body["kind"]), &s.ns, "");
        content(s.call("POST", &format!("{path}?dryRun=All"), Some(&body)).unwrap())
    }

    /// Returns what it did.
    fn step(&mut self, s: &Scene, rng: &mut Rng, is_watched: bool) -> String {
        let (sort, live) = (self.sort, s.find(&self.template()));
        match rng.u8(..12) {
            0..=5 => {
                for _ in 0..rng.u8(1..4) {
                    let slot = rng.usize(..sort.choices.len());
                    self.chosen[slot] = rng.choice(sort.choices[slot].1).unwrap();
                }
                self.submit(s);
                "template".into()
            }
            6 => {
                s.delete(&live);
                self.additions.clear();
                "deletion".into()
            }
            7 => {
                let (pointer, value) = &sort.additions[rng.usize(..sort.additions.len())];
                if !self.additions.iter().any(|(added, _)| added == pointer) {
                    s.update_as("controller", &live, &[(pointer, yaml(value))]);
                    self.additions.push((pointer, yaml(value)));
                }
                format!("addition at {pointer}")
            }
            _ => {
                let (pointer, value) = &sort.hand_edits[rng.usize(..sort.hand_edits.len())];
                let is_same_item = |held: &Value| held.get("name").is_none_or(|name| name == "A");
                // Beside what the template renders, an edit would be an addition, and stay.
                if self.template().pointer(pointer).is_some_and(is_same_item)
                    && live["metadata"].get("managedFields").is_some()
                {
                    s.update_as("kubectl-edit", &live, &[(pointer, yaml(value))]);
                }
                if !is_watched && rng.bool() {
                    let slot = sort.choices.iter().rposition(|(other, _)| !pointer.starts_with(other)).unwrap();
                    self.chosen[slot] = rng.choice(sort.choices[slot].1).unwrap();
                    self.submit(s);
                }
                format!("hand edit at {pointer}")
            }
        }
    }
}

/// The spec, but for which addresses and ports were allocated.
fn content(mut object: Value) -> Value {
    let Value::Object(spec) = &mut object["spec"] else { return Value::Null };
    spec.retain(|name, _| !name.starts_with("clusterIP"));
    for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
        port["nodePort"] = port["nodePort"].is_number().into();
    }
    object["spec"].take()
}

#[test]
fn after_any_step_an_object_is_as_if_created_afresh_beside_what_others_own() {
    let mut rng = Rng::with_seed(seed());
    let (s, sorts) = (Scene::new(), sorts());
    let fields = "{size: {type: string}, note: {type: string}, tier: {type: string, default: silver}, \
        tags: {type: object, additionalProperties: {type: string}}, values: {type: object, x-kubernetes-preserve-unknown-fields: true}}";
    s.install_crds(&[typed_crd("Release", &[("v1", fields)])]);
    let copied = ["apiVersion", "kind", "metadata", "spec"].map(|field| (field, format!("$(params.it.{field})$")));
    s.chain(&[s.template(copied.into_iter().collect())]);
    let mut cases: Vec<Case> = (0..WORKLOADS)
        .map(|index| {
            let sort = &sorts[index % sorts.len()];
            let chosen = sort.choices.iter().map(|(_, values)| *rng.choice(*values).unwrap()).collect();
            Case { sort, name: format!("w{index}"), chosen, additions: Vec::new() }
        })
        .collect();
    let workloads: Vec<Value> = cases.iter().map(|case| (s.workload(&case.name, ""), case.submit(&s)).1).collect();
    let mut operator = s.start(&[]);
    for workload in &workloads {
        s.ready(workload);
    }

    for round in 0..ROUNDS {
        let (mark, is_watched) = (s.rest(), round % 3 != 2);
        if !is_watched {
            operator.0.kill();
        }
        let before: Vec<Value> = cases.iter().map(|case| s.find(&case.template())).collect();
        let steps: Vec<String> = cases.iter_mut().map(|case| case.step(&s, &mut rng, is_watched)).collect();
        if !is_watched {
            operator = s.start(&[]);
        }
        for (((case, step), workload), before) in cases.iter().zip(&steps).zip(&workloads).zip(&before) {
            let expected = case.afresh(&s);
            eventually(|| {
                let (live, status) = (s.find(&case.template()), &s.fresh(workload)["status"]["conditions"][3]);
                let difference = json_patch::diff(&expected, &content(live.clone()));
                let problem = format!("round {round}, {step}: {difference}\n{status}\nbefore: {before}\nnow: {live}");
                difference.is_empty().then_some(()).ok_or(problem)
            });
        }
        s.rest();
        let requests = s.requests(mark);
        for ((case, step), before) in cases.iter().zip(&steps).zip(before).filter(|((_, step), _)| *step == "template")
        {
            let is_own =
                |r: &&Request| r.name == case.name && r.is_write() && r.code < 300 && r.resource != "workloads/status";
            let (writes, differs) = (requests.iter().filter(is_own).count(), content(before) != case.afresh(&s));
            assert!(writes == 1 || (writes == 0 && !differs), "round {round}, {}, {step}: {writes} writes", case.name);
        }
    }
    let (_operator, mark) = s.restart(operator, "services");
    assert_eq!(s.calls(mark, ""), NOTHING);
}
