package roll

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// NodeUIDs identifies the cluster's present nodes. Their names would not, since a new machine on GCE takes the old one's.
func NodeUIDs(ctx context.Context, client kubernetes.Interface) (map[types.UID]bool, error) {
	nodes, err := listNodes(ctx, client)
	uids := map[types.UID]bool{}
	for _, node := range nodes {
		uids[node.UID] = true
	}
	return uids, err
}

// CheckVersions fails unless the API server and every kubelet report version, and kops has replaced the outdated
// nodes and those that it tainted. It returns the nodes that an add-on has annotated for an update, which may
// happen after a healthy roll.
func CheckVersions(ctx context.Context, client kubernetes.Interface, version string, outdated map[types.UID]bool) (annotated []string, err error) {
	server, err := kube.ServerVersion(ctx, client)
	if err != nil {
		return nil, err
	}
	nodes, err := listNodes(ctx, client)
	if err != nil {
		return nil, err
	}
	var errs []error
	var count int
	leftBehind := func(subject, reports, why string) {
		count++
		if count <= shown {
			cause := failure.Cause{Rule: failure.LeftBehind, Subject: fmt.Sprintf("%s (%s)", subject, reports)}
			errs = append(errs, cause.Errorf("%s (%s) was left behind: %s", subject, reports, why))
		}
	}
	if !release.SameVersion(server, version) {
		leftBehind("the API server", server, "it should report "+version)
	}
	for _, node := range nodes {
		switch kubelet := node.Status.NodeInfo.KubeletVersion; {
		case !release.SameVersion(kubelet, version):
			leftBehind("node "+node.Name, kubelet, "it should report "+version)
		case isMarked(node):
			leftBehind("node "+node.Name, kubelet, "kops marked it for an update and did not replace it")
		case outdated[node.UID]:
			leftBehind("node "+node.Name, kubelet, "it still has the old kops' node binaries")
		case metav1.HasAnnotation(node.ObjectMeta, "kops.k8s.io/needs-update"):
			annotated = append(annotated, node.Name)
		}
	}
	if count > shown {
		errs = append(errs, fmt.Errorf("and %d more", count-shown))
	}
	return annotated, errors.Join(errs...)
}
