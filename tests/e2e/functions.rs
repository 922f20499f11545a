//! A real function, built on Crossplane's Python SDK, behind a running controller.

use serde_json::{Value, json};

use crate::{
    function::PythonFunction,
    support::{CONFIG_MAP, Kind, Sandbox, condition},
};

const SHOP: Kind = ("functions.example.org/v1", "Shop");

/// Restates RequiredSchemas.
#[tokio::test]
async fn no_data_lost_a_real_function_is_served_from_the_cluster_and_may_die() {
    let (sandbox, mut function) = (Sandbox::shared_with_crossplane_kinds().await, PythonFunction::start(&[]));
    sandbox.apply(&include_str!("fixtures/shops.yaml").replace("$ADDRESS", &function.address)).await;
    sandbox.api(SHOP).await;
    let spec = json!({"size": 1, "writeConnectionSecretToRef": {"name": "db"}});
    sandbox.apply_value(json!({"apiVersion": SHOP.0, "kind": SHOP.1, "metadata": {"name": "db"}, "spec": spec})).await;

    let holds = |claim: &Value| ["Ready", "Inspected"].iter().all(|name| condition(claim, name)["status"] == "True");
    sandbox.until(SHOP, "db", "is Ready and Inspected", holds).await;
    let first = sandbox.exists(CONFIG_MAP, "report").await;
    let seen = ["region", "zones", "absent", "sizeType", "unknownSchema"].map(|key| &first["data"][key]);
    assert_eq!(seen, ["north", "a", "0", "integer", "None"]);
    assert_eq!(sandbox.secret("db").await["password"], "s3cret");

    // Nothing in the cluster changes, so only the end of the time to live can bring the pass that notices this.
    function.kill();
    sandbox.reports(SHOP, "db", &function.address).await;
    assert_eq!(sandbox.get(CONFIG_MAP, "report").await, first);

    function.restart(&[]);
    sandbox.patch(CONFIG_MAP, "region", json!({"data": {"name": "south"}})).await;
    let is_south = |report: &Value| report["data"]["region"] == "south";
    let second = sandbox.until(CONFIG_MAP, "report", "follows the region", is_south).await;
    assert_eq!(second["metadata"]["uid"], first["metadata"]["uid"]);

    function.kill();
    sandbox.delete(SHOP, "db").await;
    sandbox.gone(SHOP, "db").await;
    sandbox.gone(CONFIG_MAP, "report").await;
}
