package migrate

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

const (
	// maxText is the most bytes of one text from the cluster.
	maxText = 400
	// maxNamed is the most resources or fields that one line names.
	maxNamed = 5
)

// A group is all that went wrong for one reason.
type group struct {
	reason
	subjects []subject
	// untried is how many of the subjects' objects were counted without a write.
	untried int
	// first and message are the object, if any, and the text of the first problem.
	first, message string
}

// A subject is some objects of one resource. If objects is zero, it is a whole resource or API version.
type subject struct {
	singular, plural string
	objects          int
}

// what returns the subjects as in "32 configmaps and 2 secrets".
func (g *group) what() string {
	var names []string
	for _, s := range g.subjects {
		if s.objects == 0 {
			names = append(names, s.plural)
		} else {
			names = append(names, count(s.objects, s.singular, s.plural))
		}
	}
	return oneLine(firstFew(names))
}

func (g *group) line(outcome, why string) string {
	line := fmt.Sprintf("%s %s, because %s", outcome, g.what(), why)
	if g.untried > 0 {
		line += fmt.Sprintf("; %d of them not tried, to save time", g.untried)
	}
	if g.first != "" {
		line += "; first " + oneLine(g.first)
	}
	if message := oneLine(g.message); message != "" {
		line += ": " + message
	}
	return line
}

// err returns a group that fails the migration as an error. The rules of package diagnose match its wording.
func (g *group) err() error {
	cause := failure.Cause{Key: g.who, Subject: g.what()}
	var why string
	switch g.kind {
	case webhookDown:
		cause.Rule, why = failure.MigrationWebhook, "the webhook "+g.who+" cannot be called"
	case refused:
		cause.Rule, why = failure.MigrationRefused, g.who+" refused the request"
	default:
		why = fmt.Sprintf("the %s failed (%s)", g.action, g.who)
		cause.Rule, cause.Key = failure.MigrationFailed, why
	}
	return cause.Errorf("%s", g.line("cannot migrate", why))
}

// oneLine returns text as one printable line of bounded length.
func oneLine(text string) string {
	text = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, " "), func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }), " ")
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "") + "..."
	}
	return text
}

// firstFew joins items, of which there must be at least one.
func firstFew(items []string) string {
	switch last := len(items) - 1; {
	case last == 0:
		return items[0]
	case last >= maxNamed:
		return wording.List(items, maxNamed, ", ")
	default:
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
}

func count(n int, singular, plural string) string {
	if n == 1 {
		return "1 " + singular
	}
	return fmt.Sprint(n, " ", plural)
}
