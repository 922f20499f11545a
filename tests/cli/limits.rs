//! Input far past each limit of `docs/reference/limits.md`, for a binary that is short of memory and processor time.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{CORBEL, Folder};

/// KiB of data and seconds of processor time. Load on the machine counts against neither.
const CAPS: &str = "ulimit -c 0 && ulimit -d 524288 && ulimit -t 20";

/// Renders a file, which must be refused with `cause`: a process that meets a cap dies of a signal.
#[track_caller]
fn refuses(file: impl AsRef<[u8]>, cause: &str) {
    let folder = Folder::empty();
    folder.write("f.yaml", file);
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{CAPS} && exec \"$0\" render f.yaml"), CORBEL]);
    let output = command.current_dir(folder.path()).env_clear().output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    let start = &said[..said.floor_char_boundary(2000)];
    assert_eq!(output.status.code(), Some(1), "{}: {start}", output.status);
    assert!(said.contains(cause) && said.contains("f.yaml"), "{cause:?} is not in: {start}");
}

/// A composition and its claim.
fn project(api_version: &str, mut spec: Value, claim: Value) -> String {
    spec["compositeTypeRef"] = json!({"apiVersion": "example.org/v1", "kind": "Box"});
    let composition =
        json!({"apiVersion": api_version, "kind": "Composition", "metadata": {"name": "box"}, "spec": spec});
    let claim = json!({"apiVersion": "example.org/v1", "kind": "Box", "metadata": {"name": "a"}, "spec": claim});
    format!("{composition}\n---\n{claim}\n")
}

fn native(spec: Value) -> String {
    project("corbel.dev/v1alpha1", spec, json!({"text": "x".repeat(100_000), "list": vec![0; 1001]}))
}

fn part(name: &str, spec: Value) -> Value {
    json!({"name": name, "template": {"apiVersion": "example.org/v1", "kind": "Part", "spec": spec}})
}

fn holding(spec: impl Into<Value>) -> String {
    native(json!({"resources": [part("it", spec.into())]}))
}

fn nested(open: &str, levels: usize, inner: &str, close: &str) -> String {
    format!("{}{inner}{}", open.repeat(levels), close.repeat(levels))
}

#[test]
fn a_file_past_its_limits_is_refused() {
    const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    let laughs = |first: &str| {
        let levels = (1..30).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
        format!("{HEAD}a0: &a0 {first}\n{}", String::from_iter(levels))
    };
    refuses(vec![b'#'; (32 << 20) + 1], "limit of 32 MiB");
    refuses(laughs("[x]"), "1000000 values");
    refuses(laughs(&"x".repeat(100_000)), "64 MiB of text");
    refuses(format!("{HEAD}a: {}", "[".repeat(1_000_000)), "limit of 100 levels");
    refuses(format!("{HEAD}a:\n{}", "- ".repeat(500_000)), "limit of 100 levels");
}

#[test]
fn a_composition_past_its_limits_is_refused() {
    let names = || (0..1001).map(|number| format!("r{number}"));
    let lookup = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a"});
    refuses(native(json!({"values": {"a": "x".repeat(1 << 20)}})), "limited to 1048576 bytes");
    refuses(
        native(json!({"resources": Value::from_iter(names().map(|name| part(&name, json!({}))))})),
        "1000 resources",
    );
    refuses(native(json!({"lookups": Value::from_iter(names().map(|name| (name, lookup.clone())))})), "1000 lookups");
    refuses(holding("{{1}}".repeat(14_000)), "limited to 65536 bytes");
    refuses(holding((0..60).fold(json!(1), |inner, _| json!([inner]))), "more than 48 deep");
    refuses(holding(format!("{{{{not {}}}}}", nested("(not ", 9000, "1", ")"))), "more than 24 deep");
    refuses(holding(nested("{{#if 1}}", 3000, "", "{{/if}}")), "more than 24 deep");
    refuses(holding("{{x}}".repeat(13_000)), "12900 more errors");
}

#[test]
fn a_rendering_past_its_limits_is_refused() {
    let many = |name: &str, count: usize, spec: Value| {
        let mut resource = part(name, spec);
        resource["forEach"] = json!(format!("{{{{range {count}}}}}"));
        resource
    };
    refuses(holding("{{#each claim.spec.list}}{{/each}}"), "a loop is limited to 1000 items");
    refuses(holding("{{range 99999999999}}"), "at most 1000 items");
    refuses(
        native(json!({"resources": [many("a", 10, json!({})), many("b", 995, json!({}))]})),
        "limited to 1000 resources",
    );
    refuses(holding("{{replace claim.spec.text 'x' claim.spec.text}}"), "a value is limited to 1048576 bytes");
    refuses(native(json!({"resources": [many("a", 90, json!({"a": "{{claim.spec.text}}"}))]})), "8388608 bytes in all");
    refuses(holding(nested("{{#each (range 1000)}}", 5, "", "{{/each}}")), "limited to 2000000 steps");
}

