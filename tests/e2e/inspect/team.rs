//! The commands, with an application team's rights in one namespace.

use serde_json::json;

use super::assert_line;
use crate::support::{stores::Store, *};

#[tokio::test]
async fn tenants_stay_in_their_namespace_and_see_all_of_their_own() {
    let sandbox = Sandbox::with_things().await;
    let (other, team) = (sandbox.neighbour().await, sandbox.team().await);
    other.compose("{allowedNamespaces: [$NAMESPACE]}").await;
    sandbox.compose("{}").await;
    for (place, name) in [(&sandbox, "ours"), (&other, "theirs")] {
        place.apply_value(Store::SHARED.claim(name, "us-east-1")).await;
        place.apply_value(Store::RDS.claim(&format!("{name}-lost"), "ap-south-1")).await;
        place.reports(POSTGRESQL_INSTANCE, &format!("{name}-lost"), "ap-south-1").await;
        place.ready(POSTGRESQL_INSTANCE, name).await;
    }
    let outside = async |place: &Sandbox, name: &str| {
        place.child_of(POSTGRESQL_INSTANCE, name, "database").await["status"]["externalName"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (ours, theirs) = (outside(&sandbox, "ours").await, outside(&other, "theirs").await);
    let offered = async || team.corbel(&["apis", "thing"]).await.success();
    sandbox
        .eventually("its composition is in the catalog", offered, |text| {
            text.contains(&format!("\n{}", sandbox.namespace))
        })
        .await;

    // The example can be planned as it is.
    let mut example = team.corbel(&["apis", "pg", "-o", "json"]).await.json()["example"].take();
    assert_eq!(example["metadata"]["namespace"].take(), json!(sandbox.namespace));
    let mut edited = Store::SHARED.claim("ours", "us-east-1");
    edited["spec"]["parameters"]["size"] = json!("large");
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    std::fs::write(&file, format!("{example}\n{edited}")).unwrap();
    let path = file.path().to_str().unwrap();

    for (args, wanted) in [
        (&["apis"][..], &["PostgreSQLInstance", "postgresql-aws (default)", "postgresql-shared"][..]),
        (&["apis", "pg"], &["spec.parameters.size", "`small`"]),
        (&["apis", "thing"], &[&sandbox.namespace]),
        (&["list"], &["PostgreSQLInstance/ours ", "Ready"]),
        (&["status", "-n", &sandbox.namespace, "--stuck-after", "1ms"], &["waiting", "/ours-lost"]),
        (&["trace", "pg/ours"], &["Database/", &ours]),
        (&["trace", "--external-name", &ours], &["Part of: PostgreSQLInstance/ours"]),
        (&["history", "pg/ours"], &["Created", "the new claim"]),
        (&["plan", path], &["create", "`instance`"]),
        (&["plan", path], &["in place", "connectionLimit"]),
        (&["check", "--cluster", path], &["0 errors"]),
    ] {
        let ran = team.corbel(args).await;
        let said = format!("{}{}", ran.stdout, ran.stderr);
        assert!(!said.contains("theirs") && !said.contains(&other.namespace), "{args:?}: {said}");
        assert_line(&ran.success(), wanted);
    }

    assert_line(&team.corbel(&["list", "-A"]).await.failure(), &["name yours with -n"]);
    assert_line(
        &team.corbel(&["status", "-n", &other.namespace]).await.failure(),
        &["you may not list claims in the namespace"],
    );
    assert_line(
        &team.corbel(&["trace", "--external-name", &theirs]).await.failure(),
        &["nothing in the namespace", &sandbox.namespace],
    );
    // A database on a server is not the RDS instance that has its name.
    let namesake = format!("arn:aws:rds:us-east-1:123456789012:db:{ours}");
    assert_line(&team.corbel(&["trace", "--external-name", &namesake]).await.failure(), &["nothing in"]);
    assert_line(&team.corbel(&["history", "pg/deleted"]).await.failure(), &["its record cannot be read"]);
    let absent = team.corbel(&["trace", "pg/theirs"]).await.failure();
    assert!(absent.trim_end().ends_with("the choices are ours, ours-lost"), "{absent}");
    assert_line(&team.corbel(&["apis", "database-server"]).await.failure(), &["the choices are", "PostgreSQLInstance"]);
    // Their statuses name claims.
    for kind in ["compositions.corbel.dev", "claimdefinitions", "retainedclaims"] {
        assert_line(&run(team.command("kubectl", &["get", kind])).await.failure(), &["Forbidden"]);
    }
}

#[tokio::test]
async fn templates_are_closed_to_teams_until_the_chart_names_them() {
    let readers = async |values: &[&str]| {
        let mut bindings = tools::render_chart(values).await;
        bindings.retain(|it| it["kind"] == "ClusterRoleBinding" && it["subjects"][0]["kind"] == "Group");
        bindings
    };
    let by_default = readers(&[]).await;
    assert_eq!(Vec::from_iter(by_default.iter().map(name_of)), ["corbel-catalog-reader"]);

    let sandbox = Sandbox::private(Options { controllers: true, catalog: true, ..BARE }).await;
    sandbox.install_things().await;
    sandbox.compose("resources: [{name: settings, template: {apiVersion: v1, kind: ConfigMap}}]").await;
    sandbox.kubectl(&["delete", "clusterrolebinding", "corbel-template-reader"]).await.success();
    let (team, file) = (sandbox.team().await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, sandbox.thing_manifest("new", json!({})).to_string()).unwrap();
    let plan = async || team.corbel(&["plan", file.path().to_str().unwrap()]).await;
    assert_line(&plan().await.failure(), &["you may not read the compositions' templates", "teams.templateReaders"]);
    assert!(team.corbel(&["apis"]).await.success().contains("postgresql-aws (default)"));

    for binding in readers(&["teams.templateReaders={system:serviceaccounts}"]).await {
        sandbox.apply_value(binding).await;
    }
    sandbox.eventually("the team can plan", async || plan().await.stdout, |plan| plan.contains("`settings`")).await;
}
