package gce

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
)

// awaitOperation waits for an operation, and returns its error in the form of a call's.
func awaitOperation(ctx context.Context, c *compute.Service, project string, op *compute.Operation) (err error) {
	// Wait returns after two minutes at the latest, and may return earlier.
	for link := parseLink(op.SelfLink); op.Status != "DONE"; {
		wait := c.GlobalOperations.Wait(project, link.Name()).Context(ctx).Do
		if link.Zone() != "" {
			wait = c.ZoneOperations.Wait(project, link.Zone(), link.Name()).Context(ctx).Do
		} else if link.Region() != "" {
			wait = c.RegionOperations.Wait(project, link.Region(), link.Name()).Context(ctx).Do
		}
		op, err = withRetries(ctx, wait)
		if isNotFound(err) {
			return fmt.Errorf("the operation %s is gone", link.Name()) // That says nothing about the resource.
		} else if err != nil {
			return fmt.Errorf("waiting for the operation: %w", err)
		}
	}
	if op.Error == nil || len(op.Error.Errors) == 0 {
		return nil
	}
	first := op.Error.Errors[0]
	return &googleapi.Error{
		Code: cmp.Or(int(op.HttpErrorStatusCode), http.StatusBadRequest), Message: first.Message,
		Errors: []googleapi.ErrorItem{{Reason: first.Code, Message: first.Message}},
	}
}
