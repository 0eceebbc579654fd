//! Orphans, holding, confirming and status, one rule at a time.

use std::time::Duration;

use serde_json::{Value, json};

use super::model::NOW;
use super::replica::{Mishap, Replica, Shared};
use super::world::{Spec, World, id};

const NOTHING: [&str; 0] = [];
const PLAIN: Spec = Spec { pages: 0, has_token: false, has_test: false, ..Spec::FULL };

fn at_rest(spec: Spec) -> (Shared<World>, Replica) {
    let world = Shared::new(World::new(spec).into());
    let mut replica = Replica::start(&world);
    replica.catch_up();
    assert!(world.lock().is_ready() && replica.catch_up().is_empty());
    (world, replica)
}

fn edit(world: &Shared<World>, kind: &str, name: &str, patch: Value) {
    world.lock().model.edit(&id(kind, name), patch);
}

fn ready(world: &Shared<World>) -> String {
    let ready = world.lock().status().conditions.ready().unwrap().clone();
    format!("{} {}: {}", ready.status, ready.reason, ready.message)
}

#[test]
fn an_orphan_goes_after_its_successor_has_come_and_a_copy_of_it_stays() {
    let (world, mut replica) = at_rest(PLAIN);
    let labels = world.lock().labels(&id("ConfigMap", "app-0"));
    world.lock().copy("copy", labels);
    world.lock().set(Spec { generation: 1, ..PLAIN });
    assert_eq!(replica.catch_up(), ["apply app-1", "delete app-0", "status"]);
}

#[test]
fn an_object_that_has_taken_an_orphans_name_is_left_alone() {
    let (world, mut replica) = at_rest(PLAIN);
    world.lock().model.delete(&id("ConfigMap", "app-0"));
    world.lock().copy("app-0", json!({}));
    world.lock().set(Spec { has_app: false, ..PLAIN });
    assert_eq!((replica.catch_up(), world.lock().status().inventory), (vec!["status".into()], vec![]));
}

#[test]
fn a_resource_that_fails_keeps_its_old_object() {
    let (world, mut replica) = at_rest(PLAIN);
    world.lock().copy("app-1", json!({}));
    world.lock().set(Spec { generation: 1, ..PLAIN });
    assert_eq!(replica.catch_up(), ["apply app-1", "status"]);
    assert!(
        ready(&world)
            .starts_with("False StampedObjectConflict: unable to apply object [team/app-1] for resource [app]")
    );
    world.lock().model.delete(&id("ConfigMap", "app-1"));
    assert_eq!(replica.catch_up(), ["apply app-1", "delete app-0", "status"]);
}

#[test]
fn an_orphan_is_held_while_a_new_resource_that_may_be_its_heir_fails() {
    let (world, mut replica) = at_rest(PLAIN);
    let resources = json!([{ "name": "renamed", "templateRef": { "kind": "ClusterTemplate", "name": "app" } }]);
    edit(&world, "ClusterSupplyChain", "chain", json!({ "spec": { "resources": resources } }));
    assert_eq!(replica.catch_up(), ["status"]);
    let orphans = world.lock().status().orphans;
    assert_eq!(
        Vec::from_iter(orphans.iter().map(|it| &*it.message)),
        ["it is kept until resource [renamed] has been stamped"; 2]
    );
}

#[test]
fn a_resource_holds_its_content_while_its_input_has_failed() {
    let (world, mut replica) = at_rest(PLAIN);
    // It could be rendered without the input.
    edit(
        &world,
        "ClusterTemplate",
        "app",
        json!({ "spec": { "template": { "data": { "value": "of $(configs)$" } } } }),
    );
    replica.catch_up();
    edit(&world, "ClusterConfigTemplate", "source", json!({ "spec": { "configPath": ".data.absent" } }));
    assert_eq!(replica.catch_up(), ["status"]);
    assert_eq!(Replica::start(&world).catch_up(), NOTHING);
    let app = world.lock().status().resources.remove(1);
    assert!(
        app.inputs[0].lost
            && app
                .conditions
                .get(&crate::api::ConditionType::ResourceSubmitted)
                .unwrap()
                .message
                .contains("keeps its content until resource [source]")
    );
}

#[test]
fn nothing_is_deleted_or_run_on_the_word_of_a_stale_cache() {
    let spec = Spec { has_test: true, ..PLAIN };
    for (stale, first_write) in
        [(Spec { generation: 1, ..spec }, "apply app-1"), (Spec { value: 1, ..spec }, "apply source")]
    {
        let (world, mut replica) = at_rest(spec);
        world.lock().set(stale);
        replica.hear_of_all();
        world.lock().set(spec);
        let actions = replica.reconcile();
        assert_eq!((&*actions[0], &**actions.last().unwrap()), (first_write, "interrupted"));
        assert!(!actions.iter().any(|action| action == "create run" || action == "delete app-0"), "{actions:?}");
    }
}

#[test]
fn a_fight_holds_reverts_back_and_says_so() {
    let (world, mut replica) = at_rest(PLAIN);
    let mut undo = || {
        edit(&world, "ConfigMap", "app-0", json!({ "data": { "value": "edited" } }));
        replica.hear_of_all();
        replica.reconcile().contains(&"apply app-0".into())
    };
    assert_eq!([undo(), undo(), undo(), undo()], [true, true, true, false]);
    assert!(
        ready(&world).contains("StampedObjectContested")
            && ready(&world).contains("[kubectl-edit] changed [/data/value]")
    );
    world.lock().wait(Duration::from_secs(1));
    assert!(undo());
}

#[test]
fn an_outage_reaches_the_status_only_once_it_has_lasted() {
    let (world, mut replica) = at_rest(PLAIN);
    world.lock().set(Spec { value: 1, ..PLAIN });
    let endings = [(); 4].map(|()| {
        replica.suffer(Some(Mishap::Refused));
        replica.catch_up().pop().unwrap()
    });
    assert_eq!(endings, ["interrupted", "interrupted", "interrupted", "status"]);
    assert!(ready(&world).starts_with("False TemplateRejectedByAPIServer"));
}

#[test]
fn a_terminating_object_is_not_ready_and_returns_once_it_has_gone() {
    let (world, mut replica) = at_rest(PLAIN);
    edit(&world, "ConfigMap", "app-0", json!({ "metadata": { "finalizers": ["example.com/pin"] } }));
    world.lock().model.delete(&id("ConfigMap", "app-0"));
    assert_eq!(replica.catch_up(), ["status"]);
    assert_eq!(
        ready(&world),
        "Unknown HealthyConditionRule: resource [app] is not known to be healthy: the object is being deleted"
    );
    edit(&world, "ConfigMap", "app-0", json!({ "metadata": { "finalizers": null } }));
    assert_eq!(replica.catch_up(), ["apply app-0", "status"]);
    assert!(world.lock().is_ready() && world.lock().model.at(&id("ConfigMap", "app-0"), NOW).is_some());
}

#[test]
fn a_status_has_no_value_and_no_digest_of_what_comes_from_a_secret() {
    let (world, _) = at_rest(Spec::FULL);
    let resources = world.lock().status().resources;
    let shown =
        resources[..4].iter().map(|it| (it.last_applied.is_some(), it.outputs.first().map(|output| &*output.preview)));
    assert_eq!(Vec::from_iter(shown), [(true, Some("v0\n")), (false, Some("<masked>")), (false, None), (false, None)]);
    assert_eq!(Replica::start(&world).catch_up(), NOTHING);
}
