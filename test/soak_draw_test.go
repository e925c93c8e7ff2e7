package test

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// A soakCase is a job and its faults.
type soakCase struct {
	cloud soakCloud
	// separate gives each verb a call of its own.
	separate bool
	// downloads makes the job a real one, which fetches kops and the tests. Other jobs cost less.
	downloads, upgrades, picksZones bool
	faults                          []drawnFault
}

type soakCloud int

const (
	soakAWS soakCloud = iota
	soakGCE
	soakAzure
	soakOcean
)

// small returns the cloud if it is Azure or DigitalOcean.
func (c soakCloud) small() (smallCloud, bool) {
	cloud, ok := map[soakCloud]smallCloud{soakAzure: onAzure, soakOcean: onOcean}[c]
	return cloud, ok
}

// plays reports whether the fault has an effect on this cloud.
func (c soakCloud) plays(f soakFault) bool {
	switch f.needs {
	case onAWS:
		return c == soakAWS
	case onAWSOrGCE, withUpgrade, withPickedZones:
		return c <= soakGCE
	default:
		return true
	}
}

// A drawnFault names a soakFault, and says when it acts.
type drawnFault struct {
	name fault.Name
	// lasts is zero for a fault that never clears.
	lasts time.Duration
	// A signal is sent delay after the log has the text after.
	after string
	delay time.Duration
}

// keptCases have each found a bug. They are written out, because a seed draws another case once the list of faults changes.
var keptCases = map[string]soakCase{
	"credentials expire in a relapse": {downloads: true, faults: []drawnFault{{name: fault.CredentialsExpire}, {name: fault.PodRelapse, lasts: 4 * time.Second}}},
	"no instances gate":               {cloud: soakAzure, faults: []drawnFault{{name: fault.NodeNeverJoins}}},
	"seed 25":                         {separate: true, faults: []drawnFault{{name: "read-only artifacts"}}},
	"seed 30":                         {cloud: soakGCE, faults: []drawnFault{{name: "deny:compute:forwardingRules.setLabels"}}},
	"seed 91":                         {cloud: soakAzure, faults: []drawnFault{{name: "deny:arm:subnets.delete"}}},
	"seed 123":                        {picksZones: true, faults: []drawnFault{{name: fault.CNICrashes}, {name: fault.ZoneExhausted}}},
	"seed 196":                        {faults: []drawnFault{{name: "deny:ec2:AttachInternetGateway"}}},
}

// String is the case as Go source, for keptCases.
func (c soakCase) String() string { return strings.ReplaceAll(fmt.Sprintf("%#v", c), "test.", "") }

// These list the calls that a passing job and its kops make.
var (
	//go:embed testdata/calls-aws.txt
	callsOnAWS string
	//go:embed testdata/calls-gce.txt
	callsOnGCE string
	//go:embed testdata/calls-azure.txt
	callsOnAzure string
	//go:embed testdata/calls-digitalocean.txt
	callsOnOcean string
)

// signalPoints follow the run's progress, so that a busy machine does not move every signal into Up.
var signalPoints = []string{
	"Up: started", "Up / write record", "Up / create cluster", "Up / check name", "Up / update cluster", "Up: passed",
	"Down: started", "Down / dump logs", "Down / check owner", "Down / delete cluster",
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// drawCase gives a job one fault of the sandbox or one denied call, and often a second fault or a signal.
func drawCase(seed int) soakCase {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	cloud := pick(random, []soakCloud{soakAWS, soakAWS, soakGCE, soakGCE, soakAzure, soakOcean})
	c := soakCase{cloud: cloud, separate: oneIn(4), downloads: oneIn(8), upgrades: oneIn(25) && cloud <= soakGCE}
	first := c.drawFault(random)
	c.add(random, first)
	switch second := c.drawFault(random); {
	case oneIn(3):
		c.add(random, pick(random, signalFaults))
	case oneIn(2) && second.fault != first.fault:
		c.add(random, second)
	}
	return c
}

func (c soakCase) drawFault(random *rand.Rand) soakFault {
	calls := []string{soakAWS: callsOnAWS, soakGCE: callsOnGCE, soakAzure: callsOnAzure, soakOcean: callsOnOcean}[c.cloud]
	faults := slices.DeleteFunc(slices.Clone(soakFaults), func(f soakFault) bool { return !c.cloud.plays(f) })
	// The call is drawn even if it is not used, so that a change to one list does not move the later draws.
	denied, other := soakFaultNamed(fault.Name(deniedPrefix+pick(random, strings.Fields(calls)))), pick(random, faults)
	if random.IntN(5) == 0 {
		return denied
	}
	return other
}

// add also gives the job what the fault needs.
func (c *soakCase) add(random *rand.Rand, f soakFault) {
	c.downloads, c.upgrades, c.picksZones = c.downloads || f.needs == withDownloads, c.upgrades || f.needs == withUpgrade, c.picksZones || f.needs == withPickedZones
	drawn := drawnFault{name: f.fault}
	if f.passing && (f.rules == nil || random.IntN(3) > 0) {
		drawn.lasts = time.Duration(1+random.IntN(4)) * time.Second
	}
	if f.signals != nil {
		points := signalPoints
		if c.upgrades && random.IntN(2) == 0 {
			points = []string{"Upgrade: started", "Upgrade / switch versions", "Upgrade / roll cluster"}
		} else if c.picksZones && random.IntN(2) == 0 {
			points = []string{"remove first try / check owner", "remove first try / delete cluster", "starting the second try"}
		}
		drawn.after, drawn.delay = pick(random, points), time.Duration(random.IntN(2000))*time.Millisecond
	}
	c.faults = append(c.faults, drawn)
}
