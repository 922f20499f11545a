//! The layer in front of moto. Other tests prove little unless it refuses and delays as AWS does.

use aws_sdk_rds::config::{BehaviorVersion, Credentials, Region, retry::RetryConfig};
use aws_sdk_rds::error::ProvideErrorMetadata;
use serde_json::{Value, json};

use crate::support::{Aws, ENVIRONMENT_CONFIG, Fault, Sandbox, Scope};

const PASSWORD: &str = "first-password";
const COMBINATION: &str = "InvalidParameterCombination";
const VALUE: &str = "InvalidParameterValue";

/// Calls are written `Action Name=value …`, where `@` stands for a prefix of this test's own.
struct Console {
    sandbox: Sandbox,
    aws: Aws,
}

impl Console {
    async fn new() -> Self {
        let sandbox = Sandbox::shared().await;
        Self { aws: sandbox.aws(), sandbox }
    }

    fn id(&self, text: &str) -> String {
        text.replace('@', &format!("{}-", self.sandbox.namespace))
    }

    async fn try_call(&self, line: &str) -> anyhow::Result<Value> {
        let line = self.id(line);
        let mut words = line.split_whitespace();
        let action = words.next().unwrap();
        self.aws.rds(action, &words.map(|word| word.split_once('=').unwrap()).collect::<Vec<_>>()).await
    }

    async fn call(&self, line: &str) -> Value {
        self.try_call(line).await.unwrap_or_else(|error| panic!("{line}: {error}"))
    }

    async fn refuses(&self, line: &str, code: &str) {
        let error = self.try_call(line).await.expect_err(line).to_string();
        assert!(error.starts_with(&format!("{code}:")), "{line}: {error}");
    }

    async fn instance(&self, id: &str, status: &str) -> Value {
        let read = async || self.aws.instance(&self.id(id)).await.unwrap();
        self.sandbox
            .eventually(&format!("{id} is {status}"), read, |found| {
                found["DBInstanceStatus"].as_str().unwrap_or("gone") == status
            })
            .await
    }

    async fn cluster(&self, id: &str, status: &str) -> Value {
        let read = async || self.aws.cluster(&self.id(id)).await.unwrap();
        self.sandbox
            .eventually(&format!("{id} is {status}"), read, |found| {
                found["Status"].as_str().unwrap_or("gone") == status
            })
            .await
    }

    /// Runs SQL on an available instance as its master user, over verified TLS.
    async fn sql(&self, id: &str, password: &str, sql: &str) -> Result<String, String> {
        let endpoint = &self.instance(id, "available").await["Endpoint"];
        let [host, port] = ["Address", "Port"].map(|field| endpoint[field].as_str().unwrap());
        let ran = self
            .sandbox
            .psql(&format!("postgresql://master:{password}@{host}:{port}/app?sslmode=verify-full"), sql)
            .await;
        if ran.code == Some(0) { Ok(ran.stdout.trim().to_owned()) } else { Err(ran.stderr) }
    }

    async fn subnet_group(&self, name: &str) {
        let subnets = self.aws.network().await.unwrap().subnet_ids;
        let create = format!(
            "CreateDBSubnetGroup DBSubnetGroupName={name} DBSubnetGroupDescription=test SubnetIds.SubnetIdentifier.1={}",
            subnets[0]
        );
        self.refuses(&create, "DBSubnetGroupDoesNotCoverEnoughAZs").await;
        self.refuses(&format!("{create} SubnetIds.SubnetIdentifier.2=subnet-1"), "InvalidSubnet").await;
        let create = format!("{create} SubnetIds.SubnetIdentifier.2={}", subnets[1]);
        self.call(&create).await;
        self.refuses(&create, "DBSubnetGroupAlreadyExists").await;
    }
}

/// Later settings win.
fn create(id: &str, settings: &str) -> String {
    format!(
        "CreateDBInstance DBInstanceIdentifier={id} Engine=postgres EngineVersion=16 DBInstanceClass=db.t4g.micro \
         AllocatedStorage=20 MasterUsername=master MasterUserPassword={PASSWORD} DBName=app {settings}"
    )
}

