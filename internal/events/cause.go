package events

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// The shapes of a Cause, besides Chain.
const (
	AWS          Shape = "AWS"
	GCE          Shape = "Google Cloud"
	Azure        Shape = "Azure"
	DigitalOcean Shape = "DigitalOcean"
	Field        Shape = "field"
	Flag         Shape = "flag"
	FeatureGate  Shape = "feature-gate"
	Boskos       Shape = "boskos"
	// Signal is the end of a program that was killed. Subject is the link before it.
	Signal Shape = "signal"
	// ExitStatus and Timeout end a chain that only points to an earlier failure.
	ExitStatus Shape = "exit-status"
	Timeout    Shape = "timeout"
)

// A Cause is the innermost part of an event's message. The same shapes end the messages of tasks, deletions,
// Terraform and any Go program.
type Cause struct {
	Shape Shape
	// Operation is the call that failed, such as "EC2 CreateVpc".
	Operation string
	// Context is what the program was doing, from the chain before the cause.
	Context string
	// Subject is a field's path, a flag, a feature gate or a type of Boskos' resources.
	Subject string
	// Code is the cloud's error code, a field error's type, or an exit status.
	Code string
	// Status is the HTTP status of a cloud's answer.
	Status string
	// Message has no request ID, so that the repeats of one error are equal.
	Message string
}

// causeShapes are tried in order, each only on a message that holds one of its markers.
var causeShapes = []struct {
	markers []string
	parse   func(message string) (Cause, bool)
	// outcome is that of a line that holds the shape and says nothing else of how it ended.
	outcome Outcome
}{
	{[]string{"operation error ", "api error "}, parseAWS, Logged},
	{[]string{"RESPONSE ", "ERROR CODE: ", `Code="`, "ServiceCode=", "X-Ms-Error-Code: "}, parseAzure, Logged},
	{[]string{"googleapi: ", "oauth2: "}, parseGCE, Logged},
	{[]string{`(request "`, "digitalocean.com/v2/"}, parseDigitalOcean, Logged},
	{[]string{"status code: "}, parseOldAWS, Noted},
	{[]string{"not authorized to perform"}, parseAWSDenial, Logged},
	{gateMarkers, parseFeatureGate, Failed},
	{fieldMarkers, parseField, Failed},
	{flagMarkers, parseFlag, Failed},
	{[]string{"from boskos", "from Boskos", "boskos does not have", "boskos failed to "}, parseBoskos, Failed},
	{[]string{": signal: "}, parseSignal, Failed},
}

// A causeText is a marker of the entry of causeShapes with the index shape.
type causeText struct {
	text  string
	shape int
}

var (
	causeTexts = func() (all []causeText) {
		for i, shape := range causeShapes {
			for _, text := range shape.markers {
				all = append(all, causeText{text, i})
			}
		}
		return all
	}()
	causeSet     = logs.LiteralsOf(causeTexts, func(c causeText) string { return c.text })
	causeMarkers = func() (all []marker) {
		for _, c := range causeTexts {
			all = append(all, marker{c.text, c.parseBare})
		}
		return all
	}()
)

// parseBare takes a line that holds a cause for an error, even if it has no word that says so.
func (c causeText) parseBare(_ *Parser, s *statement, _ int) bool {
	shape := causeShapes[c.shape]
	if s.outcome > Logged || s.outcome == Logged && (s.level != 0 || s.body > 0) || shape.outcome == Noted {
		return false
	}
	if _, found := shape.parse(s.Text); found {
		s.outcome = shape.outcome
		if s.level != 0 {
			s.outcome = Logged
		}
	}
	return false
}

// Cause parses the event's message.
func (e Event) Cause() Cause {
	full := e.fullMessage()
	var present uint
	for _, i := range causeSet.In(full) {
		present |= 1 << causeTexts[i].shape
	}
	for i, shape := range causeShapes {
		if present&(1<<i) == 0 {
			continue
		}
		if c, found := shape.parse(full); found {
			c.Context = contextOf(full, shape.markers)
			return c
		}
	}
	if e.Shape == Compiler {
		full = strings.Join(strings.Fields(full), " ")
	}
	return parseLinks(withReasons(full))
}

var reasonLine = regexp.MustCompile(`^(?:caused by: |Example error: |[*-] )`)

// withReasons returns the first line of a message, with those later lines that give its reason.
func withReasons(lines string) string {
	message := ""
	for line := range strings.Lines(lines) {
		line = strings.TrimSpace(line)
		if isUnfinished(message) || reasonLine.MatchString(line) {
			message = strings.TrimSpace(message + " " + strings.TrimPrefix(strings.TrimPrefix(line, "* "), "- "))
		}
	}
	return message
}

// contextOf returns the link of a chain before its cause, which starts at the first of markers.
func contextOf(message string, markers []string) string {
	before, _, _ := strings.Cut(message[:max(0, firstOf(message, markers))], "\n")
	links := Links(before)
	for _, link := range slices.Backward(links[:len(links)-1]) {
		if strings.Contains(link, " ") { // A single word is the cause's own code.
			return link
		}
	}
	return ""
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSpace(line)
}
