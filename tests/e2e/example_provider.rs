//! The provider of docs/contributing/writing-a-provider.md.

#[path = "../../examples/provider/notes.rs"]
mod notes;

use std::time::Duration;

use corbel_provider::{Kinds, Options};
use corbel_runtime::Runtime;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::notes::{Note, Notes};
use crate::support::{CRD, Kind, Sandbox, condition, name_of};

const PAGE: &str = include_str!("../../docs/contributing/writing-a-provider.md");
const NOTE: Kind = ("notes.example.org/v1alpha1", "Note");

fn blocks(language: &str) -> Vec<&'static str> {
    PAGE.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn the_pages_code_is_the_examples() {
    let source = [include_str!("../../examples/provider/notes.rs"), include_str!("../../examples/provider/main.rs")];
    let words = |code: &str| code.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(blocks("rust").len() >= 4);
    for block in blocks("rust") {
        assert!(words(&source.concat()).contains(&words(block)), "not in examples/provider:\n{block}");
    }
}

#[tokio::test]
async fn the_pages_note_is_written_repaired_and_deleted() {
    let (sandbox, folder) = (Sandbox::shared().await, tempfile::tempdir().unwrap());
    for crd in Kinds::default().with::<Note>().crds() {
        let crd = sandbox.apply_value(json!(crd)).await;
        let is_served = |crd: &Value| condition(crd, "Established")["status"] == "True";
        sandbox.until(CRD, name_of(&crd), "is established", is_served).await;
    }
    let stop = CancellationToken::new();
    let options = Options { take_over: false, poll_interval: Duration::from_millis(200), stop: stop.clone() };
    let runtime = Runtime::new(sandbox.cluster.client(), "example");
    let provider = tokio::spawn(Kinds::default().with::<Note>().run(Notes, runtime, options));

    sandbox.apply(&blocks("yaml")[0].replace("/tmp", folder.path().to_str().unwrap())).await;
    let note = sandbox.ready(NOTE, "greeting").await;
    let path = note["status"]["atProvider"]["path"].as_str().unwrap();
    let content = async || std::fs::read_to_string(path).unwrap();
    assert!(content().await.contains("Hello"));
    let edit = folder.path().join("edit");
    std::fs::write(&edit, content().await.replace("Hello", "Bye")).unwrap();
    std::fs::rename(edit, path).unwrap();
    sandbox.eventually("the note is repaired", content, |text| text.contains("Hello")).await;
    sandbox.delete_and_wait(NOTE, "greeting").await;
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
    stop.cancel();
    provider.await.unwrap();
}
