//! How the catalog answers its workloads' status, which the tests write themselves. `tests/pods` runs the pods.

use serde_json::{Value, json};

use crate::support::stores::{APP, Store, TENANT, VOLUME_CLAIM};
use crate::support::{Kind, NAMESPACE, POSTGRESQL_INSTANCE, SECRET, Sandbox, condition, is_ready, name_of};

const DEPLOYMENT: Kind = ("apps/v1", "Deployment");
const STATEFUL_SET: Kind = ("apps/v1", "StatefulSet");
const AUTOSCALER: Kind = ("autoscaling/v2", "HorizontalPodAutoscaler");
const JOB: Kind = ("batch/v1", "Job");
const CRON_JOB: Kind = ("batch/v1", "CronJob");
const INGRESS: Kind = ("networking.k8s.io/v1", "Ingress");
const NETWORK_POLICY: Kind = ("networking.k8s.io/v1", "NetworkPolicy");
const SERVICE: Kind = ("v1", "Service");

/// Applies one of the catalog's examples in the test's namespace, with `payments` renamed to that.
pub(crate) async fn apply_example(sandbox: &Sandbox, path: &str) {
    let path = format!("{}/../../compositions/{path}", env!("CARGO_MANIFEST_DIR"));
    sandbox.apply(&std::fs::read_to_string(path).unwrap().replace("payments", "$NAMESPACE")).await;
}

/// Waits until the namespace has exactly one object of a kind.
async fn only(sandbox: &Sandbox, kind: Kind<'_>) -> Value {
    let what = format!("there is one {}", kind.1);
    sandbox.eventually(&what, async || sandbox.list(kind).await, |all| all.len() == 1).await.remove(0)
}

pub(crate) async fn start_database(sandbox: &Sandbox) {
    let server = only(sandbox, STATEFUL_SET).await;
    let generation = &server["metadata"]["generation"];
    let status = json!({"observedGeneration": generation, "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1});
    sandbox.patch_status(STATEFUL_SET, name_of(&server), status).await;
}

async fn roll_out(sandbox: &Sandbox) {
    let deployment = only(sandbox, DEPLOYMENT).await;
    let mut status = json!({"observedGeneration": deployment["metadata"]["generation"], "conditions": [
        {"type": "Available", "status": "True"},
        {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
    ]});
    for count in ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"] {
        status[count] = deployment["spec"]["replicas"].clone();
    }
    sandbox.patch_status(DEPLOYMENT, name_of(&deployment), status).await;
}

fn image_of(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]["image"]
}

/// Ends the migration of an image, once there is one.
pub(crate) async fn end_migration(sandbox: &Sandbox, image: &str, succeeds: bool) {
    let find = async || sandbox.list(JOB).await.into_iter().find(|job| image_of(job) == image);
    let job = sandbox.eventually(&format!("{image} has a Job"), find, Option::is_some).await.unwrap();
    let types = if succeeds { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] };
    let conditions = types.map(|it| json!({"type": it, "status": "True", "message": "it reached its backoff limit"}));
    let time = "2030-01-01T00:00:00Z";
    let status = json!({"startTime": time, "completionTime": succeeds.then_some(time), "conditions": conditions});
    sandbox.patch_status(JOB, name_of(&job), status).await;
}

