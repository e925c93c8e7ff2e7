# What a job itself runs, and the DNS add-ons.

# denied CALL COMMAND... runs a command while the cloud refuses one of the calls that run lists.
denied() {
  touch "$switches/$1"
  "${@:2}"
  rm "$switches/$1"
}

mkdir -p source/pkg/model
echo 'module k8s.io/kops' >source/go.mod
printf 'kops:\n\tgo build ./pkg/...\n' >source/Makefile
printf 'package model\n\nfunc Zones() int {\n\treturn len(defaultZones)\n}\n' >source/pkg/model/zones.go
record make-compile-error 120 make -C source kops
record make-missing-target 10 make -C source test-e2e-install
printf 'module k8s.io/kops\n\ngo 1.99.0\n' >source/go.mod
record make-old-go 30 env GOTOOLCHAIN=local make -C source kops
printf 'module k8s.io/kops\n\ngo 1.24.0\n\nrequire github.com/spf13/pflag v1.0.6\n' >source/go.mod
printf 'package model\n\nimport _ "github.com/spf13/pflag"\n' >source/pkg/model/zones.go
mkdir source/vendor
printf '# github.com/spf13/pflag v1.0.5\n## explicit; go 1.12\ngithub.com/spf13/pflag\n' >source/vendor/modules.txt
record make-stale-vendor 30 env GOFLAGS= GOPROXY=off make -C source kops

cat >run-test.sh <<'END'
set -euxo pipefail
CLUSTER_NAME=capture.k8s.local
echo "Testing ${CLUSTER_NAME} on ${CLOUD_PROVIDER}"
trap 'echo "Cleaning up ${CLUSTER_NAME}"' EXIT
kubectl version --client
clusterloader2 --provider="${CLOUD_PROVIDER}"
END
record script-unbound-variable 30 env -u CLOUD_PROVIDER bash run-test.sh
record script-missing-command 30 env CLOUD_PROVIDER=aws bash run-test.sh

cat >unpack.sh <<'END'
set -euxo pipefail
mkdir -p _output
tar -xzf kubernetes-test.tar.gz -C _output
_output/kubernetes/test/bin/ginkgo version
END
seq 100000 >e2e.test
tar -czf kubernetes-test.tar.gz e2e.test
truncate --size=50000 kubernetes-test.tar.gz
record script-truncated-archive 30 bash unpack.sh

cat >install.sh <<'END'
set -euxo pipefail
trap 'rm -r _bin' EXIT
mkdir _bin
cat "$(command -v kubectl)" >_bin/kubectl
_bin/kubectl version --client
END
record script-not-executable 30 bash install.sh

