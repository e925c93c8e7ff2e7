package ready

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// These lines are shortened from the logs of external-dns 0.14.1 and dns-controller 1.36.2.
const (
	listingDenied = `level=error msg="Failed to do run once: soft error\nfailed to list hosted zones: AccessDenied: User: arn:aws:sts::1:assumed-role/masters.c/i-1 ` +
		`is not authorized to perform: route53:ListHostedZones with an explicit deny in a service control policy\n\tstatus code: 403, request id: "`
	upToDate  = `level=info msg="All records are already up to date"`
	rightZone = `level=info msg="Applying provider record filter for domains: [example. .example.]"`
	wrongZone = `level=info msg="Applying provider record filter for domains: [b.example. .b.example.]"`
	noZone    = `level=info msg="Applying provider record filter for domains: []"`
)

func logging(lines ...string) writerState {
	container := corev1.Container{Args: []string{"--txt-owner-id=kops-c.example"}, Env: []corev1.EnvVar{{Name: "AWS_ROLE_ARN", Value: "arn:aws:iam::1:role/own"}}}
	return writerState{pod: &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}, log: lines}
}

func onNodes(nodes ...corev1.Node) writerState {
	state := logging()
	state.controlPlanes = nodes
	return state
}

func TestObstacles(t *testing.T) {
	var private, public, starting, ipv6 corev1.Node
	ipv6.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "2001:db8::1"}}
	private.Name = "n"
	private.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP}}
	public.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP}}
	starting.Status, starting.Spec.Taints = private.Status, []corev1.Taint{{Key: uninitialized}}
	const zoneText = "none of the zones that it manages holds the name"
	for name, c := range map[string]struct {
		state       writerState
		owner, want string
	}{
		"no pod":                   {owner: "other"},
		"healthy":                  {state: logging(rightZone, upToDate), owner: "kops-c.example"},
		"denied":                   {state: logging(upToDate, listingDenied), want: "its role masters.c may not call route53:ListHostedZones (with an explicit deny in a service control policy)"},
		"no longer denied":         {state: logging(listingDenied, rightZone, upToDate)},
		"denied its role":          {state: logging("AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity"), want: "its role own may not call sts:AssumeRoleWithWebIdentity"},
		"no zone":                  {state: logging(noZone, upToDate), want: zoneText},
		"another zone":             {state: logging(wrongZone, upToDate), want: zoneText},
		"a zone at last":           {state: logging(noZone, rightZone)},
		"no zone for the API":      {state: logging(`no suitable zone found for "api.c.example."`), want: zoneText},
		"no zone for a Service":    {state: logging(`no suitable zone found for "shop.example.org."`)},
		"another owner":            {state: logging(upToDate), owner: "b", want: "a TXT record gives the name to the owner b, and its own ID is kops-c.example"},
		"a private node":           {state: onNodes(private), want: "the control plane's node n has no external address"},
		"an IPv6 node":             {state: onNodes(ipv6)},
		"throttled since":          {state: logging(listingDenied, "Throttling: Rate exceeded")},
		"one public node":          {state: onNodes(private, public)},
		"a node that is starting":  {state: onNodes(starting)},
		"a node with no addresses": {state: onNodes(corev1.Node{})},
	} {
		var got string
		found := (&dnsCheck{name: "api.c.example", owner: c.owner}).obstacleIn(c.state)
		if found != nil {
			got = found.text
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheGateGivesUpOnlyOnALastingObstacle(t *testing.T) {
	const never = 20 * time.Minute
	for name, c := range map[string]struct {
		line        string
		lasts, want time.Duration
	}{
		"a zone": {noZone, never, setupPatience + time.Second}, "a denial": {listingDenied, never, denialPatience + time.Second}, "a denial that clears": {listingDenied, 310 * time.Second, never},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, looks := time.Now(), 0
			placeholder := func(context.Context) (answer, error) { return holding("203.0.113.123"), nil }
			w := &writerWatch{dnsCheck: &dnsCheck{name: "api.c.example", service: placeholder}, look: func(context.Context) (writerState, error) {
				looks++
				if time.Since(start) >= c.lasts {
					return logging(c.line, upToDate), nil
				}
				return logging(c.line), nil
			}}
			for ; time.Since(start) < never; time.Sleep(time.Second) {
				answer, _ := errors.AsType[*Waiting](w.check(t.Context()))
				if answer.Hopeless {
					break
				}
			}
			synctest.Wait()
			if got := time.Since(start); got != c.want || looks > int(got/writerPause)+1 {
				t.Errorf("%s: waited %s with %d looks, want %s", name, got, looks, c.want)
			}
		})
	}
}

func TestASilentControlPlaneDoesNotHoldTheGateUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		placeholder := func(context.Context) (answer, error) { return holding("203.0.113.123"), nil }
		w := &writerWatch{dnsCheck: &dnsCheck{service: placeholder}, look: func(ctx context.Context) (writerState, error) {
			<-ctx.Done()
			return writerState{}, ctx.Err()
		}}
		_, waits := errors.AsType[*Waiting](w.check(t.Context()))
		if !waits {
			t.Error("the gate does not say what it waits for")
		}
	})
}

func TestOnlyAWhollyOldAnswerIsStale(t *testing.T) {
	giving := func(addresses ...string) lookup {
		return func(context.Context) (answer, error) { return holding(addresses...), nil }
	}
	for name, c := range map[string]struct {
		staleCheck
		want netip.Addr
	}{
		"replaced":         {staleCheck{giving("192.0.2.2"), giving("192.0.2.1")}, netip.MustParseAddr("192.0.2.2")},
		"not yet replaced": {staleCheck: staleCheck{giving("192.0.2.1"), giving("192.0.2.1")}},
		"one of several":   {staleCheck: staleCheck{giving("192.0.2.3", "192.0.2.2"), giving("192.0.2.1", "192.0.2.2")}},
		"deleted":          {staleCheck: staleCheck{giving(), giving("192.0.2.1")}},
		"no name servers":  {},
	} {
		if got := c.fresh(t.Context()); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