#[tokio::test]
async fn a_database_in_the_cluster_keeps_its_password_with_its_volume_and_refuses_what_it_cannot_do() {
    let sandbox = Sandbox::shared().await;
    let edit = async |spec: Value| sandbox.patch(POSTGRESQL_INSTANCE, "preview-db", json!({"spec": spec})).await;
    apply_example(&sandbox, "postgresql/examples/in-cluster.yaml").await;
    sandbox.reports(POSTGRESQL_INSTANCE, "preview-db", "readyReplicas is 0 of 1").await;
    assert!(sandbox.list(CRON_JOB).await.is_empty());
    start_database(&sandbox).await;
    sandbox.ready(POSTGRESQL_INSTANCE, "preview-db").await;

    let (login, service) = (sandbox.secret("preview-db-connection").await, only(&sandbox, SERVICE).await);
    assert_eq!(service["spec"]["clusterIP"], "None");
    assert_eq!(login["host"], format!("{}.{}.svc", name_of(&service), sandbox.namespace));
    let pod = only(&sandbox, STATEFUL_SET).await["spec"]["template"].take();
    assert_eq!(service["spec"]["selector"], pod["metadata"]["labels"]);
    assert_eq!(only(&sandbox, NETWORK_POLICY).await["spec"]["podSelector"]["matchLabels"], pod["metadata"]["labels"]);
    let source = &pod["spec"]["containers"][0]["env"][2]["valueFrom"]["secretKeyRef"];
    assert_eq!(sandbox.secret(source["name"].as_str().unwrap()).await["app"], login["password"]);
    only(&sandbox, CRON_JOB).await;

    edit(json!({"parameters": {"highAvailability": true}})).await;
    sandbox.reports(POSTGRESQL_INSTANCE, "preview-db", "remove highAvailability").await;
    edit(json!({"parameters": {"highAvailability": false, "version": "17"}})).await;
    let refused = sandbox.reports(POSTGRESQL_INSTANCE, "preview-db", "cannot upgrade its data from version 16").await;
    assert_eq!(condition(&refused, "Stalled")["status"], "True");
    assert_eq!(image_of(&only(&sandbox, STATEFUL_SET).await), "postgres:16-trixie");

    edit(json!({"deletionPolicy": "Orphan"})).await;
    sandbox.delete(POSTGRESQL_INSTANCE, "preview-db").await;
    sandbox.gone(POSTGRESQL_INSTANCE, "preview-db").await;
    assert_eq!((sandbox.list(VOLUME_CLAIM).await.len(), sandbox.list(STATEFUL_SET).await.len()), (2, 0));
    apply_example(&sandbox, "postgresql/examples/in-cluster.yaml").await;
    start_database(&sandbox).await;
    sandbox.ready(POSTGRESQL_INSTANCE, "preview-db").await;
    assert_eq!(sandbox.secret("preview-db-connection").await, login);

    edit(json!({"retainFor": "0s"})).await;
    sandbox.delete_and_wait(POSTGRESQL_INSTANCE, "preview-db").await;
    assert_eq!((sandbox.list(VOLUME_CLAIM).await.len(), sandbox.list(SECRET).await.len()), (0, 0));
}

#[tokio::test]
async fn a_volume_that_is_not_bound_yet_grows_later_and_holds_nothing_up() {
    let sandbox = Sandbox::shared().await;
    apply_example(&sandbox, "postgresql/examples/in-cluster.yaml").await;
    start_database(&sandbox).await;
    sandbox.ready(POSTGRESQL_INSTANCE, "preview-db").await;
    sandbox.patch(POSTGRESQL_INSTANCE, "preview-db", json!({"spec": {"parameters": {"storageGB": 30}}})).await;
    let pending = sandbox.ready(POSTGRESQL_INSTANCE, "preview-db").await["status"]["pending"].take();
    assert_eq!(
        pending[1],
        json!({"resource": "dumps", "field": "storage", "value": "30Gi", "until": "the volume is bound"})
    );
}

#[tokio::test]
async fn an_app_makes_pods_that_a_restricted_namespace_admits_and_leaves_the_user_alone_elsewhere() {
    let sandbox = Sandbox::shared().await;
    let pod = async || only(&sandbox, DEPLOYMENT).await["spec"]["template"]["spec"].take();
    let admit = async |spec: Value| sandbox.try_apply_spec(("v1", "Pod"), "probe", spec).await;
    apply_example(&sandbox, "app/examples/minimal.yaml").await;
    let plain = pod().await;
    assert_eq!(plain["securityContext"], json!({}));

    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    sandbox.patch(NAMESPACE, &sandbox.namespace, restricted).await;
    let confined = sandbox.eventually("the pods change", pod, |pod| *pod != plain).await;
    admit(confined).await.unwrap();
}

