# The control plane's programs, run directly. Of two values of a flag, the last counts.

authority() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$1" -keyout "$1.key" -out "$1.crt" 2>/dev/null
}

# identity NAME SUBJECT DAYS writes a certificate, its key and a kubeconfig. After 0 days it has expired.
identity() {
  openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "$2" -keyout "$1.key" 2>/dev/null |
    openssl x509 -req -CA ca.crt -CAkey ca.key -days "$3" -extfile <(echo subjectAltName=IP:127.0.0.1) -out "$1.crt" 2>/dev/null
  cat >"$1.conf" <<END
current-context: local
contexts: [{name: local, context: {cluster: local, user: local}}]
clusters: [{name: local, cluster: {server: "https://127.0.0.1:6443", certificate-authority: ca.crt}}]
users: [{name: local, user: {client-certificate: $1.crt, client-key: $1.key}}]
END
}

authority ca
authority other-ca
identity admin /O=system:masters/CN=admin 30
identity manager /CN=system:kube-controller-manager 30
identity scheduler /CN=system:kube-scheduler 30
identity stranger /CN=kube-controller-manager 30
identity expired /CN=system:kube-scheduler 0

# etcd_on PORT sets the command of an etcd, and that of an API server which uses it.
etcd_on() {
  etcd=("$(tool 'etcd-v*/etcd-v*')" --name=etcd-a --data-dir="$PWD/etcd-$1" --listen-peer-urls="http://127.0.0.1:1$1"
    --listen-client-urls="https://127.0.0.1:$1" --advertise-client-urls="https://127.0.0.1:$1"
    --client-cert-auth --trusted-ca-file="$PWD/ca.crt" --cert-file="$PWD/admin.crt" --key-file="$PWD/admin.key")
  apiserver=(kube-apiserver --v=2 --secure-port=$(($1 + 2442)) --advertise-address=192.0.2.3 --authorization-mode=Node,RBAC
    --etcd-servers="https://127.0.0.1:$1" --etcd-cafile="$PWD/ca.crt" --etcd-certfile="$PWD/admin.crt" --etcd-keyfile="$PWD/admin.key"
    --tls-cert-file="$PWD/admin.crt" --tls-private-key-file="$PWD/admin.key" --client-ca-file="$PWD/ca.crt"
    --service-account-key-file="$PWD/admin.crt" --service-account-signing-key-file="$PWD/admin.key"
    --service-account-issuer=https://kubernetes.default --service-cluster-ip-range=100.64.0.0/13)
}
manager=(kube-controller-manager --v=2 --secure-port=0 --kubeconfig="$PWD/manager.conf" --use-service-account-credentials
  --service-account-private-key-file="$PWD/admin.key" --flex-volume-plugin-dir="$PWD/volume-plugins")
scheduler=(kube-scheduler --v=2 --secure-port=0 --kubeconfig="$PWD/scheduler.conf")

# Programs that cannot start.
etcd_on 4001
mkdir -p damaged/member/snap
head -c 65536 /dev/urandom >damaged/member/snap/db
restarts etcd-damaged-database "${etcd[@]}" --data-dir="$PWD/damaged"
restarts etcd-unknown-flag "${etcd[@]}" --enable-v2=false
restarts etcd-missing-from-cluster "${etcd[@]}" --data-dir="$PWD/other" --initial-cluster=etcd-b=http://127.0.0.1:2380
restarts etcd-missing-peer-certificate "${etcd[@]}" --data-dir="$PWD/peer" --listen-peer-urls=https://127.0.0.1:14001 \
  --peer-cert-file="$PWD/peer.crt" --peer-key-file="$PWD/peer.key"
restarts etcd-short-election-timeout "${etcd[@]}" --data-dir="$PWD/hasty" --heartbeat-interval=500
restarts etcd-name-as-listen-address "${etcd[@]}" --data-dir="$PWD/named" --listen-peer-urls=http://etcd-a.internal.capture.k8s.local:2380
restarts etcd-bad-compaction-period "${etcd[@]}" --data-dir="$PWD/compacted" --auto-compaction-retention=1d
restarts apiserver-unknown-flag "${apiserver[@]}" --cloud-provider=external
restarts apiserver-unknown-feature-gate "${apiserver[@]}" --feature-gates=InTreePluginAWSUnregister=true
restarts apiserver-unknown-admission-plugin "${apiserver[@]}" --enable-admission-plugins=NodeRestriction,PersistentVolumeLabel
restarts apiserver-missing-audit-policy "${apiserver[@]}" --audit-policy-file="$PWD/audit.yaml" --audit-log-path=-
restarts apiserver-mismatched-key "${apiserver[@]}" --tls-private-key-file="$PWD/manager.key"
restarts apiserver-bad-service-range "${apiserver[@]}" --service-cluster-ip-range=100.64.0.0
restarts apiserver-plain-oidc-issuer "${apiserver[@]}" --oidc-issuer-url=http://127.0.0.1:5556/dex --oidc-client-id=kubernetes
: >empty.crt
restarts apiserver-empty-client-authority "${apiserver[@]}" --client-ca-file="$PWD/empty.crt"
cat >encryption.yaml <<END
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [{aesctr: {}}, {identity: {}}]}]
END
restarts apiserver-bad-encryption-config "${apiserver[@]}" --encryption-provider-config="$PWD/encryption.yaml"
restarts apiserver-unknown-authorization-mode "${apiserver[@]/Node,RBAC/Node,Rbac}"
restarts apiserver-missing-service-account-key "${apiserver[@]}" --service-account-signing-key-file="$PWD/service-account.key"
restarts controller-manager-missing-kubeconfig "${manager[@]}" --kubeconfig="$PWD/kubeconfig"
restarts controller-manager-unknown-flag "${manager[@]}" --pod-eviction-timeout=5m
restarts controller-manager-unknown-controller "${manager[@]}" --controllers='*,-endpointslices'
printf 'apiVersion: kubescheduler.config.k8s.io/v1beta3\nkind: KubeSchedulerConfiguration\n' >scheduler.yaml
restarts scheduler-removed-config-version "${scheduler[@]}" --config="$PWD/scheduler.yaml"

