package gce

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
)

// newClient creates the client of one API. Without options, it uses Google's default credentials.
func newClient[T any](ctx context.Context, create func(context.Context, ...option.ClientOption) (T, error), options ...option.ClientOption) (client T, err error) {
	const advice = "no working Google credentials (set GOOGLE_APPLICATION_CREDENTIALS)"
	if len(options) == 0 {
		found, err := defaultCredentials()
		if err != nil {
			return client, fmt.Errorf("%s: %w", advice, err)
		}
		options = append(options, option.WithAuthCredentials(found))
	}
	// The client keeps its context for renewing tokens.
	client, err = create(context.WithoutCancel(ctx), append(options, option.WithUserAgent(UserAgent))...)
	if err != nil {
		return client, fmt.Errorf("%s: %w", advice, err)
	}
	return client, nil
}

// UserAgent tells the deployer's calls from kops' in audit logs.
const UserAgent = "kubetest2-kops"

// statusOf returns the HTTP status in err, or 0.
func statusOf(err error) int {
	if failed, ok := errors.AsType[*googleapi.Error](err); ok {
		return failed.Code
	}
	return 0
}

// reasonOf returns the reason of the first detail in err, such as "notFound", or "".
func reasonOf(err error) string {
	if failed, ok := errors.AsType[*googleapi.Error](err); ok && len(failed.Errors) > 0 {
		return failed.Errors[0].Reason
	}
	return ""
}

// isNotFound reports whether err says that a resource does not exist.
func isNotFound(err error) bool { return statusOf(err) == http.StatusNotFound }

// isExpired reports whether Google refuses the credentials' token, or refuses to give them one.
func isExpired(err error) bool {
	refusal, isOfToken := errors.AsType[*auth.Error](err)
	if isOfToken && refusal.Response != nil {
		return refusal.Response.StatusCode == http.StatusBadRequest || refusal.Response.StatusCode == http.StatusUnauthorized
	}
	return statusOf(err) == http.StatusUnauthorized
}

// isThrottled knows that Compute reports a rate limit with status 403.
func isThrottled(err error) bool {
	return statusOf(err) == http.StatusTooManyRequests ||
		slices.Contains([]string{"rateLimitExceeded", "userRateLimitExceeded", "RESOURCE_OPERATION_RATE_EXCEEDED"}, reasonOf(err))
}

// isDenied reports whether the credentials lack a permission, or the project has not enabled the API.
func isDenied(err error) bool { return statusOf(err) == http.StatusForbidden && !isThrottled(err) }

// isDisabled reports whether the project has not enabled the API.
func isDisabled(err error) bool {
	return isDenied(err) && (reasonOf(err) == "accessNotConfigured" || strings.Contains(err.Error(), "SERVICE_DISABLED"))
}

// quotaPeriod is the time over which Google counts calls: https://cloud.google.com/compute/api-quota.
const quotaPeriod = time.Minute

// withRetries repeats a call after the errors that Google documents as retryable. The generated clients do not retry.
func withRetries[T any](ctx context.Context, call func(...googleapi.CallOption) (T, error)) (result T, err error) {
	triesLeft := 6
	start := time.Now()
	isTransient := func(err error) bool {
		if isThrottled(err) {
			return time.Since(start) <= quotaPeriod
		}
		status := statusOf(err)
		triesLeft--
		mayPass := status == 0 || status >= 500 && status != http.StatusNotImplemented || status == http.StatusRequestTimeout
		return triesLeft > 0 && mayPass && !isExpired(err)
	}
	// gax pauses for a random time up to the backoff. If ctx ends meanwhile, the call's own error says more than Invoke's.
	_ = gax.Invoke(ctx, func(context.Context, gax.CallSettings) error { result, err = call(); return err },
		gax.WithRetry(func() gax.Retryer {
			return gax.OnErrorFunc(gax.Backoff{Initial: time.Second, Max: 16 * time.Second}, isTransient)
		}))
	return result, err
}

// allPages reads every page of a list call, and collects what items takes from each. A retry starts from the first page.
func allPages[Page, T any](ctx context.Context, pages func(context.Context, func(Page) error) error, items func(Page) []T) ([]T, error) {
	return withRetries(ctx, func(...googleapi.CallOption) (all []T, err error) {
		err = pages(ctx, func(page Page) error {
			all = append(all, items(page)...)
			return nil
		})
		return all, err
	})
}
