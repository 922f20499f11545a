//! The offline part of the tutorial.

use std::process::Command;

#[path = "../tutorial.rs"]
mod reader;

#[test]
fn the_tutorial_works_as_written() {
    let folder = tempfile::tempdir().unwrap();
    let shell = || {
        let mut shell = Command::new("sh");
        shell.env_remove("CORBEL_INSTALLATION_ID");
        shell
    };
    let commands =
        reader::follow(folder.path(), shell, |command| !command.contains("kubectl") && !command.contains("corbel dev"));
    assert!(commands >= 7, "only {commands} commands were found");
}
