package migrate

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A kind says what a problem means for the migration.
type kind int

const (
	// The first three fail it.
	failed kind = iota
	refused
	webhookDown
	// skipped is a warning, since a healthy cluster may answer so.
	skipped
	// superseded means that the object was written or deleted after it was listed. Either way its old bytes are gone.
	superseded
	// interrupted means that the context ended.
	interrupted
)

const noAnswer = "no answer"

// A reason is what the problems of one group have in common.
type reason struct {
	kind kind
	// who is the webhook that is down, the party that refused, or a few words on what happened.
	who string
	// action is set only for the kind failed.
	action action
}

// A problem is the outcome of a request that did not succeed. It holds no content of a private object.
type problem struct {
	reason
	message string
	// transient is set if a retry may help.
	transient  bool
	retryAfter time.Duration
	// took is the duration of the last attempt, if the problem is transient.
	took time.Duration
	// expired is set if a list's continue token is too old. The server may offer a newer one as resume.
	expired bool
	resume  string
}

func skip(why string) *problem { return &problem{reason: reason{kind: skipped, who: why}} }

// The API server tells these cases apart only in its messages. The first group is a name, and the last is
// another program's text.
var (
	webhookDenial    = regexp.MustCompile(`(?s)^admission webhook "([\w.-]{1,253})" denied the request:? ?(.*)`)
	policyDenial     = regexp.MustCompile(`(?s)^\S+ "(?:[^"\\]|\\.)*" is forbidden: (?:ValidatingAdmissionPolicy|policy) '([\w.-]{1,253})'(?: with binding '[^']*')? denied request: ?(.*)`)
	admissionFailed  = regexp.MustCompile(`(?s)^Internal error occurred: failed calling (?:admission )?webhook "([\w.-]{1,253})": (?:failed to call webhook: )?(.*)`)
	conversionFailed = regexp.MustCompile(`(?s)conversion webhook for \S+, Kind=\w+ (?:failed: )?(.*)`)
	notAuthorized    = regexp.MustCompile(`forbidden: User ".*" cannot `)
	// notConnected matches the API server's own words for a webhook that did not answer.
	notConnected = regexp.MustCompile(`^(?:Post "?https://|service "[\w-]+" not found$)`)
)

// classify interprets the error of a request.
func classify(r request, err error) *problem {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return &problem{reason: reason{kind: failed, action: r.action, who: noAnswer}, message: err.Error(), transient: true}
	}
	// A webhook chooses the code of its denial, so the message comes first: its 404 does not mean that the object is gone.
	p := byMessage(r, answer.ErrStatus.Message)
	if p == nil {
		p = byCode(r, answer)
	}
	if seconds, ok := apierrors.SuggestsClientDelay(answer); ok {
		p.retryAfter = time.Duration(seconds) * time.Second
	}
	return p
}

// byMessage recognises the answers that come from a webhook or a policy, and returns nil for others.
func byMessage(r request, message string) *problem {
	if m := webhookDenial.FindStringSubmatch(message); m != nil {
		return refusal(r, "the webhook "+m[1], r.shown(m[2]), r.resource.oldVersions)
	}
	if m := policyDenial.FindStringSubmatch(message); m != nil {
		return refusal(r, "the policy "+m[1], r.shown(m[2]), r.resource.oldVersions)
	}
	var webhook, text string
	if m := admissionFailed.FindStringSubmatch(message); m != nil {
		webhook, text = m[1], m[2]
	} else if m := conversionFailed.FindStringSubmatch(message); m != nil && r.resource.extension {
		webhook, text = r.resource.plural()+" (conversion)", m[1]
	} else {
		return nil
	}
	if !notConnected.MatchString(text) {
		text = r.shown(text)
	}
	return &problem{reason: reason{kind: webhookDown, who: webhook}, message: text, transient: true}
}

func byCode(r request, answer *apierrors.StatusError) *problem {
	status, code := answer.ErrStatus, int(answer.ErrStatus.Code)
	var details metav1.StatusDetails
	if status.Details != nil {
		details = *status.Details
	}
	// Admission reads and writes other objects too, and passes their errors on.
	aboutObject := r.action == writing && details.Name == r.object.Name && details.Kind == r.resource.Resource
	p := &problem{reason: reason{kind: failed, action: r.action, who: strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))}, message: r.shown(status.Message)}
	switch {
	case aboutObject && (code == http.StatusNotFound || code == http.StatusConflict):
		return &problem{reason: reason{kind: superseded}}
	case code == http.StatusNotFound && details.Kind == "namespaces", apierrors.HasStatusCause(answer, corev1.NamespaceTerminatingCause):
		return skip("the namespace is being deleted, or is gone")
	case code == http.StatusNotFound && (r.resource.extension || r.action == discovering && r.resource.Group != ""):
		return skip("the API was removed during the migration")
	case code == http.StatusMethodNotAllowed && r.resource.extension:
		return skip("the API does not allow the request")
	case code == http.StatusGone:
		p.expired, p.resume = true, status.Continue
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout, code == http.StatusConflict,
		// The admission plugins of an API server that has just started answer 403 until their caches are full.
		strings.HasSuffix(status.Message, "not yet ready to handle request"):
		p.transient = true
	case code == http.StatusForbidden && aboutObject && !notAuthorized.MatchString(status.Message):
		return refusal(r, "admission", p.message, r.resource.oldVersions)
	case code == http.StatusForbidden, code == http.StatusUnauthorized:
		p.reason = reason{kind: refused, who: "authorization"}
	case r.action == writing && (code == http.StatusUnprocessableEntity || code == http.StatusBadRequest):
		// Kubernetes promises that its own stored objects stay valid. A CRD's rule may reject any unchanged write.
		return refusal(r, "validation", invalidFields(details.Causes, p.message), r.resource.oldVersions || !r.resource.extension)
	}
	return p
}

// refusal returns the problem of a write that a party turned down. Policies do that by design, as to objects that
// are older than the policy, so it is a warning unless it is serious. An object that is being deleted never is.
func refusal(r request, party, message string, serious bool) *problem {
	p := &problem{reason: reason{kind: refused, who: party}, message: message}
	if !serious || r.object.DeletionTimestamp != "" {
		p.reason = reason{kind: skipped, who: party + " refused an unchanged write"}
	}
	return p
}

// shown returns what may be printed of a message, whose author may have put any part of the object in it.
func (r request) shown(message string) string {
	if r.resource.private() {
		return "the message is not shown, because it may quote the object"
	}
	return message
}

// invalidFields names the fields that failed validation, without their values. If there are none it returns message.
func invalidFields(causes []metav1.StatusCause, message string) string {
	var fields []string
	for _, cause := range causes {
		if cause.Field != "" {
			// A key in brackets is the object's content.
			field, _, _ := strings.Cut(cause.Field, "[")
			fields = append(fields, fmt.Sprintf("%s (%s)", field, cause.Type))
		}
	}
	if len(fields) == 0 {
		return message
	}
	return firstFew(fields)
}