# Programs that cannot reach what they need.
record controller-manager-no-api 45 "${manager[@]}" &
record apiserver-no-etcd 60 "${apiserver[@]}" &
etcd_on 4002
record etcd-expired-client 45 "${etcd[@]}" &
record apiserver-expired-etcd-client 60 "${apiserver[@]}" --etcd-certfile="$PWD/expired.crt" --etcd-keyfile="$PWD/expired.key" &
etcd_on 4003
timeout 45 "${etcd[@]}" &>/dev/null &
record apiserver-wrong-etcd-authority 60 "${apiserver[@]}" --etcd-cafile="$PWD/other-ca.crt" &
etcd_on 4005
timeout 45 "${etcd[@]}" &>/dev/null &
record apiserver-wrong-etcd-name 60 "${apiserver[@]/127.0.0.1:4005/localhost:4005}" &
wait
etcd_on 4004
timeout 45 "${etcd[@]}" --quota-backend-bytes=100000 &>/dev/null &
record apiserver-etcd-out-of-space 45 "${apiserver[@]}" &
wait

# A healthy control plane. Its logs are copied before the faulty clients come.
etcd_on 4001
"${etcd[@]}" &>etcd.log &
etcd_pid=$!
"${apiserver[@]}" &>apiserver.log &
apiserver_pid=$!
timeout 180 sh -c 'until kubectl --kubeconfig=admin.conf get --raw /readyz; do sleep 1; done' &>/dev/null
record healthy-scheduler 30 "${scheduler[@]}" &
record healthy-controller-manager 30 "${manager[@]}"
cp etcd.log "$logs/healthy-etcd.log"
cp apiserver.log "$logs/healthy-apiserver.log"

restarts etcd-port-in-use "${etcd[@]}" --data-dir="$PWD/second"
restarts apiserver-port-in-use "${apiserver[@]}"
restarts controller-manager-small-pod-range "${manager[@]}" --leader-elect=false --allocate-node-cidrs --cluster-cidr=100.96.0.0/25
restarts controller-manager-missing-signing-key "${manager[@]}" --leader-elect=false \
  --cluster-signing-cert-file="$PWD/ca.crt" --cluster-signing-key-file="$PWD/signing.key"
restarts scheduler-short-lease "${scheduler[@]}" --leader-elect-lease-duration=5s
cat >plugins.yaml <<END
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: $PWD/scheduler.conf}
profiles: [{plugins: {multiPoint: {enabled: [{name: EBSLimits}]}}}]
END
restarts scheduler-removed-plugin "${scheduler[@]}" --config="$PWD/plugins.yaml"
sed 's/ca.crt/other-ca.crt/' scheduler.conf >distrustful.conf
record scheduler-wrong-authority 30 "${scheduler[@]}" --kubeconfig="$PWD/distrustful.conf" &
record scheduler-expired-certificate 30 "${scheduler[@]}" --kubeconfig="$PWD/expired.conf" &
record controller-manager-denied-lease 30 "${manager[@]}" --kubeconfig="$PWD/stranger.conf"

# The API server dies under a leader.
record scheduler-loses-lease 60 "${scheduler[@]}" &
sleep 30
kill -KILL $apiserver_pid $etcd_pid