kops=(env KOPS_STATE_STORE=s3://capture-state AWS_REGION=us-east-2 "$(tool 'kops-*/kops')")
create=("${kops[@]}" create cluster --name=capture.k8s.local --cloud=aws --zones=us-east-2a --kubernetes-version=1.34.3 --dns=none)
record kops-unknown-field 60 "${create[@]}" --set=cluster.spec.kubelet.maxPod=50
record kops-old-kubernetes 60 "${create[@]}" --name=old.k8s.local --kubernetes-version=1.21.0
record kops-unknown-networking 60 "${create[@]}" --networking=cillium
record kops-missing-bucket 60 "${create[@]}" --state=s3://capture-missing
record kops-unknown-machine-type 60 "${create[@]}" --name=size.k8s.local --node-size=m6.large
record kops-missing-ssh-key 60 "${create[@]}" --name=key.k8s.local --ssh-public-key="$PWD/aws-ssh-public"
record kops-missing-hosted-zone 90 "${create[@]}" --name=capture.example.com --dns=public --yes
record kops-missing-shared-vpc 90 "${create[@]}" --name=shared.k8s.local --network-id=vpc-0a1b2c3d4e5f67890
record kops-bad-admin-access 60 "${create[@]}" --name=access.k8s.local --admin-access=203.0.113.7
denied PutObject record kops-denied-state-store 90 "${create[@]}"
denied DescribeAvailabilityZones record kops-denied-zones 90 "${create[@]}" --name=zones.k8s.local
denied CreateVpc record kops-denied-vpc 90 "${create[@]}" --name=vpc.k8s.local --yes
denied CreateRole record kops-denied-role 90 "${create[@]}" --name=role.k8s.local --yes
denied CreateQueue record kops-denied-queue 90 "${create[@]}" --name=queue.k8s.local --yes
record healthy-kops-create 180 "${create[@]}" --name=healthy.k8s.local

cluster=capture.tests-kops-aws.k8s.io
kubetest2 kops --up --cloud-provider=aws --cluster-name=$cluster --kops-version=1.36.2 --kubernetes-version=1.34.3 \
  --validation-count=1 --create-args='--dns=public --node-count=1'
eval "$(kops-e2e env)"

suite=("$(tool 'suite-*/ginkgo')" --no-color --focus='asked to|stores what' "$(tool 'suite-*/e2e.test')" --
  --kubeconfig="$KUBECONFIG" --kubectl-path=kubectl --report-dir="$PWD/reports")
record healthy-ginkgo 60 "${suite[@]}"
record ginkgo-failed-test 60 "${suite[@]}" --misbehave=fail
record ginkgo-unknown-flag 60 "${suite[@]}" --minStartupPods=8
record ginkgo-no-api 60 "${suite[@]}" --host=https://127.0.0.1:6443
record ginkgo-bad-skip-pattern 60 "${suite[0]}" --skip='\[Serial\]|(Disruptive|Flaky' "${suite[@]:1}"
record ginkgo-suite-timeout 60 "${suite[0]}" --timeout=10s "${suite[@]:1}" --misbehave=hang

cat >addon.yaml <<END
apiVersion: v1
kind: ServiceAccount
metadata: {name: metrics-server, namespace: kube-system}
---
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata: {name: metrics-server, namespace: kube-system}
spec: {minAvailable: 1, selector: {matchLabels: {k8s-app: metrics-server}}}
END
record kubectl-removed-api 30 bash -exc 'kubectl apply --filename=addon.yaml; kubectl get pods --namespace=kube-system'
record kubectl-over-quota 60 bash -exc 'kubectl create namespace load; kubectl create quota objects --namespace=load --hard=services=2
  sleep 5; for name in web cache queue; do kubectl create service clusterip $name --namespace=load --tcp=80; done'
cat >deployment.yaml <<END
apiVersion: apps/v1
kind: Deployment
metadata: {name: echo}
spec:
  selector: {matchLabels: {app: echo}}
  template: {metadata: {labels: {k8s-app: echo}}, spec: {containers: [{name: echo, image: nginx}]}}
END
record kubectl-mismatched-selector 30 bash -xc 'kubectl apply --filename=deployment.yaml; kubectl rollout status deployment/echo'

# The variable makes the emulator name the add-on's role.
external_dns=(env AWS_REGION=us-east-2 AWS_EXECUTION_ENV=role_external-dns.kube-system.sa "$(tool 'external-dns-*/external-dns-*')"
  --kubeconfig="$KUBECONFIG" --provider=aws --source=service --policy=upsert-only --txt-owner-id=kops-$cluster --interval=8s)
dns_controller=(kubectl logs --namespace=kube-system --selector=k8s-app=dns-controller --tail=-1)
record healthy-dns-controller 30 "${dns_controller[@]}"
record healthy-external-dns 20 "${external_dns[@]}"
restarts external-dns-missing-crd "${external_dns[@]}" --source=crd
restarts external-dns-prefix-and-suffix "${external_dns[@]}" --txt-prefix=owner- --txt-suffix=-owner

ask_for_records() {
  kubectl create service externalname app --external-name=app.example
  kubectl annotate service app external-dns.alpha.kubernetes.io/hostname=app.$cluster
  kubectl run web --image=nginx --annotations=dns.alpha.kubernetes.io/internal=web.$cluster \
    --overrides="{\"spec\": {\"hostNetwork\": true, \"nodeName\": \"$(kubectl get nodes -o 'jsonpath={.items[0].metadata.name}')\"}}" --namespace=kube-system
  record external-dns-denied-change 40 "${external_dns[@]}"
  record dns-controller-denied-change 30 "${dns_controller[@]}"
}
denied ChangeResourceRecordSets ask_for_records
denied ListHostedZones record external-dns-denied-zones 25 "${external_dns[@]}"
