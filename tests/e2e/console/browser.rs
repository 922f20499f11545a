//! A real Chromium, driven over WebDriver.

use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use corbel_sandbox::{Process, ProcessGroup};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{poll, tools};

/// Without these, Chromium calls home.
const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const WIDTH: u32 = 1360;
/// A page that takes itself for hidden does not change.
const HOLD: &str = "Object.defineProperty(document, 'hidden', {value: true, configurable: true})";
const RELEASE: &str = "delete document.hidden";
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub(super) struct Browser {
    session: String,
    client: reqwest::Client,
    axe: String,
    _driver: (Process, ProcessGroup, TempDir),
}

fn on_path(names: &[&str]) -> Option<PathBuf> {
    let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH")?));
    names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))).find(|path| path.is_file())
}

impl Browser {
    /// Nothing, and a word that says so, on a machine without Chromium. With `CORBEL_NEEDS_BROWSER` set, that fails.
    pub(super) async fn start() -> Option<Self> {
        let Some((chromium, driver)) =
            on_path(&["chromium", "chromium-browser", "google-chrome"]).zip(on_path(&["chromedriver"]))
        else {
            assert!(
                std::env::var_os("CORBEL_NEEDS_BROWSER").is_none(),
                "chromium and chromedriver are not on the PATH"
            );
            eprintln!("SKIPPED: the console in a browser, since chromium and chromedriver are not on the PATH");
            return None;
        };
        let (group, folder) = (ProcessGroup::new(None).unwrap(), tempfile::tempdir().unwrap());
        let (log, mut command) = (folder.path().join("log"), Command::new(driver));
        command.arg("--port=0").env("HOME", folder.path()).env("TMPDIR", folder.path());
        let process = group.spawn("chromedriver", &mut command, &log).unwrap();
        let port = async || {
            Some(
                std::fs::read_to_string(&log)
                    .ok()?
                    .split_once("successfully on port ")?
                    .1
                    .split_once('.')?
                    .0
                    .to_owned(),
            )
        };
        let port = poll(port, Option::is_some).await.expect("chromedriver starts").unwrap();

        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let axe = std::fs::read_to_string(tools::npm_package("axe-core", "4.14.1").await.join("axe.min.js")).unwrap();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut browser = Self {
            session: format!("http://127.0.0.1:{port}/session"),
            client,
            axe,
            _driver: (process, group, folder),
        };
        let mut args = Vec::from(FLAGS);
        args.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({"goog:chromeOptions": {"binary": chromium, "args": args}, "timeouts": {"script": 120_000}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.resize(WIDTH).await;
        Some(browser)
    }

    async fn send(&self, method: Method, path: &str, body: Value) -> Result<Value, Value> {
        let reply =
            self.client.request(method, format!("{}{path}", self.session)).body(body.to_string()).send().await.unwrap();
        let (is_fine, mut reply) = (reply.status().is_success(), reply.text().await.unwrap().parse::<Value>().unwrap());
        if is_fine { Ok(reply["value"].take()) } else { Err(reply["value"]["message"].take()) }
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        self.send(Method::POST, path, body).await.unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    async fn devtools(&self, command: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": params})).await
    }

    pub(super) async fn resize(&self, width: u32) {
        let metrics = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics).await;
    }

    pub(super) async fn go(&self, address: &str) {
        self.post("/url", json!({"url": address})).await;
    }

    /// The value of an expression in the page; null while there is no page.
    pub(super) async fn value(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.send(Method::POST, "/execute/sync", script).await.unwrap_or_default()
    }

    /// The text that shows in the first element that `selector` finds.
    pub(super) async fn text(&self, selector: &str) -> String {
        let text = self.value(&format!("document.querySelector({})?.innerText", json!(selector))).await;
        text.as_str().unwrap_or_default().to_owned()
    }

    /// Waits, without loading the page again, until that text has all the parts.
    pub(super) async fn shows(&self, selector: &str, parts: &[&str]) -> String {
        match poll(async || self.text(selector).await, |text| parts.iter().all(|part| text.contains(part))).await {
            Ok(text) => text,
            Err(_) => panic!("{selector} does not show {parts:?}:\n{}", self.text("body").await),
        }
    }

    /// Holds the next page as it is loaded, until it is audited.
    pub(super) async fn hold_next_page(&self) {
        let source = format!("if (!sessionStorage.held) {{ sessionStorage.held = true; {HOLD}; }}");
        self.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": source})).await;
    }

    /// The page is held meanwhile, or the element might move between being found and being used.
    async fn use_element(&self, xpath: &str, action: &str, body: Value) {
        let find_and_use = async || {
            let found = self.send(Method::POST, "/element", json!({"using": "xpath", "value": xpath})).await?;
            self.send(Method::POST, &format!("/element/{}/{action}", found[ELEMENT].as_str().unwrap()), body.clone())
                .await
        };
        let attempt = async || {
            self.value(&format!("void {HOLD}")).await;
            let result = find_and_use().await;
            self.value(RELEASE).await;
            result
        };
        if let Err(error) = poll(attempt, Result::is_ok).await {
            panic!("{xpath}: {error:?}\n{}", self.text("body").await);
        }
    }

    /// Clicks the first link, button, label or summary whose text begins so.
    pub(super) async fn click(&self, text: &str) {
        let controls = "self::a or self::button or self::label or self::summary or self::option";
        self.use_element(&format!("//*[{controls}][starts-with(normalize-space(), '{text}')]"), "click", json!({}))
            .await;
    }

    pub(super) async fn fill(&self, name: &str, text: &str) {
        let control = format!("//*[@name='{name}']");
        self.use_element(&control, "clear", json!({})).await;
        self.use_element(&control, "value", json!({"text": text})).await;
    }

    /// Presses keys, wherever the focus is.
    pub(super) async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}))
            .await;
    }

    /// Fails if text has become markup, if the page is wider than the window, or if axe objects in either theme.
    /// With `CORBEL_SCREENSHOTS` naming a folder, it also leaves pictures there.
    pub(super) async fn audit(&self, name: &str) {
        assert_eq!(self.value("document.querySelectorAll('.injected').length").await, 0, "{name}");
        assert_eq!(self.value("document.documentElement.scrollWidth <= innerWidth").await, true, "{name} is too wide");
        self.post("/execute/sync", json!({"script": self.axe, "args": []})).await;
        for theme in ["dark", "light"] {
            self.devtools(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": theme}]}),
            )
            .await;
            if let Some(folder) = std::env::var_os("CORBEL_SCREENSHOTS") {
                let size = self.value("[innerWidth, document.documentElement.scrollHeight]").await;
                let clip = json!({"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1});
                let picture =
                    self.devtools("Page.captureScreenshot", json!({"clip": clip, "captureBeyondViewport": true})).await;
                let path = PathBuf::from(folder).join(format!("{name}-{theme}.png"));
                std::fs::write(path, BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap()).unwrap();
            }
            // A part that is replaced during the check would be judged out of its page.
            let check = format!(
                "{HOLD};
                const {{violations, passes}} = await axe.run();
                {RELEASE};
                return [passes.length > 10, violations.map(it => [it.id, it.nodes.map(node => [node.html, node.failureSummary])])]"
            );
            let verdict = self.post("/execute/sync", json!({"script": check, "args": []})).await;
            assert!(verdict == json!([true, []]), "{name}, {theme}: {verdict:#}");
        }
    }
}
