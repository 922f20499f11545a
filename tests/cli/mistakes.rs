//! What `corbel check` makes of the compositions in `mistakes/`.

use std::fs;

use serde_json::Value;

use crate::support::{Folder, repository};

/// What the cases refer to.
const SURROUNDINGS: &str = r#"  compositeTypeRef: {apiVersion: example.org/v1, kind: Thing}
  values:
    classes: {small: a, medium: b, large: c}
    grades: {small: small, medium: medium, large: huge}
    sizes: {small: {cpu: 1}, medium: {cpu: 2}, large: {cpu: 4}}
    partial: {small: 1}
    zero: 0
  lookups:
    env: {apiVersion: corbel.dev/v1alpha1, kind: EnvironmentConfig, name: env}
    maybe: {apiVersion: v1, kind: ConfigMap, name: maybe, optional: true}
    all: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {a: b}}}
  resources:
  - {name: service, template: {apiVersion: v1, kind: Service}}
  - {name: secret, template: {apiVersion: v1, kind: Secret, stringData: {password: a}}}
  - {name: ingress, when: "{{present claim.spec.host}}", template: {apiVersion: v1, kind: ConfigMap}}
  - {name: cache, when: "{{ne claim.spec.size 'small'}}", template: {apiVersion: v1, kind: ConfigMap}}
  - {name: zone, forEach: "{{claim.spec.zones}}", template: {apiVersion: v1, kind: ConfigMap}}
"#;

struct Case {
    written: String,
    /// The composition's spec, with the mark still in it.
    spec: String,
    /// Parts of the message and of the help.
    expected: Vec<String>,
}

fn cases(file: &str) -> Vec<Case> {
    let text = fs::read_to_string(repository().join("tests/cli/mistakes").join(file)).unwrap();
    let (mut cases, mut heading) = (Vec::<Case>::new(), "");
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let resource = |fields: String| format!("{SURROUNDINGS}  - {{name: it, {fields}}}");
        let spec = match heading {
            _ if line.starts_with('[') => {
                heading = line;
                continue;
            }
            _ if let Some(parts) = line.strip_prefix("  => ") => {
                cases.last_mut().unwrap().expected = parts.split(" => ").map(str::to_owned).collect();
                continue;
            }
            "[value]" => resource(format!("template: {{apiVersion: example.org/v1, kind: Any, spec: {{a: {line}}}}}")),
            "[template]" => resource(format!("template: {line}")),
            "[resource]" => resource(format!("{line}, template: {{apiVersion: v1, kind: ConfigMap}}")),
            "[spec]" => format!("{SURROUNDINGS}  {line}"),
            "[login]" => format!("  compositeTypeRef: {{apiVersion: example.org/v1, kind: Login}}\n  {line}"),
            _ => panic!("unknown heading {heading}"),
        };
        cases.push(Case { written: line.to_owned(), spec, expected: Vec::new() });
    }
    cases
}

/// Checks all cases in one run, and describes those that `judge` does not accept with the file and its diagnostics.
fn misjudged(cases: &[Case], judge: impl Fn(&Case, &str, &[&Value]) -> bool) -> String {
    let folder = Folder::empty();
    folder.write("api.yaml", fs::read(repository().join("tests/cli/mistakes/api.yaml")).unwrap());
    let text = |at: usize| {
        format!(
            "apiVersion: corbel.dev/v1alpha1\nkind: Composition\nmetadata: {{name: c{at}}}\nspec:\n{}\n",
            cases[at].spec
        )
    };
    (0..cases.len()).for_each(|at| folder.write(&format!("{at}.yaml"), text(at).replace('»', "")));
    let result = folder.corbel(&["check", "-o", "json", "."]).json();
    let of_file = |file: &str| -> Vec<&Value> {
        result["diagnostics"].as_array().unwrap().iter().filter(|found| found["file"] == file).collect()
    };
    assert_eq!(of_file("api.yaml"), [&Value::Null; 0]);
    let describe = |(at, case): (usize, &Case)| {
        let found = of_file(&format!("{at}.yaml"));
        (!judge(case, &text(at), &found)).then(|| format!("{}\n  {}\n", case.written, serde_json::json!(found)))
    };
    cases.iter().enumerate().filter_map(describe).collect()
}

#[test]
fn each_mistake_gets_one_message_that_names_the_place_and_the_fix() {
    let cases = cases("wrong.txt");
    assert!(cases.len() >= 40);
    let misses = misjudged(&cases, |case, text, found| {
        let [found] = found else { return false };
        let before = &text[..text.find('»').unwrap()];
        let (line, column) = (before.split('\n').count(), before.rsplit('\n').next().unwrap().chars().count() + 1);
        let (severity, message) =
            case.expected[0].strip_prefix("warning: ").map_or(("error", &*case.expected[0]), |rest| ("warning", rest));
        let says = |field: &str, part: &str| found[field].as_str().is_some_and(|text| text.contains(part));
        let is_in_place = found["line"] == line && found["column"] == column;
        is_in_place && found["severity"] == severity && says("message", message) && says("help", &case.expected[1])
    });
    assert!(misses.is_empty(), "{misses}");
}

#[test]
fn reasonable_compositions_raise_no_alarm() {
    let alarms = misjudged(&cases("right.txt"), |_, _, found| found.is_empty());
    assert!(alarms.is_empty(), "{alarms}");
}
