package ready

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// The addresses that kops publishes until the cluster writes its own.
var placeholders = []netip.Addr{netip.MustParseAddr("203.0.113.123"), netip.MustParseAddr("fd00:dead:add::")}

// servicePause respects Route 53's limit of five calls a second for the whole account. The name servers have
// no such limit, so they are polled more often, and a correct answer from them triggers an early call.
const servicePause = 10 * time.Second

// propagationTime is how long Route 53 usually takes to bring a change to all of its name servers.
const propagationTime = time.Minute

// An answer is what one lookup returns for the API name.
type answer struct {
	// addresses are the A and AAAA values.
	addresses []netip.Addr
	// indirect is set for an alias or a CNAME.
	indirect bool
	// ttl is how much longer a resolver will keep the answer, if known.
	ttl time.Duration
}

func family(address netip.Addr) string {
	if address.Is4() {
		return "A"
	}
	return "AAAA"
}

// problem says what is wrong with an answer, or returns "". It checks IPv4 and IPv6 separately.
func (a answer) problem() string {
	var stale, written []string
	for _, address := range a.addresses {
		if slices.Contains(placeholders, address) {
			stale = append(stale, fmt.Sprintf("the %s record is the placeholder %s", family(address), address))
		} else {
			written = append(written, family(address))
		}
	}
	switch {
	case len(stale) > 0 && len(written) > 0:
		return fmt.Sprintf("%s, though the %s record is written", strings.Join(stale, " and "), written[0])
	case len(a.addresses) == 0 && !a.indirect:
		return "there is no record"
	}
	return strings.Join(stale, " and ")
}

// A lookup looks the API name up in one place.
type lookup func(context.Context) (answer, error)

// errNoNameServers means that none can be reached from here.
var errNoNameServers = errors.New("no name server answers")

// A dnsCheck follows the API name from the cloud's DNS service to the zone's name servers to the
// system's resolver. The first two lookups may be nil. Once one has passed, it is not repeated.
type dnsCheck struct {
	name, writer, serviceName      string
	service, nameServers, resolver lookup

	// unwritten is the error from the last call to the service, made at askedAt. wasServed is whether the name
	// servers had the record then.
	unwritten error
	askedAt   time.Time
	wasServed bool
	// mayBeUnserved is set from when the service has shown no record until the resolver is asked.
	mayBeUnserved bool
	// owner is the ID under which the name was claimed then, or "".
	owner string
}

// dnsGate waits until the API server's name resolves to its address.
func dnsGate(c *checker) gate {
	d := c.newDNSCheck()
	if d == nil {
		return gate{}
	}
	w := &writerWatch{dnsCheck: d, look: c.lookAtWriter}
	g := gate{check: d.check, after: []string{Instances}, whileFailing: time.Second, whilePassing: 2 * time.Second}
	if c.Machines != nil {
		g.check, g.explain = w.check, w.explain
	}
	return g
}

// writer is the add-on that publishes the cluster's records.
func (c *checker) writer() string {
	return cmp.Or(c.Spec.Spec.ExternalDNS.Provider, "dns-controller")
}

// newDNSCheck returns nil if the kubeconfig does not depend on a record that the cluster publishes.
func (c *checker) newDNSCheck() *dnsCheck {
	name, spec := kube.Host(c.REST), c.Spec.Spec
	own := name == spec.MasterPublicName || kops.InDomain(name, c.Spec.Metadata.Name)
	if !own || spec.Topology.DNS.Type == "None" || kops.InDomain(name, kops.LocalDomain) {
		return nil
	}
	private := spec.Topology.DNS.Type == "Private"
	d := &dnsCheck{name: name, writer: c.writer(), resolver: systemResolver(name)}
	var zone string
	if c.Records != nil {
		d.serviceName = c.Records.Service()
		d.service = func(ctx context.Context) (answer, error) {
			record, err := c.Records.ReadRecord(ctx, name, private)
			zone, d.owner = cmp.Or(record.Zone, zone), record.Owner
			return answer{addresses: record.Addresses, indirect: record.Indirect}, err
		}
	}
	if !private {
		// A query for the name itself could leave a negative entry in the resolver's cache, so this asks about the zone.
		_, above, _ := strings.Cut(c.Spec.Metadata.Name, ".")
		d.nameServers = nameServers(name, func() string { return cmp.Or(zone, above) })
	}
	return d
}

