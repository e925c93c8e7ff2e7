package events

// A launch is one run of Ginkgo, which may have several suites. Some may be empty, as long as one tests something.
type launch struct {
	hasTested bool
	// empty reports the first suite in which no spec passed.
	empty *Event
}

// addEmpty notes a suite that ran none of its specs.
func (l *launch) addEmpty(p *Parser, s *statement, specs string) {
	if l.empty == nil {
		e := p.place(s, Event{Shape: Suite, Outcome: Failed, Code: NoSpecs, Subject: specs})
		l.empty = &e
	}
}

func (l *launch) end(p *Parser) {
	if l.empty != nil && !l.hasTested {
		p.flush()
		p.visit(*l.empty)
	}
	*l = launch{}
}
