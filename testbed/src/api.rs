//! Just enough of a blocking client, over plain JSON.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use kube::config::Kubeconfig;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{RUNTIME, eventually};

#[derive(Debug)]
pub struct Refused {
    /// 0 if there was no answer.
    pub code: u16,
    pub message: String,
}

#[derive(Clone)]
pub struct Api {
    pub client: kube::Client,
    /// Discovery's entries, by `apiVersion/Kind`.
    kinds: Arc<Mutex<HashMap<String, Value>>>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Api {
    pub fn new(kubeconfig: &Path) -> Self {
        let client = RUNTIME.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig).unwrap();
            let mut config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap();
            (config.default_retry, config.read_timeout) = (false, None);
            config.try_into().unwrap()
        });
        Self { client, kinds: Arc::default() }
    }

    /// `method` may also be `APPLY`, `MERGE` or `JSONPATCH`, for the three sorts of PATCH.
    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, Refused> {
        let (method, content_type) = match method {
            "APPLY" => ("PATCH", "application/apply-patch+yaml"),
            "MERGE" => ("PATCH", "application/merge-patch+json"),
            "JSONPATCH" => ("PATCH", "application/json-patch+json"),
            method => (method, "application/json"),
        };
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let request = request.body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default()).unwrap();
        match RUNTIME.block_on(self.client.request_text(request)) {
            Ok(reply) => Ok(serde_json::from_str(&reply).unwrap_or(Value::String(reply))),
            Err(kube::Error::Api(status)) => Err(Refused { code: status.code, message: status.message }),
            Err(error) => Err(Refused { code: 0, message: error.to_string() }),
        }
    }

    /// The address of an object, or with an empty name, of its collection.
    pub fn path(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> String {
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let known = self.kinds.lock().get(&format!("{api_version}/{kind}")).cloned();
        let entry = known.unwrap_or_else(|| {
            let entry = eventually(|| {
                let group = self.call("GET", &root, None).map_err(|refused| refused.message)?;
                let mut entries = group["resources"].as_array().into_iter().flatten();
                entries
                    .find(|entry| entry["kind"] == kind && !text(&entry["name"]).contains('/'))
                    .cloned()
                    .ok_or(format!("no {kind}"))
            });
            self.kinds.lock().insert(format!("{api_version}/{kind}"), entry.clone());
            entry
        });
        let scope = if entry["namespaced"] == true && !namespace.is_empty() {
            format!("/namespaces/{namespace}")
        } else {
            String::new()
        };
        format!("{root}{scope}/{}/{name}", text(&entry["name"])).trim_end_matches('/').into()
    }

    pub fn path_of(&self, object: &Value) -> String {
        let metadata = &object["metadata"];
        self.path(
            text(&object["apiVersion"]),
            text(&object["kind"]),
            text(&metadata["namespace"]),
            text(&metadata["name"]),
        )
    }

    /// Returns null if the object does not exist.
    pub fn get(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
        self.fresh(
            &json!({ "apiVersion": api_version, "kind": kind, "metadata": { "namespace": namespace, "name": name } }),
        )
    }

    /// The object as it is now, or null.
    pub fn fresh(&self, object: &Value) -> Value {
        match self.call("GET", &self.path_of(object), None) {
            Err(Refused { code: 404, .. }) => Value::Null,
            reply => reply.unwrap(),
        }
    }

    pub fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Vec<Value> {
        let mut list = self.call("GET", &self.path(api_version, kind, namespace, ""), None).unwrap();
        let mut items: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap();
        for item in &mut items {
            (item["apiVersion"], item["kind"]) = (api_version.into(), kind.into());
        }
        items
    }

    pub fn create_as(&self, manager: &str, object: &Value) -> Result<Value, Refused> {
        let path =
            self.path(text(&object["apiVersion"]), text(&object["kind"]), text(&object["metadata"]["namespace"]), "");
        self.call("POST", &format!("{path}?fieldManager={manager}&fieldValidation=Strict"), Some(object))
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.call("APPLY", &format!("{}?fieldManager=testbed&force=true", self.path_of(object)), Some(object)).unwrap()
    }

    /// A merge patch, under the field manager `someone`.
    #[track_caller]
    pub fn merge(&self, object: &Value, patch: Value) -> Value {
        self.call("MERGE", &format!("{}?fieldManager=someone", self.path_of(object)), Some(&patch)).unwrap()
    }

    #[track_caller]
    pub fn set_status(&self, object: &Value, status: Value) -> Value {
        self.call("MERGE", &format!("{}/status", self.path_of(object)), Some(&json!({ "status": status }))).unwrap()
    }

    #[track_caller]
    pub fn delete(&self, object: &Value) {
        match self.call("DELETE", &format!("{}?propagationPolicy=Background", self.path_of(object)), None) {
            Err(Refused { code: 404, .. }) => {}
            reply => {
                reply.unwrap();
            }
        }
    }

    pub fn install_crds(&self, crds: &[Value]) {
        for crd in crds {
            self.apply(crd);
        }
        for spec in crds.iter().map(|crd| &crd["spec"]) {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&spec["versions"][0]["name"]));
            let path = self.path(&api_version, text(&spec["names"]["kind"]), "", "");
            eventually(|| self.call("GET", &path, None).map_err(|refused| refused.message));
        }
    }

    /// A namespace whose `default` account may do anything in it.
    pub fn create_tenant(&self, namespace: &str) {
        self.apply(&json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": namespace } }));
        self.create_account(namespace, "default");
        self.bind(namespace, "default", "cluster-admin");
    }

    pub fn create_account(&self, namespace: &str, name: &str) -> Value {
        self.apply(&json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "namespace": namespace, "name": name } }))
    }

    /// Gives an account a ClusterRole's rights within its namespace.
    pub fn bind(&self, namespace: &str, account: &str, role: &str) -> Value {
        self.apply(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": { "namespace": namespace, "name": format!("{account}-{role}") },
            "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role },
            "subjects": [{ "kind": "ServiceAccount", "namespace": namespace, "name": account }],
        }))
    }
}
