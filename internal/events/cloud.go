package events

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	awsOperation = regexp.MustCompile(`operation error ([\w .-]+): (\w+), `)
	awsStatus    = regexp.MustCompile(`StatusCode: (\d+)`)
	// awsWrapping is what the SDK puts between the operation and the error.
	awsWrapping = regexp.MustCompile(`^(?:(?:exceeded maximum number of attempts, \d+|https? response error StatusCode: \d+|RequestID: [^,]*|HostID: [^,]*|` +
		`request send failed|failed to get rate limit token), ?)*`)
	// awsCode has "api error" before it unless the SDK has a type for the error.
	awsCode = regexp.MustCompile(`^(?:api error ([\w.]+)|([A-Z]\w+))(?::\s*|$)`)
	// encodedMessage is a token of 600 characters, which differs in each denial.
	encodedMessage = regexp.MustCompile(`\s*Encoded authorization failure message: \S*`)
)

// parseAWS reads an error of the second AWS SDK. Getting credentials nests one call in another, and the inner one failed.
func parseAWS(message string) (Cause, bool) {
	c := Cause{Shape: AWS}
	at := max(strings.LastIndex(message, "operation error "), 0)
	if m := awsOperation.FindStringSubmatchIndex(message[at:]); m != nil {
		c.Operation = message[at+m[2]:at+m[3]] + " " + message[at+m[4]:at+m[5]]
		outer := message[:at]
		message = withReasons(message[at+m[1]:])
		if strings.Contains(outer, "failed to refresh cached credentials") || strings.Contains(message, "failed to refresh cached credentials") {
			c.Code = NoCredentials
		}
		c.Status = group(awsStatus, message)
		message = message[len(awsWrapping.FindString(message)):]
	} else if at = strings.Index(message, "api error "); at >= 0 {
		message = firstLine(message[at:])
	} else {
		return c, false
	}
	if m := awsCode.FindStringSubmatch(message); m != nil {
		c.Code = cmp.Or(c.Code, m[1]+m[2])
		message = message[len(m[0]):]
	}
	c.Message = encodedMessage.ReplaceAllString(message, "")
	return c, c.Operation != "" || c.Code != ""
}

// NoCredentials is the code of a call that was not sent, because the SDK got no credentials.
const NoCredentials = "no credentials"

var (
	oldAWSStatus = regexp.MustCompile(`\s*status code: (\d+), request id`)
	oldAWSCode   = regexp.MustCompile(`(?:^|[\s("])([A-Z][a-z]+(?:[A-Z.][A-Za-z0-9]*)+|Throttling|Forbidden|Unsupported|Blocked|[A-Z]{2,}[a-z]\w+):(?: |$)`)
)

// parseOldAWS reads an error of the first AWS SDK, which ends in a line with the status.
func parseOldAWS(message string) (Cause, bool) {
	status := oldAWSStatus.FindStringSubmatchIndex(message)
	if status == nil {
		return Cause{}, false
	}
	c := Cause{Shape: AWS, Status: message[status[2]:status[3]], Message: message[:status[0]]}
	if m := oldAWSCode.FindStringSubmatchIndex(c.Message); m != nil {
		c.Code, c.Message = c.Message[m[2]:m[3]], c.Message[m[1]:]
	}
	c.Operation = group(deniedAction, c.Message)
	c.Message = encodedMessage.ReplaceAllString(firstLine(c.Message), "")
	return c, true
}

var (
	deniedAction = regexp.MustCompile(`not authorized to perform:? (\w[\w-]*:\w+)`)
	deniedUser   = regexp.MustCompile(`(?:User: \S+ )?(?:is )?not authorized to perform:? \w[\w-]*:\w.*`)
)

// parseAWSDenial reads IAM's message where the SDK's envelope has been lost, as in an event or a scaling activity.
func parseAWSDenial(message string) (Cause, bool) {
	c := Cause{Shape: AWS, Code: "AccessDenied", Operation: group(deniedAction, message)}
	c.Message = encodedMessage.ReplaceAllString(deniedUser.FindString(message), "")
	return c, c.Operation != ""
}

var (
	gceError  = regexp.MustCompile(`googleapi: (?:Error|got HTTP response code) (\d+)(?::| with body:) ?(.*)`)
	gceReason = regexp.MustCompile(`, ([a-z]+(?:[A-Z][a-z]+)*)"?\s*$`)
	// gceDetail is where a message with several errors, or with details, has the reason.
	gceDetail     = regexp.MustCompile(`(?m)(?:Reason: |"reason": "|^\s*, )(\w+)`)
	gcePermission = regexp.MustCompile(`(?:Required|[Pp]ermission|does not have) '?([a-z]\w+\.\w+\.\w+)`)
)

