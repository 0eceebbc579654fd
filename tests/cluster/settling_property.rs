//! Random templates, foreign edits and webhooks, through the real write decision on a real server.
//!
//! Many Workloads take their own random steps side by side. After each round, every real
//! difference has been written, with no more requests than it needed, and all is at rest.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::scene::*;
use crate::settling::{add_nonce, mirror_and_inject};

const WORKLOADS: usize = 30;
const ROUNDS: usize = 8;
const WEBHOOKS: [&str; 5] = ["none", "rewrites", "nonce", "create-only", "skips-dry-runs"];
const KEYS: [&str; 3] = ["a", "b", "c"];

/// What a template renders, which is all that the object must have.
#[derive(Clone, Debug, PartialEq)]
struct Wanted {
    replicas: u32,
    version: u32,
    labels: BTreeMap<&'static str, String>,
    env: BTreeMap<&'static str, String>,
}

impl Wanted {
    fn random(rng: &mut Rng) -> Self {
        let mut entries = || {
            KEYS.into_iter().filter_map(|key| Some((key, rng.choice([None, Some("0"), Some("1")])??.into()))).collect()
        };
        Self { labels: entries(), env: entries(), replicas: rng.u32(1..3), version: rng.u32(1..3) }
    }

    fn spec(&self, webhook: &str) -> Value {
        let mut body = deployment(&format!("app:{}", self.version));
        body["spec"]["replicas"] = self.replicas.into();
        let env = self.env.iter().map(|(name, value)| json!({ "name": name, "value": value }));
        body["spec"]["template"]["spec"]["containers"][0]["env"] = env.collect();
        let labels = with(json!(self.labels), &format!("webhook: {webhook}"));
        json!({ "params": [{ "name": "spec", "value": body["spec"] }, { "name": "labels", "value": labels }] })
    }

    fn of(live: &Value) -> Option<Self> {
        let container = &live["spec"]["template"]["spec"]["containers"][0];
        let variable = |key| {
            container["env"]
                .as_array()?
                .iter()
                .find(|variable| variable["name"] == key)
                .map(|variable| text(&variable["value"]))
        };
        Some(Self {
            replicas: live["spec"]["replicas"].as_u64()? as u32,
            version: text(&container["image"]).rsplit_once("app:")?.1.parse().ok()?,
            labels: KEYS
                .into_iter()
                .filter_map(|key| Some((key, live["metadata"]["labels"][key].as_str()?.into())))
                .collect(),
            env: KEYS.into_iter().filter_map(|key| Some((key, variable(key)?))).collect(),
        })
    }
}

fn webhook(object: &mut Value, request: &Value) {
    match &*text(&object["metadata"]["labels"]["webhook"]) {
        "rewrites" => mirror_and_inject(object),
        "nonce" => add_nonce(object),
        "create-only" if request["operation"] == "CREATE" => mirror_and_inject(object),
        "skips-dry-runs" if request["dryRun"] != true => mirror_and_inject(object),
        _ => {}
    }
}

#[test]
fn every_real_difference_is_written_and_rest_comes_in_a_bounded_number_of_steps() {
    let mut rng = Rng::with_seed(seed());
    let s = Scene::new();
    let (_webhook, mut operator) = (Webhook::start(&s.plane, &s.ns, webhook), s.start(&[]));
    let metadata = format!("{{name: '{OWN_NAME}', labels: $(params.labels)$}}");
    s.chain(&[s.template(object(
        "apps/v1",
        "Deployment",
        &format!("{{metadata: {metadata}, spec: $(params.spec)$}}"),
    ))]);
    let submit = |index: usize, wanted: &Wanted| {
        s.carto("Workload", &format!("w{index}"), wanted.spec(WEBHOOKS[index % WEBHOOKS.len()]))
    };
    let live = |index: usize| s.get("apps/v1", "Deployment", &s.ns, &format!("w{index}"));
    let mut all: Vec<Wanted> = (0..WORKLOADS).map(|_| Wanted::random(&mut rng)).collect();
    for workload in &all.iter().enumerate().map(|(index, wanted)| submit(index, wanted)).collect::<Vec<_>>() {
        s.ready(workload);
    }

    for round in 0..ROUNDS {
        let mark = s.rest();
        // Every third round happens while the operator is down.
        let is_down = round % 3 == 2;
        if is_down {
            operator.0.kill();
        }
        let mut step = |(index, wanted): (usize, &mut Wanted)| {
            let (before, object) = (wanted.clone(), live(index));
            let (name, edit) = match rng.u8(..7) {
                0 | 1 => {
                    *wanted = Wanted::random(&mut rng);
                    submit(index, wanted);
                    return ("template", *wanted != before);
                }
                2 => {
                    s.delete(&object);
                    return ("deletion", true);
                }
                3 => ("scale", json!({ "spec": { "replicas": rng.u32(1..4) } })),
                4 => (
                    "label",
                    json!({ "metadata": { "labels": wanted.labels.keys().take(1).map(|key| (*key, rng.bool().then_some("x"))).collect::<BTreeMap<_, _>>() } }),
                ),
                5 => (
                    "foreign",
                    json!({ "metadata": { "annotations": { "round": round.to_string() } }, "spec": { "minReadySeconds": round } }),
                ),
                _ => return ("nothing", false),
            };
            (name, Wanted::of(&s.merge(&object, edit)) != Some(before))
        };
        let steps: Vec<_> = all.iter_mut().enumerate().map(&mut step).collect();
        if is_down {
            operator = s.start(&[]);
        }
        for (index, wanted) in all.iter().enumerate() {
            becomes(|| Wanted::of(&live(index)), Some(wanted.clone()));
        }
        s.rest();
        let requests = s.requests(mark);
        for (index, (step, differs)) in steps.into_iter().enumerate() {
            let own: Vec<_> =
                requests.iter().filter(|r| r.resource == "deployments" && r.name == format!("w{index}")).collect();
            let writes = own.iter().filter(|request| request.is_write()).count();
            assert!(
                writes == usize::from(differs) && own.len() <= 4 * writes,
                "round {round}, w{index}, {step}: {own:?}"
            );
        }
    }
}
