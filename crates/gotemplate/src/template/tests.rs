//! Each expected text here is also what the real function gives, but for limits, messages and chance.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{MissingKey, Template};
use crate::Ambient;

fn run(source: &str, missing_key: MissingKey, ambient: Option<&Ambient>) -> Result<String, String> {
    let data = json!({"n": 3, "f": 1.5, "s": "abc", "nothing": null, "list": [1, "x"], "map": {"b": 2, "a": 1}});
    let template = Template::parse(source, "{{", "}}").map_err(|error| error.message)?;
    template.execute(&data, missing_key, ambient).map_err(|error| error.message)
}

fn render(source: &str) -> Result<String, String> {
    run(source, MissingKey::Invalid, Some(&Ambient::FIXED))
}

#[track_caller]
fn renders(cases: &[(&str, &str)]) {
    for (source, wanted) in cases {
        assert_eq!(render(source).as_deref(), Ok(*wanted), "{source}");
    }
}

#[track_caller]
fn refuses(cases: &[(&str, &str)]) {
    for (source, wanted) in cases {
        let result = render(source);
        assert!(result.as_ref().is_err_and(|message| message.contains(wanted)), "{source} gives {result:?}");
    }
}

#[test]
fn runs_actions() {
    renders(&[
        ("a {{- /* c */ -}} b {{- 1 -}} c {{-1}}", "ab1c -1"),
        (
            "{{.absent}} {{.absent.deeper}} {{.nothing}} {{.list}} {{.map}}",
            "<no value> <no value> <no value> [1 x] map[a:1 b:2]",
        ),
        ("{{if .absent}}a{{else if .n}}b{{else}}c{{end}}{{with .absent}}{{else with .s}}{{.}}{{end}}", "babc"),
        ("{{range $k, $v := .map}}{{$k}}{{$v}}{{end}}{{range .absent}}{{else}}none{{end}}", "a1b2none"),
        ("{{range 9}}{{if eq . 1}}{{continue}}{{end}}{{if eq . 3}}{{break}}{{end}}{{.}}{{end}}", "02"),
        ("{{$x := 1}}{{if true}}{{$x = 2}}{{$x := 3}}{{end}}{{$x}}", "2"),
        (
            r#"{{define "t"}}<{{$}}>{{end}}{{template "t" .n}}{{include "t" .s | upper}}{{template "t"}}"#,
            "<3><ABC><<no value>>",
        ),
        (r#"{{or .absent .s (fail "unreached")}} {{and .n 0 (fail "unreached")}} {{.s | and 1}}"#, "abc 0 abc"),
        (r#"{{0x1F}} {{017}} {{1_000}} {{1e6}} {{'a'}} {{"\u00e9\x41"}} {{`\n`}}"#, r"31 15 1000 1e+06 97 éA \n"),
    ]);
}

#[test]
fn a_template_is_never_cut_short() {
    refuses(&[
        ("a{{end}}b", "belongs to no"),
        ("a{{else}}b", "belongs to no"),
        ("{{if .n}}a", "has no `end`"),
        ("{{range .list}}{{else}}{{else}}{{end}}", "expected `end`"),
        ("{{break}}", "outside a `range`"),
        ("{{if true}}{{$x := 1}}{{end}}{{$x}}", "`$x` is not defined"),
        ("{{.a-b}}", "use `index`"),
        ("{{.s", "expected `}}`"),
    ]);
}

#[test]
fn maps_change_in_place() {
    renders(&[
        (r#"{{$a := dict}}{{$b := $a}}{{range .list}}{{$_ := set $a (toString .) 1}}{{end}}{{$b}}"#, "map[1:1 x:1]"),
        (r#"{{$_ := unset (deepCopy .map) "a"}}{{$_ := unset .map "b"}}{{.map}}"#, "map[a:1]"),
        (
            r#"{{merge (dict "a" false "b" 1 "c" (dict "x" 1)) (dict "a" 2 "b" 2 "c" (dict "y" 2))}}"#,
            "map[a:2 b:1 c:map[x:1 y:2]]",
        ),
        (r#"{{$_ := mergeOverwrite .map (dict "a" 0 "b" nil)}}{{.map}}"#, "map[a:0 b:<nil>]"),
    ]);
}

#[test]
fn types_are_as_strict_as_in_go() {
    renders(&[
        ("{{until (int .n)}} {{eq .n 3}} {{has 1 .list}} {{has (int64 1) .list}}", "[0 1 2] true false true"),
        (
            r#"{{hasKey .absent "a"}} {{eq .absent 1}} {{typeOf (splitList "," "a")}} {{kindOf (add 1 1)}}"#,
            "false false []string int64",
        ),
        (r#"{{printf "%s %d %v" 1 (fromJson "2") .absent}}"#, "%!s(int=1) %!d(float64=2) <nil>"),
    ]);
    refuses(&[
        ("{{until .n}}", "expected an int"),
        ("{{upper .absent}}", "expected a string, but got no value"),
        ("{{.nothing.deeper}}", "null has no field"),
        ("{{eq .f 1}}", "float64 cannot be compared with int"),
        (r#"{{index .map "x" "y"}}"#, "missing or null"),
        (r#"{{set .absent "a" 1}}"#, "the map is missing"),
    ]);
}

#[test]
fn missing_keys_follow_the_option() {
    assert!(run("{{.absent}}", MissingKey::Error, None).is_err_and(|message| message.contains("no field `absent`")));
    assert_eq!(run("{{.absent}}", MissingKey::Zero, None).unwrap(), "<no value>");
    assert!(run("{{.absent.deeper}}", MissingKey::Zero, None).is_err());
}

#[test]
fn sprig_has_its_habits() {
    renders(&[
        (
            r#"{{addf 0.1 0.2}} {{divf 2 3}} {{round -1.2 0}} {{add "0x10" "2.0" "2.5" true}}"#,
            "0.3 0.6666666666666667 -2 19",
        ),
        (r#"{{snakecase "HTTPServer2xxEc2Id"}} {{camelcase "http_SERVER-id"}}"#, "http_server_2xx_ec2_id HttpServerId"),
        (r#"{{b64dec "a b"}}|{{"/w==" | b64dec | b64enc}}"#, "illegal base64 data at input byte 1|/w=="),
        (r#"{{quote .absent}}{{quote 1 "a\n"}} {{toJson (concat)}} {{toJson "<"}}"#, r#""1" "a\n" null "\u003c""#),
        (r#"{{semverCompare "^0.2 || 1.1 - 2" "v2.5"}} {{semverCompare ">=1.28" "1.29.0-eks"}}"#, "true false"),
        (r#"{{(urlParse "https://u:p@h.example:1/a%20b?q#f").path}} {{clean "a/../../b/./"}}"#, "/a b ../b"),
        (r#"{{toDate "2006-01-02" "2024-02-28" | dateModify "36h" | date "Mon Jan _2 3PM"}}"#, "Thu Feb 29 12PM"),
        (r#"{{regexReplaceAll "(\\d+)" "a12" "${1}x$1x"}} {{regexSplit "" "ab" -1}}"#, "a12x [a b]"),
    ]);
}

#[test]
fn bad_base64_is_placed_as_in_go() {
    renders(&[(r#"{{b64dec "abcone\ntwo\n"}}"#, "illegal base64 data at input byte 10")]);
}

#[test]
fn yaml_is_written_and_read_as_in_go() {
    let value = r#"dict "a10" "yes" "a9" (list (dict "k" (list 1e6)) "x: y") "b" "1\n2\n" "c" (dict)"#;
    renders(&[
        (
            &format!("{{{{toYaml ({value})}}}}"),
            "a9:\n    - k:\n        - 1e+06\n    - 'x: y'\na10: \"yes\"\nb: |\n    1\n    2\nc: {}\n",
        ),
        (r#"{{range fromYaml "[yes, true, 1, 1.0, '1']"}}{{typeOf .}} {{end}}"#, "string bool int float64 string "),
    ]);
}

#[test]
fn the_clock_and_chance_are_the_callers() {
    let source = "{{now.Year}} {{randAlphaNum 20}} {{randAlphaNum 20}} {{uuidv4}}";
    let words = |ambient: &Ambient| -> Vec<String> {
        run(source, MissingKey::Invalid, Some(ambient)).unwrap().split(' ').map(str::to_owned).collect()
    };
    let fixed = words(&Ambient::FIXED);
    assert_eq!((fixed[0].as_str(), fixed[1].len(), &fixed[3][14..15]), ("2025", 20, "4"));
    assert_ne!(fixed[1], fixed[2]);
    assert_eq!(words(&Ambient::FIXED), fixed);
    assert_ne!(words(&Ambient::FIXED.for_step("a"))[1], words(&Ambient::FIXED.for_step("b"))[1]);
    for source in ["{{now}}", "{{randAlpha 1}}", r#"{{randomChoice "a"}}"#, r#"{{date "2006" .s}}"#] {
        assert!(run(source, MissingKey::Invalid, None).is_err(), "{source}");
    }
}

#[test]
fn what_we_lack_points_to_the_real_function() {
    refuses(&[
        (r#"{{if false}}{{genCA "a" 1}}{{end}}"#, "`genCA` is not built in; run the real function-go-templating"),
        ("{{toYml .}}", "did you mean `toYaml`?"),
        (r#"{{dateInZone "15" 0 "Europe/Oslo"}}"#, "--function NAME=ADDRESS"),
    ]);
}

#[test]
fn time_memory_and_stack_are_bounded() {
    let brackets = format!("{{{{{}1{}}}}}", "(".repeat(9999), ")".repeat(9999));
    refuses(&[
        ("{{range 9999}}{{range 99999}}{{break}}{{end}}{{end}}", "steps"),
        ("{{until 99999999999}}", "steps"),
        (r#"{{range 99}}{{repeat 1000000 "x"}}{{end}}"#, "longer than 8 MiB"),
        (r#"{{$s := "x"}}{{range 99}}{{$s = print $s $s}}{{end}}"#, "longer than 8 MiB"),
        (r#"{{indent 99999999999 ""}}"#, "longer than 8 MiB"),
        (r#"{{printf "%9999v" (until 99999)}}"#, "longer than 8 MiB"),
        ("{{$l := list}}{{range 60}}{{$l = list $l $l}}{{end}}{{$l}}", "steps"),
        ("{{$l := list}}{{range 999}}{{$l = list $l}}{{end}}", "nested deeper"),
        (r#"{{$m := dict}}{{range 50000}}{{$m = dict "m" $m}}{{end}}{{toJson $m}}"#, "nested deeper"),
        (r#"{{set .map "self" .map}}"#, "holds itself"),
        (r#"{{define "t"}}{{include "t" .}}{{end}}{{include "t" .}}"#, "nest deeper"),
        (r#"{{define "t"}}{{range 1}}{{template "t"}}{{end}}{{end}}{{template "t"}}"#, "nest deeper"),
        (&brackets, "nested deeper"),
    ]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_error_lies_within_the_source(source in r#"(\{\{|\}\}|\{\{- | -\}\}|if |end|else|range |\$x|:=|[ .()|"'`\\é1]|/\*|\*/|list){0,14}"#) {
        let result = Template::parse(&source, "{{", "}}").and_then(|template| template.execute(&json!({}), MissingKey::Invalid, None));
        prop_assert!(result.err().is_none_or(|error| source.get(error.span).is_some()));
    }
}

#[test]
fn a_password_hash_is_the_same_on_every_pass() {
    // libxcrypt gives this for the same salt.
    renders(&[(
        r#"{{ htpasswd "admin" "s3cret" }}"#,
        "admin:$2a$10$1CfX1JEpU3kCuAL5ZWZMo.lFJfAjnQIP2aT7CGwRST/.k.SlxJ43.",
    )]);
    refuses(&[(r#"{{ htpasswd "a:b" "c" }}"#, "colon"), (r#"{{ bcrypt (repeat 73 "a") }}"#, "at most 72 bytes")]);
}
