package ready

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// explainDNS reports on the add-on that should have written the record. The
// API name is of no use for that, so it goes to the control plane's own address.
func (c *checker) explainDNS(ctx context.Context) string {
	if c.AWS == nil {
		return ""
	}
	addresses, err := awsx.ControlPlaneAddresses(ctx, *c.AWS, c.Spec.Metadata.Name)
	err = cmp.Or(err, errors.New("no control-plane instance is running"))
	for _, address := range addresses {
		var text string
		if text, err = c.describeWriter(ctx, address); err == nil {
			return text
		}
	}
	return fmt.Sprintf("the API server cannot be reached by the control plane's own address either: %v", rootCause(err))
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