func (d *dnsCheck) check(ctx context.Context) error {
	if d.service != nil && d.askedAt.IsZero() {
		d.askService(ctx) // It also finds the zone, whose name servers come next.
	}
	var served answer
	var unserved string
	// Name servers that give no answer are asked again, since a packet may have been lost.
	haveAnswered := false
	if d.nameServers != nil {
		var err error
		served, err = d.nameServers(ctx)
		if err == nil {
			haveAnswered, unserved = true, served.problem()
		} else if !errors.Is(err, errNoNameServers) {
			return err
		}
	}
	nowServed := haveAnswered && unserved == ""
	pause := servicePause
	if !haveAnswered {
		pause /= 2
	}
	if d.unwritten != nil && (nowServed && !d.wasServed || time.Since(d.askedAt) >= pause) {
		d.wasServed = nowServed
		d.askService(ctx)
	}
	switch {
	case d.unwritten != nil:
		return d.unwritten
	case unserved != "" && d.service == nil:
		return d.waiting(d.notWritten(served), "%s has not written it, or it is not served yet: at the name servers %s", d.writer, unserved)
	case unserved != "":
		return d.waiting(failure.Cause{Rule: failure.DNSNotServed, Key: d.name}, "it is written but not served yet: at the name servers %s", unserved)
	}
	if d.mayBeUnserved && !nowServed && time.Since(d.askedAt) < propagationTime {
		return d.waiting(failure.Cause{Rule: failure.DNSNotServed, Key: d.name}, "it is written but not served yet, for all that is known: no name server can be asked")
	}
	d.nameServers, d.mayBeUnserved = nil, false

	// The resolver is asked only now, since it would cache the answer that there is no record.
	resolved, err := d.resolver(ctx)
	if err != nil || resolved.problem() == "" {
		return err
	}
	held := ""
	if resolved.ttl > 0 {
		// Rounded up, so that the answer does not change every second.
		held = fmt.Sprintf(", for up to %.0f more seconds", (resolved.ttl + 9*time.Second).Truncate(10*time.Second).Seconds())
	}
	return d.waiting(failure.Cause{Rule: failure.DNSStaleResolver, Key: d.name}, "your resolver still holds the old answer%s: %s", held, resolved.problem())
}

func (d *dnsCheck) askService(ctx context.Context) {
	written, err := d.service(ctx)
	d.askedAt, d.unwritten = time.Now(), err
	if err == nil && len(written.addresses) == 0 && !written.indirect {
		d.mayBeUnserved = true
	}
	if errors.Is(err, ErrNotAllowed) {
		d.service, d.unwritten = nil, nil
	} else if problem := written.problem(); err == nil && problem != "" {
		d.unwritten = d.waiting(d.notWritten(written), "%s has not written it: in %s %s", d.writer, d.serviceName, problem)
	}
}

func (d *dnsCheck) notWritten(a answer) failure.Cause {
	cause := failure.Cause{Rule: failure.DNSPlaceholder, Key: d.writer}
	if i := slices.IndexFunc(a.addresses, func(address netip.Addr) bool { return slices.Contains(placeholders, address) }); i >= 0 {
		cause.Subject = a.addresses[i].String()
	}
	return cause
}

func (d *dnsCheck) waiting(cause failure.Cause, format string, args ...any) error {
	return failure.Wrap(waiting("the DNS name "+d.name, format, args...), cause)
}
