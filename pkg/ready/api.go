package ready

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var failedCheck = regexp.MustCompile(`\[-\](\S+) failed`)

func (c *checker) checkAPI(ctx context.Context) error {
	body, err := c.get(ctx, "/readyz")
	if err == nil {
		return nil
	}
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("the API server refuses the kubeconfig: %w", err)
	}
	what := "the API server at " + c.REST.Host
	var failed []string
	for _, m := range failedCheck.FindAllSubmatch(body, shown) {
		failed = append(failed, string(m[1]))
	}
	if len(failed) > 0 {
		return waiting(what, "its checks do not pass: %s", strings.Join(failed, ", "))
	}
	return waiting(what, "it does not answer: %v", rootCause(err))
}

// rootCause drops the URL and the port numbers, which would make every answer differ from the last.
func rootCause(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if withPorts, ok := errors.AsType[*net.OpError](err); ok {
		err = withPorts.Err
	}
	return err
}
