//! A build and its stages, for the tests of lineage and releases. The tests play the controller of `Task`.

use std::ops::Deref;

use crate::scene::*;

const HEALTH: &str = "healthRule: {singleConditionType: Ready}";

/// source -> image -> app, for the Workload `shop`. A commit is an edit of its `spec.image`.
pub struct Build {
    scene: Scene,
    pub chain: Value,
    pub workload: Value,
}

/// A Deliverable that stamps a Task of its own name.
pub struct Stage<'a> {
    scene: &'a Scene,
    pub owner: Value,
}

impl Deref for Build {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Build {
    /// `more` is more of the chain's spec, as YAML.
    pub fn on(s: Scene, more: &str) -> Self {
        let source = named_config_map("source", "url: git, revision: $(workload.spec.image)$");
        let builder = task("{metadata: {name: build}, spec: {commit: $(source.revision)$}}");
        let resources = [
            s.template_of(
                "ClusterSourceTemplate",
                "source",
                source,
                "{urlPath: .data.url, revisionPath: .data.revision}",
            ),
            with(
                s.template_of(
                    "ClusterImageTemplate",
                    "image",
                    builder,
                    &format!("{{imagePath: .status.image, {HEALTH}}}"),
                ),
                "sources: [{name: s, resource: source}]",
            ),
            with(
                s.template_of("ClusterTemplate", "app", config_map("image: $(image)$"), ""),
                "images: [{name: i, resource: image}]",
            ),
        ];
        Self { chain: s.chain_with(&resources, more), workload: s.workload("shop", "image: a"), scene: s }
    }

    /// A build whose chain makes releases, with `a` released.
    pub fn released() -> (Self, Operator) {
        let (s, operator) = Scene::running();
        let build = Self::on(s, "release: {resource: image}");
        build.release("a");
        (build, operator)
    }

    /// Returns the builder, once that has been asked for the commit.
    pub fn commit(&self, commit: &str) -> Value {
        self.merge(&self.workload, json!({ "spec": { "image": commit } }));
        let builder = self.here(&task("metadata: {name: build}"));
        self.sees(&builder, "/spec/commit", commit);
        builder
    }

    pub fn finish(&self, commit: &str) {
        report(self, &self.commit(commit), "True", &format!("image: 'shop:{commit}'"));
        becomes(|| made_from(self, &self.workload, "image"), [commit]);
    }

    /// Returns the release's id.
    pub fn release(&self, commit: &str) -> String {
        self.finish(commit);
        eventually(|| {
            let newest =
                releases(self, &self.workload).pop().filter(|it| it["spec"]["madeFrom"][0]["revision"] == commit);
            newest.map(|it| text(&it["spec"]["id"])).ok_or(format!("[{commit}] has no Release"))
        })
    }
}

impl<'a> Stage<'a> {
    /// `follow` is the entries of a YAML map.
    pub fn new(scene: &'a Scene, name: &str, follow: &str) -> Self {
        Self::deliver(scene, "");
        Self { scene, owner: scene.carto("Deliverable", name, yaml(&format!("follow: {{{follow}}}"))) }
    }

    /// Applies the scene's delivery, with more of its spec as YAML.
    pub fn deliver(s: &Scene, more: &str) -> Value {
        let body = task("metadata: {name: '${owner.metadata.name}'}");
        let body = with(body, "spec: {image: '${release.outputs.image}', size: '${params.size}'}");
        let app = s.cel("deploy", body, &format!("{{params: [{{name: size, default: 1}}], {HEALTH}}}"));
        s.carto("ClusterDelivery", "delivery", with(json!({ "selector": { "scene": s.ns }, "resources": [app] }), more))
    }

    pub fn task(&self) -> Value {
        self.scene.here(&task(&format!("metadata: {{name: {}}}", self.owner["metadata"]["name"])))
    }

    /// Waits until it has the commit's image, and sees that it stays there.
    #[track_caller]
    pub fn runs(&self, commit: &str) {
        let image = if commit.is_empty() { Value::Null } else { format!("shop:{commit}").into() };
        self.scene.sees(&self.task(), "/spec/image", image.clone());
        self.scene.rest();
        assert_eq!(self.scene.fresh(&self.task())["spec"]["image"], image);
    }

    #[track_caller]
    pub fn reports(&self, commit: &str, ready: &str) {
        self.runs(commit);
        report(self.scene, &self.task(), ready, "");
    }

    /// Waits until its Releases, oldest first, are these, each as `commit Phase`.
    #[track_caller]
    pub fn has(&self, expected: &[&str]) {
        let line =
            |it: &Value| format!("{} {}", text(&it["spec"]["madeFrom"][0]["revision"]), text(&it["status"]["phase"]));
        becomes(|| Vec::from_iter(releases(self.scene, &self.owner).iter().map(line)), expected);
    }

    pub fn command(&self, verb: &str, more: &[&str]) -> Ran {
        self.scene
            .cli(&[&["release", verb, &text(&self.owner["metadata"]["name"]), "-n", &self.scene.ns], more].concat())
    }
}

/// Reports on a Task's present spec, with more of its status as YAML.
pub fn report(api: &Api, task: &Value, ready: &str, more: &str) {
    let conditions = json!([{ "type": "Ready", "status": ready, "message": "as reported" }]);
    let status = json!({ "observedGeneration": api.fresh(task)["metadata"]["generation"], "conditions": conditions });
    api.set_status(task, with(status, more));
}

/// The revisions that a resource is made from.
pub fn made_from(api: &Api, owner: &Value, resource: &str) -> Vec<String> {
    let owner = api.fresh(owner);
    let found = owner["status"]["resources"].as_array().into_iter().flatten().filter(|it| it["name"] == resource);
    found.filter_map(|it| it["madeFrom"].as_array()).flatten().map(|source| text(&source["revision"])).collect()
}

/// The owner's Releases, oldest first.
pub fn releases(api: &Api, owner: &Value) -> Vec<Value> {
    let label = format!("carto.run/{}-name", text(&owner["kind"]).to_lowercase());
    let mut all = api.list(CARTO, "Release", &text(&owner["metadata"]["namespace"]));
    all.retain(|release| release["metadata"]["labels"][&label] == owner["metadata"]["name"]);
    all.sort_by_key(|release| text(&release["spec"]["createdAt"]).parse::<jiff::Timestamp>().unwrap());
    all
}
