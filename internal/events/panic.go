package events

import (
	"regexp"
	"strings"
)

var panicMarkers = []marker{
	{"panic: ", parsePanic}, {"fatal error: ", parsePanic}, {"Observed a panic", parsePanic},
	// The stacks after klog's F, or of other goroutines, name functions such as errors.New and say nothing.
	{"goroutine ", func(p *Parser, s *statement, at int) bool {
		return goroutineHeader.MatchString(s.Text[at:]) && skipStack(p, s, at)
	}},
}

var (
	goroutineHeader = regexp.MustCompile(`goroutine \d+ [^\[]*\[[^\]]*\]:\s*$`)
	stackFunction   = regexp.MustCompile(`^\s*(?:created by )?([\w./%~-]+\.[\w.()*\[\]-]*?)(?:\([^()]*\)| in goroutine \d+)?\s*$`)
	stackPlace      = regexp.MustCompile(`^\s*\S*?([^/\s]+\.(?:go|s):\d+)(?: .*)?$`)
	// panicHandler is a function of the runtime, or one that only passes a panic on or checks its caller's argument.
	panicHandler = regexp.MustCompile(`^(?:runtime[./]|panic|testing\.|reflect\.|sync\.|\w+\.Must|k8s\.io/apimachinery/pkg/util/runtime\.|.*/klog(?:/v2)?\.)`)
)

// parsePanic gives the first function outside the runtime as Subject, and its place as Code.
func parsePanic(p *Parser, s *statement, at int) bool {
	if !s.starts(at) {
		return false
	}
	if before := p.pending; before != nil && before.Shape == Test && len(before.More) == 0 {
		p.pending = nil // go test names the function that was running, and the panic says why it failed.
	}
	e := p.hold(s, at, Event{Shape: Panic, Outcome: Failed, Message: strings.TrimPrefix(s.Text[at:], "panic: ")})
	inStack := false
	e.open = func(line string) bool {
		switch function, where := group(stackFunction, line), group(stackPlace, line); {
		case e.Code != "":
			return false
		case !inStack:
			inStack = goroutineHeader.MatchString(line)
			return inStack || strings.TrimSpace(line) == "" || indentOf(line) > e.indent || strings.Contains(line, "[signal ")
		case where != "":
			if e.Subject != "" {
				e.Code = where
				p.block = stackAfter(e.prefix)
			}
		case function == "":
			return strings.Contains(line, "panic(")
		case !panicHandler.MatchString(function):
			e.Subject = function
		}
		return true
	}
	return true
}

func skipStack(p *Parser, s *statement, at int) bool {
	p.block = stackAfter(s.Text[:at])
	return true
}

// stackAfter takes the lines of a stack, each of which starts like prefix.
func stackAfter(prefix string) func(*statement) bool {
	return func(s *statement) bool {
		line := strings.TrimSpace(trimLike(s.Text, prefix))
		isCall := strings.HasSuffix(line, ")") && !strings.Contains(line, ": ") || strings.HasPrefix(line, "created by ")
		return s.level == 0 && (isCall || stackPlace.MatchString(line) && !strings.Contains(line, ": "))
	}
}
