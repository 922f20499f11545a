//! The scenarios of `docs/contributing/public-reports.md` that no other test covers.

mod claims;
mod cloud;

use std::process::Command;

use crate::support::{run, tools::in_repository};

#[tokio::test]
async fn every_scenario_has_a_link_and_names_tests_that_exist() {
    let mut list = Command::new(std::env::current_exe().unwrap());
    list.args(["--list", "--format", "terse"]);
    let tests = run(list).await.success();
    let page = std::fs::read_to_string(in_repository("docs/contributing/public-reports.md")).unwrap();

    let mut numbers = Vec::new();
    for cells in page.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>()) {
        let ["", number, scenario, _, named, ""] = cells[..] else { continue };
        let Ok(number) = number.parse::<u32>() else { continue };
        assert!(scenario.contains("](https://github.com/"), "scenario {number} has no link");
        for name in named.split("<br>").map(|name| name.trim_matches('`')) {
            assert!(tests.lines().any(|line| line == format!("{name}: test")), "scenario {number}: no test {name:?}");
        }
        numbers.push(number);
    }
    assert_eq!(numbers, Vec::from_iter(1..=25));
}
