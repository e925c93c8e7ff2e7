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

	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
)

// The addresses that kops publishes until the cluster writes its own.
var placeholders = []netip.Addr{netip.MustParseAddr("203.0.113.123"), netip.MustParseAddr("fd00:dead:add::")}

// route53Pause respects a limit of five calls a second for the whole account.
// The name servers have none, so they are asked more often and prompt an early call.
const route53Pause = 10 * time.Second

// An answer is what one link of the chain holds for the API name.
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

// flaw says what is wrong with an answer, or returns "". Each family is judged by itself.
func (a answer) flaw() string {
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

// A link looks the API name up in one place.
type link func(context.Context) (answer, error)

// errNoNameServers means that none can be reached from here.
var errNoNameServers = errors.New("no name server answers")

// A chain follows the API name from Route 53 to the zone's name servers to the
// system's resolver. The first two links may be nil. Once passed, they are not asked again.
type chain struct {
	name, writer                   string
	route53, nameServers, resolver link

	// unwritten is Route 53's last answer, from askedAt. wasServed is the name servers' verdict at that time.
	unwritten error
	askedAt   time.Time
	wasServed bool
}

// writer is the add-on that publishes the cluster's records.
func (c *checker) writer() string {
	return cmp.Or(c.Spec.Spec.ExternalDNS.Provider, "dns-controller")
}

// dnsChain returns nil if the kubeconfig does not depend on a record that the cluster publishes.
func (c *checker) dnsChain() *chain {
	name, spec := kube.Host(c.REST), c.Spec.Spec
	own := name == spec.MasterPublicName || awsx.Beneath(name, c.Spec.Metadata.Name)
	if !own || spec.Topology.DNS.Type == "None" || awsx.Beneath(name, "k8s.local") {
		return nil
	}
	private := spec.Topology.DNS.Type == "Private"
	ch := &chain{name: name, writer: c.writer(), resolver: systemResolver(name)}
	var zone types.HostedZone
	if c.AWS != nil {
		client := route53.NewFromConfig(*c.AWS)
		ch.route53 = func(ctx context.Context) (answer, error) { return readRoute53(ctx, client, &zone, name, private) }
	}
	if !private {
		// Asking about the zone, and not about the name, can plant no negative entry for the name.
		_, above, _ := strings.Cut(c.Spec.Metadata.Name, ".")
		ch.nameServers = nameServers(name, func() string { return cmp.Or(awsx.Bare(zone.Name), above) })
	}
	return ch
}

func (ch *chain) check(ctx context.Context) error {
	what := "the DNS name " + ch.name
	if ch.route53 != nil && ch.askedAt.IsZero() {
		ch.askRoute53(ctx) // It also finds the zone, whose name servers come next.
	}
	var unserved string
	if ch.nameServers != nil {
		served, err := ch.nameServers(ctx)
		if errors.Is(err, errNoNameServers) {
			ch.nameServers = nil
		} else if err != nil {
			return err
		} else {
			unserved = served.flaw()
		}
	}
	nowServed := ch.nameServers != nil && unserved == ""
	pause := route53Pause
	if ch.nameServers == nil {
		pause /= 2
	}
	if ch.unwritten != nil && (nowServed && !ch.wasServed || time.Since(ch.askedAt) >= pause) {
		ch.wasServed = nowServed
		ch.askRoute53(ctx)
	}
	switch {
	case ch.unwritten != nil:
		return ch.unwritten
	case unserved != "" && ch.route53 == nil:
		return waiting(what, "%s has not written it, or it is not served yet: at the name servers %s", ch.writer, unserved)
	case unserved != "":
		return waiting(what, "it is written but not served yet: at the name servers %s", unserved)
	}
	ch.nameServers = nil

	resolved, err := ch.resolver(ctx)
	if err != nil || resolved.flaw() == "" {
		return err
	}
	held := ""
	if resolved.ttl > 0 {
		// Rounded up, so that the answer does not change every second.
		held = fmt.Sprintf(", for up to %.0f more seconds", (resolved.ttl + 9*time.Second).Truncate(10*time.Second).Seconds())
	}
	return waiting(what, "your resolver still holds the old answer%s: %s", held, resolved.flaw())
}

func (ch *chain) askRoute53(ctx context.Context) {
	written, err := ch.route53(ctx)
	ch.askedAt, ch.unwritten = time.Now(), err
	if errors.Is(err, errNotAllowed) {
		ch.route53, ch.unwritten = nil, nil
	} else if flaw := written.flaw(); err == nil && flaw != "" {
		ch.unwritten = waiting("the DNS name "+ch.name, "%s has not written it: in Route 53 %s", ch.writer, flaw)
	}
}
