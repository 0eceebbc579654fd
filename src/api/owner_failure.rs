//! One failing owner, as the status of a rollout lists it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// It is stored as text: `[NAMESPACE/NAME]`, and then the detail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct OwnerFailure {
    /// The owner's namespace and name. They are absent where the stored text has another form.
    pub owner: Option<(String, String)>,
    /// What follows the name, for people, such as `: its Pods crash`.
    pub detail: String,
}

impl OwnerFailure {
    pub fn new(namespace: &str, name: &str, detail: String) -> Self {
        Self { owner: Some((namespace.into(), name.into())), detail }
    }
}

impl fmt::Display for OwnerFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((namespace, name)) = &self.owner {
            write!(f, "[{namespace}/{name}]")?;
        }
        f.write_str(&self.detail)
    }
}

impl From<OwnerFailure> for String {
    fn from(failure: OwnerFailure) -> Self {
        failure.to_string()
    }
}

impl From<String> for OwnerFailure {
    fn from(stored: String) -> Self {
        let parse = || {
            let (owner, detail) = stored.strip_prefix('[')?.split_once(']')?;
            let (namespace, name) = owner.split_once('/')?;
            Some(Self::new(namespace, name, detail.into()))
        };
        parse().unwrap_or(Self { owner: None, detail: stored })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_stored_text_is_written_back_as_it_was() {
        let shop = Some(("team".to_owned(), "shop".to_owned()));
        let cases = [
            ("[team/shop]: object [deployments.apps/shop]: it crashes", shop.clone()),
            ("[team/shop] has not passed in time", shop.clone()),
            ("[team/shop]", shop),
            ("team/shop", None),
            ("[shop]: a/b", None),
        ];
        for (stored, owner) in cases {
            let failure = OwnerFailure::from(stored.to_owned());
            assert_eq!((failure.to_string(), failure.owner), (stored.into(), owner));
        }
    }
}
