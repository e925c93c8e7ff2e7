package events

import (
	"regexp"
	"strings"
)

var terraformMarkers = []marker{{"│ Error: ", parseTerraform}, {"│ Warning: ", skipTerraformWarning}}

var (
	terraformAddress = regexp.MustCompile(`^\s*with (\S+),\s*$`)
	terraformPlace   = regexp.MustCompile(`^\s*on (\S+) line (\d+)(?:, in (?:resource|data) "([^"]+)" "([^"]+)")?`)
	// terraformSource is a quoted line of the configuration, or the value of an expression in it.
	terraformSource = regexp.MustCompile(`^\s*(?:\d+: |[├│])`)
)

func parseTerraform(p *Parser, s *statement, at int) bool {
	e := p.hold(s, at+len("│"), Event{Outcome: Failed, Message: s.Text[at+len("│ Error: "):]})
	e.complete = completeTerraform
	e.open = func(line string) bool {
		return !strings.ContainsAny(line, "╵╷") && (line == "" || line[0] == ' ') && !strings.HasPrefix(line, " Error: ")
	}
	return true
}

// terraformBody takes the rest of an error that has no box: its place, the source, and one paragraph of detail.
func terraformBody(e *pending, line string) func(string) bool {
	if !strings.Contains(line, " line ") && !strings.HasSuffix(line, ",") || !terraformPlace.MatchString(line) && !terraformAddress.MatchString(line) {
		return nil
	}
	e.complete = completeTerraform
	inDetail := false
	return func(line string) bool {
		text := strings.TrimSpace(line)
		if strings.HasPrefix(text, "Error: ") || strings.HasPrefix(text, "Warning: ") || inDetail && text == "" {
			return false
		}
		inDetail = inDetail || text != "" && !terraformPlace.MatchString(line) && !terraformAddress.MatchString(line) && !terraformSource.MatchString(line)
		return true
	}
}

// completeTerraform gives the resource's address, or else the place, as Subject. It adds the detail to the message,
// since a summary such as "Unsupported argument" does not say which.
func completeTerraform(e *Event) {
	e.Shape, e.Program = Terraform, "Terraform"
	var detail []string
	for _, line := range e.More {
		if address := group(terraformAddress, line.Text); address != "" {
			e.Subject = address
		} else if m := terraformPlace.FindStringSubmatch(line.Text); m != nil && e.Subject == "" {
			e.Subject = m[1] + ":" + m[2]
			if m[3] != "" {
				e.Subject = m[3] + "." + m[4]
			}
		} else if m == nil && !terraformSource.MatchString(line.Text) {
			detail = append(detail, strings.TrimSpace(line.Text))
		}
	}
	e.Message = joinLinks(strings.TrimSuffix(strings.TrimSpace(e.Message), ":"), strings.Join(detail, " "))
}

func skipTerraformWarning(p *Parser, _ *statement, _ int) bool {
	p.block = func(s *statement) bool {
		return strings.Contains(s.Text, "│") && !strings.Contains(s.Text, "│ Error: ")
	}
	return true
}
