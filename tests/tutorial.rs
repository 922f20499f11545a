//! Follows `docs/get-started.md` as a reader would. Both suites include this file.
//!
//! A `yaml` block whose first line is `# PATH` is saved there. In a `console` block, each `$ ` line is run, and must
//! print the lines below it, where `...` stands for any text. It must fail exactly if it prints an error.

use std::{env, ffi::OsString, fs, path::Path, process::Command};

const TUTORIAL: &str = include_str!("../docs/get-started.md");

/// Runs the commands that `wanted` picks, each in a new `shell`, and returns how many those were.
pub(crate) fn follow(folder: &Path, shell: impl Fn() -> Command, wanted: impl Fn(&str) -> bool) -> usize {
    let mut commands = 0;
    for block in TUTORIAL.split("```").skip(1).step_by(2) {
        if let Some((file, content)) = block.strip_prefix("yaml\n# ").and_then(|rest| rest.split_once('\n')) {
            fs::write(folder.join(file), content).unwrap();
        }
        for step in block.strip_prefix("console").unwrap_or_default().split("\n$ ").skip(1) {
            let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
            if wanted(command) {
                run(shell(), folder, command, expected.trim_end());
                commands += 1;
            }
        }
    }
    commands
}

fn run(mut shell: Command, folder: &Path, command: &str, expected: &str) {
    let own_path = shell.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path.map(OsString::from));
    let rest = own_path.or_else(|| env::var_os("PATH")).unwrap_or_default();
    let binary_folder = Path::new(env!("CARGO_BIN_EXE_corbel")).parent().unwrap().to_owned();
    shell.env("PATH", env::join_paths([binary_folder].into_iter().chain(env::split_paths(&rest))).unwrap());
    let output = shell.current_dir(folder).args(["-c", &format!("exec 2>&1; {command}")]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(fits(expected, printed.trim_end()), "`{command}` printed:\n{printed}\nbut the tutorial shows:\n{expected}");
    assert_eq!(output.status.success(), !expected.starts_with("error"), "`{command}` printed:\n{printed}");
}

fn fits(pattern: &str, text: &str) -> bool {
    match pattern.split_once("...") {
        None => pattern == text,
        Some((start, rest)) => text.strip_prefix(start).is_some_and(|text| {
            (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|tail| fits(rest, tail))
        }),
    }
}
