package diagnose

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// String is the finding as the deployer prints it at the end of its output. parseConclusion reads that back.
func (f Finding) String() string {
	var text strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "\n  %-9s %s", name+":", value)
		}
	}
	text.WriteString(f.Summary)
	if f.MoreSubjects {
		fmt.Fprintf(&text, " Only the first %d are counted.", len(f.Subjects))
	}
	if f.Blame != Unknown {
		field("At fault", "the "+string(f.Blame))
	}
	field("Rule", f.Rule)
	field("Next", f.Next)
	if len(f.Sources) > 0 && f.Sources[0].File != step.FileName {
		field("Where", f.Sources[0].String())
	}
	for _, line := range f.Evidence {
		fmt.Fprintf(&text, "\n  | %s", line)
	}
	for _, effect := range f.Effects {
		field("Led to", effect.Summary)
	}
	return text.String()
}

// String is "FILE:LINE", or as much of that as is known.
func (s Source) String() string {
	switch file := quote(s.File, 0); {
	case s.Line == 0:
		return file
	case file == "":
		return "line " + strconv.Itoa(s.Line)
	default:
		return file + ":" + strconv.Itoa(s.Line)
	}
}

// parseConclusion reads what String wrote.
func parseConclusion(e events.Event, file string) Finding {
	f := Finding{Summary: printable(e.Message), Blame: Unknown, Evidence: []string{}}
	for _, line := range e.More {
		text := printable(line.Text)
		if evidence, found := strings.CutPrefix(text, "|"); found {
			f.Evidence = append(f.Evidence, strings.TrimSpace(evidence))
			f.Sources = append(f.Sources, Source{file, line.Number})
			continue
		}
		switch name, value, _ := strings.Cut(text, ": "); name {
		case "At fault":
			f.Blame = Blame(strings.TrimPrefix(value, "the "))
		case "Rule":
			f.Rule = value
		case "Next":
			f.Next = value
		case "Led to":
			f.Effects = append(f.Effects, Effect{Summary: value, Source: Source{file, line.Number}})
		}
	}
	return f
}
