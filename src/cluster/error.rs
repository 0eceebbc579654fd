use std::time::Duration;

use serde_json::Value;

use crate::object::meta;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused { code: u16, reason: String, message: String },
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the API server did not answer within {} s", .0.as_secs_f32())]
    TimedOut(Duration),
    #[error("the API server's reply cannot be read: {0}")]
    BadReply(String),
    #[error("no matches for kind \"{kind}\" in version \"{api_version}\": is its CRD installed?")]
    UnknownKind { api_version: String, kind: String },
    #[error("[{0}] cannot be part of an address: a name may not be empty, `.` or `..`, or hold `/` or `%`")]
    BadName(String),
    #[error("this process does not hold the lease")]
    Fenced,
}

impl ApiError {
    /// From a `Status` object, or from whatever a proxy sent instead.
    pub(super) fn from_body(code: u16, body: &str) -> Self {
        let status: Value = serde_json::from_str(body).unwrap_or_default();
        let message = match status["message"].as_str() {
            Some(message) => message.into(),
            None => format!("HTTP {code}: {}", body[..body.floor_char_boundary(200)].trim()),
        };
        let code = status["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(code);
        Self::Refused { code, reason: meta::text(&status["reason"]).into(), message }
    }

    pub(super) fn unreachable(error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn is_version_too_large(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("Too large resource version"))
    }

    /// Whether the fault is the server's or the network's, and not in what was sent.
    ///
    /// A 500 is not enough to tell: the server gives it for a mistyped field too.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Refused { code: 500, message, .. } => {
                !["typed patch object", "webhook"].iter().any(|ours| message.contains(ours))
            }
            Self::Refused { code, .. } => matches!(code, 401 | 429 | 502..=504),
            Self::Unreachable(_) | Self::TimedOut(_) | Self::BadReply(_) | Self::Fenced => true,
            Self::UnknownKind { .. } | Self::BadName(_) => false,
        }
    }
}
