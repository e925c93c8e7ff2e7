package awsgate

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// The size of a crowded account. moto holds its DNS records.
const (
	CrowdRoles   = 3000
	CrowdBuckets = 1000
	CrowdRecords = 5000
	// CrowdLatency is the time of each call.
	CrowdLatency = 50 * time.Millisecond
)

const (
	crowdRole   = "crowd-"
	crowdBucket = owner.BucketPrefix + "state-crowd-"
	crowdDate   = "2026-01-01T00:00:00Z"
)

// A Crowd is other people's roles and buckets, and the rate limits that an account's callers share. The gate answers
// for those itself, since moto would take longer than AWS. They come first in a listing, and cannot be changed.
type Crowd struct{ limits map[string]*rate.Limiter }

// NewCrowd has the limit that Route 53 documents. IAM documents none, and Kubernetes' account makes about 90 calls a second.
func NewCrowd() *Crowd {
	return &Crowd{map[string]*rate.Limiter{"route53": rate.NewLimiter(5, 5), "iam": rate.NewLimiter(100, 100)}}
}

func (c *Crowd) throttles(call Call) bool {
	return c != nil && c.limits[call.Service] != nil && !c.limits[call.Service].Allow()
}

// serve reports whether it has answered. If a listing has passed the crowd, it makes r ask for moto's first page.
func (c *Crowd) serve(w http.ResponseWriter, r *http.Request, call Call, body []byte) bool {
	if c == nil {
		return false
	}
	switch call.String() {
	case "iam:GetRole", "iam:ListRoles", "iam:GetAccountAuthorizationDetails":
		form, _ := url.ParseQuery(string(body)) // moto handles a malformed body.
		return serveRoles(w, r, call.Operation, form)
	case "s3:ListBuckets":
		return serveBuckets(w, r)
	case "s3:GetBucketTagging":
		isCrowds := strings.Contains(r.Host+r.URL.Path, crowdBucket)
		if isCrowds {
			refusal{http.StatusNotFound, "NoSuchTagSet", "The TagSet does not exist"}.write(w, call)
		}
		return isCrowds
	}
	return false
}

func writeRole(w io.Writer, element, name string) {
	fmt.Fprintf(w, "<%s><Path>/</Path><RoleName>%s</RoleName><RoleId>AROA%[2]s</RoleId><Arn>arn:aws:iam::123456789012:role/%[2]s</Arn>"+
		"<CreateDate>%s</CreateDate></%[1]s>", element, name, crowdDate)
}

func serveRoles(w http.ResponseWriter, r *http.Request, operation string, form url.Values) bool {
	var result bytes.Buffer
	marker, isCrowds := strings.CutPrefix(cmp.Or(form.Get("Marker"), crowdRole+"0"), crowdRole)
	start, _ := strconv.Atoi(marker) // Only this function makes such a marker.
	switch {
	case operation == "GetRole" && strings.HasPrefix(form.Get("RoleName"), crowdRole):
		writeRole(&result, "Role", form.Get("RoleName"))
	case operation == "GetRole", !isCrowds:
		return false
	case start == CrowdRoles:
		form.Del("Marker")
		r.Body = io.NopCloser(strings.NewReader(form.Encode()))
		r.ContentLength = int64(len(form.Encode()))
		return false
	default:
		size, _ := strconv.Atoi(cmp.Or(form.Get("MaxItems"), "100")) // The SDK sends a number.
		list := "Roles"
		if operation != "ListRoles" {
			// IAM may return fewer than were asked for, and does so with these large entries.
			list, size = "RoleDetailList", min(size, 100)
		}
		end := min(start+size, CrowdRoles)
		fmt.Fprintf(&result, "<IsTruncated>true</IsTruncated><Marker>%s%d</Marker><%s>", crowdRole, end, list)
		for i := start; i < end; i++ {
			writeRole(&result, "member", crowdRole+strconv.Itoa(i))
		}
		fmt.Fprintf(&result, "</%s>", list)
	}
	fmt.Fprintf(w, "<%sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", operation, &result)
	return true
}

func serveBuckets(w http.ResponseWriter, r *http.Request) bool {
	query := r.URL.Query()
	if query.Has("continuation-token") {
		query.Del("continuation-token")
		r.URL.RawQuery = query.Encode()
		return false
	}
	fmt.Fprint(w, "<ListAllMyBucketsResult><ContinuationToken>crowd</ContinuationToken><Buckets>")
	for i := range CrowdBuckets {
		fmt.Fprintf(w, "<Bucket><Name>%s%d</Name><BucketRegion>us-east-2</BucketRegion><CreationDate>%s</CreationDate></Bucket>", crowdBucket, i, crowdDate)
	}
	fmt.Fprint(w, "</Buckets></ListAllMyBucketsResult>")
	return true
}
