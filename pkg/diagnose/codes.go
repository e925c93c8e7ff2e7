package diagnose

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// A cloudCode maps the errors of one cloud to a rule. The first entry that matches decides.
type cloudCode struct {
	// cloud is empty for an entry that holds on every cloud.
	cloud events.Shape
	// is matches "STATUS CODE: message".
	is   *regexp.Regexp
	rule *rule
}

func code(cloud events.Shape, r *rule, codes string) cloudCode {
	return cloudCode{cloud, regexp.MustCompile(`^\d* (?:` + codes + `): `), r}
}

// answer is for the errors that have no code, or whose code covers several causes.
func answer(cloud events.Shape, r *rule, expression string) cloudCode {
	return cloudCode{cloud, regexp.MustCompile(expression), r}
}

var cloudCodes = []cloudCode{
	code("", credentials, events.NoCredentials),

	code(events.AWS, cloudError, `TagLimitExceeded|TooManyTags`),
	answer(events.AWS, throttling, `retry quota exceeded`),
	code(events.AWS, credentials, `InvalidToken|RequestTimeTooSkewed|ExpiredToken(?:Exception)?|RequestExpired|InvalidClientTokenId|AuthFailure|SignatureDoesNotMatch|InvalidAccessKeyId|UnrecognizedClientException|InvalidIdentityToken|WebIdentityErr`),
	code(events.AWS, throttling, `Throttling(?:Exception)?|RequestLimitExceeded|RequestThrottled|TooManyRequestsException|SlowDown|PriorRequestNotComplete`),
	code(events.AWS, quota, `\w*(?:LimitExceeded|QuotaExceeded)\w*|TooMany\w+|MaxSpotInstanceCountExceeded`),
	code(events.AWS, capacity, `Insufficient\w*Capacity|UnfulfillableCapacity`),
	code(events.AWS, serviceDisabled, `OptInRequired|PendingVerification|SubscriptionRequiredException`),
	code(events.AWS, callDenied, `AccessDenied(?:Exception)?|UnauthorizedOperation|AuthorizationError|Forbidden`),
	code(events.AWS, storeMissing, `NoSuchBucket`),
	code(events.AWS, deletionBlocked, `DependencyViolation|ResourceInUse|DeleteConflict`),
	code(events.AWS, invalidSpec, `InvalidInstanceType\S*|InvalidAMIID\S*|Unsupported|Invalid(?:Subnet|Vpc)\.(?:Range|Conflict)`),

	code(events.GCE, throttling, `(?:userR|r)ateLimitExceeded|RATE_LIMIT_EXCEEDED`),
	code(events.GCE, quota, `quotaExceeded|limitExceeded`),
	code(events.GCE, serviceDisabled, `accessNotConfigured|SERVICE_DISABLED|BILLING_DISABLED`),
	code(events.GCE, deletionBlocked, `resourceInUseByAnotherResource`),
	// A failed operation has no reason.
	answer(events.GCE, throttling, `Rate Limit Exceeded|Quota exceeded for quota metric`),
	answer(events.GCE, deletionBlocked, `is already being used by`),
	answer(events.GCE, quota, `Quota '\w+' exceeded`),
	answer(events.GCE, capacity, `does not have enough resources`),
	answer(events.GCE, storeMissing, `^404 .*bucket does not exist`),
	answer(events.GCE, invalidSpec, `^404 .*/(?:images|machineTypes)/|^400 .*(?:Unknown zone|Machine type with name)`),

	code(events.Azure, quota, `QuotaExceeded|\w+LimitReached|ResourceQuotaExceeded`),
	answer(events.Azure, quota, `^\d* OperationNotAllowed: .*[Qq]uota`),
	code(events.Azure, capacity, `SkuNotAvailable|\w*AllocationFailed|Overconstrained\w+`),
	code(events.Azure, credentials, `\w*Authentication\w+`),
	code(events.Azure, serviceDisabled, `MissingSubscriptionRegistration|SubscriptionNotRegistered|MarketplacePurchaseEligibilityFailed`),
	code(events.Azure, storeMissing, `ContainerNotFound`),
	code(events.Azure, deletionBlocked, `InUse\w+|\w+InUse`),
	code(events.Azure, invalidSpec, `PlatformImageNotFound|LocationNotAvailable\w+`),

	answer(events.DigitalOcean, deletionBlocked, `^40[39] .*VPC with members`),
	answer(events.DigitalOcean, quota, `^422 .*(?:exceed|limit)`),
	answer(events.DigitalOcean, capacity, `^422 .*(?:not available|unavailable)`),
	answer(events.DigitalOcean, invalidSpec, `^422 `),

	answer("", credentials, `^401 `),
	answer("", callDenied, `^403 `),
	answer("", throttling, `^429 `),
	answer("", cloudOutage, `^5\d\d `),
}

