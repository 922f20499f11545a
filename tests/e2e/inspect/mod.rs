//! Seeing the fleet from the command line.

mod history;
mod inventory;
mod origins;
mod search;
mod team;

/// Fails unless one line of `text` has all the parts.
#[track_caller]
fn assert_line(text: &str, parts: &[&str]) {
    assert!(text.lines().any(|line| parts.iter().all(|part| line.contains(part))), "no {parts:?} in:\n{text}");
}
