use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{names::*, openapi::*, *};

fn field(name: &str, constraint: Value) -> Field {
    Field { name: name.to_owned(), of_type: Type::parse(&constraint).unwrap(), is_settable: true, ..Field::default() }
}

fn blocks(name: &str, form: Form, collection: fn(Box<Type>) -> Type, fields: Vec<Field>) -> Field {
    Field { form, of_type: collection(Type::Object(Block::new(fields)).into()), ..field(name, json!("bool")) }
}

fn server() -> Block {
    let computed = |name| Field { is_computed: true, ..field(name, json!("string")) };
    let password = Field { is_secret: true, ..field("pass_word", json!("string")) };
    Block::new(vec![
        computed("zone"),
        field("max_size", json!("number")),
        field("tags", json!(["map", "string"])),
        field("manifest", json!("dynamic")),
        Field { is_secret: true, ..field("keys", json!(["list", "string"])) },
        blocks("login", Form::OneBlock, Type::List, vec![field("user_name", json!("string")), password]),
        blocks("rule", Form::Blocks, Type::Set, vec![field("port", json!("number")), computed("rule_id")]),
    ])
}

fn read(spec: Value) -> Result<Datum, String> {
    let secret = |reference: &Value| reference["key"].as_str().map(str::to_owned);
    Reader::new(&secret).read(&server(), &spec).map(|given| given.config).map_err(|misfit| misfit.to_string())
}

#[test]
fn names_become_those_of_kubernetes() {
    for (type_name, kind, plural) in [
        ("aws_iam_role", "IamRole", "iamroles"),
        ("aws_iam_policy", "IamPolicy", "iampolicies"),
        ("aws_kms_key", "KmsKey", "kmskeys"),
        ("aws_kms_alias", "KmsAlias", "kmsaliases"),
        ("kubernetes_config_map_v1", "ConfigMapV1", "configmapv1s"),
        ("http", "Http", "https"),
    ] {
        assert_eq!((kind_of(type_name), plural_of(kind)), (kind.to_owned(), plural.to_owned()));
    }
    let [one, other] = ["a", "b"].map(|end| kind_of(&format!("google_{}_{end}", "long_".repeat(20))));
    assert!(one != other && format!("{one}List").len() <= 63);
    let twins = Block::new(vec![field("port_1", json!("bool")), field("port1", json!("bool"))]);
    assert_eq!(Vec::from_iter(twins.fields().iter().map(|it| &it.key)), ["port1", "port_1"]);
}

#[test]
fn a_spec_gets_every_field_and_a_single_block_becomes_a_list() {
    let config =
        read(json!({"maxSize": 2.0, "login": {"passWordSecretRef": {"key": "s3cret"}}, "manifest": {"a": [1]}}));
    let manifest = json!({"type": ["object", {"a": ["tuple", ["number"]]}], "value": {"a": [1]}});
    let login = json!([{"user_name": null, "pass_word": "s3cret"}]);
    assert_eq!(
        config.unwrap().to_state(),
        json!({"zone": null, "max_size": 2, "tags": null, "keys": null, "login": login, "rule": [], "manifest": manifest})
    );
}

#[test]
fn a_wrong_spec_is_refused_with_its_path_and_without_a_secret() {
    for (spec, message) in [
        (json!({"rule": [{"port": "80"}]}), "rule[0].port: must be a number"),
        (json!({"login": {"passWord": "plain"}}), "login.passWord: there is no such field"),
        (json!({"keysSecretRef": {"key": "s3cret"}}), "keysSecretRef: the Secret must hold JSON of this field's type"),
    ] {
        assert_eq!(read(spec), Err(message.to_owned()));
    }
    let path = |steps: &[&str]| {
        Vec::from_iter(steps.iter().map(|it| it.parse().map_or(Step::Key(it.to_string()), Step::Index)))
    };
    assert_eq!(path_in_spec(&server(), &path(&["login", "0", "pass_word"])), path(&["login", "passWordSecretRef"]));
}

#[test]
fn secret_values_reach_only_secrets() {
    let login = json!({"userName": "app", "passWordSecretRef": {"key": "s3cret"}});
    let value = read(json!({"login": login, "keysSecretRef": {"key": r#"["k1"]"#}})).unwrap();
    assert_eq!(public(&server(), &value, &|_, _| true), json!({"login": {"userName": "app"}, "rule": []}));
    let secrets = [("keys", r#"["k1"]"#), ("login.passWord", "s3cret")].map(|(a, b)| (a.to_owned(), b.to_owned()));
    assert_eq!(secrets_in(&server(), &value), secrets);
    let status = Value::from(properties(&server(), Side::Status)).to_string();
    assert!(!status.contains("passWord") && !status.contains("keys"), "{status}");
}

#[test]
fn computed_values_are_kept_and_the_items_of_a_set_pair_by_value() {
    let rules = json!([{"port": 443, "ruleId": "b"}, {"port": 80, "ruleId": "a"}]);
    let prior = read(json!({"zone": "z", "maxSize": 1, "rule": rules})).unwrap();
    let proposed = propose(&server(), &prior, &read(json!({"rule": [{"port": 22}, {"port": 443}]})).unwrap());
    let wanted = read(json!({"zone": "z", "rule": [{"port": 443, "ruleId": "b"}, {"port": 22}]})).unwrap();
    assert_eq!(proposed, wanted);
}

fn any_json() -> impl Strategy<Value = Value> {
    let numbers = prop_oneof![
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        (-1e18..1e18).prop_map(Value::from)
    ];
    let leaf =
        prop_oneof![Just(Value::Null), any::<bool>().prop_map(Value::from), numbers, ".{0,8}".prop_map(Value::from)];
    leaf.prop_recursive(4, 32, 4, |inner| {
        let fields = prop::collection::vec((".{0,4}", inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), fields]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_value_comes_back_from_the_wire(manifest in any_json()) {
        let config = read(json!({"manifest": manifest})).unwrap();
        prop_assert_eq!(Datum::unpack(&config.pack()), Some(config.clone()));
        prop_assert_eq!(propose(&server(), &config, &config), config);
    }
}

#[test]
fn status_is_true_only_a_resource_with_every_planned_value_fulfils_its_plan() {
    let text = |text: &str| Datum::Text(text.to_owned());
    let map =
        |entries: &[(&str, Datum)]| Datum::Map(entries.iter().map(|(k, v)| ((*k).to_owned(), v.clone())).collect());
    let plan = |size, tags| map(&[("id", Datum::Unknown), ("note", Datum::Null), ("size", size), ("tags", tags)]);
    let planned = plan(Datum::List(vec![text("a")]), map(&[("team", text("x"))]));
    let with = |field: &str, value: Datum| {
        let mut made = planned.clone();
        made.set("id", text("i-1"));
        made.set(field, value);
        made.fulfils(&planned)
    };
    assert!(with("note", Datum::Null) && with("note", text("")) && with("note", Datum::Bool(false)));
    assert!(!with("note", text("set by the cloud")) && !with("note", Datum::Number(1.into())));
    assert!(!with("size", Datum::List(vec![text("b")])) && !with("size", Datum::List(vec![])));
    assert!(!with("tags", map(&[])) && !with("tags", map(&[("team", text("x")), ("more", text(""))])));
    assert!(!with("tags", Datum::Null));
}
