package ready

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/miekg/dns"
	"k8s.io/client-go/rest"
)

func holding(addresses ...string) (a answer) {
	for _, address := range addresses {
		a.addresses = append(a.addresses, netip.MustParseAddr(address))
	}
	return a
}

func TestDNSGateMakesEachLookupOnlyWhenItShould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, calls, first := time.Now(), map[string]int{}, map[string]time.Duration{}
		from := func(name string, second time.Duration) lookup {
			return func(context.Context) (answer, error) {
				if calls[name]++; calls[name] == 1 {
					first[name] = time.Since(start)
				}
				if time.Since(start) >= second*time.Second {
					return holding("192.0.2.1"), nil
				}
				return answer{ttl: 42 * time.Second}, nil
			}
		}
		g := &dnsCheck{serviceName: "Route 53", name: "api", writer: "external-dns", service: from("route53", 55), nameServers: from("servers", 80), resolver: from("resolver", 90)}
		var said []string
		for err := g.check(t.Context()); err != nil; err = g.check(t.Context()) {
			if _, because, _ := strings.Cut(err.Error(), "because "); len(said) == 0 || said[len(said)-1] != because {
				said = append(said, because)
			}
			time.Sleep(time.Second)
		}
		want := "external-dns has not written it: in Route 53 there is no record|it is written but not served yet: at the name servers there is no record|" +
			"your resolver still holds the old answer, for up to 50 more seconds: there is no record"
		if strings.Join(said, "|") != want || calls["route53"] != 7 || first["resolver"] != 80*time.Second {
			t.Errorf("said %q, with calls %v first made at %v", said, calls, first)
		}
	})
}

// A resolver that is asked too early keeps the answer that there is no record for 15 minutes.
func TestWithoutNameServersANewRecordGetsTimeToSpread(t *testing.T) {
	for written, want := range map[time.Duration]time.Duration{0: 0, 20 * time.Second: 80 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			record := func(context.Context) (answer, error) {
				if time.Since(start) < written {
					return answer{}, nil
				}
				return holding("192.0.2.1"), nil
			}
			silent := func(context.Context) (answer, error) { return answer{}, errNoNameServers }
			g := &dnsCheck{service: record, nameServers: silent, resolver: record}
			for g.check(t.Context()) != nil {
				time.Sleep(time.Second)
			}
			if time.Since(start) != want {
				t.Errorf("a record that is written after %s is resolved after %s, want %s", written, time.Since(start), want)
			}
		})
	}
}

func TestDNSGateIsLeftOutWhereItDoesNotApply(t *testing.T) {
	for _, c := range []struct{ cluster, host, topology, want string }{
		{"c.example", "api.c.example", "Public", "servers"}, {"c.example", "api.c.example", "Private", "resolver"},
		{"c.example", "lb.elb.example", "Public", "none"}, {"c.example", "api.c.example", "None", "none"}, {"c.k8s.local", "api.c.k8s.local", "Public", "none"},
	} {
		k := &checker{Cluster: Cluster{REST: &rest.Config{Host: "https://" + c.host}}}
		k.Spec.Metadata.Name, k.Spec.Spec.Topology.DNS.Type = c.cluster, c.topology
		got := "none"
		if g := k.newDNSCheck(); g != nil {
			got = map[bool]string{true: "servers", false: "resolver"}[g.nameServers != nil]
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func serve(t *testing.T, authoritative bool, record string) string {
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	go func() {
		_ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(func(w dns.ResponseWriter, q *dns.Msg) {
			reply := new(dns.Msg).SetReply(q)
			if rr, _ := dns.NewRR("api. 10 IN " + record); q.Question[0].Qtype == dns.TypeA {
				reply.Answer = []dns.RR{rr}
			}
			reply.Authoritative = authoritative
			_ = w.WriteMsg(reply)
		}))
	}()
	return conn.LocalAddr().String()
}

func TestNameServers(t *testing.T) {
	written, stale := serve(t, true, "A 192.0.2.1"), serve(t, true, "A 203.0.113.123")
	intercepted, cname := serve(t, false, "A 203.0.113.123"), serve(t, true, "CNAME lb.example.")
	for want, servers := range map[string][]string{
		"the A record is the placeholder 203.0.113.123 <nil>": {written, stale, written},
		" <nil>": {intercepted, cname},
		"there is no record no name server answers": {intercepted},
	} {
		if a, err := askAll(t.Context(), servers, "api"); fmt.Sprint(a.problem(), " ", err) != want {
			t.Errorf("got %q and %v, want %q", a.problem(), err, want)
		}
	}
}
