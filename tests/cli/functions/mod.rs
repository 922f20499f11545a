//! Composition functions over gRPC, against a server built on Crossplane's Python SDK.

use std::{fs, sync::Arc, time::Duration};

use corbel_crossplane::{
    pipeline::Call,
    step::{Request, State},
};
use corbel_functions::{Client, FunctionArgs};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::{
    function::PythonFunction,
    support::{Folder, Ran},
};

fn shop() -> Folder {
    let folder = Folder::empty();
    folder.write("shop.yaml", include_str!("shop.yaml"));
    folder
}

fn render(folder: &Folder, address: &str, flags: &[&str]) -> Ran {
    folder.corbel(&[&["render", "shop.yaml", "--function", &format!("function-python={address}")], flags].concat())
}

fn report(ran: &Ran) -> Value {
    ran.objects().into_iter().find(|object| object["metadata"]["name"] == "report").unwrap()["data"].clone()
}

#[track_caller]
fn fails(ran: Ran, cause: &str) {
    assert_eq!(ran.exits(1).says(cause).stdout, "");
}

#[test]
fn a_function_gets_what_it_requires_and_its_answer_is_used() {
    let (folder, function) = (shop(), PythonFunction::start(&[]));
    let ran = render(&folder, &function.address, &[]).exits(0).says("the disk is nearly full");
    let wanted = json!({
        "region": "north",
        "zones": "a,b",
        "absent": "0",
        "sizeType": "integer",
        "unknownSchema": "None",
        "greeting": "hello from 2025",
        "client": "",
        "hasDeadline": "True",
        "knowsSchemas": "True",
    });
    assert_eq!(report(&ran), wanted);
    let status = &ran.objects()[0]["status"];
    assert_eq!((&status["answer"], &status["tokenLength"]), (&json!(42), &json!("s3cret".len())));
    let inspected = status["conditions"].as_array().unwrap().iter().find(|it| it["type"] == "Inspected").unwrap();
    assert_eq!((&inspected["status"], &inspected["message"]), (&json!("True"), &json!("all is well")));
}

#[test]
fn a_function_that_fails_in_any_way_renders_nothing() {
    let mut function = PythonFunction::start(&[]);
    let cases = [
        ("fatal", "20", "step \"inspect\": the size is unheard of"),
        ("raise", "20", "a bug in the function"),
        ("restless", "20", "requirements were still changing"),
        ("hang", "0.5", "did not answer within 0.5 s"),
    ];
    for (behaviour, timeout, cause) in cases {
        let folder = shop();
        folder.edit("shop.yaml", "behaviour: good", &format!("behaviour: {behaviour}"));
        fails(render(&folder, &function.address, &["--function-timeout", timeout]), cause);
    }
    let folder = shop();
    folder.edit("shop.yaml", "name: api}, data", "name: other}, data");
    fails(render(&folder, &function.address, &[]), "the Secret shop/api of credential \"api\" does not exist");
    function.kill();
    fails(render(&shop(), &function.address, &[]), &format!("cannot connect to {}", function.address));
}

#[test]
fn an_object_gives_the_address_and_wins_over_a_built_in_even_for_v1beta1() {
    let (folder, function) = (shop(), PythonFunction::start(&["--beta-only"]));
    fails(folder.corbel(&["render", "."]), "--function function-python=ADDRESS");
    folder.edit("shop.yaml", "function-python", "function-auto-ready");
    let metadata = json!({"name": "function-auto-ready", "annotations": {"corbel.dev/address": function.address}});
    let object = json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": metadata});
    folder.write("function.yaml", object.to_string());
    assert_eq!(report(&folder.corbel(&["render", "."]).exits(0))["region"], "north");

    folder.edit("function.yaml", &function.address, "nonsense");
    fails(folder.corbel(&["render", "."]), "\"nonsense\" is not HOST:PORT");
    folder.corbel(&["render", ".", "--function", &format!("function-auto-ready={}", function.address)]).exits(0);
    folder.corbel(&["render", ".", "--function", "function-auto-ready"]).exits(2).says("NAME=ADDRESS");
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// Writes the folder `name`, with a certificate of that name for 127.0.0.1.
fn certify(folder: &Folder, name: &str, by: &CertifiedIssuer<'_, KeyPair>, trusts: &CertifiedIssuer<'_, KeyPair>) {
    let (mut params, key) = (CertificateParams::new(["127.0.0.1".to_owned()]).unwrap(), KeyPair::generate().unwrap());
    params.distinguished_name.push(DnType::CommonName, name);
    fs::create_dir(folder.path().join(name)).unwrap();
    folder.write(&format!("{name}/tls.crt"), params.signed_by(&key, by).unwrap().pem());
    folder.write(&format!("{name}/tls.key"), key.serialize_pem());
    folder.write(&format!("{name}/ca.crt"), trusts.pem());
}

#[test]
fn tls_needs_both_sides_to_trust_each_other() {
    let (folder, ours, other) = (shop(), authority("ours"), authority("other"));
    certify(&folder, "server", &ours, &ours);
    certify(&folder, "corbel", &ours, &ours);
    certify(&folder, "stranger", &other, &ours);
    certify(&folder, "wary", &ours, &other);
    let function = PythonFunction::start(&["--tls", folder.path().join("server").to_str().unwrap()]);
    let with = |certificates| render(&folder, &function.address, &["--function-tls-dir", certificates]);

    assert_eq!(report(&with("corbel").exits(0))["client"], "corbel");
    fails(with("stranger"), "does it trust this client's certificate?");
    fails(with("wary"), "invalid peer certificate");
    fails(render(&folder, &function.address, &[]), "does it expect TLS?");
    with("missing").says("cannot read missing/ca.crt");
    folder.write("corbel/tls.key", "a password");
    with("corbel").says("corbel/tls.key is not in PEM format");
}

/// No offline command shows the time to live, or keeps a connection.
#[tokio::test]
async fn the_client_reads_the_time_to_live_and_outlasts_a_restart() {
    let mut function = PythonFunction::start(&[]);
    let args = FunctionArgs { functions: vec![("f".to_owned(), function.address.clone())], ..FunctionArgs::default() };
    let client = Client::new(&args).unwrap();
    let composite = json!({"apiVersion": "example.org/v1", "kind": "XShop", "spec": {}}).into();
    let observed = Arc::new(State { composite, ..State::default() });
    let request = Request { observed, input: json!({"namespace": "shop", "ttlSeconds": 7.5}), ..Request::default() };
    let call = Call { function: "f".to_owned(), tag: "tag".to_owned(), request };
    let ttl = async || client.call(&client.addresses([]), &call).await.map(|response| response.ttl);

    assert_eq!(ttl().await, Ok(Some(Duration::from_millis(7500))));
    function.restart(&[]);
    assert_eq!(ttl().await, Ok(Some(Duration::from_millis(7500))));
}
