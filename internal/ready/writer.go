package ready

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// explainDNS reports on the add-on that should have written the record. The API
// name does not resolve, so it connects to the control plane's own address.
func (c *checker) explainDNS(ctx context.Context, d *dnsCheck) error {
	// If the record is written, the control plane has been up, and there is nothing to explain.
	if c.Machines == nil || d.unwritten == nil {
		return nil
	}
	addresses, err := c.Machines.ControlPlaneAddresses(ctx)
	if err != nil {
		return fmt.Errorf("the control plane's own address is unknown: %w", err)
	}
	err = errors.New("no control-plane instance is running")
	for _, address := range addresses {
		var text string
		text, err = c.describeWriter(ctx, address)
		if err == nil {
			return errors.New(text)
		}
		if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
			return fmt.Errorf("the API server at %s does not list %s's pod: %w", address, c.writer(), err)
		}
	}
	return failure.Cause{Rule: failure.ControlPlaneDown, Key: c.REST.Host}.Errorf(
		"the API server at %s cannot be reached by the control plane's own address either: %w", c.REST.Host, rootCause(err))
}

func (c *checker) describeWriter(ctx context.Context, address string) (string, error) {
	ctx, cancel := poll.Within(ctx, 2*probeLimit)
	defer cancel()
	client, err := kubernetes.NewForConfig(kube.At(c.REST, address))
	if err != nil {
		return "", err
	}
	api := client.CoreV1().Pods(metav1.NamespaceSystem)
	pods, err := api.List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=" + c.writer(), Limit: 1})
	if err != nil {
		return "", err
	}
	if len(pods.Items) == 0 {
		return c.writer() + " has no pod", nil
	}
	pod := &pods.Items[0]
	text := fmt.Sprintf("%s's pod %s %s", c.writer(), pod.Name, cmp.Or(kube.PodTrouble(pod), "is running"))
	logs, err := api.GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(10)), LimitBytes: new(int64(8 << 10))}).DoRaw(ctx)
	if err != nil {
		return fmt.Sprintf("%s; its log cannot be read: %v", text, err), nil
	}
	return text + "; its log ends:\n" + strings.TrimSpace(string(logs)), nil
}
