//! Why the API server, or a cache of it, gave no answer.

use std::time::Duration;

use serde_json::Value;

/// That an object does not exist is an answer, and is never among these.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("kind [{0}] is not cached, and --cache-miss-policy is fail: declare it with --cache-kind={0}")]
    NotCached(String),
    /// Only a plan gets this, since it makes no request.
    #[error("only the API server could tell")]
    Withheld,
    #[error("the cache is still filling")]
    Filling,
    #[error("cannot list and watch [{resource}]: {cause}")]
    Unwatchable { resource: String, cause: ApiError },
    #[error("too large resource version: {0} was not reached within {seconds} s", seconds = Self::VERSION_WAIT.as_secs())]
    VersionTooLarge(String),
    /// The text quotes nothing of the kubeconfig.
    #[error("{0}")]
    BadKubeconfig(String),
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl ReadError {
    /// How long a read waits for a minimum resource version. The API server waits as long.
    pub const VERSION_WAIT: Duration = Duration::from_secs(3);
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused { code: u16, reason: String, message: String, causes: Vec<StatusCause> },
    /// An apply's account of why an object does not fit its kind. It comes as a 500, and is no outage.
    #[error("{0}")]
    Unfit(String),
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
    NotLeading,
}

/// One of the `details.causes` of a `Status`.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default)]
pub struct StatusCause {
    reason: String,
    field: String,
}

/// The reason of a 500 from a webhook that cannot be called. Storage and apply give none.
const ADMISSION_FAILED: &str = "InternalError";
/// The field that is blamed when a patched object cannot be decoded.
const WHOLE_PATCH: &str = "patch";

impl ApiError {
    /// Reads the error from a `Status` object, or from whatever a proxy sent instead.
    pub fn from_body(code: u16, body: &str) -> Self {
        let status: Value = serde_json::from_str(body).unwrap_or_default();
        let Some(mut message) = status["message"].as_str() else {
            let message = format!("HTTP {code}: {}", body[..body.floor_char_boundary(200)].trim());
            return Self::Refused { code, reason: "NotAStatus".into(), message, causes: Vec::new() };
        };
        let causes: Vec<StatusCause> =
            serde::Deserialize::deserialize(&status["details"]["causes"]).unwrap_or_default();
        if causes.iter().any(|cause| cause.field == WHOLE_PATCH) {
            // Before the cause it quotes the whole object, with fields that are not ours to show.
            message = message.rsplit_once("}\": ").map_or("the object cannot be decoded", |(_, cause)| cause);
        }
        let code = status["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(code);
        Self::Refused {
            code,
            reason: status["reason"].as_str().unwrap_or_default().into(),
            message: message.into(),
            causes,
        }
    }

    pub fn unreachable(error: &dyn std::error::Error) -> Self {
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
        self.causes().iter().any(|cause| cause.reason == "ResourceVersionTooLarge")
    }

    /// Whether an object is too large for the server, or for etcd behind it.
    pub fn is_too_large(&self) -> bool {
        let is_of_etcd =
            |message: &str| message.contains("request is too large") || message.contains("larger than max");
        matches!(self, Self::Refused { code, message, .. } if *code == 413 || (*code == 500 && is_of_etcd(message)))
    }

    /// The paths of the fields that failed validation.
    pub fn blamed_fields(&self) -> impl Iterator<Item = &str> {
        self.causes().iter().map(|cause| cause.field.as_str()).filter(|field| !field.is_empty())
    }

    /// Whether the server or a webhook objects to what the object would hold.
    pub fn is_about_content(&self) -> bool {
        matches!(self.code(), Some(400 | 403 | 422))
    }

    /// Whether a create or a patch has a value of the wrong type. The server does not say where.
    pub fn is_undecodable(&self) -> bool {
        matches!(self, Self::Refused { code: 400, reason, .. } if reason == "BadRequest")
            || self.blamed_fields().any(|field| field == WHOLE_PATCH)
    }

    /// Whether an apply failed in its own bookkeeping: at an unknown field, a repeated key, another
    /// version's entry, or the size of `managedFields`.
    pub fn is_failure_of_apply(&self) -> bool {
        matches!(self, Self::Refused { code, reason, .. } if *code == 413 || (*code == 500 && reason.is_empty()))
    }

    /// Whether an apply over a live object may have failed where a replacement would not.
    pub fn may_be_beyond_apply(&self) -> bool {
        self.is_failure_of_apply() || matches!(self.code(), Some(400 | 422))
    }

    /// This refusal, unless it names no field and that of an apply of the same object does.
    pub fn or_clearer(self, of_apply: Option<Self>) -> Self {
        match of_apply {
            Some(clearer) if self.is_undecodable() => Self::Unfit(clearer.to_string()),
            _ => self,
        }
    }

    /// Whether the fault is the server's or the network's, and not in what was sent.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Refused { code: 500, reason, .. } => reason != ADMISSION_FAILED,
            Self::Refused { code, .. } => matches!(code, 401 | 429 | 502..=504),
            Self::Unreachable(_) | Self::TimedOut(_) | Self::BadReply(_) | Self::NotLeading => true,
            Self::Unfit(_) | Self::UnknownKind { .. } | Self::BadName(_) => false,
        }
    }

    fn causes(&self) -> &[StatusCause] {
        if let Self::Refused { causes, .. } = self { causes } else { &[] }
    }
}
