package events

import (
	"regexp"
	"strings"
)

var (
	fieldMarkers = []string{": Invalid value", `Invalid value: "`, ": Required value", ": Unsupported value", ": Forbidden: ", ": Duplicate value", ": Not found: ", ": Too long", ": Too many"}
	// fieldError has a path such as spec.subnets[0].cidr or spec.labels[a/b], which may start with a group's name.
	fieldError = regexp.MustCompile(`(?:(?:^|[\s\[])([\w-]+(?:\.[\w-]+|\[[^\]\s]*\])*): |^)(Invalid value|Required value|Unsupported value|Forbidden|Duplicate value|Not found|Too long|Too many)(?:: (.*)|\]?\s*$|, )`)
	// httpError is an answer's status after a code, which is no field.
	httpError = regexp.MustCompile(`^(?:\d+|[A-Z]\w*)$`)
)

// parseField reads the first of the errors in which kops or the API server refuses a field. Message keeps the others.
func parseField(message string) (Cause, bool) {
	line := firstLine(message)
	if at := firstOf(message, fieldMarkers); at >= 0 {
		line = firstLine(message[strings.LastIndexByte(message[:at], '\n')+1:])
	}
	m := fieldError.FindStringSubmatch(line)
	if m == nil || m[2] == "Forbidden" && httpError.MatchString(m[1]) || m[1] == "" && m[2] != "Invalid value" {
		return Cause{}, false
	}
	detail := m[3]
	if strings.Count(detail, "]") > strings.Count(detail, "[") {
		detail = strings.TrimSuffix(detail, "]")
	}
	return Cause{Shape: Field, Subject: m[1], Code: m[2], Message: detail}, true
}

func firstOf(text string, markers []string) int {
	first := -1
	for _, marker := range markers {
		if at := strings.Index(text, marker); at >= 0 && (first < 0 || at < first) {
			first = at
		}
	}
	return first
}

var (
	flagMarkers = []string{"unknown flag: ", "unknown shorthand flag: ", "flag provided but not defined: ", `invalid argument "`, `invalid value "`, "flag needs an argument: ", "required flag(s) "}
	flagError   = regexp.MustCompile(`(?:unknown flag|flag provided but not defined|flag needs an argument): (-\S+)|unknown shorthand flag: '.' in (-\S+)|` +
		`invalid (?:argument|value) ".*" for (?:"(?:-\w, )?(-[^"]+)" flag|flag (-[^\s:]+))|required flag\(s\) "([^"]+)"`)
)

// parseFlag reads the errors of Go's flag package and of pflag.
func parseFlag(message string) (Cause, bool) {
	m := flagError.FindStringSubmatchIndex(message)
	if m == nil {
		return Cause{}, false
	}
	c := Cause{Shape: Flag, Message: strings.TrimRight(firstLine(message[m[0]:]), " ")}
	for i := 2; i < len(m); i += 2 {
		if m[i] >= 0 {
			c.Subject = strings.TrimRight(message[m[i]:m[i+1]], `"`)
		}
	}
	return c, true
}

var (
	gateMarkers = []string{"unrecognized feature gate", "cannot set feature gate ", "unrecognized key: "}
	gateError   = regexp.MustCompile(`^(?:unrecognized feature gate: ?(\w+)|cannot set feature gate (\w+) to .*|unrecognized key: (\w+))`)
)

func parseFeatureGate(message string) (Cause, bool) {
	m := gateError.FindStringSubmatch(message[max(0, firstOf(message, gateMarkers)):])
	if m == nil || m[3] != "" && !strings.Contains(message, "feature-gates") {
		return Cause{}, false
	}
	return Cause{Shape: FeatureGate, Subject: m[1] + m[2] + m[3], Message: m[0]}, true
}

// NoneFree is the code of Boskos' answer when its pool is empty.
const NoneFree = "none-free"

var (
	boskosError = regexp.MustCompile(`(?:"([^"]*)" )?(?:from [Bb]oskos|boskos failed to).*?: (.*)`)
	// noneFree is that answer in the words of Boskos' client, and of Boskos itself.
	noneFree = regexp.MustCompile(`resources? not found|no available resource`)
	// emptyPool is the first kubetest's message.
	emptyPool = regexp.MustCompile(`boskos does not have a free (\S+)`)
)

func parseBoskos(message string) (Cause, bool) {
	all := boskosError.FindStringSubmatch(message)
	if all == nil {
		pool := emptyPool.FindStringSubmatch(message)
		if pool == nil {
			return Cause{}, false
		}
		return Cause{Shape: Boskos, Subject: pool[1], Code: NoneFree, Message: pool[0]}, true
	}
	// kubetest2 wraps the error in a second "from boskos".
	if inner := boskosError.FindStringSubmatch(all[2]); inner != nil {
		all = inner
	}
	c := Cause{Shape: Boskos, Subject: all[1], Message: all[2]}
	if noneFree.MatchString(c.Message) {
		c.Code = NoneFree
	}
	return c, true
}
