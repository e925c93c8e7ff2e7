package ready

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// kubelets is the gate that connects to each kubelet through the API server, as kubectl logs and exec do.
type kubelets struct {
	*checker
	probes probes
	// pending maps a node to its pending serving certificate request, as of pendingAt.
	pending   map[string]string
	pendingAt time.Time
}

func kubeletsGate(c *checker) gate {
	return gate{check: (&kubelets{checker: c}).check, after: []string{Nodes}, whileFailing: fromMemory, whilePassing: fromMemory}
}

// noAnswer matches the errors of a kubelet that the API server could not connect to.
var noAnswer = regexp.MustCompile(`dial tcp|deadline exceeded`)

func kubeletCause(node string, err error) failure.Cause {
	switch {
	case strings.Contains(err.Error(), "tls: internal error"):
		return failure.Cause{Rule: failure.KubeletCertificate, Subject: node}
	case errors.Is(err, context.DeadlineExceeded) || noAnswer.MatchString(err.Error()):
		return failure.Cause{Rule: failure.KubeletUnreachable, Subject: node}
	}
	return failure.Cause{}
}

func (k *kubelets) check(ctx context.Context) error {
	v, err := k.current(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, node := range all(v.nodes) {
		if kube.NotReady(node) == "" { // The nodes gate reports the others.
			names = append(names, node.Name)
		}
	}
	for more := true; more && ctx.Err() == nil; more = k.probes.unasked(names) > 0 {
		k.probes.run(names, func(name string) error {
			_, err := k.get(ctx, "/api/v1/nodes", name, "proxy/healthz")
			return err
		})
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var problems []problem
	for _, name := range names {
		err := k.probes.results[name].err
		if err == nil {
			continue
		}
		text := fmt.Sprintf("the kubelet of node %s does not answer (%v)", name, rootCause(err))
		if request := k.pendingRequests(ctx)[name]; request != "" {
			text += ", and its serving certificate request " + request + " is pending"
		}
		problems = append(problems, problem{v.workerNamed(name), text, kubeletCause(name, err)})
	}
	return waitingOn("kubelets", sorted(k.unreadyBudget.apply(Kubelets, problems)))
}

// pendingRequests only adds detail to a message, so it reads one page and ignores errors.
func (k *kubelets) pendingRequests(ctx context.Context) map[string]string {
	if time.Since(k.pendingAt) < recheckAfter {
		return k.pending
	}
	ctx, cancel := poll.Within(ctx, probeLimit)
	defer cancel()
	list, err := k.client.CertificatesV1().CertificateSigningRequests().List(ctx, metav1.ListOptions{
		FieldSelector: "spec.signerName=" + certificatesv1.KubeletServingSignerName, Limit: 500,
	})
	k.pending, k.pendingAt = map[string]string{}, time.Now()
	if err != nil {
		return nil
	}
	for _, request := range list.Items {
		if node, pending := kube.PendingFor(&request); pending {
			k.pending[node] = request.Name
		}
	}
	return k.pending
}
