package ready

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// An obstacle keeps the DNS add-on from writing the API's record.
type obstacle struct {
	text  string
	cause failure.Cause
	// patience is how long it may last before the gate gives up.
	patience time.Duration
}

const (
	// denialPatience lets a new policy reach the cloud's servers. dns-controller's sixth try comes after 310 seconds.
	denialPatience = 330 * time.Second
	// setupPatience is for an obstacle that only a person can clear. A second look confirms it.
	setupPatience = writerPause
)

// obstacleIn returns the first obstacle that the add-on meets in its work, or nil.
func (d *dnsCheck) obstacleIn(state writerState) *obstacle {
	if state.pod == nil {
		return nil
	}
	found := cmp.Or(d.denial(state), d.missingZone(state.log), d.otherOwner(state.pod), d.missingAddress(state.controlPlanes))
	if found != nil {
		found.cause.Key = d.writer
	}
	return found
}

var (
	deniedLine = regexp.MustCompile(`AccessDenied|Error 403: .*[Ff]orbidden`)
	// These lines of external-dns and dns-controller show that an earlier denial is not their latest answer.
	allowedLine = regexp.MustCompile(`All records are already up to date|were successfully updated|Applying DNS changeset|Throttling`)
	deniedRole  = regexp.MustCompile(`:assumed-role/([^/\s]+)/`)
	deniedCall  = regexp.MustCompile(`ot authorized to perform:? (\w+:\w+)([^"\\]*)`)
	// zonesLine has the domains of the zones that pass external-dns' filter.
	zonesLine = regexp.MustCompile(`Applying provider record filter for domains: \[([^\]]*)\]`)
)

// lastLine returns the index of the last line that matches, or -1.
func lastLine(log []string, pattern *regexp.Regexp) int {
	for i, line := range slices.Backward(log) {
		if pattern.MatchString(line) {
			return i
		}
	}
	return -1
}

func (d *dnsCheck) denial(state writerState) *obstacle {
	i := lastLine(state.log, deniedLine)
	if i < 0 || i < lastLine(state.log, allowedLine) {
		return nil
	}
	cause := failure.Cause{Rule: failure.DNSDenied, Subject: roleOf(state.pod), Detail: cmp.Or(d.serviceName, "the DNS service")}
	role := deniedRole.FindStringSubmatch(state.log[i])
	if role != nil {
		cause.Subject = role[1]
	}
	var reason string
	call := deniedCall.FindStringSubmatch(state.log[i])
	if call != nil {
		cause.Detail, reason = call[1], strings.TrimSpace(call[2])
	}
	text := strings.TrimSpace("its role "+cause.Subject) + " may not call " + cause.Detail
	if reason != "" {
		text += " (" + reason + ")"
	}
	return &obstacle{text, cause, denialPatience}
}

// roleOf returns the name of the AWS role that a pod has of its own, or "".
func roleOf(pod *corev1.Pod) string {
	for _, variable := range pod.Spec.Containers[0].Env {
		if variable.Name == "AWS_ROLE_ARN" {
			return path.Base(variable.Value)
		}
	}
	return ""
}

func (d *dnsCheck) missingZone(log []string) *obstacle {
	lacksZone := slices.ContainsFunc(log, func(line string) bool { return strings.Contains(line, `no suitable zone found for "`+d.name+`."`) })
	i := lastLine(log, zonesLine)
	if i >= 0 {
		domains := strings.Fields(zonesLine.FindStringSubmatch(log[i])[1])
		lacksZone = !slices.ContainsFunc(domains, func(domain string) bool { return kops.InDomain(d.name, strings.Trim(domain, ".")) })
	}
	if !lacksZone {
		return nil
	}
	return &obstacle{"none of the zones that it manages holds the name", failure.Cause{Rule: failure.DNSZone}, setupPatience}
}

// otherOwner finds a claim that is not the add-on's. external-dns leaves such a name alone, and logs nothing.
func (d *dnsCheck) otherOwner(pod *corev1.Pod) *obstacle {
	own := kops.Flags(pod.Spec.Containers[0].Args).Value("txt-owner-id")
	if own == "" || d.owner == "" || d.owner == own {
		return nil
	}
	text := fmt.Sprintf("a TXT record gives the name to the owner %s, and its own ID is %s", d.owner, own)
	return &obstacle{text, failure.Cause{Rule: failure.DNSOwner, Subject: d.owner}, setupPatience}
}

// uninitialized is a Node's taint until the cloud's controller has given it its addresses.
const uninitialized = "node.cloudprovider.kubernetes.io/uninitialized"

// missingAddress finds a control plane that has no address to publish. Only the internal name takes private ones.
func (d *dnsCheck) missingAddress(nodes []corev1.Node) *obstacle {
	mayHaveOne := func(node corev1.Node) bool {
		// Both add-ons take any IPv6 address for an external one.
		isExternal := func(a corev1.NodeAddress) bool {
			return a.Type == corev1.NodeExternalIP || strings.Contains(a.Address, ":")
		}
		isNew := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == uninitialized })
		return isNew || len(node.Status.Addresses) == 0 || slices.ContainsFunc(node.Status.Addresses, isExternal)
	}
	if len(nodes) == 0 || strings.HasPrefix(d.name, "api.internal.") || slices.ContainsFunc(nodes, mayHaveOne) {
		return nil
	}
	text := fmt.Sprintf("the control plane's node %s has no external address", nodes[0].Name)
	return &obstacle{text, failure.Cause{Rule: failure.DNSNoAddress, Subject: nodes[0].Name}, setupPatience}
}
