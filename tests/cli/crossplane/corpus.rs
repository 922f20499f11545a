//! Public compositions, beside what the real Crossplane made of them. They are not part of this repository.

use std::{path::PathBuf, process::Command};

use super::*;
use crate::support::{CORBEL, Ran};

fn corpus() -> PathBuf {
    std::env::var_os("CORBEL_CORPUS").expect("CORBEL_CORPUS must name the corpus").into()
}

fn cases() -> Vec<PathBuf> {
    let folders = fs::read_dir(corpus()).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<PathBuf> = folders.filter(|folder| folder.join("input.yaml").exists()).collect();
    assert!(!cases.is_empty(), "the corpus has no case");
    cases
}

fn run(case: &std::path::Path, args: &[&str]) -> Ran {
    let folder = Folder::empty();
    for file in ["definition.yaml", "composition.yaml", "extra.yaml", "input.yaml"] {
        if let Ok(text) = fs::read_to_string(case.join(file)) {
            folder.write(file, text.replace("$CLAIM_NAME", "example"));
        }
    }
    folder.corbel(&[args, &["."]].concat())
}

#[test]
#[ignore = "needs the corpus; see docs/contributing/testing.md"]
fn resources_are_those_of_the_real_crossplane() {
    let compared = Command::new("python3").arg(corpus().join("compare.py")).arg(CORBEL).output().unwrap();
    assert!(compared.status.success(), "{}", String::from_utf8_lossy(&compared.stdout));
}

#[test]
#[ignore = "needs the corpus; see docs/contributing/testing.md"]
fn output_agrees_with_what_upstream_publishes_and_the_rest_renders() {
    let essence = |object: &Value| match object["kind"].as_str().unwrap() {
        "Context" => object.clone(),
        _ if object["status"]["conditions"].is_array() => {
            let fields = object["status"].as_object().unwrap().iter();
            fields.filter(|(field, _)| *field != "conditions").map(|(field, value)| (field, value.clone())).collect()
        }
        _ => {
            let mut resource = object.clone();
            resource["metadata"]["ownerReferences"][0]["uid"] = "".into();
            resource
        }
    };
    for case in cases() {
        if let Ok(text) = fs::read_to_string(case.join("expected.yaml")) {
            let expected = corbel_authoring::read_documents("expected.yaml", &text).into_objects().unwrap();
            let args = if text.contains("kind: Context") { &["render", "--include-context"][..] } else { &["render"] };
            let got: Vec<Value> = run(&case, args).exits(0).objects().iter().map(essence).collect();
            assert_eq!(got, expected.iter().map(|object| essence(object)).collect::<Vec<_>>(), "{case:?}");
        } else if !case.join("reference.json").exists() {
            run(&case, &["render"]).exits(0);
        }
        if let Some(observed) = Some(case.join("observed.yaml")).filter(|file| file.exists()) {
            let ran = run(&case, &["render", "--observed", observed.to_str().unwrap()]).exits(0);
            assert!(!ran.stderr.contains("another composite"), "{case:?}");
        }
    }
}

#[test]
#[ignore = "needs the corpus; see docs/contributing/testing.md"]
fn at_least_forty_cases_convert_whole() {
    let (cases, mut whole) = (cases(), 0);
    for case in &cases {
        let ran = run(case, &["convert"]);
        assert!(matches!(ran.code, Some(0 | 1)), "{case:?}: {}", ran.stderr);
        if ran.code == Some(0) && ran.stderr.contains(": equal") && !ran.stderr.contains("stays a step") {
            whole += 1;
        }
    }
    assert!(whole >= 40, "only {whole} of {} cases", cases.len());
}
