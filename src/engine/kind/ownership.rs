//! Whether a chain may have the stored CRD of the kind that it defines.

use serde_json::Value;

use super::DefinedCrd;
use crate::api::{KindDefinition, Reason, annotation};
use crate::engine::status::Failure;
use crate::object::{Kind, meta};

#[derive(Debug, PartialEq)]
pub enum CrdOwnership<'a> {
    Own,
    /// It is kro's, and the chain asks for it.
    TakenFromKro,
    /// It is another chain's, and passes to this one only if that no longer defines the kind.
    OfChain(&'a str),
}

/// `chain` is the supply chain as it is stored.
pub fn crd_ownership<'a>(
    crd: &'a DefinedCrd,
    chain: &Value,
    definition: &KindDefinition,
) -> Result<CrdOwnership<'a>, Failure> {
    let conflict =
        |cause: String| Failure::new(Reason::KindConflict, format!("the CRD [{}] {cause}", definition.crd_name()));
    let ownership = match crd.chain.as_deref() {
        Some(name) if name == meta::name(chain) => CrdOwnership::Own,
        Some(name) => CrdOwnership::OfChain(name),
        None if crd.is_kros && meta::annotation(chain, annotation::TAKE_OVER) == Some("kro") => {
            CrdOwnership::TakenFromKro
        }
        None if crd.is_kros => {
            return Err(conflict(format!(
                "is kro's: stop kro, and give the chain the annotation {}: kro",
                annotation::TAKE_OVER
            )));
        }
        None => return Err(conflict("was made by someone else: choose another kind or group".into())),
    };
    let describe =
        |kind: &Kind| format!("[{kind}] with the scope {}", if kind.namespaced { "Namespaced" } else { "Cluster" });
    let defined = Kind::defined(definition);
    if crd.kind != defined {
        return Err(conflict(format!(
            "is of {}, and cannot become one of {}",
            describe(&crd.kind),
            describe(&defined)
        )));
    }
    Ok(ownership)
}
