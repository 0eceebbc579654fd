//! The bytes that Platen stores. One more label rewrites every object, and another digest repeats every run, so a
//! change to these snapshots needs a migration.

use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::model::{Model, NOW, PERSON, kind};
use crate::api::{ApiError, OwnerKind, ReadError, Status, TemplateKind};
use crate::engine::program::{Catalog, Revision};
use crate::engine::record::Record;
use crate::engine::*;
use crate::object::{Detail, Kind, LiveObject, Snapshot, meta, yaml};

const GIVEN: &str = r##"
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata: {name: web}
spec:
  selector: {type: web}
  resources:
    - {name: config, templateRef: {kind: ClusterConfigTemplate, name: tags}}
    - {name: generated, templateRef: {kind: ClusterTemplate, name: ytt}, configs: [{name: config, resource: config}]}
    - {name: check, templateRef: {kind: ClusterTemplate, name: ytt-run}}
    - {name: tests, templateRef: {kind: ClusterTemplate, name: runs}, forEach: {items: '["eu", "us"]'}}
    - {name: registry, templateRef: {kind: ClusterTemplate, name: shared}}
---
apiVersion: carto.run/v1alpha1
kind: ClusterConfigTemplate
metadata: {name: tags}
spec:
  configPath: .data
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: $(workload.metadata.name)$}, data: {port: "80"}}
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata: {name: ytt}
spec: {ytt: "{apiVersion: v1, kind: ConfigMap, metadata: {name: generated}, data: {by: ytt}}"}
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata: {name: ytt-run}
spec:
  lifecycle: immutable
  ytt: "{apiVersion: example.com/v1, kind: Task, metadata: {generateName: check-}, spec: {by: ytt}}"
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata: {name: runs}
spec:
  lifecycle: immutable
  cel: {apiVersion: example.com/v1, kind: Task, metadata: {generateName: test-}, spec: {region: "${item}"}}
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata: {name: shared}
spec:
  cel: {apiVersion: v1, kind: ConfigMap, metadata: {name: registry, annotations: {carto.run/shared: "true"}}}
---
apiVersion: carto.run/v1alpha1
kind: Workload
metadata: {name: shop, namespace: team, labels: {type: web}, annotations: {carto.run/rerun: again}}
spec: {image: shop}
"##;

/// A cluster that has nothing but what was given, and whose ytt programs are plain YAML.
struct EmptyCluster(Mutex<Model>);

impl Executor for EmptyCluster {
    fn options(&self) -> EvaluationOptions {
        EvaluationOptions::immediate(Mode::Reconcile)
    }

    fn now(&self) -> Moment {
        Moment { instant: Instant::now(), time: "2026-01-01T00:00:00Z".parse().unwrap() }
    }

    fn discover<'a>(&'a self, name: &'a str, _: Versions<'a>) -> BoxFuture<'a, Result<Arc<Kind>, ApiError>> {
        async { Ok(kind(name)) }.boxed()
    }

    fn observe<'a>(&'a self, request: ReadRequest<'a>) -> BoxFuture<'a, Result<Vec<Arc<Snapshot>>, ReadError>> {
        let found = match request {
            ReadRequest::Metadata { kind, .. } => vec![LiveObject::new(json!({}), kind, Detail::Metadata).snapshot],
            _ => Vec::new(),
        };
        async { Ok(found) }.boxed()
    }

    fn confirm<'a>(&'a self, _: Precondition<'a>) -> BoxFuture<'a, Result<bool, ApiError>> {
        async { Ok(true) }.boxed()
    }

    fn run_ytt<'a>(&'a self, call: YttCall<'a>) -> BoxFuture<'a, Result<Value, YttFailure>> {
        async { Ok(crate::testing::yaml(&call.program.text)) }.boxed()
    }

    fn perform<'a>(&'a self, action: Action<'a>) -> BoxFuture<'a, Result<ActionResult, ApiError>> {
        let id = (action.kind.name.clone(), action.key.name.to_string());
        let stored = self.0.lock().perform(&id, action.operation, action.is_dry_run).unwrap();
        let object = LiveObject { snapshot: stored.snapshot.clone(), value: stored.value.clone() };
        async move { Ok(ActionResult { object, json: stored.json(), unknown_fields: Vec::new() }) }.boxed()
    }
}

fn given() -> Vec<Value> {
    yaml::read(GIVEN).unwrap().into_iter().map(|document| document.value).collect()
}

/// The Workload, the status that it gets, and the objects that are stamped for it.
fn stamp() -> (Owner, Status, Vec<Value>) {
    let mut model = Model::default();
    let mut catalog = Catalog::default();
    let mut stored = Value::Null;
    for object in given() {
        stored = model.put(object, PERSON).value.clone();
        catalog.insert(&stored);
    }
    let owner = Owner::new(OwnerKind::WORKLOAD, stored);
    let cluster = EmptyCluster(model.into());
    let result = evaluate(&cluster, &catalog, &owner, &mut OwnerState::default()).now_or_never().unwrap();
    let model = cluster.0.into_inner();
    let objects = model.all("ConfigMap", NOW).chain(model.all("Task", NOW)).map(|object| object.value.clone());
    (owner, result.status.unwrap(), objects.collect())
}

#[test]
fn names_labels_and_annotations_of_objects_and_runs_are_pinned() {
    insta::assert_snapshot!(yaml::to_manifest(&stamp().2.into()));
}

#[test]
fn the_status_and_its_digests_are_pinned() {
    insta::assert_snapshot!(yaml::to_manifest(&json!(stamp().1)));
}

#[test]
fn the_record_for_a_restore_is_pinned() {
    let (owner, status, _) = stamp();
    insta::assert_snapshot!(Record::update(&owner, &status).unwrap().text().unwrap());
}

#[test]
fn a_revision_and_its_name_are_pinned() {
    let objects = given();
    let template = |_: TemplateKind, name: &str| objects.iter().find(|it| meta::name(it) == name).cloned();
    let revision = Revision::draft(OwnerKind::WORKLOAD, &objects[0], template).unwrap();
    insta::assert_snapshot!(yaml::to_manifest(&revision.manifest()));
}
