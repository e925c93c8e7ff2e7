package awsgate

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
)

// A Call is one request to AWS.
type Call struct {
	Service, Region string
	// Action is the operation's name, or for S3 and Route 53 the method and path.
	Action string
	// Operation is the operation's name, for every service. It equals Action for the few calls that the gate cannot identify.
	Operation string
	// App is the application ID that the client set in its SDK. kops sets none.
	App string
	// Role is the role of a cluster's add-on that made the call, or "". The sandbox tells the add-on's SDK to send it.
	Role string
}

// String returns SERVICE:OPERATION.
func (c Call) String() string { return c.Service + ":" + c.Operation }

var (
	credentialScope = regexp.MustCompile(`Credential=[^/]*/[^/]*/([^/]*)/([^/]*)/`)
	applicationID   = regexp.MustCompile(`\bapp/(\S+)`)
	callerRole      = regexp.MustCompile(`\bexec-env/` + moto.RolePrefix + `(\S+)`)
)

func identify(r *http.Request, body []byte) Call {
	var call Call
	if m := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); m != nil {
		call.Region, call.Service = m[1], m[2]
	}
	if m := applicationID.FindStringSubmatch(r.UserAgent()); m != nil {
		call.App = m[1]
	}
	role := callerRole.FindStringSubmatch(r.UserAgent())
	if role != nil {
		call.Role = role[1]
	}
	_, call.Action, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if isForm(r) {
		form, _ := url.ParseQuery(string(body)) // moto handles a malformed body.
		call.Action = form.Get("Action")
	}
	call.Action = cmp.Or(call.Action, r.Method+" "+r.URL.RequestURI())
	switch call.Service {
	case "s3":
		call.Operation = s3Operation(r)
	case "route53":
		call.Operation = route53Operation(r)
	}
	call.Operation = cmp.Or(call.Operation, call.Action)
	return call
}

func isForm(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded")
}

// plainText returns a request's URL and body without their percent-encoding.
func plainText(r *http.Request, body []byte) string {
	unescape := func(text string) string {
		plain, _ := url.QueryUnescape(text) // It is empty if the text is malformed.
		return cmp.Or(plain, text)
	}
	content := string(body)
	if isForm(r) {
		content = unescape(content)
	}
	return r.Host + r.URL.Path + "?" + unescape(r.URL.RawQuery) + "\n" + content
}

func speaksJSON(service string) bool {
	return slices.Contains([]string{"sqs", "events", "ssm", "kms", "pricing", "ec2-instance-connect"}, service)
}

// A refusal is an AWS error.
type refusal struct {
	status        int
	code, message string
}

func throttled(service string) *refusal {
	switch service {
	case "ec2":
		return &refusal{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	case "s3":
		return &refusal{http.StatusServiceUnavailable, "SlowDown", "Please reduce your request rate."}
	case "sqs", "events":
		return &refusal{http.StatusBadRequest, "ThrottlingException", "Rate exceeded"}
	}
	return &refusal{http.StatusBadRequest, "Throttling", "Rate exceeded"}
}

// write sends the error in the protocol of the call's service. net/http leaves the body out of an answer to HEAD.
func (e refusal) write(w http.ResponseWriter, call Call) {
	w.WriteHeader(e.status)
	detail := fmt.Sprintf("<Error><Code>%s</Code><Message>%s</Message></Error>", e.code, html.EscapeString(e.message))
	switch {
	case speaksJSON(call.Service):
		_ = json.NewEncoder(w).Encode(map[string]string{"__type": e.code, "message": e.message})
	case call.Service == "s3":
		fmt.Fprint(w, detail)
	case call.Service == "ec2":
		fmt.Fprint(w, "<Response><Errors>"+detail+"</Errors></Response>")
	default:
		fmt.Fprint(w, "<ErrorResponse>"+detail+"</ErrorResponse>")
	}
}

// addChecksum adds the checksum that S3 would send with an object. Without one, the SDK logs a warning on every read.
func addChecksum(response *http.Response) error {
	if r := response.Request; r.Method != http.MethodGet || r.Header.Get("X-Amz-Checksum-Mode") == "" || response.StatusCode != http.StatusOK {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	sum := crc32.NewIEEE()
	sum.Write(body)
	response.Header.Set("X-Amz-Checksum-Crc32", base64.StdEncoding.EncodeToString(sum.Sum(nil)))
	return err
}
