//! Replicas, shards and namespaces.

use crate::scene::*;

fn replica(s: &Scene, user: &User, more: &[&str]) -> Operator {
    s.start_as(user, &[&["--leader-elect", &format!("--leader-election-namespace={}", s.ns)], more].concat())
}

fn leases(s: &Scene) -> Vec<Value> {
    s.list("coordination.k8s.io/v1", "Lease", &s.ns)
}

#[test]
fn a_standby_is_warm_and_silent_and_sigterm_hands_over_without_waiting_for_expiry() {
    let s = Scene::new();
    let mut leader = replica(&s, &s.user, &[]);
    s.stamp(&[config_map("a: first")]);
    let second = s.plane.new_user();
    let seen = || s.plane.requests(&second, s.began).into_iter().filter(|request| request.namespace == s.ns);
    let _standby = replica(&s, &second, &[]);
    becomes(|| seen().any(|request| request.resource == "configmaps" && request.verb == "watch"), true);
    s.template(config_map("a: second"));
    s.holds("a: second");
    s.rest();
    assert!(seen().all(|request| request.is_upkeep()));

    let holder = leases(&s)[0]["spec"]["holderIdentity"].clone();
    leader.0.signal("TERM");
    assert!(leader.0.wait().success());
    assert_ne!(leases(&s)[0]["spec"]["holderIdentity"], holder, "the lease was not handed back");
    s.template(config_map("a: third"));
    s.holds("a: third");
    // The audit log has a request only after its effect can be seen.
    s.rest();
    let calls: Vec<_> = seen().filter(|request| request.resource == "configmaps").map(|request| request.verb).collect();
    assert_eq!(calls, ["list", "watch", "patch"]);
}

#[test]
fn a_leader_that_was_frozen_past_its_lease_writes_nothing_when_it_wakes() {
    let s = Scene::new();
    let leader = replica(&s, &s.user, &[]);
    s.stamp(&[config_map("a: first")]);
    leader.0.signal("STOP");
    let (mark, mut successor) = (s.plane.mark(), replica(&s, &s.plane.new_user(), &[]));
    for value in ["a: second", "a: third"] {
        s.template(config_map(value));
        s.holds(value);
    }
    leader.0.signal("CONT");
    becomes(|| leader.0.log().contains("no longer leading"), true);
    s.rest();
    assert_eq!(s.calls(mark, ""), NOTHING);
    successor.0.signal("TERM");
    successor.0.wait();
    s.template(config_map("a: fourth"));
    s.holds("a: fourth");
    s.rest();
    assert_eq!(s.calls(mark, "configmaps"), ["write"]);
}

#[test]
fn each_shard_has_a_lease_holds_only_its_own_and_takes_in_an_owner_without_a_write() {
    let (s, ports) = (Scene::new(), [free_port(), free_port()]);
    crate::runs::immutable_chain(&s, "lifecycle: tekton");
    let workload = s.edit(&s.workload("workload", "image: a"), "metadata: {labels: {shard: s0}}");
    let _shards = [0, 1].map(|shard| {
        replica(
            &s,
            &s.user,
            &[&format!("--shard-selector=shard=s{shard}"), &format!("--metrics-port={}", ports[shard])],
        )
    });
    let held = || {
        ports.map(|port| {
            ["configmaps", "tasks.example.com"]
                .map(|kind| metric(port, &format!(r#"platen_informer_objects{{resource="{kind}"}}"#)))
        })
    };
    crate::runs::finish(&s, "a", "True");
    s.ready(&workload);
    let (unsharded, mark) = (s.workload("unsharded", ""), s.rest());
    assert_eq!((held(), leases(&s).len()), ([[1, 1], [0, 0]], 2));
    for (shard, expected) in [("s1", [[0, 0], [1, 1]]), ("s0", [[1, 1], [0, 0]])] {
        s.edit(&workload, &format!("metadata: {{labels: {{shard: {shard}}}}}"));
        becomes(held, expected);
    }
    s.rest();
    assert_eq!((s.calls(mark, ""), s.fresh(&unsharded).get("status")), (vec![], None));
    s.edit(&s.find(&config_map("")), "data: {tested: edited}");
    s.holds("tested: a");
}
