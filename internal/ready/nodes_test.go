package ready

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAWorkerMayBeUnready(t *testing.T) {
	for role, want := range map[string]string{"node": "a", "control-plane": "", "etcd": "", "not-invented-yet": ""} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"node-role.kubernetes.io/" + role: ""}}}
		got := workerID(node)
		if got != want {
			t.Errorf("%s: got %q, want %q", role, got, want)
		}
	}
}