#[tokio::test]
async fn bad_creates_are_refused() {
    let console = Console::new().await;
    for (settings, code) in [
        ("MasterUserPassword=x", VALUE),
        ("MasterUserPassword=with/a/slash", VALUE),
        ("ManageMasterUserPassword=true", COMBINATION),
        ("MasterUsername=rdsadmin", VALUE),
        ("DBInstanceClass=db.huge", COMBINATION),
        ("EngineVersion=9.3", COMBINATION),
        ("AllocatedStorage=1", COMBINATION),
        ("StorageType=gp3 Iops=3000", COMBINATION),
        ("MaxAllocatedStorage=21", COMBINATION),
        ("BackupRetentionPeriod=99", VALUE),
        ("MultiAZ=true AvailabilityZone=us-east-1a", COMBINATION),
        ("VpcSecurityGroupIds.VpcSecurityGroupId.1=sg-1", VALUE),
        ("StorageEncrypted=true KmsKeyId=nonsense", "KMSKeyNotAccessibleFault"),
        ("DBSubnetGroupName=missing", "DBSubnetGroupNotFoundFault"),
        ("DBParameterGroupName=missing", "DBParameterGroupNotFound"),
        ("Tags.Tag.1.Key=aws:a Tags.Tag.1.Value=b", VALUE),
        ("Tags.Tag.1.Key=a Tags.Tag.1.Value=b,c", VALUE),
    ] {
        console.refuses(&create("@db", settings), code).await;
    }
    console.refuses("DescribeDBInstances DBInstanceIdentifier=@db", "DBInstanceNotFound").await;
    console.refuses("DescribeDBInstances MaxRecords=101", VALUE).await;
    console
        .refuses("ListTagsForResource ResourceName=arn:aws:rds:us-east-1:123456789012:db:@db", "DBInstanceNotFound")
        .await;
}

#[tokio::test]
async fn an_instance_is_busy_queues_changes_and_normalises_them() {
    let console = Console::new().await;
    let (aws, id) = (&console.aws, console.id("@db"));
    let modify = |settings: &str| format!("ModifyDBInstance DBInstanceIdentifier=@db {settings}");
    console.subnet_group("@net").await;
    aws.pause(&id).await.unwrap();
    let create = create(
        "@db",
        "Engine=mysql EngineVersion=8.0 AllocatedStorage=200 DBSubnetGroupName=@net StorageEncrypted=true KmsKeyId=alias/mine",
    );
    let created = &console.call(&create).await["DBInstance"];
    assert_eq!(
        json!([created["DBInstanceStatus"], created["Endpoint"], created["EngineVersion"], created["Iops"]]),
        json!(["creating", null, "8.0.41", "3000"])
    );
    assert!(created["KmsKeyId"].as_str().unwrap().contains(":key/"));
    console.refuses(&create, "DBInstanceAlreadyExists").await;
    console.refuses(&modify("MultiAZ=true"), "InvalidDBInstanceState").await;
    console
        .refuses("DeleteDBInstance DBInstanceIdentifier=@db FinalDBSnapshotIdentifier=@final", "InvalidDBInstanceState")
        .await;
    aws.release(&id).await.unwrap();
    console.instance("@db", "available").await;

    for settings in ["", "AllocatedStorage=100", "AllocatedStorage=210", "EngineVersion=8.0.30", "EngineVersion=8.4"] {
        console.refuses(&modify(settings), COMBINATION).await;
    }
    console.refuses(&modify("DBSubnetGroupName=@net"), "InvalidVPCNetworkStateFault").await;
    console.refuses("DeleteDBSubnetGroup DBSubnetGroupName=@net", "InvalidDBSubnetGroupStateFault").await;
    console
        .call(&modify(
            "DBInstanceClass=db.m7g.large AllocatedStorage=2000 DBPortNumber=3307 EnablePerformanceInsights=true",
        ))
        .await;
    let queued = console.instance("@db", "available").await;
    assert_eq!(queued["PendingModifiedValues"], json!({"DBInstanceClass": "db.m7g.large", "AllocatedStorage": "2000"}));
    assert_eq!(
        json!([queued["DBInstanceClass"], queued["Endpoint"]["Port"], queued["PerformanceInsightsEnabled"]]),
        json!(["db.t4g.micro", "3307", "true"])
    );
    aws.run_maintenance(&id).await.unwrap();
    let grown = console.instance("@db", "available").await;
    assert_eq!(
        json!([grown["DBInstanceClass"], grown["Iops"], grown["PendingModifiedValues"]]),
        json!(["db.m7g.large", "12000", null])
    );

    aws.autoscale(&id, 2500).await.unwrap();
    aws.upgrade_minor(&id, "8.0.42").await.unwrap();
    aws.hold(&id, "storage-full").await.unwrap();
    let moved = console.instance("@db", "storage-full").await;
    assert_eq!(json!([moved["AllocatedStorage"], moved["EngineVersion"]]), json!(["2500", "8.0.42"]));
    aws.release(&id).await.unwrap();

    for arguments in ["", "SkipFinalSnapshot=true FinalDBSnapshotIdentifier=@final"] {
        console.refuses(&format!("DeleteDBInstance DBInstanceIdentifier=@db {arguments}"), COMBINATION).await;
    }
    let deleted = console.call("DeleteDBInstance DBInstanceIdentifier=@db SkipFinalSnapshot=true").await;
    assert_eq!(deleted["DBInstance"]["DBInstanceStatus"], "deleting");
    console.instance("@db", "gone").await;
    console.call("DeleteDBSubnetGroup DBSubnetGroupName=@net").await;
}

