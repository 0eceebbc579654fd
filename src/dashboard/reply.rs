//! What every reply has in common.

use axum::response::{IntoResponse, Response};
use http::header::*;
use http::{HeaderValue, StatusCode};
use serde_json::json;

use crate::api::ApiError;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub async fn harden(mut response: Response) -> Response {
    // No cache further on makes an access review, so none may keep a reply.
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub fn json(body: impl Into<axum::body::Body>) -> Response {
    ([(CONTENT_TYPE, "application/json")], body.into()).into_response()
}

pub fn refusal(code: StatusCode, message: impl Into<String>) -> ApiError {
    ApiError::Refused {
        causes: Vec::new(),
        code: code.as_u16(),
        reason: code.canonical_reason().unwrap_or_default().replace(' ', ""),
        message: message.into(),
    }
}

/// An error is sent as a Kubernetes `Status`.
impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let (code, reason) = match &self {
            Self::Refused { code, reason, .. } => (*code, reason.as_str()),
            Self::UnknownKind { .. } => (404, "NotFound"),
            Self::BadName(_) | Self::Unfit(_) => (400, "BadRequest"),
            Self::TimedOut(_) => (504, "Timeout"),
            Self::Unreachable(_) | Self::BadReply(_) | Self::NotLeading => (502, "ServiceUnavailable"),
        };
        let code =
            StatusCode::from_u16(code).ok().filter(|code| code.as_u16() >= 400).unwrap_or(StatusCode::BAD_GATEWAY);
        let status = json!({ "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": self.to_string() });
        let challenge = (code == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (code, challenge, json(status.to_string())).into_response()
    }
}
