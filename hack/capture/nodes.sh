# Real nodes, one for each fault. Their logs are fetched with the dump's commands.

kubetest2 kops --up --cloud-provider=aws --cluster-name=capture.k8s.local --kops-version=1.36.2 --kubernetes-version=1.34.3 \
  --validation-count=1 --create-args="--dns=none --node-count=$(grep -c '^on_node ' "${BASH_SOURCE[0]}")"
eval "$(kops-e2e env)"
mapfile -t nodes < <(kubectl get nodes --selector=node-role.kubernetes.io/node --output=name)

# These run on a node.

# restart UNIT... empties the logs first, as if the node had booted with its fault.
restart() {
  systemctl daemon-reload
  systemctl stop "$@"
  journalctl --rotate
  rm -f /run/log/journal/*/*@* /var/log/kube-proxy.log
  sed -i /registerNode/d /var/lib/kubelet/kubelet.conf
  systemctl start --no-block "$@"
}
add_flag() { sed -i "s#^ExecStart=[^ ]*#& $2#" "/etc/systemd/system/$1.service"; }
static_pod() {
  cat >"/etc/kubernetes/manifests/$1.yaml" <<END
apiVersion: v1
kind: Pod
metadata: {name: $1, namespace: kube-system}
spec: {containers: [{name: $1, image: "$2", command: $3}]}
END
}
self_sign() {
  openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "$1" -keyout - -out - 2>/dev/null
}
fetch() {
  case $1 in
  journal) journalctl --output=short-precise ;;
  kube-proxy) cat /var/log/kube-proxy.log ;;
  *) journalctl --output=cat -u "$1.service" ;;
  esac
}

# on_node 'NAME=LOG...' SCRIPT runs a script as root on an unused node, and later fetches each log.
on_node() {
  local node=${nodes[0]#node/} pair
  nodes=("${nodes[@]:1}")
  {
    declare -f restart add_flag static_pod self_sign fetch
    echo "set -e; cd /etc/kubernetes; { $2; } >&2; sleep 45; mkdir /tmp/logs; cd /tmp/logs"
    for pair in $1; do echo "fetch ${pair#*=} >${pair%=*}.log"; done
    echo 'tar -c *'
  } | kops-e2e ssh capture.k8s.local "$node" -- sudo bash | tar -x --no-same-owner -C "$logs" &
}

on_node 'healthy-kubelet=kubelet healthy-containerd=containerd healthy-kube-proxy=kube-proxy healthy-journal=journal' \
  'static_pod sleeper busybox "[sleep, 1h]"'
on_node 'kubelet-forbidden-label=kubelet' 'add_flag kubelet --node-labels=node-role.kubernetes.io/node=; restart kubelet'
on_node 'kubelet-bad-config=kubelet' 'echo "maxPods: \"110\"" >>/var/lib/kubelet/kubelet.conf; restart kubelet'
on_node 'kubelet-no-runtime=kubelet' 'systemctl stop containerd; restart kubelet'
on_node 'kubelet-unauthorized=kubelet' 'self_sign "/O=system:nodes/CN=system:node:$HOSTNAME" >kubelet.pem; restart kubelet'
on_node 'kubelet-api-refuses=kubelet' 'sed -i "s#https://[^\"]*#https://127.0.0.1#" kubelet.conf; restart kubelet'
on_node 'kubelet-api-has-no-name=kubelet' \
  'sed -i "s#https://[^\"]*#https://api.internal.capture.tests-kops-aws.k8s.io#" kubelet.conf; restart kubelet'
on_node 'kubelet-no-cni-config=kubelet kube-proxy-forbidden=kube-proxy' \
  'rm /etc/cni/net.d/*; cp kubelet.pem kube-proxy.pem; restart containerd kubelet kube-proxy'
on_node 'containerd-bad-config=containerd journal-containerd-bad-config=journal' \
  'echo "[plugins.\"io.containerd.grpc.v1.cri\".cni]" >>/etc/containerd/config.toml; restart containerd kubelet'
on_node 'kubelet-missing-image=kubelet containerd-missing-image=containerd' \
  'static_pod cilium-agent quay.io/cilium/cilium:v1.99.0 "[cilium-agent]"'
on_node 'kubelet-crash-loop=kubelet kube-proxy-unknown-mode=kube-proxy' \
  'add_flag kube-proxy --proxy-mode=userspace; restart kube-proxy kubelet; static_pod ebs-plugin busybox "[sh, -c, exit 1]"'
on_node 'kubelet-bad-manifest=kubelet' 'static_pod kube-proxy busybox "sleep 1h"'
on_node 'journal-missing-cni-plugin=journal' \
  'sed -i s/ptp/cilium-cni/ /etc/cni/net.d/*; restart containerd kubelet; static_pod sleeper busybox "[sleep, 1h]"'
on_node 'kubelet-reserves-too-much=kubelet' 'add_flag kubelet --kube-reserved=memory=1000Gi; restart kubelet'
on_node 'kubelet-missing-resolv-conf=kubelet' \
  'echo "resolvConf: /run/systemd/resolve/resolv.conf" >>/var/lib/kubelet/kubelet.conf; restart kubelet; static_pod sleeper busybox "[sleep, 1h]"'
on_node 'containerd-missing-runc=containerd' \
  'sed -i "s#NoNewKeyring = true#&, BinaryName = \"/opt/runc/sbin/runc\"#" /etc/containerd/config.toml
  restart containerd kubelet; static_pod sleeper busybox "[sleep, 1h]"'
on_node 'kube-proxy-bad-cluster-range=kube-proxy' \
  'sed -i "s#100.96.0.0/16#&,100.97.0.0/16#" /etc/systemd/system/kube-proxy.service; restart kube-proxy'
on_node 'kubelet-bad-eviction-signal=kubelet' 'add_flag kubelet "--eviction-hard=memory.free<100Mi"; restart kubelet'
on_node 'kubelet-missing-command=kubelet' 'static_pod node-problem-detector busybox "[/node-problem-detector]"'
on_node 'containerd-unknown-snapshotter=containerd' \
  'printf "%s\n" "[plugins.\"io.containerd.grpc.v1.cri\".containerd]" "snapshotter = \"stargz\"" >>/etc/containerd/config.toml
  restart containerd kubelet; static_pod sleeper busybox "[sleep, 1h]"'

coredns=$(tool 'coredns-*/bin/coredns')
record healthy-coredns 30 kubectl logs --namespace=kube-system --selector=k8s-app=kube-dns --tail=-1
printf '.:1053 {\n  errors\n  proxy . /etc/resolv.conf\n}\n' >Corefile
restarts coredns-unknown-directive "$coredns" -conf Corefile
printf '.:1053 {\n  errors\n  loop\n  forward . 127.0.0.1:1053\n}\n' >Corefile
restarts coredns-loop "$coredns" -conf Corefile
printf '.:1053 {\n  errors\n  forward . %s\n}\n' "$PWD/resolv.conf" >Corefile
echo 'search us-east-2.compute.internal' >resolv.conf
restarts coredns-no-nameservers "$coredns" -conf Corefile
printf '.:1053 {\n  errors\n  hosts {\n    192.0.2.3 api.internal.capture.k8s.local\n  }\n  hosts {\n    fallthrough\n  }\n}\n' >Corefile
restarts coredns-repeated-plugin "$coredns" -conf Corefile