#[tokio::test]
async fn real_data_follows_replicas_snapshots_and_restores() {
    let console = Console::new().await;
    let rows = async |id: &str, password: &str| console.sql(id, password, "SELECT sum(n) FROM numbers").await;
    console.call(&create("@db", "Tags.Tag.1.Key=owner Tags.Tag.1.Value=me")).await;
    let is_superuser = console.sql("@db", PASSWORD, "CREATE TABLE numbers AS SELECT 1 AS n; SHOW is_superuser").await;
    assert_eq!(is_superuser.unwrap(), "off");

    console.call("CreateDBInstanceReadReplica DBInstanceIdentifier=@replica SourceDBInstanceIdentifier=@db").await;
    console
        .refuses(
            "CreateDBInstanceReadReplica DBInstanceIdentifier=@db SourceDBInstanceIdentifier=@db",
            "DBInstanceAlreadyExists",
        )
        .await;
    assert!(console.sql("@replica", PASSWORD, "DELETE FROM numbers").await.unwrap_err().contains("read-only"));
    console.sql("@db", PASSWORD, "INSERT INTO numbers VALUES (2)").await.unwrap();
    let replicated = async || rows("@replica", PASSWORD).await.unwrap();
    console.sandbox.eventually("the replica has the row", replicated, |sum| sum == "3").await;

    console.call("RestoreDBInstanceToPointInTime SourceDBInstanceIdentifier=@db TargetDBInstanceIdentifier=@past UseLatestRestorableTime=true").await;
    assert_eq!(rows("@past", PASSWORD).await.unwrap(), "3");
    console.call("ModifyDBInstance DBInstanceIdentifier=@db MasterUserPassword=second-password").await;
    console.aws.move_endpoint(&console.id("@db")).await.unwrap();
    assert!(rows("@db", PASSWORD).await.unwrap_err().contains("password authentication failed"));

    console.call("DeleteDBInstance DBInstanceIdentifier=@db FinalDBSnapshotIdentifier=@final").await;
    console.instance("@db", "gone").await;
    assert_eq!(console.instance("@replica", "available").await["ReadReplicaSourceDBInstanceIdentifier"], Value::Null);
    console.call("RestoreDBInstanceFromDBSnapshot DBInstanceIdentifier=@new DBSnapshotIdentifier=@final").await;
    assert_eq!(rows("@new", "second-password").await.unwrap(), "3");
    assert_eq!(console.instance("@new", "available").await["TagList"], json!([{"Key": "owner", "Value": "me"}]));
    console.aws.vanish(&console.id("@*")).await.unwrap();
}

