#!/usr/bin/env bash
# Makes, changes and removes one resource of each AWS kind, through the Corbel of kubectl's current cluster.
# On real AWS that takes about an hour, and is billed.
set -euo pipefail

usage="usage: $0 --yes REGION VPC SUBNET SUBNET [CLUSTER-PROVIDER-CONFIG]"
if [ $# -lt 5 ] || [ $# -gt 6 ] || [ "$1" != --yes ]; then
  echo "$usage" >&2
  exit 2
fi
region=$2 vpc=$3 subnets="$4, $5" config=${6:-default} timeout=${CORBEL_SMOKE_TIMEOUT:-60m}
for word in "${@:2}"; do
  [[ $word =~ ^[a-z0-9][a-z0-9.-]*$ ]] || { echo "'$word' is no name; $usage" >&2; exit 2; }
done
name=corbel-smoke-$(od -An -N4 -tx4 /dev/urandom | tr -d ' ')

k() { kubectl --namespace "$name" "$@"; }

# apply KIND SUFFIX FIELDS
apply() {
  k apply -f - <<END
apiVersion: aws.corbel.dev/v1alpha1
kind: $1
metadata: {name: $2, annotations: {crossplane.io/external-name: $name-$2}}
spec:
  providerConfigRef: {name: $config}
  writeConnectionSecretToRef: {name: $2}
  forProvider: {region: $region, $3}
END
}

remove() {
  local verdict=$?
  if [ "$verdict" != 0 ]; then
    k get managed -o 'custom-columns=NAME:.metadata.name,WHY:.status.conditions[0].message' >&2 || true
  fi
  echo "==> removing everything"
  if ! kubectl delete namespace "$name" --timeout "$timeout"; then
    echo "FAILED: resources may be left, and billed; see kubectl get managed --namespace $name" >&2
    exit 1
  fi
  if [ "$verdict" = 0 ]; then echo PASSED; else echo FAILED >&2; fi
}

echo "==> creating, in the namespace $name of $(kubectl config current-context)"
kubectl create namespace "$name"
trap remove EXIT
apply SecurityGroup firewall "vpcId: $vpc, ingress: [{protocol: tcp, port: 5432, securityGroupId: self}]"
apply Bucket bucket "versioning: true, lifecycleRules: [{abortUploadsAfterDays: 1}]"
apply Queue queue "deleteContents: true"
apply DBSubnetGroup subnets "subnetIds: [$subnets]"
apply DBParameterGroup settings \
  "family: postgres16, parameters: {shared_preload_libraries: 'auto_explain, pg_stat_statements'}"
apply DBClusterParameterGroup cluster-settings "family: aurora-postgresql16, parameters: {log_connections: '1'}"
k wait managed --all --for condition=Ready --timeout "$timeout"

firewall=$(k get securitygroups.aws.corbel.dev firewall -o 'jsonpath={.status.atProvider.id}')
database="engineVersion: '16', dbSubnetGroupName: $name-subnets, vpcSecurityGroupIds: [$firewall],
    skipFinalSnapshot: true, deleteAutomatedBackups: true"
apply DBInstance instance "$database, engine: postgres, instanceClass: db.t4g.micro, dbParameterGroupName: $name-settings"
apply DBSnapshot snapshot "dbInstanceIdentifier: $name-instance"
apply DBCluster cluster "$database, engine: aurora-postgresql, dbClusterParameterGroupName: $name-cluster-settings"
apply DBInstance writer "engine: aurora-postgresql, instanceClass: db.t4g.medium, dbClusterIdentifier: $name-cluster"
k wait managed --all --for condition=Ready --timeout "$timeout"

echo "==> checking the Secrets"
for entry in instance/uri cluster/uri bucket/arn queue/url; do
  k get secret "${entry%/*}" -o "jsonpath={.data.${entry#*/}}" | grep . >/dev/null || { echo "no $entry" >&2; exit 1; }
done

echo "==> changing a tag of each"
for object in $(k get managed -o name); do
  k patch "$object" --type merge -p '{"spec": {"forProvider": {"tags": {"smoke": "changed"}}}}'
done
k wait managed --all --for 'jsonpath={.status.atProvider.managedTags[0]}=smoke' --timeout "$timeout"
k wait managed --all --for condition=Ready --timeout "$timeout"
