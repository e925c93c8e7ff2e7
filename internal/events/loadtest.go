package events

import "strings"

// LoadTest is the code of a Test that ClusterLoader2 has run. Subject is its configuration file.
const LoadTest = "load"

var loadTestMarkers = []marker{{" clusterloader.go:", parseLoadTest}}

// parseLoadTest reads the result that ClusterLoader2 prints in a box, one field a line.
func parseLoadTest(p *Parser, s *statement, at int) bool {
	if at > s.body {
		return false
	}
	name, value, _ := strings.Cut(strings.TrimSpace(s.Text[s.body:]), ": ")
	switch {
	case name == "Test":
		p.loadTest = Event{Shape: Test, Outcome: Failed, Code: LoadTest, Subject: strings.Clone(value)}
	case name == "Status" && value == "Success":
		p.emit(s, Event{Shape: Stage, Outcome: Passed, Code: Tests})
	case name == "Errors" && p.loadTest.Subject != "":
		p.loadTest.Message = strings.TrimSuffix(strings.TrimPrefix(value, "["), "]")
		p.hold(s, 0, p.loadTest)
	case name != "Status" && name != "Test Finished" && !isRule(name):
		return false
	}
	return true
}
