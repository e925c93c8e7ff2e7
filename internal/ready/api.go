package ready

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
)

var failedCheck = regexp.MustCompile(`\[-\](\S+) failed`)

// apiGate waits until the API server reports itself ready.
func apiGate(c *checker) gate {
	return gate{check: c.checkAPI, after: []string{DNS}, whileFailing: 500 * time.Millisecond, whilePassing: time.Second}
}

func (c *checker) checkAPI(ctx context.Context) error {
	body, err := c.get(ctx, "/readyz")
	if err == nil {
		return nil
	}
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("the API server refuses the kubeconfig: %w", err)
	}
	what := "the API server at " + c.REST.Host
	cause := failure.Cause{Rule: failure.APIDown, Key: c.REST.Host}
	var failed []string
	for _, m := range failedCheck.FindAllSubmatch(body, shown) {
		failed = append(failed, string(m[1]))
	}
	if len(failed) > 0 {
		return failure.Wrap(waiting(what, "its checks do not pass: %s", strings.Join(failed, ", ")), cause)
	}
	return failure.Wrap(waiting(what, "it does not answer: %v", rootCause(err)), cause)
}

// rootCause drops the URL and the port numbers, which would make every error message differ from the last.
func rootCause(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if withPorts, ok := errors.AsType[*net.OpError](err); ok {
		err = withPorts.Err
	}
	return err
}
