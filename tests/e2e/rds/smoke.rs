//! The smoke test that teams point at their own account.

use super::account::*;
use crate::support::{Scope, repository, run};

#[tokio::test]
async fn the_smoke_test_makes_changes_and_removes_one_of_each_kind() {
    let account = Account::shared().await;
    let network = account.aws.network().await.unwrap();
    let smoke = async |consent: &str| {
        let mut command = account.command(repository().join("tests/smoke/aws.sh").to_str().unwrap());
        command.args([consent, "us-east-1", &network.vpc_id]).args(&network.subnet_ids[..2]);
        command.env("CORBEL_SMOKE_TIMEOUT", "3m");
        run(command).await
    };
    assert_eq!(smoke("--help").await.code, Some(2));
    let output = smoke("--yes").await.success();
    assert!(output.ends_with("PASSED\n"), "{output}");
    for crd in corbel_provider_aws::kinds().crds().iter().skip(2) {
        let kind = format!("{}.aws.corbel.dev/", crd.spec.names.kind.to_lowercase());
        assert!(output.lines().any(|line| line.starts_with(&kind) && line.ends_with("patched")), "{kind} {output}");
    }
    let writes = account.aws.writes(Scope::id("corbel-smoke-*")).await.unwrap();
    let count = |verb: &str| {
        let is_counted = |action: &str| action.starts_with(verb) && !action.contains("SecurityGroup");
        writes.iter().filter(|call| call.error.is_none() && is_counted(&call.action)).count()
    };
    assert_eq!((count("Create"), count("Delete")), (9, 9));
}
