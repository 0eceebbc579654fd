//! The rights over a defined kind: it checks the operator's own, and makes the roles that give people theirs.

use std::sync::Arc;

use futures::future::try_join_all;
use serde_json::json;

use super::controller::KindError;
use crate::api::{ApiError, Reason};
use crate::cluster::cache::{CacheReader, Informer};
use crate::cluster::{Client, WriteMode};
use crate::engine::kind::{OperatorRule, operator_rules, roles_of};
use crate::engine::status::Failure;
use crate::object::{Kind, meta};

/// Asks the server, so that no CRD is made for a kind which could not be served.
pub async fn check_rights(client: &Client, kind: &Kind) -> Result<(), KindError> {
    let lacking_part = async |rule: OperatorRule| {
        let OperatorRule { group, resource, subresource, .. } = &rule;
        let ask = |verb| {
            client.may(json!({ "verb": verb, "group": group, "resource": resource, "subresource": subresource }))
        };
        let answers = try_join_all(rule.verbs.iter().map(ask));
        let verbs = rule
            .verbs
            .iter()
            .zip(answers.await?)
            .filter(|(_, is_allowed)| !is_allowed)
            .map(|(verb, _)| *verb)
            .collect();
        Ok::<_, ApiError>(OperatorRule { verbs, ..rule })
    };
    let rules = try_join_all(operator_rules(kind).map(lacking_part)).await?;
    let lacking = Vec::from_iter(rules.iter().filter(|rule| !rule.verbs.is_empty()).map(ToString::to_string));
    if lacking.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the operator lacks {}: add that to the ClusterRole platen-kinds, as the chart does for its definedGroups",
        lacking.join(" and ")
    );
    Err(Failure::new(Reason::KindForbidden, message).into())
}

/// A role's content follows from its name, so one that is there is left as it is.
pub async fn create_missing_roles(
    client: &Client,
    roles: &Arc<Informer>,
    kind: &Kind,
    crd_uid: &str,
) -> Result<(), ApiError> {
    let reader = CacheReader::Cached(roles.clone());
    for role in roles_of(kind, crd_uid).iter().filter(|role| roles.peek(&meta::key(role)).is_none()) {
        match reader.write(&meta::key(role), client.create(reader.kind(), "", role, WriteMode::Real)).await {
            Err(error) if !error.is_conflict() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
