//! All six kinds of template, compiled into one type.

use std::sync::Arc;

use serde::de::{DeserializeOwned, Error};
use serde_json::Value;

use super::health::Health;
use super::outputs::{Gate, OutputRule};
use super::{Revision, run_condition};
use crate::api::*;
use crate::engine::status::Verdict;
use crate::language::{Compiled, Path};
use crate::object::{Digest, Kind, Tracked, meta};

#[derive(Debug)]
pub struct Template {
    pub kind: TemplateKind,
    pub name: String,
    pub revision: Revision,
    pub params: Vec<TemplateParam>,
    pub lifecycle: Lifecycle,
    pub retention: Option<RetentionPolicy>,
    pub body: Body,
    pub(super) health: Health,
    pub(super) outputs: OutputRule,
}

#[derive(Debug)]
pub enum Body {
    Tags(Compiled),
    Ytt(YttProgram),
}

#[derive(Clone, Debug)]
pub struct YttProgram {
    pub text: Arc<str>,
    pub digest: Digest,
}

impl YttProgram {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), digest: Digest::of(&text) }
    }
}

impl Template {
    pub fn compile(kind: TemplateKind, object: &Value) -> Result<Self, serde_json::Error> {
        let (spec, outputs) = parse(kind, &object["spec"])?;
        let body = match (&spec.template, spec.ytt.is_empty()) {
            (Some(template), true) => Body::Tags(Compiled::new(template)),
            (None, false) => Body::Ytt(YttProgram::new(&spec.ytt)),
            _ => return Err(Error::custom("give exactly one of template and ytt")),
        };
        Ok(Self {
            kind,
            name: meta::name(object).into(),
            revision: Revision::of(object),
            health: Health::new(kind, spec.lifecycle, spec.health_rule.as_ref()),
            params: spec.params,
            lifecycle: spec.lifecycle,
            retention: spec.retention_policy,
            body,
            outputs,
        })
    }

    /// `Kind/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }

    pub fn makes_runs(&self) -> bool {
        self.lifecycle != Lifecycle::Mutable
    }

    /// False only where the template spells out another kind.
    pub fn may_render(&self, kind: &str) -> bool {
        match &self.body {
            Body::Tags(compiled) => compiled.constant("kind").is_none_or(|own| own == kind),
            Body::Ytt(_) => true,
        }
    }

    pub fn ytt(&self) -> Option<&YttProgram> {
        if let Body::Ytt(program) = &self.body { Some(program) } else { None }
    }

    pub fn has_outputs(&self) -> bool {
        !matches!(&self.outputs, OutputRule::Paths(paths) if paths.is_empty())
    }

    /// The health of a resource that has no object.
    pub fn unstamped_health(&self) -> Verdict {
        self.health.unstamped()
    }

    /// How one of this template's runs ended.
    pub fn outcome(&self, run: &Value, kind: &Kind) -> Outcome {
        // Nothing can ever report success on a kind without a status.
        if matches!(self.health, Health::RunSucceeded) && !kind.has_status && run_condition(run).is_none() {
            return Outcome::Succeeded;
        }
        match self.health.judge(Tracked::public(run), true).status {
            Truth::True => Outcome::Succeeded,
            Truth::False => Outcome::Failed,
            Truth::Unknown => Outcome::Unfinished,
        }
    }

    /// Each tag with the JSON pointer of its field in `spec.template`. A ytt program has none.
    pub fn tags(&self) -> Vec<(&str, &Path)> {
        match &self.body {
            Body::Tags(compiled) => compiled.tags(),
            Body::Ytt(_) => Vec::new(),
        }
    }

    /// The paths by which outputs and health are read from the stamped object.
    pub fn object_paths(&self) -> Vec<&Path> {
        [self.outputs.paths(), self.health.paths()].concat()
    }
}

fn parse(kind: TemplateKind, spec: &Value) -> Result<(TemplateSpec, OutputRule), serde_json::Error> {
    let paths = |named: &[(&str, &str)]| {
        OutputRule::Paths(named.iter().map(|(name, path)| (name.to_string(), Path::parse(path))).collect())
    };
    // Read as part of a kind's own spec, these fields would lose their names in an error.
    read::<TemplateSpec>(spec)?;
    Ok(match kind {
        TemplateKind::Plain => (read::<PlainTemplateSpec>(spec)?.common, paths(&[])),
        TemplateKind::Source => {
            let spec = read::<SourceTemplateSpec>(spec)?;
            (spec.common, paths(&[("url", &spec.url_path), ("revision", &spec.revision_path)]))
        }
        TemplateKind::Image => {
            let spec = read::<ImageTemplateSpec>(spec)?;
            (spec.common, paths(&[("image", &spec.image_path)]))
        }
        TemplateKind::Config => {
            let spec = read::<ConfigTemplateSpec>(spec)?;
            (spec.common, paths(&[("config", &spec.config_path)]))
        }
        TemplateKind::Deployment => {
            let spec = read::<DeploymentTemplateSpec>(spec)?;
            (spec.common, OutputRule::Deployment(Gate::new(spec.observed_completion, &spec.observed_matches)))
        }
        TemplateKind::Run => {
            let RunTemplateSpec { template, outputs } = read::<RunTemplateSpec>(spec)?;
            let named: Vec<_> = outputs.iter().map(|(name, path)| (&**name, &**path)).collect();
            (
                TemplateSpec { template: Some(template), lifecycle: Lifecycle::Tekton, ..Default::default() },
                paths(&named),
            )
        }
    })
}

fn read<T: DeserializeOwned>(spec: &Value) -> Result<T, serde_json::Error> {
    serde_path_to_error::deserialize(spec).map_err(Error::custom)
}
