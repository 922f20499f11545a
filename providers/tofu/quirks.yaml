# What providers' schemas do not say. src/quirks.rs describes the fields.
providers: [aws]
# A create that the SDK repeats after a lost reply makes a second resource, and reports one.
settings: {maxRetries: 1}
marksIn: tags
marksShownIn: tags_all
hasReadableMarks: true
takesRegionInImportIds: true
readsAfterCreate: true
variables:
  account: [aws_caller_identity, account_id]
  partition: [aws_partition, partition]
  region: [aws_region, id]
volatile:
- available_ip_address_count
- item_count
- latest_restorable_time
- size_in_bytes
types:
  aws_cloudwatch_dashboard: {importId: "{dashboard_name}"}
  aws_cloudwatch_event_rule: {importId: "{event_bus_name=default}/{name}"}
  aws_cloudwatch_log_group: {importId: "{name}"}
  aws_cloudwatch_metric_alarm: {importId: "{alarm_name}"}
  aws_db_instance: {importId: "{identifier}", hasOtherId: true}
  aws_db_parameter_group: {importId: "{name}"}
  aws_db_subnet_group: {importId: "{name}"}
  aws_dynamodb_table: {importId: "{name}"}
  aws_ecr_repository: {importId: "{name}"}
  aws_eks_cluster: {importId: "{name}"}
  aws_elasticache_cluster: {importId: "{cluster_id}"}
  aws_elasticache_parameter_group: {importId: "{name}"}
  aws_elasticache_replication_group: {importId: "{replication_group_id}"}
  aws_elasticache_serverless_cache: {importId: "{name}"}
  aws_elasticache_subnet_group: {importId: "{name}"}
  aws_iam_group_policy: {importId: "{group}:{name}"}
  aws_iam_instance_profile: {importId: "{name}"}
  aws_iam_policy: {importId: "arn:{partition}:iam::{account}:policy{path=/}{name}"}
  aws_iam_role: {importId: "{name}"}
  aws_iam_role_policy: {importId: "{role}:{name}"}
  aws_iam_role_policy_attachment: {importId: "{role}/{policy_arn}"}
  aws_iam_user: {importId: "{name}"}
  aws_iam_user_policy: {importId: "{user}:{name}"}
  aws_kms_alias: {importId: "{name}"}
  aws_lambda_function: {importId: "{function_name}"}
  aws_rds_cluster: {importId: "{cluster_identifier}"}
  aws_s3_bucket: {importId: "{bucket}"}
  aws_sns_topic: {importId: "arn:{partition}:sns:{region}:{account}:{name}"}
  aws_ssm_parameter: {importId: "{name}"}

  aws_vpc:
    query: {dataSource: aws_vpcs, with: &tagged {tags: {$KEY: $OWNER}}, ids: ids, isConclusive: true}
  aws_subnet:
    query: {dataSource: aws_subnets, with: *tagged, ids: ids, isConclusive: true}
  aws_security_group:
    query: {dataSource: aws_security_groups, with: *tagged, ids: ids, isConclusive: true}
  aws_vpc_security_group_egress_rule: &rule
    query: {dataSource: aws_vpc_security_group_rules, with: *tagged, ids: ids, isConclusive: true}
  aws_vpc_security_group_ingress_rule: *rule
  aws_secretsmanager_secret:
    query:
      dataSource: aws_secretsmanager_secrets
      with: {filter: [{name: tag-value, values: [$OWNER]}]}
      ids: arns
  # The tagging API's index lags.
  aws_kms_key:
    query:
      dataSource: aws_resourcegroupstaggingapi_resources
      with: {resourceTypeFilters: [kms], tagFilter: [{key: $KEY, values: [$OWNER]}]}
      ids: resource_tag_mapping_list
      arn: resource_arn
  # A zone gets its tags in a second call.
  aws_route53_zone:
    query: {dataSource: aws_route53_zones, ids: ids}
---
providers: [google, google-beta]
marksIn: labels
marksShownIn: effective_labels
types:
  google_pubsub_subscription: {importId: "{name}"}
  google_pubsub_topic: {importId: "{name}"}
  google_storage_bucket: {importId: "{name}"}
---
providers: [azurerm]
marksIn: tags
---
providers: [random]
types:
  random_bytes: &madeUp {isNeverImported: true}
  random_password: *madeUp
