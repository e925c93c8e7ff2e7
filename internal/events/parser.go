package events

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// maxMore bounds the lines of one event.
const maxMore = 60

// A marker is text that a shape always holds. parse is called with the marker's offset, and reports whether it has
// used up the statement. A parser that has not may still emit events, or note something in the statement.
type marker struct {
	text  string
	parse func(p *Parser, s *statement, at int) (done bool)
}

var (
	markers = slices.Concat(
		chainMarkers, loggerMarkers, causeMarkers, kopsMarkers, validationMarkers, ginkgoMarkers, panicMarkers,
		buildMarkers, terraformMarkers, shellMarkers, machineMarkers, stageMarkers, writerMarkers, loadTestMarkers,
	)
	markerSet = logs.LiteralsOf(markers, func(m marker) string { return m.text })
)

// A Parser reads one log. Its memory is bounded whatever the log holds.
type Parser struct {
	// markers and markerSet are fields, since the parsers that they list call back into the Parser.
	markers   []marker
	markerSet *logs.Literals
	// misses counts, for each marker, its occurrences in this statement that gave no event.
	misses  []uint8
	emitted int

	visit      func(Event)
	now, stamp time.Time
	// isStamped is whether the present line starts with a time.
	isStamped bool
	// writer is the program whose log this is, once a line has shown that.
	writer string
	// pending is the latest failure, which the next lines may continue.
	pending *pending
	// block, if set, gets each statement first. It returns false for the first that is not its own.
	block func(*statement) bool

	ginkgo   ginkgoState
	launch   launch
	loadTest Event
	shell    shellState
	quote    quoteState
	// download is the URL that the boot script is fetching.
	download string
	// lastText is the latest error or line of no shape, and gaveUp whether a program has failed since systemd last spoke.
	lastText string
	gaveUp   bool
}

// New returns a parser that calls visit with each event, in order.
func New(visit func(Event)) *Parser {
	return &Parser{markers: markers, markerSet: markerSet, misses: make([]uint8, len(markers)), visit: visit}
}

// Line parses the next line of the log.
func (p *Parser) Line(number int, text string) {
	p.quote.endBefore(text)
	for line := range strings.SplitSeq(logs.Plain(text), "\n") {
		stamp := logs.Stamp(line)
		p.isStamped = !stamp.IsZero()
		if p.isStamped {
			p.stamp = stamp
		}
		if p.inConclusion(&statement{Line: Line{number, line}}) {
			continue
		}
		for s := range statements(number, line) {
			p.statement(&s)
		}
	}
	if p.quote.startAfter(text) {
		p.flush()
	}
}

// Close emits the events that later lines could have continued.
func (p *Parser) Close() {
	p.flush()
	p.ginkgo.endSuite(p)
	p.launch.end(p)
}

func (p *Parser) statement(s *statement) {
	if s.level != 0 {
		if at := logs.KlogTime(s.Text); !at.IsZero() {
			p.now = at
		}
		if !p.isStamped {
			p.stamp = p.now
		}
	}
	if p.block != nil {
		if p.block(s) {
			return
		}
		p.block = nil
	}
	if p.pending != nil && p.pending.claims(s) {
		return
	}
	if p.pending != nil && p.pending.open != nil {
		p.flush()
	}
	switch {
	case p.parseMarkers(s) || s.parsed:
	case p.pending != nil && p.pending.continues(s):
	case parseChain(p, s):
		p.lastText = p.pending.Message
		if s.level == 0 {
			p.lastText = s.Text
		}
	default:
		p.emit(s, Event{Shape: Plain, Message: s.Text[s.body:]})
		if strings.TrimSpace(s.Text) != "" {
			p.lastText = s.Text[s.body:]
		}
	}
}

// parseMarkers calls the parser of each marker in s from left to right, and reports whether one has used s up.
func (p *Parser) parseMarkers(s *statement) bool {
	// A parser may read the whole statement, so one that repeats a marker to no effect would take quadratic time.
	const maxMisses = 16
	clear(p.misses)
	for at, i := range p.markerSet.In(s.Text) {
		before := p.emitted
		if p.misses[i] < maxMisses && p.markers[i].parse(p, s, at) {
			return true
		}
		if p.emitted == before {
			p.misses[i] = min(p.misses[i]+1, maxMisses)
		}
	}
	return false
}

// emit passes on an event that is complete.
func (p *Parser) emit(s *statement, e Event) {
	p.flush()
	p.visit(p.place(s, e))
}

// hold keeps a failure that starts at offset at, until it is clear which lines continue it.
func (p *Parser) hold(s *statement, at int, e Event) *pending {
	p.flush()
	p.pending = newPending(s, at, p.place(s, e))
	return p.pending
}

func (p *Parser) flush() {
	if held := p.pending; held != nil {
		p.pending = nil
		e := held.finish()
		p.gaveUp = p.gaveUp || e.Outcome == Failed
		p.visit(e)
	}
}

func (p *Parser) place(s *statement, e Event) Event {
	p.emitted++
	p.gaveUp = p.gaveUp || e.Outcome == Failed
	e.Line, e.Time, e.Stamp = s.Line, p.now, p.stamp
	if e.Program == "" && e.Shape != Plain {
		e.Program = cmp.Or(p.quote.program, s.unit(), p.writer)
	}
	return e
}
