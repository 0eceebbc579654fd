//! The executor of `render`, `lint`, `eval` and `test`: a cluster that has only the given objects, and accepts
//! anything.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use serde_json::{Map, Value, json};

use crate::api::{ApiError, DEFAULT_GROUP, ReadError};
use crate::engine::program::Catalog;
use crate::engine::stamp::normalise;
use crate::engine::{
    Action, ActionResult, BoxFuture, EvaluationOptions, Executor, Mode, Moment, Operation, Owner, Precondition,
    Preview, ReadRequest, RenderedResource, Versions, YttCall, YttFailure,
};
use crate::object::{Detail, Kind, LiveObject, Snapshot, group_of, meta};
use crate::ytt::Ytt;

/// Without discovery, these are the kinds known to be cluster-scoped, with any whose name starts with `Cluster`.
const CLUSTER_SCOPED: [&str; 14] = [
    "APIService",
    "CSIDriver",
    "CustomResourceDefinition",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

pub fn is_cluster_scoped_by_name(kind: &str) -> bool {
    CLUSTER_SCOPED.contains(&kind) || (kind.starts_with("Cluster") && kind != "Cluster")
}

pub struct Offline<'a> {
    ytt: Arc<Ytt>,
    /// The given objects, by kind. They are where CRDs and the objects that are read or selected are looked for.
    objects: HashMap<&'a str, Vec<&'a Value>>,
    /// By resource, what its live object would have produced.
    pub assumed: HashMap<String, Map<String, Value>>,
}

/// The executor for one owner among the files.
pub struct OfflineExecutor<'a> {
    offline: &'a Offline<'a>,
    namespace: &'a str,
}

impl<'a> Offline<'a> {
    pub fn new(ytt: Arc<Ytt>, given: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut objects: HashMap<_, Vec<_>> = HashMap::new();
        for object in given {
            objects.entry(meta::kind(object)).or_default().push(object);
        }
        Self { ytt, objects, assumed: HashMap::new() }
    }

    pub fn serving(&'a self, owner: &'a Owner) -> OfflineExecutor<'a> {
        OfflineExecutor { offline: self, namespace: owner.namespace() }
    }

    /// What each resource renders for each of these owners, were it new. Many are under way at once, so that
    /// ytt can take them in batches.
    pub fn rendered_resources<T>(
        &self,
        catalog: &Catalog,
        owners: impl Iterator<Item = (T, Owner)>,
    ) -> impl Stream<Item = (T, Owner, Vec<RenderedResource>)> {
        const AT_ONCE: usize = 128;
        let render = move |(tag, mut owner): (T, Owner)| async move {
            owner.status = Default::default();
            let executor = &self.serving(&owner);
            let rendered = Preview { executor, catalog, owner: &owner }.all_resources().await;
            (tag, owner, rendered)
        };
        futures::stream::iter(owners).map(render).buffered(AT_ONCE)
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &'a Value> {
        self.objects.get(kind).into_iter().flatten().copied()
    }
}

impl OfflineExecutor<'_> {
    /// The given objects of a kind in a namespace. One that names no namespace is in the owner's.
    fn within(&self, namespace: &str, kind: &Kind) -> impl Iterator<Item = Arc<Snapshot>> {
        let is_here = move |object: &&Value| match meta::namespace(object) {
            "" => !kind.namespaced || namespace == self.namespace,
            own => own == namespace,
        };
        let given = self.offline.of_kind(&kind.name).filter(|object| object["apiVersion"] == kind.api_version);
        given.filter(is_here).map(move |object| {
            let mut object = object.clone();
            if kind.namespaced {
                meta::set(&mut object, "namespace", namespace);
            }
            normalise(&mut object);
            LiveObject::new(object, kind, Detail::Content).snapshot
        })
    }
}

impl Executor for OfflineExecutor<'_> {
    fn options(&self) -> EvaluationOptions {
        EvaluationOptions::immediate(Mode::Offline)
    }

    fn now(&self) -> Moment {
        super::now()
    }

    fn discover<'a>(&'a self, kind: &'a str, versions: Versions<'a>) -> BoxFuture<'a, Result<Arc<Kind>, ApiError>> {
        let (Versions::Only(api_version) | Versions::Preferably(api_version)) = versions;
        let mut specs = self.offline.of_kind("CustomResourceDefinition").map(|crd| &crd["spec"]);
        let defined = specs.find(|spec| spec["names"]["kind"] == kind && spec["group"] == group_of(api_version));

        let mut definitions = self.offline.of_kind("ClusterSupplyChain").map(|chain| &chain["spec"]["defines"]);
        let group = |definition: &Value| definition["group"].as_str().unwrap_or(DEFAULT_GROUP).to_owned();
        let defined =
            defined.or_else(|| definitions.find(|it| it["kind"] == kind && group(it) == group_of(api_version)));
        let is_namespaced = defined.map_or(!is_cluster_scoped_by_name(kind), |spec| spec["scope"] != "Cluster");
        Box::pin(async move { Ok(Kind::known(api_version, kind, &kind.to_lowercase(), is_namespaced, true)) })
    }

    fn observe<'a>(&'a self, request: ReadRequest<'a>) -> BoxFuture<'a, Result<Vec<Arc<Snapshot>>, ReadError>> {
        let found = match request {
            ReadRequest::Metadata { kind, .. } => vec![LiveObject::new(json!({}), kind, Detail::Metadata).snapshot],
            ReadRequest::Candidates { kind, .. } => self.within(self.namespace, kind).collect(),
            ReadRequest::Selected { kind, key, .. } => {
                self.within(self.namespace, kind).filter(|object| object.key == *key).collect()
            }
            ReadRequest::Read { kind, query, .. } => {
                self.within(query.namespace(), kind).filter(|it| query.includes(it)).collect()
            }
            _ => Vec::new(),
        };
        Box::pin(async { Ok(found) })
    }

    fn confirm<'a>(&'a self, _: Precondition<'a>) -> BoxFuture<'a, Result<bool, ApiError>> {
        Box::pin(async { Ok(true) })
    }

    fn run_ytt<'a>(&'a self, call: YttCall<'a>) -> BoxFuture<'a, Result<Value, YttFailure>> {
        let job = self.offline.ytt.submit(call, &self.namespace.into(), false);
        Box::pin(async move {
            job.finished().await;
            job.result()
        })
    }

    fn perform<'a>(&'a self, action: Action<'a>) -> BoxFuture<'a, Result<ActionResult, ApiError>> {
        let mut object = match action.operation {
            Operation::Create(object) | Operation::Apply(object) => object.clone(),
            Operation::Patch { .. } | Operation::Delete { .. } => Value::Null,
        };
        meta::take(&mut object, "resourceVersion");
        // A given object of the same name says what a controller would have reported.
        let given = self.within(&action.key.namespace, action.kind).find(|given| given.key == *action.key);
        if let Some((fields, status)) =
            object.as_object_mut().zip(given.and_then(|it| it.value().get("status").cloned()))
        {
            fields.insert("status".into(), status);
        }
        let object = LiveObject::new(object, action.kind, Detail::Stamped);
        Box::pin(async { Ok(ActionResult { object, json: String::new(), unknown_fields: Vec::new() }) })
    }

    fn assumed_outputs(&self, resource: &str) -> Option<&Map<String, Value>> {
        self.offline.assumed.get(resource)
    }
}
