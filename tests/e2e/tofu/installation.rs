//! Where a Provider's program comes from, and how its kinds come, change and go.

use std::io::{Cursor, Write};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use super::wiretap::children_of;
use crate::support::{BARE, CORBEL, CRD, Kind, Options, Ran, Sandbox, TOFU_PROVIDER, condition, run, tools};

const KEY: Kind = ("upgraded.tofu.corbel.dev/v1alpha1", "PrivateKey");
const REQUEST: Kind = (KEY.0, "CertRequest");
const CONFIG: Kind = (KEY.0, "ClusterProviderConfig");
const OLD: &str = "3.1.0";
const NEW: &str = "4.3.0";

fn provider(name: &str, spec: Value) -> Value {
    json!({"apiVersion": TOFU_PROVIDER.0, "kind": TOFU_PROVIDER.1, "metadata": {"name": name}, "spec": spec})
}

fn archive(name: &str, content: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(name, SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored)).unwrap();
    zip.write_all(content).unwrap();
    zip.finish().unwrap().into_inner()
}

async fn sha256(bytes: &[u8]) -> String {
    let (file, mut command) = (tempfile::NamedTempFile::new().unwrap(), Command::new("sha256sum"));
    std::fs::write(&file, bytes).unwrap();
    command.arg(file.path());
    run(command).await.success()[..64].to_owned()
}

