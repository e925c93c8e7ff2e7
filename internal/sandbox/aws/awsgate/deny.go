package awsgate

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
)

const bucketRegionHeader = "X-Amz-Bucket-Region"

// deny answers as the call's service does when a policy forbids the call.
func deny(w http.ResponseWriter, r *http.Request, call Call, body []byte) {
	message := fmt.Sprintf("User: arn:aws:iam::%s:user/sandbox is not authorized to perform: %s with an explicit deny in an identity-based policy", moto.Account, call)
	if call.Role != "" {
		message = fmt.Sprintf("User: arn:aws:sts::%s:assumed-role/%s/sandbox is not authorized to perform: %s because no identity-based policy allows the %[3]s action",
			moto.Account, call.Role, call)
	}
	answer := refusal{http.StatusForbidden, "AccessDenied", message}
	switch {
	case call.Service == "ec2":
		answer.code, answer.message = "UnauthorizedOperation", "You are not authorized to perform this operation. "+message
	case call.Service == "sqs":
		// SQS uses JSON, but SDKs report the query protocol's error code, which they read from this header.
		w.Header().Set("X-Amzn-Query-Error", "AccessDenied;Sender")
		answer.code = "com.amazon.coral.service#AccessDeniedException"
	case speaksJSON(call.Service):
		answer.status, answer.code = http.StatusBadRequest, "AccessDeniedException"
	case call.String() == "s3:DeleteObjects":
		denyEachKey(w, call, body, message)
		return
	case call.Service == "s3" && slices.Contains([]string{"HeadBucket", "ListObjects", "ListObjectsV2"}, call.Operation):
		if region := bucketRegion(r); region != "" {
			w.Header().Set(bucketRegionHeader, region)
		}
	}
	answer.write(w, call)
}

// denyEachKey answers DeleteObjects. S3 authorizes each key by itself, so the call succeeds and lists errors.
func denyEachKey(w http.ResponseWriter, call Call, body []byte, message string) {
	type entry struct {
		Key           string
		Version       string `xml:"VersionId,omitempty"`
		Code, Message string
	}
	var request struct{ Object []entry }
	if err := xml.Unmarshal(body, &request); err != nil {
		refusal{http.StatusBadRequest, "MalformedXML", err.Error()}.write(w, call)
		return
	}
	for i := range request.Object {
		request.Object[i].Code, request.Object[i].Message = "AccessDenied", message
	}
	type DeleteResult struct{ Error []entry }
	_ = xml.NewEncoder(w).Encode(DeleteResult{request.Object}) // The client may be gone.
}

// bucketRegion returns the region of the request's bucket, or "". S3 reveals the region even when it denies a request.
func bucketRegion(r *http.Request) string {
	head, err := http.NewRequestWithContext(r.Context(), http.MethodHead, "http://"+r.Host+r.URL.EscapedPath(), nil)
	if err != nil {
		return ""
	}
	head.Header.Set("Authorization", r.Header.Get("Authorization"))
	response, err := moto.Transport{}.RoundTrip(head)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	return response.Header.Get(bucketRegionHeader)
}
