//! What the first release stored: it opens whole, and this release would store the same bytes.
//!
//! The fixture is what commit 7c6fb07 left in a cluster. UIDs go into digests and run names, and a server gives
//! its own, so the objects are put straight into etcd.

use crate::scene::*;

const FIXTURE: &str = "tests/fixtures/stored-by-7c6fb07.json";

fn stored() -> Vec<Value> {
    serde_json::from_str(&std::fs::read_to_string(repository(FIXTURE)).unwrap()).unwrap()
}

fn restored(objects: &[Value]) -> Scene {
    let mut s = Scene::private();
    s.ns = "team".into();
    s.install_crds(&[open_crd("Task")]);
    s.create_tenant("team");
    for object in objects {
        s.plane.put_in_etcd(object);
    }
    for object in objects {
        becomes(|| s.fresh(object)["metadata"]["uid"].take(), object["metadata"]["uid"].clone());
    }
    s
}

/// The fields of `now` that `then` has too, but for times and versions.
fn within(now: &Value, then: &Value) -> Value {
    const VOLATILE: [&str; 5] = ["resourceVersion", "creationTimestamp", "lastTransitionTime", "time", "created"];
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .filter(|(name, _)| !VOLATILE.contains(&name.as_str()))
            .map(|(name, field)| (name, within(&now[name], field)))
            .collect(),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).map(|(now, then)| within(now, then)).collect()
        }
        _ => now.clone(),
    }
}

fn is_own(object: &Value) -> bool {
    object["apiVersion"] == CARTO
}

#[test]
fn an_upgrade_writes_no_object_and_only_adds_to_a_status() {
    let objects = stored();
    let s = restored(&objects);
    let operator = s.start(&[]);
    s.rest();
    let calls = s.requests(s.began).into_iter().filter(|request| !request.is_upkeep());
    assert_eq!(Vec::from_iter(calls.map(|request| request.resource).filter(|it| !it.ends_with("/status"))), NOTHING);
    for object in &objects {
        assert_eq!(within(&s.fresh(object), object), within(object, object));
    }
    let (_operator, mark) = s.restart(operator, "configmaps");
    assert_eq!(s.calls(mark, ""), NOTHING);
}

#[test]
fn names_labels_annotations_digests_and_status_are_those_of_the_first_release() {
    let objects = stored();
    let mut given: Vec<Value> = objects.iter().filter(|object| is_own(object)).cloned().collect();
    for object in &mut given {
        object.as_object_mut().unwrap().remove("status");
    }
    let s = restored(&given);
    let _operator = s.start(&[]);
    for run in objects.iter().filter(|object| object["kind"] == "Task") {
        s.set_status(&s.find(run), run["status"].clone());
    }
    s.rest();
    for mut object in objects {
        let now = s.fresh(&object);
        if is_own(&object) {
            assert_eq!(within(&now["status"], &object["status"]), within(&object["status"], &object["status"]));
            continue;
        }
        assert_eq!(
            ["labels", "annotations"].map(|it| &now["metadata"][it]),
            ["labels", "annotations"].map(|it| &object["metadata"][it])
        );
        object["metadata"]["uid"] = now["metadata"]["uid"].clone();
        assert_eq!(within(&now, &object), within(&object, &object));
    }
}
