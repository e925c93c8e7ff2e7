package google

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// An operation is a change to one resource.
type operation struct {
	compute.Operation
	due time.Time
	// finish makes the change, or returns why it failed.
	finish func() *apiError
}

// operationCodes maps the reason of a call's error to the code of an operation's.
var operationCodes = map[string]string{"resourceInUseByAnotherResource": "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"}

// start returns an operation on r that finishes after a delay.
func (c *computeAPI) start(r *resource, verb string, delay time.Duration, finish func() *apiError) *compute.Operation {
	c.serial++
	name := fmt.Sprintf("operation-%d", c.serial)
	where := "projects/" + r.project() + "/" + r.location()
	op := &operation{due: time.Now().Add(delay), finish: finish, Operation: compute.Operation{
		Name: name, OperationType: verb, Status: "RUNNING", SelfLink: linkPrefix + where + "/operations/" + name, TargetLink: linkPrefix + r.path,
		Id: uint64(c.serial), InsertTime: c.server.config.Now().Format(time.RFC3339Nano),
	}}
	switch r.scope {
	case zonal:
		op.Zone = linkPrefix + where
	case regional:
		op.Region = linkPrefix + where
	}
	c.operations[strings.TrimPrefix(op.SelfLink, linkPrefix)], c.pending = op, append(c.pending, op)
	c.advance()
	return &op.Operation
}

// advance finishes the operations that are due, and lets the groups replace their missing instances.
func (c *computeAPI) advance() {
	c.pending = slices.DeleteFunc(c.pending, func(op *operation) bool {
		if time.Now().Before(op.due) {
			return false
		}
		op.Status = "DONE"
		if err := op.finish(); err != nil {
			op.HttpErrorStatusCode = int64(err.status)
			op.Error = &compute.OperationError{Errors: []*compute.OperationErrorErrors{{Code: operationCodes[err.reason], Message: err.message}}}
		}
		return true
	})
	c.fillGroups()
}

func (c *computeAPI) getOperation(r request) (any, error) {
	path := strings.TrimSuffix(computePath(r), "/wait")
	if op := c.operations[path]; op != nil {
		return &op.Operation, nil
	}
	return nil, notFound(path)
}

// longestWait is shorter than Google's two minutes, so that tests see a wait end before its operation.
const longestWait = 2 * time.Second

func (c *computeAPI) waitForOperation(r request) (any, error) {
	op := c.operations[strings.TrimSuffix(computePath(r), "/wait")]
	if op == nil {
		return c.getOperation(r)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = poll.Sleep(r.Context(), min(time.Until(op.due), longestWait))
		answer, err := c.server.call(c.getOperation, r)
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, answer)
	}), nil
}
