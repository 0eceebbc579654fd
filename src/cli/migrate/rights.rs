//! The rights that tenants' accounts lack, and the roles that would give them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::api::GROUP;
use crate::cli::server::Server;
use crate::cluster::Client;
use crate::engine::Owner;
use crate::engine::program::Catalog;
use crate::inspect::Objects;
use crate::object::{Digest, Key, Kind, meta};

const RBAC: &str = "rbac.authorization.k8s.io";
const TO_STAMP: [&str; 4] = ["create", "delete", "get", "patch"];

/// An account, and a namespace or none.
type Grantee = (Key, String);
/// An API group and a resource.
type GroupResource = (String, String);

pub struct Rights<'a> {
    client: &'a Client,
    server: Server,
    /// For each verb that was asked about, whether it is allowed.
    known: BTreeMap<Grantee, BTreeMap<GroupResource, BTreeMap<&'static str, bool>>>,
}

impl<'a> Rights<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, server: Server::new(client), known: BTreeMap::new() }
    }

    /// `rendered` has the API version and kind of each object that its templates give.
    pub async fn suffice_for(
        &mut self,
        owner: &Owner,
        catalog: &Catalog,
        rendered: &[(String, String)],
    ) -> Result<bool> {
        let own = Key::new(owner.namespace(), owner.service_account_name().unwrap_or("default"));
        let account = catalog.select(owner).map_or(own, |blueprint| blueprint.account(owner));
        let stamped = owner.status.stamped_refs().map(|it| (&*it.object.to.api_version, &*it.object.to.kind));
        let stamped = stamped.chain(rendered.iter().map(|(api_version, kind)| (&**api_version, &**kind)));
        let selected = &owner.object()["spec"]["selector"]["resource"];
        let selected =
            selected.is_object().then(|| ((meta::api_version(selected), meta::kind(selected)), &["get"][..]));
        let mut is_enough = true;
        for ((api_version, kind), verbs) in stamped.map(|kind| (kind, &TO_STAMP[..])).chain(selected) {
            // One that the cluster lacks is reported as the owner's failure.
            let Ok(kind) = self.server.kind(api_version, kind).await else { continue };
            for verb in verbs {
                is_enough &= self.allows(&account, &kind, kind.scope(owner.namespace()), verb).await?;
            }
        }
        Ok(is_enough)
    }

    async fn allows(&mut self, account: &Key, kind: &Kind, namespace: &str, verb: &'static str) -> Result<bool> {
        let of_holder = self.known.entry((account.clone(), namespace.into())).or_default();
        let verbs = of_holder.entry((kind.group().into(), kind.plural.clone())).or_default();
        if let Some(known) = verbs.get(verb) {
            return Ok(*known);
        }

        let attributes =
            json!({ "namespace": namespace, "group": kind.group(), "resource": kind.plural, "verb": verb });
        let answer = self.client.acting_as(account)?.may(attributes).await;
        Ok(*verbs.entry(verb).or_insert(answer.with_context(|| format!("cannot ask what [{account}] may do"))?))
    }

    /// A role and its binding for each account and namespace. The name follows from the rules, so that applying
    /// those of a later check takes nothing away.
    pub fn grants(&self) -> Vec<Value> {
        let mut grants = Vec::new();
        for ((account, namespace), resources) in &self.known {
            let rule = |((group, resource), verbs): (&GroupResource, &BTreeMap<&str, bool>)| {
                let lacking =
                    Vec::from_iter(verbs.iter().filter(|(_, is_allowed)| !**is_allowed).map(|(verb, _)| verb));
                (!lacking.is_empty())
                    .then(|| json!({ "apiGroups": [group], "resources": [resource], "verbs": lacking }))
            };
            let rules = Vec::from_iter(resources.iter().filter_map(rule));
            if rules.is_empty() {
                continue;
            }
            let name = format!("platen-{:.200}-{}", account.name, Digest::of(&(account.to_string(), &rules)).short());
            let mut metadata = json!({ "name": name, "labels": { format!("{GROUP}/made-by"): "platen-migrate" } });
            let mut kind = "ClusterRole";
            if !namespace.is_empty() {
                metadata["namespace"] = json!(namespace);
                kind = "Role";
            }
            let subjects = [json!({ "kind": "ServiceAccount", "namespace": account.namespace, "name": account.name })];
            let api_version = format!("{RBAC}/v1");
            let role = json!({ "apiGroup": RBAC, "kind": kind, "name": name });
            grants.push(json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules }));
            grants.push(json!({ "apiVersion": api_version, "kind": format!("{kind}Binding"), "metadata": metadata, "roleRef": role, "subjects": subjects }));
        }
        grants
    }
}
