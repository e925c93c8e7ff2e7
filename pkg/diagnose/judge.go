package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// judge returns the rules that an event shows: those whose patterns its lines match, and the one for its shape.
func judge(e events.Event) []match {
	if e.Shape == events.Validation && e.Code != events.NoAPI {
		return []match{judgeRow(e)}
	}
	matches := matchPatterns(nil, 0, e.Line.Text)
	for i, line := range e.More {
		matches = matchPatterns(matches, i+1, line.Text)
	}
	if e.Shape == events.Plain {
		return matches
	}
	c := e.Cause()
	own, ok := judgeShape(e, c)
	if e.Shape == events.Test {
		matches = inReason(matches)
		if !ok || own.rule == unnamedTestFailed && len(matches) > 0 {
			return matches
		}
		return append(matches, own)
	}
	matches = quoting(matches, e, c)
	// A pattern knows its message better than a table does, and a denial is part of several of them.
	explains := func(m match) bool {
		return m.rule == own.rule || own.rule.generic || own.rule.id == permissionDenied.id
	}
	if !ok || slices.ContainsFunc(matches, explains) {
		return matches
	}
	own.at = strings.Index(e.Line.Text, c.Message[:min(len(c.Message), 40)])
	if e.Shape == events.Validation && own.rule.generic {
		own.rule = validationFailed
	}
	return append(matches, own)
}

// quoting gives the matches of patterns the event's subject and message.
func quoting(matches []match, e events.Event, c events.Cause) []match {
	for i, m := range matches {
		// A later line may be another error of a list.
		if m.line == 0 && m.rule != deletionBlocked && (m.rule.rank != symptom || e.Shape == events.Validation) {
			matches[i].about, matches[i].says = aboutOf(e), c.Message
		}
	}
	return matches
}

// inReason keeps the matches that can explain a test's failure. A test may quote any message of a job.
func inReason(matches []match) []match {
	return slices.DeleteFunc(matches, func(m match) bool { return m.rule.lasts == forGood || m.rule.generic })
}

// aboutOf is the object that a failed call was for.
func aboutOf(e events.Event) string {
	if e.Shape == events.Task || e.Shape == events.Deletion || e.Shape == events.Terraform {
		return e.Subject
	}
	return ""
}

func judgeShape(e events.Event, c events.Cause) (match, bool) {
	switch e.Shape {
	case events.Test:
		return judgeTest(e)
	case events.Suite:
		return match{rule: suiteRules[e.Code], key: e.Subject}, true
	case events.Systemd:
		if !isComponent(e) {
			return match{rule: unknownError, key: e.Program, says: e.Message}, true
		}
	case events.Panic, events.Compiler, events.Make, events.Shell:
		return judgeProgram(e), true
	case events.BootScript, events.ImagePull, events.Etcd, events.Bootstrap, events.Kernel, events.Eviction:
		return judgeMachine(e, c), true
	}
	if m, ok := judgeCause(e, c); ok {
		// Without a call or a subject, the words before the cloud's answer have to say what failed.
		m.about = aboutOf(e)
		if m.about == "" && c.Operation == "" && c.Context != "" && c.Status != "" {
			m.says = c.Context + ": " + m.says
		}
		return m, true
	}
	return judgeMessage(e, c), true
}

// judgeCause looks the cause up in the table of its shape.
func judgeCause(e events.Event, c events.Cause) (match, bool) {
	switch c.Shape {
	case events.AWS, events.GCE, events.Azure, events.DigitalOcean:
		return judgeCloud(e, c), true
	case events.Field:
		return judgeField(e, c)
	case events.Flag, events.FeatureGate:
		return judgeFlag(e, c), true
	case events.Signal:
		return match{rule: programKilled, key: c.Subject, name: c.Code}, true
	case events.Boskos:
		return judgeBoskos(c), true
	}
	return match{}, false
}

// judgeRow explains a message of kops' validation.
func judgeRow(e events.Event) match {
	m := match{item: e.Subject, at: strings.Index(e.Line.Text, e.Subject)}
	switch e.Code {
	case events.DNSRecord:
		m.rule, m.key, m.item = dnsPlaceholder, e.Subject, e.Message
	case events.GroupShort:
		m.rule, m.name = groupShort, e.Message
	case events.PodMissing:
		m.rule, m.item = controlPlaneUnhealthy, e.Subject+" "+e.Message
	case events.Unhealthy:
		m.rule, m.item = controlPlaneUnhealthy, e.Subject+" is unhealthy"
	case events.NotJoined:
		m.rule = nodeNotJoined
	case events.NodeNotReady:
		m.rule, m.name = nodeCondition, "not ready"
	case events.PodNotReady:
		m.rule, m.name = podPending, strings.TrimPrefix(e.Message, "is ")
	default:
		m.rule, m.says = validationRow, e.Message
	}
	return m
}

const unnamed = "A program"

// who names the program of an event at the start of a sentence.
func who(e events.Event) string {
	if e.Program == "" && e.Code == events.Component {
		return "A component of the cluster"
	}
	return cmp.Or(e.Program, unnamed)
}
