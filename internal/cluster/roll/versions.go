package roll

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/kubernetes"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// CheckVersions fails unless the API server and every kubelet report version, and kops has replaced every node
// that it marked for an update.
func CheckVersions(ctx context.Context, client kubernetes.Interface, version string) error {
	ctx, cancel := poll.Within(ctx, requestLimit)
	defer cancel()
	server, err := kube.ServerVersion(ctx, client)
	if err != nil {
		return err
	}
	nodes, err := listNodes(ctx, client)
	if err != nil {
		return err
	}
	var errs []error
	var count int
	leftBehind := func(subject, reports, why string) {
		if count++; count <= shown {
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
		}
	}
	if count > shown {
		errs = append(errs, fmt.Errorf("and %d more", count-shown))
	}
	return errors.Join(errs...)
}
