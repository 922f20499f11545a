#!/usr/bin/env bash
# Process 1 of the node, inside new network, mount, pid, UTS and cgroup namespaces. Its argument is a folder for state.
set -euo pipefail
[ $$ = 1 ] || { echo "this changes the machine, unless harness/node.py starts it" >&2; exit 2; }
settings=$(dirname "$(realpath "$0")")
cd "$1"
export KUBECONFIG=$PWD/kubeconfig

isolate() {
  hostname node
  mount --make-rshared /
  for shared in kernel vm; do mount -o bind,ro "/proc/sys/$shared" "/proc/sys/$shared"; done
  for private in /run /var/log /var/lib/cni /var/lib/kubelet; do
    mkdir -p $private
    mount -t tmpfs none $private
  done
  # The kubelet insists on these values, so it gets files in place of the machine's settings.
  for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
  # Mounted again, the hierarchies start at this process's own cgroup.
  hierarchies=$(awk '$3 == "cgroup" {print $2}' /proc/mounts)
  if [ -z "$hierarchies" ]; then
    echo "the node needs cgroup v1; on this machine, give the suite a cluster such as kind" >&2
    exit 1
  fi
  mount -t tmpfs none /sys/fs/cgroup
  for path in $hierarchies; do
    mkdir "$path"
    controllers=${path##*/}
    mount -t cgroup -o "${controllers/systemd/none,name=systemd}" none "$path"
    # On a busy machine, all containers together would otherwise get the share of one process.
    if [ -f "$path/cpu.shares" ]; then
      mkdir -p "$path/k8s.io"
      echo 10240 >"$path/k8s.io/cpu.shares"
    fi
  done
}

connect() {
  sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv6.conf.default.accept_dad=0 \
    net.bridge.bridge-nf-call-iptables=1 net.bridge.bridge-nf-call-ip6tables=1
  ip link set lo up
  # A bridge without an address of its own takes that of a pod, and changes it when the pod goes.
  ip link add cni0 address 02:00:00:00:00:01 up type bridge
  ip address add 10.244.0.1/22 dev cni0
  ip address add fd00:244::1/64 dev cni0 nodad
  ip route add 10.96.0.0/24 dev cni0
  ip route add fd00:96::/112 dev cni0
}

certify() {
  new=(openssl req -x509 -newkey rsa:2048 -nodes -days 2)
  "${new[@]}" -subj /CN=authority -keyout ca.key -out ca.crt
  new+=(-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE)
  "${new[@]}" -subj /CN=api -keyout api.key -out api.crt \
    -addext subjectAltName=IP:10.244.0.1,IP:10.96.0.1,DNS:kubernetes.default.svc
  "${new[@]}" -subj /CN=admin/O=system:masters -keyout admin.key -out admin.crt
  kubectl config set-cluster node --server=https://10.244.0.1:6443 --certificate-authority=ca.crt
  kubectl config set-credentials admin --client-certificate=admin.crt --client-key=admin.key
  kubectl config set-context node --cluster=node --user=admin
  kubectl config use-context node
}

start() { "$@" >"$(basename "$1").log" 2>&1 & }

isolate
connect
certify
cp -R "$settings/cni" /run/cni-settings
install -D ca.crt /run/registries/10.244.0.1:5000/ca.crt
cp -R "$settings/seccomp" /var/lib/kubelet/
start containerd --config "$settings/containerd.toml" --root "$PWD/containerd"
start etcd --data-dir=/run/etcd --listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=10.244.0.1 --advertise-address=10.244.0.1 \
  --tls-cert-file=api.crt --tls-private-key-file=api.key --client-ca-file=ca.crt --authorization-mode=RBAC \
  --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key --kubelet-preferred-address-types=InternalIP \
  --service-account-key-file=api.key --service-account-signing-key-file=api.key \
  --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range=10.96.0.0/24,fd00:96::/112
until kubectl get --raw /readyz >/dev/null 2>&1; do sleep 1; done
start kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --root-ca-file=ca.crt \
  --kube-api-qps=200 --kube-api-burst=400
start kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
start kube-proxy --kubeconfig=kubeconfig --proxy-mode=nftables --cluster-cidr=10.244.0.0/22,fd00:244::/64 \
  --oom-score-adj=0 --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 \
  --conntrack-tcp-timeout-close-wait=0
start kubelet --kubeconfig=kubeconfig --config="$settings/kubelet.yaml" --client-ca-file=ca.crt \
  --node-ip=10.244.0.1,fd00:244::1
until kubectl get node node >/dev/null 2>&1; do sleep 1; done
kubectl apply --server-side --filename "$settings/addons.yaml"
start "$PYTHON" -m harness.provisioner "$PWD/volumes"
if [ -n "${KUBE_ROUTER:-}" ]; then
  start "$KUBE_ROUTER" --kubeconfig=kubeconfig --hostname-override=node --run-firewall --run-router=false \
    --run-service-proxy=false --enable-cni=false --enable-ipv6 --health-port=0 \
    --service-cluster-ip-range=10.96.0.0/24 --service-cluster-ip-range=fd00:96::/112
fi
touch started
wait
