//! Plain HTTP on loopback, and real Chromium by WebDriver.

use std::path::Path;

use base64::prelude::*;
use bytes::Bytes;
use http::HeaderMap;
use serde_json::{Value, json};

use crate::{Process, RUNTIME, eventually, free_port, tool};

pub struct Web(kube::Client);

pub struct Answer {
    pub code: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl From<kube::Client> for Web {
    fn from(client: kube::Client) -> Self {
        Self(client)
    }
}

impl Web {
    /// Waits until something listens on this port.
    pub fn at(port: u16) -> Self {
        eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)).map_err(|error| error.to_string()));
        let mut config = kube::Config::new(format!("http://127.0.0.1:{port}").parse().unwrap());
        config.default_retry = false;
        Self(RUNTIME.block_on(async { config.try_into().unwrap() }))
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let request =
            headers.iter().fold(http::Request::builder().method(method).uri(path), |request, (name, value)| {
                request.header(*name, *value)
            });
        RUNTIME.block_on(async {
            let (head, body) =
                self.0.send(request.body(body.as_bytes().to_vec().into()).unwrap()).await.unwrap().into_parts();
            Answer { code: head.status.as_u16(), headers: head.headers, body: body.collect_bytes().await.unwrap() }
        })
    }

    pub fn get(&self, path: &str, token: &str) -> Answer {
        self.send("GET", path, &[("authorization", &format!("Bearer {token}"))], "")
    }
}

pub struct Browser {
    web: Web,
    session: String,
    _driver: Process,
}

impl Browser {
    pub const ENTER: &str = "\u{e007}";
    pub const TAB: &str = "\u{e004}";

    /// `folder` takes the log and the profile.
    pub fn start(folder: &Path) -> Self {
        let port = free_port();
        let driver = Process::spawn(
            &tool("chromedriver"),
            &[format!("--port={port}")],
            &folder.join(format!("driver-{port}.log")),
            None,
        );
        // Over a pipe, the browser ends when the driver does.
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
            --disable-sync --remote-debugging-pipe --hide-scrollbars --window-size=1280,1000";
        let mut args: Vec<String> = flags.split_whitespace().map(String::from).collect();
        args.push(format!("--user-data-dir={}", folder.join(format!("profile-{port}")).display()));
        let is_root = std::os::unix::fs::MetadataExt::uid(&folder.metadata().unwrap()) == 0;
        if is_root {
            args.push("--no-sandbox".into());
        }
        let options =
            json!({ "goog:chromeOptions": { "binary": tool("chromium").canonicalize().unwrap(), "args": args } });
        let web = Web::at(port);
        let opened = web
            .send("POST", "/session", &[], &json!({ "capabilities": { "alwaysMatch": options } }).to_string())
            .json();
        let session = opened["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{opened}"));
        Self { session: format!("/session/{session}"), web, _driver: driver }
    }

    fn command(&self, method: &str, path: &str, body: Value) -> Value {
        let answer = self.web.send(method, &format!("{}{path}", self.session), &[], &body.to_string());
        assert_eq!(answer.code, 200, "{}", answer.text());
        answer.json()["value"].take()
    }

    pub fn open(&self, url: &str) {
        self.command("POST", "/url", json!({ "url": url }));
    }

    /// The value of a JavaScript expression.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.command("POST", "/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until the first element that a CSS selector finds shows this text.
    #[track_caller]
    pub fn shows(&self, selector: &str, part: &str) {
        eventually(|| match self.evaluate(&format!("document.querySelector({})?.textContent", json!(selector))) {
            Value::String(text) if text.contains(part) => Ok(()),
            _ => Err(format!("{selector} does not show [{part}], on: {}", self.evaluate("document.body.innerText"))),
        });
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|stroke| json!({ "type": stroke, "value": key })));
        self.command(
            "POST",
            "/actions",
            json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": strokes.collect::<Value>() }] }),
        );
    }

    /// Clicks the first element that a CSS selector finds, once there is one.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.shows(selector, "");
        let click = "dispatchEvent(new MouseEvent('click', { bubbles: true, cancelable: true }))";
        self.evaluate(&format!("document.querySelector({}).{click}", json!(selector)));
    }

    /// `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        self.emulate("setEmulatedMedia", json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }));
    }

    pub fn resize(&self, width: usize, height: usize) {
        self.emulate(
            "setDeviceMetricsOverride",
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false }),
        );
    }

    fn emulate(&self, command: &str, params: Value) {
        self.command("POST", "/goog/cdp/execute", json!({ "cmd": format!("Emulation.{command}"), "params": params }));
    }

    pub fn screenshot(&self, path: &Path) {
        std::fs::write(
            path,
            BASE64_STANDARD.decode(self.command("GET", "/screenshot", json!({})).as_str().unwrap()).unwrap(),
        )
        .unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.web.send("DELETE", &self.session, &[], "");
    }
}