/// A registry, a mirror and an OCI repository in one. Each states the hash `stated`, and serves what `served` holds.
async fn serve(stated: &str, served: Arc<Mutex<Vec<u8>>>, platform: &str) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (host, (os, architecture)) = (listener.local_addr().unwrap().to_string(), platform.split_once('_').unwrap());
    let other = json!({"digest": "sha256:other", "platform": {"os": "plan9", "architecture": architecture}});
    let manifest = json!({"layers": [{"mediaType": "archive/zip", "digest": format!("sha256:{stated}")}]});
    let own = format!("sha256:{}", sha256(manifest.to_string().as_bytes()).await);
    let documents = json!({
        "/.well-known/terraform.json": {"providers.v1": "/v1/providers/"},
        format!("/v1/providers/hashicorp/random/3.9.0/download/{os}/{architecture}"): {"download_url": "/it.zip", "shasum": stated},
        "/mirror/registry.opentofu.org/hashicorp/random/3.9.0.json": {"archives": {platform: {"url": "it.zip", "hashes": [format!("zh:{stated}")]}}},
        "/token": {"token": "anyone"},
        "/v2/tools/random/manifests/3.9.0": {"manifests": [other, {"digest": own, "platform": {"os": os, "architecture": architecture}}]},
        format!("/v2/tools/random/manifests/{own}"): manifest,
    });
    let answer = async move |uri: Uri, headers: HeaderMap| match uri.path() {
        path if path.starts_with("/v2/") && headers.get("authorization").is_none_or(|it| it != "Bearer anyone") => (
            StatusCode::UNAUTHORIZED,
            [("www-authenticate", r#"Bearer realm="/token",scope="repository:a:pull,push""#)],
        )
            .into_response(),
        path if path.ends_with("/it.zip") || path.contains("/blobs/") => served.lock().unwrap().clone().into_response(),
        path => documents.get(path).map(Value::to_string).ok_or(StatusCode::NOT_FOUND).into_response(),
    };
    tokio::spawn(
        axum_server::from_tcp(listener).unwrap().serve(axum::Router::new().fallback(answer).into_make_service()),
    );
    host
}

async fn check(cache: &Path, mut spec: Value) -> Ran {
    json_patch::merge(&mut spec, &json!({"version": "3.9.0", "kinds": ["random_pet"]}));
    let pet = json!({"apiVersion": "fetched.tofu.corbel.dev/v1alpha1", "kind": "Pet", "metadata": {"name": "a"}, "spec": {"forProvider": {}}});
    let file = cache.join("provider.yaml");
    std::fs::write(&file, format!("{}\n---\n{pet}", provider("fetched", spec))).unwrap();
    let mut command = Command::new(CORBEL);
    command.env_clear().env("XDG_CACHE_HOME", cache).args(["check", "--strict"]).arg(file);
    run(command).await
}

#[tokio::test]
async fn a_program_comes_from_a_registry_a_mirror_or_oci_only_with_its_checksum_and_only_once() {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let versions = tools::provider_folder("random", "3.9.0").await.join("registry.terraform.io/hashicorp/random/3.9.0");
    let (folder, name) = (versions.read_dir().unwrap().next().unwrap().unwrap(), "terraform-provider-random_v3.9.0");
    let good = archive(name, &std::fs::read(folder.path().join(name)).unwrap());
    let (hash, served, cache) = (sha256(&good).await, Arc::<Mutex<Vec<u8>>>::default(), tempfile::tempdir().unwrap());
    let host = serve(&hash, served.clone(), folder.file_name().to_str().unwrap()).await;
    let sources = [
        json!({"source": format!("{host}/hashicorp/random")}),
        json!({"source": "hashicorp/random", "from": {"mirror": format!("http://{host}/mirror")}}),
        json!({"source": "hashicorp/random", "from": {"oci": format!("{host}/tools/random")}}),
    ];
    let pinned = |source: &Value, hash: &str| {
        let mut spec = source.clone();
        spec["checksums"] = json!([format!("zh:{hash}")]);
        spec
    };
    let refuses = async |spec: Value, words: &str| {
        let ran = check(cache.path(), spec).await;
        assert!(ran.code == Some(1) && ran.stderr.contains(words), "{ran:?}");
    };

    for source in &sources {
        // A layer's digest is checked before anything is unpacked.
        let cause = |of_an_archive| if source["from"]["oci"].is_null() { of_an_archive } else { "has other content" };
        *served.lock().unwrap() = archive(name, b"#!/bin/sh");
        refuses(source.clone(), cause("which is not what its source states")).await;
        *served.lock().unwrap() = archive("../escape", b"");
        refuses(source.clone(), cause("leads out of it")).await;
        served.lock().unwrap().clone_from(&good);
        check(cache.path(), pinned(source, &hash)).await.success();
        served.lock().unwrap().clear();
        check(cache.path(), source.clone()).await.success();
        refuses(pinned(source, &"0".repeat(64)), "which is not pinned").await;
    }
    refuses(json!({"source": format!("{host}/hashicorp/absent")}), "are the source and the version right?").await;
    refuses(json!({"source": "a/b", "from": {"mirror": "ftp://127.0.0.1:9"}}), "neither HTTPS nor on loopback").await;
}

#[tokio::test]
async fn kinds_and_releases_change_only_as_far_as_the_objects_allow() {
    let mut sandbox = Sandbox::private(Options { providers: vec!["random".into()], ..BARE }).await;
    let controller = sandbox.spawn_controllers("corbel", &["--controllers", "tofu", "--poll-interval", "1s"]);
    let release = async |version: &str| json!({"version": version, "from": {"folder": tools::provider_folder("tls", version).await}});
    let edit = async |spec: Value| drop(sandbox.patch(TOFU_PROVIDER, "upgraded", json!({"spec": spec})).await);
    let mut spec = json!({"source": "hashicorp/tls", "kinds": ["tls_private_key", "tls_cert_request", "tls_nothing"]});
    json_patch::merge(&mut spec, &release(OLD).await);
    sandbox.apply_value(provider("upgraded", spec)).await;
    sandbox.reports(TOFU_PROVIDER, "upgraded", "has no type tls_nothing").await;
    edit(json!({"kinds": ["tls_private_key", "tls_cert_request"]})).await;
    sandbox.ready(TOFU_PROVIDER, "upgraded").await;
    assert!(sandbox.get(CRD, "selfsignedcerts.upgraded.tofu.corbel.dev").await.is_null());

    // Each config has a process, which ends when nothing uses it.
    sandbox.apply_spec(CONFIG, "default", json!({})).await;
    sandbox.apply_spec(CONFIG, "other", json!({"process": {"env": {"WHOSE": "other"}}})).await;
    sandbox
        .apply_spec(
            KEY,
            "key",
            json!({"forProvider": {"algorithm": "ECDSA"}, "writeConnectionSecretToRef": {"name": "key"}}),
        )
        .await;
    sandbox
        .apply_spec(
            KEY,
            "brief",
            json!({"forProvider": {"algorithm": "ECDSA"}, "providerConfigRef": {"name": "other"}}),
        )
        .await;
    let (_, _, key) = (sandbox.ready(KEY, "brief").await, sandbox.ready(KEY, "key").await, sandbox.secret("key").await);
    let environments = async || {
        let read =
            |pid: &String| std::fs::read_to_string(format!("/proc/{pid}/environ")).ok().filter(|it| !it.is_empty());
        children_of(controller.id()).iter().filter_map(read).collect::<Vec<_>>()
    };
    let both = sandbox.eventually("there are two processes", &environments, |all| all.len() == 2).await;
    assert_eq!(both.iter().filter(|it| it.contains("WHOSE=")).count(), 1);
    assert!(both.iter().all(|it| !it.contains("KUBECONFIG") && !it.contains("AWS_")), "{both:?}");
    sandbox.delete_and_wait(KEY, "brief").await;
    sandbox
        .eventually("the idle one has ended", &environments, |all| all.len() == 1 && !all[0].contains("WHOSE="))
        .await;

    // Version 4 no longer takes keyAlgorithm, and has another format for a key's state.
    let from_key = json!({"name": "key", "key": "privateKeyPem"});
    sandbox
        .manage(
            REQUEST,
            "request",
            json!({"keyAlgorithm": "ECDSA", "privateKeyPemSecretRef": from_key, "subject": [{"commonName": "a"}]}),
        )
        .await;
    sandbox.ready(REQUEST, "request").await;
    edit(release(NEW).await).await;
    let held = sandbox.reports(TOFU_PROVIDER, "upgraded", "UpgradeHeld").await;
    assert!(condition(&held, "Stalled")["message"].as_str().unwrap().contains("keyAlgorithm"), "{held:#}");
    assert_eq!(
        (&held["status"]["installed"]["version"], &sandbox.state(KEY, "key").await["schema_version"]),
        (&json!(OLD), &json!(0))
    );

    edit(json!({"kinds": ["tls_private_key"], "version": OLD, "from": release(OLD).await["from"]})).await;
    sandbox.reports(TOFU_PROVIDER, "upgraded", "CertRequest stays until").await;
    sandbox.delete_and_wait(REQUEST, "request").await;
    sandbox.gone(CRD, "certrequests.upgraded.tofu.corbel.dev").await;
    edit(release(NEW).await).await;
    assert_eq!(sandbox.ready(TOFU_PROVIDER, "upgraded").await["status"]["installed"]["version"], NEW);
    sandbox
        .eventually("the state is migrated", async || sandbox.state(KEY, "key").await, |it| it["schema_version"] == 1)
        .await;
    sandbox.ready_again(KEY, "key").await;
    assert_eq!(sandbox.secret("key").await["privateKeyPem"], key["privateKeyPem"]);
    edit(release(OLD).await).await;
    sandbox.reports(TOFU_PROVIDER, "upgraded", "cannot read the newer state").await;

    sandbox.delete(TOFU_PROVIDER, "upgraded").await;
    sandbox.reports(TOFU_PROVIDER, "upgraded", "PrivateKey stays until").await;
    sandbox.delete_and_wait(KEY, "key").await;
    sandbox.gone(TOFU_PROVIDER, "upgraded").await;
    assert!(sandbox.get(CRD, "clusterproviderconfigs.upgraded.tofu.corbel.dev").await.is_null());

    // The chart lets the controller make CRDs only for the providers that it lists.
    let mut unlisted = sandbox.get(TOFU_PROVIDER, "random").await["spec"].take();
    sandbox.apply_value(provider("unlisted", unlisted.clone())).await;
    sandbox.reports(TOFU_PROVIDER, "unlisted", "tofu.providers does not list").await;
    unlisted["checksums"] = json!([format!("h1:{}=", "A".repeat(43))]);
    sandbox.apply_value(provider("fetched", unlisted)).await;
    sandbox.reports(TOFU_PROVIDER, "fetched", "ChecksumMismatch").await;
}

#[tokio::test]
async fn quiet_at_rest_also_after_a_restart() {
    let mut sandbox = Sandbox::private(Options { aws: true, providers: vec!["aws".into()], audit: true, ..BARE }).await;
    let flags = ["--controllers", "tofu", "--poll-interval", "200ms"];
    sandbox.start_controllers(&flags);
    let mut sandbox = sandbox.with_providers_configured().await;
    sandbox
        .apply_spec(
            super::ROLE,
            "web",
            json!({"forProvider": {"assumeRolePolicy": super::TRUST}, "writeConnectionSecretToRef": {"name": "out"}}),
        )
        .await;
    let role = sandbox.external_name(super::ROLE, "web").await;
    let aws = sandbox.aws();
    let reads = async || {
        aws.calls(crate::support::Scope::id(&role)).await.unwrap().iter().filter(|it| it.action == "GetRole").count()
    };

    sandbox.stop_controllers().await;
    let (before, polls) = (sandbox.requests(), reads().await);
    sandbox.start_controllers(&flags);
    sandbox.eventually("it has been polled", &reads, |count| *count > polls + 5).await;
    let writes = sandbox.requests().since(&before).writes().without(&["leases"]);
    assert_eq!(writes.total(), 0, "{writes:?}");
}