fn legacy(spec: Value) -> String {
    project("apiextensions.crossplane.io/v1", spec, json!({"text": "x".repeat(100_000), "list": vec![0; 1000]}))
}

fn step(function: &str, input: Value) -> String {
    legacy(json!({"mode": "Pipeline", "pipeline": [{"step": "it", "functionRef": {"name": function}, "input": input}]}))
}

#[test]
fn a_go_template_past_its_limits_is_refused() {
    let go =
        |template: &str| step("function-go-templating", json!({"source": "Inline", "inline": {"template": template}}));
    refuses(go("{{range 99999}}{{range 99999}}{{end}}{{end}}"), "more than 3000000 steps");
    refuses(go(r#"{{range $i := 9999}}{{$_ := regexMatch (print `\pL{9}` $i) ""}}{{end}}"#), "more than 3000000 steps");
    refuses(go(r#"{{$s := "x"}}{{range 99}}{{$s = print $s $s}}{{end}}"#), "longer than 8 MiB");
    refuses(go(&nested("{{if 1}}", 9000, "", "{{end}}")), "nested deeper");
    refuses(go(r#"{{define "t"}}{{include "t" .}}{{end}}{{include "t" .}}"#), "nest deeper");
    refuses(go("{{$l := list}}{{range 9999}}{{$l = list $l}}{{end}}"), "deeper than 100 levels");
    refuses(go("a: {{repeat 100000 `[`}}"), "invalid YAML");
}

#[test]
fn patches_past_their_limits_are_refused() {
    let base = json!({"apiVersion": "example.org/v1", "kind": "Part"});
    let patched = |patches: Value| {
        step("function-patch-and-transform", json!({"resources": [{"name": "it", "base": base, "patches": patches}]}))
    };
    let transformed = |from: &str, count: usize, string: Value| {
        let transforms = vec![json!({"type": "string", "string": string}); count];
        patched(json!([{"fromFieldPath": from, "toFieldPath": "spec.a", "transforms": transforms}]))
    };
    let long = "y".repeat(100_000);
    for file in [
        transformed("spec.text", 60, json!({"type": "Format", "fmt": "%[1]s%[1]s"})),
        transformed("spec.text", 1, json!({"type": "Format", "fmt": "%[1]s".repeat(100_000)})),
        transformed("spec.text", 200, json!({"type": "Convert", "convert": "ToBase64"})),
        transformed("spec.text", 1, json!({"type": "Replace", "replace": {"search": "x", "replace": long}})),
        transformed("spec.list", 1, json!({"type": "Join", "join": {"separator": long}})),
    ] {
        refuses(file, "longer than 4 MiB");
    }
    let copy = |from: &str, to: &str| json!({"fromFieldPath": from, "toFieldPath": to});
    refuses(patched(json!([copy("spec.list", "spec.a"), copy("spec.text", "spec.a[*]")])), "64 MiB in all");
    refuses(patched(json!([copy("spec.text", "spec.a[4000000000]")])), "above 1024");
    refuses(patched(json!([copy("spec.text", &["a"; 9999].join("."))])), "more than 100 parts");

    let to_and_fro = |target: &dyn Fn(usize) -> String| {
        let back = |turn| json!({"type": "ToCompositeFieldPath", "fromFieldPath": "a", "toFieldPath": target(turn)});
        let patches = Value::from_iter((0..99).flat_map(|turn| [copy("spec", "a"), back(turn)]));
        legacy(json!({"environment": {"patches": patches}, "resources": [{"name": "it", "base": base}]}))
    };
    refuses(to_and_fro(&|turn| format!("spec.copy{turn}")), "64 MiB in all");
    refuses(to_and_fro(&|_| format!("spec{}", ".a".repeat(90))), "deeper than 120 levels");

    let set = json!({"name": "set", "patches": [{"fromFieldPath": "a", "transforms": [{"type": "map", "map": {"a": long}}]}]});
    let uses = vec![json!({"type": "PatchSet", "patchSetName": "set"}); 9000];
    refuses(
        legacy(json!({"patchSets": [set], "resources": [{"name": "it", "base": base, "patches": uses}]})),
        "64 MiB in all",
    );
}

#[test]
fn a_composite_that_composes_ten_of_itself_is_refused() {
    let base = json!({"apiVersion": "example.org/v1", "kind": "Box"});
    let resources = Value::from_iter((0..10).map(|number| json!({"name": format!("r{number}"), "base": base})));
    refuses(legacy(json!({"resources": resources})), "does a composition compose itself?");
}
