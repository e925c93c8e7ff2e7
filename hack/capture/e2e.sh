# Kubernetes' own e2e.test.

kubetest2 kops --up --cloud-provider=aws --cluster-name=capture.k8s.local --kops-version=1.36.2 --kubernetes-version=1.34.3 \
  --validation-count=1 --create-args='--dns=none --node-count=1'
eval "$(kops-e2e env)"

e2e=("$(tool 'e2e-*/ginkgo')" --no-color --silence-skips --focus='ConfigMap should run through a ConfigMap lifecycle'
  "$(tool 'e2e-*/e2e.test')" -- --kubeconfig="$KUBECONFIG")
record healthy-e2e 120 "${e2e[@]}"
record e2e-no-api 120 "${e2e[@]}" --host=https://127.0.0.1:6443
record e2e-unknown-provider 120 "${e2e[@]}" --provider=amazon

kubectl create --filename=- <<END
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: policy}
webhooks:
- name: policy.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: kube-system, name: policy-webhook}}
  objectSelector: {matchExpressions: [{key: test-configmap-static, operator: Exists}]}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
END
record e2e-broken-webhook 120 "${e2e[@]}"

kubectl taint nodes --all dedicated=gpu:NoSchedule
record e2e-unschedulable-nodes 120 "${e2e[@]}" --node-schedulable-timeout=40s
