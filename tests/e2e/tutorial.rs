//! The whole tutorial, on the shared sandbox in the place of the reader's own.

use crate::support::Sandbox;

#[path = "../tutorial.rs"]
mod reader;

#[tokio::test]
async fn the_tutorial_works_as_written() {
    let (sandbox, folder) = (Sandbox::shared().await, tempfile::tempdir().unwrap());
    let commands = reader::follow(folder.path(), || sandbox.command("sh"), |command| !command.contains("corbel dev"));
    assert!(commands >= 12, "only {commands} commands were found");
}