#[tokio::test]
async fn an_aurora_cluster_has_a_managed_password_and_outlives_no_member() {
    let console = Console::new().await;
    let create = "CreateDBCluster DBClusterIdentifier=@c Engine=aurora-postgresql EngineVersion=16 MasterUsername=master \
                  ManageMasterUserPassword=true DatabaseName=app";
    let member = |id: &str, cluster: &str| {
        format!(
            "CreateDBInstance DBInstanceIdentifier={id} DBClusterIdentifier={cluster} Engine=aurora-postgresql DBInstanceClass=db.r7g.large"
        )
    };
    let secret = console.call(create).await["DBCluster"]["MasterUserSecret"]["SecretArn"].clone();
    let password = async || {
        let stored = console.aws.secrets_manager("GetSecretValue", json!({"SecretId": secret})).await.unwrap();
        serde_json::from_str::<Value>(stored["SecretString"].as_str().unwrap()).unwrap()["password"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    console.refuses(create, "DBClusterAlreadyExistsFault").await;
    console.refuses(&format!("{} BackupRetentionPeriod=7", member("@m", "@c")), COMBINATION).await;
    console.call(&member("@m", "@c")).await;
    let first = password().await;
    console.sql("@m", &first, "CREATE TABLE kept AS SELECT 7").await.unwrap();
    console.call("ModifyDBCluster DBClusterIdentifier=@c RotateMasterUserPassword=true ApplyImmediately=true").await;
    console.cluster("@c", "available").await;
    let second = password().await;
    assert_ne!(first, second);

    let delete = "DeleteDBCluster DBClusterIdentifier=@c FinalDBSnapshotIdentifier=@final";
    console.refuses(delete, "InvalidDBClusterStateFault").await;
    console.refuses("DeleteDBInstance DBInstanceIdentifier=@m FinalDBSnapshotIdentifier=@final", COMBINATION).await;
    console.call(&format!("{delete} DeleteDBInstances=true")).await;
    console.cluster("@c", "gone").await;
    console
        .call("RestoreDBClusterFromSnapshot DBClusterIdentifier=@c SnapshotIdentifier=@final Engine=aurora-postgresql")
        .await;
    console.call(&member("@m", "@c")).await;
    assert_eq!(console.sql("@m", &second, "TABLE kept").await.unwrap(), "7");
    console.aws.vanish(&console.id("@*")).await.unwrap();
}

#[tokio::test]
async fn a_cluster_is_upgraded_with_its_group_and_restored_to_a_time() {
    let console = Console::new().await;
    for (name, family) in [("@old", "aurora-mysql5.7"), ("@new", "aurora-mysql8.0")] {
        let names = format!("DBClusterParameterGroupName={name} DBParameterGroupFamily={family}");
        console.call(&format!("CreateDBClusterParameterGroup {names} Description=test")).await;
    }
    console.subnet_group("@net").await;
    let settings =
        "DBClusterParameterGroupName=@old DBSubnetGroupName=@net AvailabilityZones.AvailabilityZone.1=us-east-1c";
    let login = format!("MasterUsername=master MasterUserPassword={PASSWORD}");
    console
        .call(&format!(
            "CreateDBCluster DBClusterIdentifier=@c Engine=aurora-mysql EngineVersion=5.7 {login} {settings}"
        ))
        .await;
    console.call("CreateDBInstance DBInstanceIdentifier=@m DBClusterIdentifier=@c Engine=aurora-mysql DBInstanceClass=db.t3.medium").await;
    assert_eq!(
        console.cluster("@c", "available").await["AvailabilityZones"],
        json!(["us-east-1c", "us-east-1a", "us-east-1b"])
    );

    let upgrade =
        "ModifyDBCluster DBClusterIdentifier=@c EngineVersion=8.0 AllowMajorVersionUpgrade=true ApplyImmediately=true";
    console.refuses(upgrade, COMBINATION).await;
    let logs = "CloudwatchLogsExportConfiguration.EnableLogTypes.member.1=audit";
    console.call(&format!("{upgrade} DBClusterParameterGroupName=@new DeletionProtection=true {logs}")).await;
    let upgraded = console.cluster("@c", "available").await;
    assert_eq!(upgraded["EnabledCloudwatchLogsExports"], json!(["audit"]));
    console.call("ModifyDBInstance DBInstanceIdentifier=@m DBInstanceClass=db.r7g.large ApplyImmediately=true").await;
    let member = console.instance("@m", "available").await;
    assert_eq!([&member["EngineVersion"], &member["DBInstanceClass"]], ["8.0.mysql_aurora.3.08.1", "db.r7g.large"]);
    console.call("DeleteDBClusterParameterGroup DBClusterParameterGroupName=@old").await;
    console
        .refuses("DescribeDBClusterParameterGroups DBClusterParameterGroupName=@old", "DBParameterGroupNotFound")
        .await;
    console
        .refuses("DeleteDBClusterParameterGroup DBClusterParameterGroupName=@new", "InvalidDBParameterGroupState")
        .await;

    let restore = "RestoreDBClusterToPointInTime DBClusterIdentifier=@past SourceDBClusterIdentifier=@c RestoreToTime=";
    console.refuses(&format!("{restore}2001-01-01T00:00:00Z"), VALUE).await;
    console.call(&format!("{restore}{}", upgraded["LatestRestorableTime"].as_str().unwrap())).await;
    assert_eq!(console.cluster("@past", "available").await["DBClusterMembers"], Value::Null);
    console.aws.vanish(&console.id("@c")).await.unwrap();
    console.instance("@m", "gone").await;
}

#[tokio::test]
async fn a_password_moves_into_a_secret_and_a_stopped_instance_refuses_work() {
    let console = Console::new().await;
    let modify = |settings: &str| format!("ModifyDBInstance DBInstanceIdentifier=@db {settings}");
    let snapshot = "CreateDBSnapshot DBInstanceIdentifier=@db DBSnapshotIdentifier=@snap";
    console.call(&create("@db", "Port=15432")).await;
    let instance = console.instance("@db", "available").await;
    assert_eq!(instance["Endpoint"]["Port"], "15432");
    console.call(&modify("ManageMasterUserPassword=true")).await;
    assert!(console.sql("@db", PASSWORD, "SELECT").await.is_err());
    console.refuses(&modify("ManageMasterUserPassword=false"), VALUE).await;
    console.call(&modify("ManageMasterUserPassword=false MasterUserPassword=second-password")).await;
    console.sql("@db", "second-password", "SELECT").await.unwrap();

    let taken = &console.call(snapshot).await["DBSnapshot"];
    assert_eq!([&taken["Status"], &taken["DbiResourceId"]], [&json!("creating"), &instance["DbiResourceId"]]);
    console.instance("@db", "available").await;
    console
        .refuses("DeleteDBInstance DBInstanceIdentifier=@db FinalDBSnapshotIdentifier=@snap", "DBSnapshotAlreadyExists")
        .await;
    console.call("DeleteDBSnapshot DBSnapshotIdentifier=@snap").await;
    console.call("StopDBInstance DBInstanceIdentifier=@db").await;
    console.instance("@db", "stopped").await;
    for call in [snapshot, &modify("MultiAZ=true")] {
        console.refuses(call, "InvalidDBInstanceState").await;
    }
    console.aws.vanish(&console.id("@db")).await.unwrap();
}

#[tokio::test]
async fn parameters_are_checked_paged_and_reset() {
    let console = Console::new().await;
    let write = |action: &str, name: &str, method: &str| {
        format!(
            "{action}DBParameterGroup DBParameterGroupName=@pg Parameters.Parameter.1.ParameterName={name} Parameters.Parameter.1.ParameterValue=77 Parameters.Parameter.1.ApplyMethod={method}"
        )
    };
    let set_by_user =
        async || console.call("DescribeDBParameters DBParameterGroupName=@pg Source=user").await["Parameters"].take();
    console.refuses("DescribeDBParameterGroups DBParameterGroupName=@pg", "DBParameterGroupNotFound").await;
    console
        .call("CreateDBParameterGroup DBParameterGroupName=@pg DBParameterGroupFamily=postgres16 Description=test")
        .await;
    console.refuses(&create("@db", "EngineVersion=17 DBParameterGroupName=@pg"), COMBINATION).await;
    console.call(&create("@db", "DBParameterGroupName=@pg")).await;
    console.refuses("DeleteDBParameterGroup DBParameterGroupName=@pg", "InvalidDBParameterGroupState").await;
    console.refuses(&write("Modify", "no_such_name", "immediate"), VALUE).await;
    console.refuses(&write("Modify", "max_connections", "immediate"), COMBINATION).await;
    console.call(&write("Modify", "max_connections", "pending-reboot")).await;
    console.call(&write("Modify", "work_mem", "immediate")).await;
    assert_eq!(
        console.instance("@db", "available").await["DBParameterGroups"][0]["ParameterApplyStatus"],
        "pending-reboot"
    );
    assert!(console.call("DescribeDBParameters DBParameterGroupName=@pg").await["Marker"].is_string());

    console.call(&(write("Reset", "max_connections", "pending-reboot") + " ResetAllParameters=false")).await;
    assert_eq!(set_by_user().await[0]["ParameterName"], "work_mem");
    console.call("ResetDBParameterGroup DBParameterGroupName=@pg").await;
    assert_eq!(set_by_user().await, Value::Null);
    console.call("RebootDBInstance DBInstanceIdentifier=@db").await;
    assert_eq!(console.instance("@db", "available").await["DBParameterGroups"][0]["ParameterApplyStatus"], "in-sync");
    console.aws.vanish(&console.id("@*")).await.unwrap();
}

#[tokio::test]
async fn the_sdk_meets_faults_and_its_calls_are_recorded() {
    let console = Console::new().await;
    let (aws, id, key) = (&console.aws, console.id("@db"), console.id("@key"));
    let config = aws_sdk_rds::Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(console.sandbox.info.aws_endpoint.as_ref().unwrap())
        .region(Region::new("us-east-1"))
        .credentials_provider(Credentials::new(&key, "secret", None, None, "test"))
        .retry_config(RetryConfig::disabled());
    let rds = aws_sdk_rds::Client::from_conf(config.build());
    let create = rds.create_db_instance().db_instance_identifier(&id).engine("mysql").db_instance_class("db.t4g.micro");
    let create = create.allocated_storage(20).master_username("master").master_user_password(PASSWORD);
    let describe = async || rds.describe_db_instances().db_instance_identifier(&id).send().await;

    aws.stale_reads(&id).await.unwrap();
    for fault in [Fault::Throttle, Fault::error("InstanceQuotaExceeded", "too many"), Fault::LoseReply] {
        aws.inject(Scope::id(&id), "Create*", fault, 1).await.unwrap();
    }
    for code in [Some("Throttling"), Some("InstanceQuotaExceeded"), None, Some("DBInstanceAlreadyExists")] {
        assert_eq!(create.clone().send().await.unwrap_err().code(), code);
    }
    console.instance("@db", "available").await;
    assert!(describe().await.unwrap_err().into_service_error().is_db_instance_not_found_fault());
    aws.release(&id).await.unwrap();
    assert_eq!(describe().await.unwrap().db_instances()[0].endpoint().unwrap().port(), Some(3306));

    let writes = aws.writes(Scope::key(&key)).await.unwrap();
    let errors: Vec<_> = writes.iter().map(|call| call.error.as_deref()).collect();
    assert_eq!(errors, [Some("Throttling"), Some("InstanceQuotaExceeded"), None, Some("DBInstanceAlreadyExists")]);
    assert_eq!([writes[2].param("Engine"), writes[2].param("MasterUserPassword")], ["mysql", "****"]);
    assert_eq!(aws.calls(Scope::id(&id)).await.unwrap().len(), 6);
}

#[tokio::test]
async fn the_environment_names_real_subnets_and_the_servers_authority() {
    let Console { sandbox, aws } = Console::new().await;
    let data = &sandbox.get(ENVIRONMENT_CONFIG, "aws-eu-west-1").await["data"];
    assert_eq!(data["subnetIds"], json!(aws.in_region("eu-west-1").network().await.unwrap().subnet_ids));
    assert_eq!(data["caBundle"], std::fs::read_to_string(sandbox.info.dir.ca_certificate()).unwrap());
}