func parseGCE(message string) (Cause, bool) {
	m := gceError.FindStringSubmatch(message)
	if m == nil {
		_, reason, found := strings.Cut(message, "oauth2: ")
		return Cause{Shape: GCE, Code: NoCredentials, Message: strings.Join(strings.Fields(reason), " ")}, found
	}
	c := Cause{Shape: GCE, Status: m[1], Message: m[2], Operation: group(gcePermission, m[2])}
	if reason := gceReason.FindStringSubmatch(c.Message); reason != nil {
		c.Code, c.Message = reason[1], strings.TrimSuffix(c.Message, reason[0])
	} else {
		c.Code = group(gceDetail, message)
	}
	return c, true
}

// gceDetails takes the details of a Google error, which are JSON with no indent, and the reason after them.
func gceDetails(e *pending, line string) func(string) bool {
	if !strings.HasSuffix(line, "etails:") || !strings.Contains(e.Line.Text, "googleapi: ") {
		return nil
	}
	return func(line string) bool {
		text := strings.TrimSpace(line)
		return text == "" || strings.ContainsAny(text[:1], `{}[]",`) || continuation.MatchString(text)
	}
}

var (
	request      = regexp.MustCompile(`\b(GET|PUT|POST|PATCH|DELETE|HEAD) (https?://[^\s?]*[^\s?:])`)
	azureStatus  = regexp.MustCompile(`RESPONSE (?:Status: )?(\d{3})\b`)
	azureCode    = regexp.MustCompile(`(?:ERROR CODE: |ServiceCode=|X-Ms-Error-Code: \[)(\w+)`)
	azureMessage = regexp.MustCompile(`"(?:message|error_description)": ?"(.*?)"?(?:,\s*(?:"\w+":|$)|\s*}|\s*$)|(?:<Message>|Description=|RESPONSE Status: \d+ )([^<\n]*)`)
	oldAzure     = regexp.MustCompile(`\bCode="(\w+)" Message="(.*?)"(?: \w+=|\s*$)`)
	oldStatus    = regexp.MustCompile(`Status(?:Code)?=(\d{3})`)
)

func parseAzure(message string) (Cause, bool) {
	if m := oldAzure.FindStringSubmatch(firstLine(message)); m != nil {
		return Cause{Shape: Azure, Status: group(oldStatus, message), Code: m[1], Message: m[2]}, true
	}
	c := Cause{Shape: Azure, Status: group(azureStatus, message), Code: group(azureCode, message)}
	if m := request.FindStringSubmatch(message); m != nil {
		// The path ends in the resource's type and name.
		path := strings.Split(m[2], "/")
		c.Operation = m[1] + " " + strings.Join(path[max(3, len(path)-2):], "/")
	}
	for line := range strings.Lines(message) {
		if all := azureMessage.FindAllStringSubmatch(line, -1); all != nil {
			c.Message = all[len(all)-1][1] + all[len(all)-1][2] // Details come after the general message.
		}
	}
	return c, c.Status != "" || c.Code != ""
}

// azureBody takes the rest of an Azure error: the status and the code, and then the answer's body, each after a rule.
func azureBody(e *pending, line string) func(string) bool {
	rules := 0
	switch first := e.Line.Text; {
	case len(e.More) > 0:
		return nil
	case strings.Contains(first, "RESPONSE ") || strings.Contains(first, "ERROR CODE: "):
		rules = 1
	case !isRule(line) && !strings.Contains(line, "RESPONSE ") || !request.MatchString(first):
		return nil
	case !isRule(line):
		rules = 1
	}
	return func(line string) bool {
		if rules >= 3 || isRule(line) {
			rules++
			return rules <= 3
		}
		text := strings.TrimSpace(line)
		return rules == 2 || text == "" || strings.Contains(text, "RESPONSE ") || strings.Contains(text, "ERROR CODE") || strings.Contains(text, ": [") || strings.ContainsAny(text[:1], `{}[]"`)
	}
}

var digitalOceanError = regexp.MustCompile(`\b(GET|PUT|POST|PATCH|DELETE) https?://[^/\s]+/(v2/[^\s?]*)\S*: (\d{3}) (?:\(request "[^"]*"\) )?(.*)`)

func parseDigitalOcean(message string) (Cause, bool) {
	m := digitalOceanError.FindStringSubmatch(message)
	if m == nil {
		return Cause{}, false
	}
	return Cause{Shape: DigitalOcean, Operation: m[1] + " /" + m[2], Status: m[3], Message: m[4]}, true
}