// bucket finds a bucket's name in the links before the cloud's answer.
var bucket = regexp.MustCompile(`\b(?:s3|gs|do|azureblob)://[\w.-]+|bucket "[\w.-]+"`)

// judgeCloud looks up a cloud's error. One with an unknown code is still a finding.
func judgeCloud(e events.Event, c events.Cause) match {
	m := match{rule: cloudError, name: cmp.Or(c.Code, c.Status), says: c.Message}
	text := c.Status + " " + c.Code + ": " + c.Message[:min(len(c.Message), 300)]
	for _, entry := range cloudCodes {
		if (entry.cloud == "" || entry.cloud == c.Shape) && entry.is.MatchString(text) {
			m.rule = entry.rule
			break
		}
	}
	if c.Operation == "S3 HeadBucket" && c.Status == "404" { // The answer to HEAD has no body, and so no code.
		m.rule = storeMissing
	}
	if m.rule == cloudError && strings.Contains(e.Message, "error populating configuration") && c.Status == "400" {
		m.rule = invalidSpec // kops has created nothing yet, and looks up only what the job has named.
	}
	switch m.rule {
	case callDenied:
		m.item = cmp.Or(c.Operation, string(c.Shape))
		if c.Shape == events.GCE && c.Operation != "" && !isComponent(e) {
			m.rule = permissionDenied
		} else if isComponent(e) {
			m.key = e.Program
			m.blame = Cluster
			m.next = "kops makes the role that the call used. Compare its policy with the call, and look for a policy of the account that overrides it."
		}
	case credentials:
		if isComponent(e) {
			m.blame = Cluster
			m.next = "These are the credentials of " + quote(who(e), 0) + ", and not the job's. Check the machine's role, or the service account's role and the cluster's OIDC provider."
		}
	case storeMissing:
		m.key = strings.Trim(strings.TrimPrefix(bucket.FindString(e.Message), "bucket "), `"`)
		m.next = "Create the bucket, or correct " + storeSetting(e.Message) + "."
	case invalidSpec:
		m.key, m.name, m.next = m.name, "", changeIn(c.Code+" "+c.Message, "")
	case deletionBlocked:
		m.item = e.Subject
		if e.Shape != events.Deletion {
			m.rule = cloudError
			m.key = string(c.Shape)
			m.item = cmp.Or(c.Operation, "a call")
		}
	case cloudOutage:
		m.key, m.item = string(c.Shape), c.Operation
	case cloudError:
		m.key = string(c.Shape)
		m.item = cmp.Or(c.Operation, "a call")
		m.variant = m.name
		if m.name == "" { // The call got no answer.
			c.Message = strings.TrimSpace(c.Operation + ": " + c.Message)
			return judgeMessage(e, c)
		}
		if e.Shape == events.Deletion {
			m.rule, m.key, m.item = deletionFailing, "", ""
		}
	}
	return m
}

func judgeBoskos(c events.Cause) match {
	if c.Code == events.NoneFree {
		return match{rule: boskosEmpty, key: c.Subject, says: c.Message}
	}
	return match{rule: boskosFailed, key: c.Subject, says: c.Message}
}