#[tokio::test]
async fn an_app_leaves_its_replica_count_to_the_autoscaler_and_scales_with_kubectl() {
    let sandbox = Sandbox::shared().await;
    apply_example(&sandbox, "app/examples/minimal.yaml").await;
    roll_out(&sandbox).await;
    sandbox.ready(APP, "hello").await;
    assert!(sandbox.list(INGRESS).await.is_empty());

    // An autoscaler writes through this subresource too.
    let name = name_of(&only(&sandbox, DEPLOYMENT).await).to_owned();
    assert_eq!(only(&sandbox, AUTOSCALER).await["spec"]["scaleTargetRef"]["name"], name);
    sandbox.kubectl(&["scale", "deployment", &name, "--replicas=7"]).await.success();
    sandbox.patch(APP, "hello", json!({"spec": {"image": "hello:2.0", "http": {"publicHost": "a.example.com"}}})).await;
    sandbox.until(DEPLOYMENT, &name, "has the new image", |deployment| image_of(deployment) == "hello:2.0").await;
    roll_out(&sandbox).await;
    let app = sandbox.ready(APP, "hello").await;
    assert_eq!((&app["status"]["replicas"], &app["status"]["url"]), (&json!(7), &json!("http://a.example.com")));
    assert_eq!(only(&sandbox, INGRESS).await["spec"]["rules"][0]["host"], "a.example.com");

    sandbox.kubectl(&["scale", "app", "hello", "--replicas=3"]).await.success();
    sandbox.patch(APP, "hello", json!({"spec": {"http": {"publicHost": null}}})).await;
    sandbox.ready(APP, "hello").await;
    assert_eq!(only(&sandbox, AUTOSCALER).await["spec"]["minReplicas"], 3);
    assert_eq!(only(&sandbox, DEPLOYMENT).await["spec"]["replicas"], 7);
    assert!(sandbox.list(INGRESS).await.is_empty());
}

#[tokio::test]
async fn each_release_of_an_app_waits_for_its_migration_and_a_failed_one_fails_the_claim() {
    let sandbox = Sandbox::shared().await;
    let release = async |image: &str| sandbox.patch(APP, "shop", json!({"spec": {"image": image}})).await;
    apply_example(&sandbox, "app/examples/shop.yaml").await;
    sandbox.reports(APP, "shop", "readyReplicas is 0 of 1").await;
    assert_eq!(sandbox.get(POSTGRESQL_INSTANCE, "shop-db").await["status"]["composition"], "postgresql-in-cluster");
    assert!(sandbox.list(JOB).await.is_empty());
    start_database(&sandbox).await;
    sandbox.reports(APP, "shop", "the Job has not completed yet").await;
    assert!(sandbox.list(DEPLOYMENT).await.is_empty());
    end_migration(&sandbox, "shop:1.0", true).await;
    roll_out(&sandbox).await;
    sandbox.ready(APP, "shop").await;
    let deployment = only(&sandbox, DEPLOYMENT).await;
    let source = &deployment["spec"]["template"]["spec"]["containers"][0]["env"][1]["valueFrom"]["secretKeyRef"];
    assert!(sandbox.secret(source["name"].as_str().unwrap()).await["uri"].starts_with("postgresql://app:"));

    release("shop:2.0").await;
    end_migration(&sandbox, "shop:2.0", false).await;
    let failed = sandbox.reports(APP, "shop", "the Job failed: it reached its backoff limit").await;
    assert_eq!(condition(&failed, "Stalled")["status"], "True");
    assert_eq!(image_of(&only(&sandbox, DEPLOYMENT).await), "shop:1.0");

    release("shop:2.1").await;
    end_migration(&sandbox, "shop:2.1", true).await;
    sandbox.until(DEPLOYMENT, name_of(&deployment), "is updated", |it| image_of(it) == "shop:2.1").await;
    roll_out(&sandbox).await;
    sandbox.ready(APP, "shop").await;
    assert_eq!(image_of(&only(&sandbox, JOB).await), "shop:2.1");

    sandbox.patch(APP, "shop", json!({"spec": {"database": null, "migration": null}})).await;
    sandbox.reports(APP, "shop", "DeletionHeld").await;
    assert!(is_ready(&sandbox.get(POSTGRESQL_INSTANCE, "shop-db").await));
}

