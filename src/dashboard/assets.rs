//! The page's files, embedded in the binary.

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::{StatusCode, Uri};

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../web/", $name)))),*] };
}

const FILES: [(&str, &str); 22] = embedded!(
    "index.html",
    "style.css",
    "icon.svg",
    "api.js",
    "app.js",
    "blueprint.js",
    "blueprints.js",
    "confirm.js",
    "dom.js",
    "graph.js",
    "layout.js",
    "morph.js",
    "owner.js",
    "owners.js",
    "place.js",
    "resource.js",
    "rollout.js",
    "sign-in.js",
    "stages.js",
    "template.js",
    "words.js",
    "vendor/dagre.js"
);

pub async fn serve(uri: Uri) -> Response {
    let wanted = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
    let Some((name, content)) = FILES.iter().find(|(name, _)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(CONTENT_TYPE, content_type)], *content).into_response()
}
