package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

// AppID names the project in the user agent, and so in CloudTrail.
const AppID = "kubetest2-kops"

// loadConfig reads the SDK's default configuration. The region is us-east-1 if none is set.
func loadConfig(ctx context.Context) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithAppID(AppID),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.ResponseHeaderTimeout = time.Minute
		})),
		config.WithRetryer(newRetryer))
	if err != nil {
		return cfg, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	cfg.Credentials = maskedCredentials{cfg.Credentials}
	return cfg, nil
}

// The SDK's default gives up after three attempts, and kops after 13. Throttling gets about two minutes, since the
// account's other jobs cause it, and it passes.
const maxAttempts, maxThrottledAttempts = 8, 32

func newRetryer() aws.Retryer {
	isThrottle := retry.IsErrorThrottles(retry.DefaultThrottles)
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = maxThrottledAttempts
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			if attempt >= maxAttempts && !isThrottle.IsErrorThrottle(err).Bool() {
				return 0, &retry.MaxAttemptsError{Attempt: attempt, Err: err}
			}
			// The SDK's own first pause is up to two seconds, which a job would spend at each throttled call.
			return rand.N(min(longestPause, firstPause<<min(attempt, 8))), nil //nolint:gosec // It only spreads the retries.
		})
	})
}

const firstPause, longestPause = 100 * time.Millisecond, 8 * time.Second

// configuredRegion returns the region of the environment or the profile, or "".
func configuredRegion(ctx context.Context) (string, error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return "", fmt.Errorf("reading the AWS configuration: %w", err)
	}
	return cfg.Region, nil
}

// inRegion returns cfg for another region. An empty region changes nothing.
func inRegion(cfg aws.Config, region string) aws.Config {
	cfg.Region = cmp.Or(region, cfg.Region)
	return cfg
}

// A paginator is any of the SDK's paginators.
type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// allPages returns the items of every page.
func allPages[Page, Options, Item any](ctx context.Context, pages paginator[Page, Options], items func(Page) []Item) ([]Item, error) {
	var all []Item
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

// ErrorCode returns the AWS error code in err, or "".
func ErrorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// IsDenied reports whether valid credentials lack a permission.
func IsDenied(err error) bool {
	return slices.Contains([]string{"AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "AuthorizationError", "Forbidden"}, ErrorCode(err))
}

// isExpired reports whether the credentials have expired. EC2 has its own code for that.
func isExpired(err error) bool {
	code := ErrorCode(err)
	return strings.HasPrefix(code, "ExpiredToken") || code == "RequestExpired"
}

// IsNotFound reports whether AWS confirmed that the resource does not exist.
func IsNotFound(err error) bool {
	code := ErrorCode(err)
	return strings.Contains(code, "NotFound") || strings.HasPrefix(code, "NoSuch") ||
		strings.HasSuffix(code, "NonExistentQueue") || code == "QueueDoesNotExist" ||
		// Auto Scaling and Route 53 have no code of their own for it.
		(code == "ValidationError" || code == "InvalidChangeBatch") && strings.Contains(err.Error(), "not found")
}

// TagMap turns any service's list of tags into a map.
func TagMap[Tag any](list []Tag, pair func(Tag) (key, value *string)) map[string]string {
	tags := make(map[string]string, len(list))
	for _, tag := range list {
		key, value := pair(tag)
		tags[aws.ToString(key)] = aws.ToString(value)
	}
	return tags
}

// ErrorOf drops the output of a call that is made for its effect.
func ErrorOf[Output any](_ Output, err error) error { return err }