#[tokio::test]
async fn an_app_restarts_its_pods_when_its_login_changes_and_at_no_other_time() {
    let sandbox = Sandbox::shared().await;
    let store = Store::App("shared");
    let pod = async || only(&sandbox, DEPLOYMENT).await["spec"]["template"].take();
    let test = async {
        sandbox.apply_value(store.claim("shop", "us-east-1")).await;
        store.open(&sandbox, "shop").await;
        let (database, mut before) = (sandbox.child_of(APP, "shop", "database").await, pod().await);
        assert_eq!(only(&sandbox, DEPLOYMENT).await["metadata"]["generation"], 1);
        for request in ["1", "2"] {
            let rotation = json!({"spec": {"parameters": {"rotation": {"request": request}}}});
            sandbox.patch(POSTGRESQL_INSTANCE, name_of(&database), rotation).await;
            before = sandbox.eventually("the pods restart", pod, |pod| *pod != before).await;
            assert!(!before.to_string().contains(&store.open(&sandbox, "shop").await.secret["password"]));
        }
        let secret = database["spec"]["writeConnectionSecretToRef"]["name"].as_str().unwrap();
        sandbox.patch(SECRET, secret, json!({"metadata": {"labels": {"a": "b"}}})).await;
        sandbox.patch(APP, "shop", json!({"spec": {"database": {"size": "medium"}}})).await;
        sandbox.ready(APP, "shop").await;
        assert_eq!(pod().await, before);
    };
    sandbox.with_stand_ins(test).await;
}

#[tokio::test]
async fn a_tenant_gets_a_closed_namespace_that_only_its_groups_may_use() {
    let sandbox = Sandbox::shared().await;
    let name = format!("{}-team", sandbox.namespace);
    sandbox.apply(&include_str!("../../compositions/tenant/examples/payments.yaml").replace("payments", &name)).await;
    assert_eq!(sandbox.ready(TENANT, &name).await["status"]["namespace"], name);

    let inside = sandbox.within(&name).await;
    assert_eq!(inside.get(("v1", "ResourceQuota"), "tenant").await["spec"]["hard"]["pods"], "200");
    assert_eq!(inside.get(("v1", "LimitRange"), "tenant").await["spec"]["limits"][0]["defaultRequest"]["cpu"], "100m");
    let closed = json!({"podSelector": {}, "policyTypes": ["Ingress", "Egress"]});
    assert_eq!(inside.get(NETWORK_POLICY, "default-deny").await["spec"], closed);
    let may = async |place: &Sandbox, kind: &str| {
        place.kubectl(&["auth", "can-i", "create", kind, "--as=ann", "--as-group", &name]).await.stdout.trim() == "yes"
    };
    for kind in ["deployments", "apps.platform.example.com"] {
        sandbox.eventually(&format!("developers may create {kind}"), async || may(&inside, kind).await, |it| *it).await;
    }
    assert!(!may(&inside, "rolebindings").await && !may(&sandbox, "deployments").await);

    // A namespace that exists already is never taken.
    sandbox.apply("{apiVersion: platform.example.com/v1, kind: Tenant, metadata: {name: $NAMESPACE}}").await;
    sandbox.reports(TENANT, &sandbox.namespace, "does not belong to this claim").await;
    for tenant in [&name, &sandbox.namespace] {
        sandbox.patch(TENANT, tenant, json!({"spec": {"retainFor": "0s"}})).await;
        sandbox.delete(TENANT, tenant).await;
    }
    sandbox.gone(TENANT, &sandbox.namespace).await;
    sandbox.gone(TENANT, &name).await;
    assert!(sandbox.get(NAMESPACE, &name).await.is_null());
    assert_eq!(sandbox.get(NAMESPACE, &sandbox.namespace).await["status"]["phase"], "Active");
}
