package awsgate

import (
	"cmp"
	"net/http"
	"path"
	"regexp"
	"strings"
)

// S3 and Route 53 do not name the operation in a request. The method, the path and the query imply it.

// virtualHost matches the S3 hosts that begin with a bucket's name.
var virtualHost = regexp.MustCompile(`^(.+)\.s3[.-]`)

// s3Object returns the bucket and the key that a request is about. Either may be empty.
func s3Object(r *http.Request) (bucket, key string) {
	key = strings.TrimPrefix(r.URL.Path, "/")
	if m := virtualHost.FindStringSubmatch(r.Host); m != nil {
		return m[1], key
	}
	bucket, key, _ = strings.Cut(key, "/")
	return bucket, key
}

var (
	s3Verbs = map[string]string{http.MethodGet: "Get", http.MethodHead: "Head", http.MethodPut: "Put", http.MethodDelete: "Delete"}
	// s3Subresources maps a query parameter to the operation's name without its verb. A * stands for Bucket or Object.
	s3Subresources = map[string]string{
		"accelerate": "*AccelerateConfiguration", "acl": "*Acl", "attributes": "*Attributes", "cors": "*Cors", "encryption": "*Encryption",
		"legal-hold": "*LegalHold", "lifecycle": "*LifecycleConfiguration", "location": "*Location", "logging": "*Logging",
		"notification": "*NotificationConfiguration", "object-lock": "ObjectLockConfiguration", "ownershipControls": "*OwnershipControls",
		"policy": "*Policy", "policyStatus": "*PolicyStatus", "publicAccessBlock": "PublicAccessBlock", "replication": "*Replication",
		"requestPayment": "*RequestPayment", "retention": "*Retention", "tagging": "*Tagging", "versioning": "*Versioning", "website": "*Website",
	}
	// s3Irregular names the operations that follow no pattern, by method and query parameter.
	s3Irregular = map[string]string{
		"GET list-type": "ListObjectsV2", "GET versions": "ListObjectVersions", "POST delete": "DeleteObjects", "DELETE lifecycle": "DeleteBucketLifecycle",
		"GET uploads": "ListMultipartUploads", "POST uploads": "CreateMultipartUpload", "GET uploadId": "ListParts", "PUT uploadId": "UploadPart",
		"POST uploadId": "CompleteMultipartUpload", "DELETE uploadId": "AbortMultipartUpload",
	}
)

// s3Operation returns the name of the operation, or "" if it is not known.
func s3Operation(r *http.Request) string {
	bucket, key := s3Object(r)
	verb, noun := s3Verbs[r.Method], "Object"
	if key == "" {
		noun = "Bucket"
	}
	query := r.URL.Query()
	for parameter := range query {
		if name := s3Irregular[r.Method+" "+parameter]; name != "" {
			return name
		}
		if name := s3Subresources[parameter]; name != "" && verb != "" {
			return verb + strings.Replace(name, "*", noun, 1)
		}
	}
	switch name := verb + noun; {
	case verb == "":
		return ""
	case bucket == "":
		return "ListBuckets"
	case name == "GetBucket":
		return cmp.Or(query.Get("x-id"), "ListObjects")
	case name == "PutBucket":
		return "CreateBucket"
	case name == "PutObject" && r.Header.Get("X-Amz-Copy-Source") != "":
		return "CopyObject"
	default:
		return name
	}
}

// route53Operations maps a method and a path below the API's version to an operation. No two patterns overlap.
var route53Operations = map[string]string{
	"GET hostedzone": "ListHostedZones", "POST hostedzone": "CreateHostedZone", "GET hostedzonecount": "GetHostedZoneCount",
	"GET hostedzonesbyname": "ListHostedZonesByName", "GET hostedzonesbyvpc": "ListHostedZonesByVPC",
	"GET hostedzone/*": "GetHostedZone", "POST hostedzone/*": "UpdateHostedZoneComment", "DELETE hostedzone/*": "DeleteHostedZone",
	"GET hostedzone/*/rrset": "ListResourceRecordSets", "POST hostedzone/*/rrset": "ChangeResourceRecordSets", "GET hostedzone/*/dnssec": "GetDNSSEC",
	"POST hostedzone/*/associatevpc": "AssociateVPCWithHostedZone", "POST hostedzone/*/disassociatevpc": "DisassociateVPCFromHostedZone",
	"GET change/*": "GetChange", "GET testdnsanswer": "TestDNSAnswer",
	"GET tags/*/*": "ListTagsForResource", "POST tags/*/*": "ChangeTagsForResource", "POST tags/*": "ListTagsForResources",
}

// route53Operation returns the name of the operation, or "" if it is not known.
func route53Operation(r *http.Request) string {
	request := r.Method + " " + strings.TrimSuffix(strings.TrimPrefix(r.URL.EscapedPath(), "/2013-04-01/"), "/")
	for pattern, name := range route53Operations {
		if matched, _ := path.Match(pattern, request); matched { // The patterns are valid.
			return name
		}
	}
	return ""
}
