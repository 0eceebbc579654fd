//! Builds the address, headers and body of one request to the API server.

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::api::ApiError;
use crate::object::{Key, Kind};

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A request. Whatever goes into its address is checked or escaped here.
pub(super) struct ApiRequest {
    pub verb: &'static str,
    pub method: Method,
    pub uri: String,
    pub accept: &'static str,
    pub body: Option<(&'static str, bytes::Bytes)>,
}

impl ApiRequest {
    pub fn to_group(verb: &'static str, method: Method, api_version: &str) -> Result<Self, ApiError> {
        let call = |root: &str| Self { verb, method, uri: root.into(), accept: "application/json", body: None };
        match api_version.split_once('/') {
            Some((group, version)) => call("/apis").segment(group)?.segment(version),
            None => call("/api").segment(api_version),
        }
    }

    pub fn get(verb: &'static str, uri: String) -> Self {
        Self { verb, method: Method::GET, uri, accept: "application/json", body: None }
    }

    pub fn to_versions(group: &str) -> Result<Self, ApiError> {
        Self::get("discover", "/apis".into()).segment(group)
    }

    pub fn to_collection(verb: &'static str, method: Method, kind: &Kind, namespace: &str) -> Result<Self, ApiError> {
        let group = Self::to_group(verb, method, &kind.api_version)?;
        match kind.scope(namespace) {
            "" => group.segment(&kind.plural),
            namespace => group.segment("namespaces")?.segment(namespace)?.segment(&kind.plural),
        }
    }

    pub fn to_object(verb: &'static str, method: Method, kind: &Kind, key: &Key) -> Result<Self, ApiError> {
        Self::to_collection(verb, method, kind, &key.namespace)?.segment(&key.name)
    }

    pub fn segment(mut self, name: &str) -> Result<Self, ApiError> {
        if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
            return Err(ApiError::BadName(name.into()));
        }
        self.uri.push('/');
        self.uri.extend(utf8_percent_encode(name, UNRESERVED));
        Ok(self)
    }

    /// Adds a query parameter, unless its value is empty.
    pub fn param(mut self, name: &str, value: &str) -> Self {
        if !value.is_empty() {
            let separator = if self.uri.contains('?') { "&" } else { "?" };
            self.uri.extend([separator, name, "="].into_iter().chain(utf8_percent_encode(value, UNRESERVED)));
        }
        self
    }

    /// Spares the server a second parse of the body, in which it would look for keys that are there twice.
    pub fn lax(self) -> Self {
        self.param("fieldValidation", "Ignore")
    }

    pub fn body(self, content_type: &'static str, body: &impl serde::Serialize) -> Self {
        self.text(content_type, serde_json::to_string(body).unwrap_or_default())
    }

    pub fn text(self, content_type: &'static str, body: String) -> Self {
        Self { body: Some((content_type, body.into())), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_change_the_address() {
        let uri = |name| {
            ApiRequest::to_object("get", Method::GET, &Kind::event(), &Key::new("team", name)).map(|call| call.uri)
        };
        assert_eq!(uri("a b?c#d").unwrap(), "/api/v1/namespaces/team/events/a%20b%3Fc%23d");
        for name in ["", "..", "a/status", "%2e%2e"] {
            assert_eq!(uri(name), Err(ApiError::BadName(name.into())));
        }
        assert!(ApiRequest::to_group("get", Method::GET, "a/v1/../secrets").is_err());
    }
}
