package events

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

// The codes of Shell events, besides the empty one of any other error that the shell reports.
const (
	NotFound = "not-found"
	Killed   = "killed"
	// Exited is the end of a traced script. Subject is its last command, and Message its status.
	Exited = "exited"
	// GaveUp is a script's exit with a failure, right after it has printed Message.
	GaveUp = "gave-up"
)

var shellMarkers = []marker{
	// Commands are traced by the shell's -x, echoed by this deployer or a prompt, or logged by kubetest2.
	{"+ ", parseCommand}, {"$ ", parseCommand}, {"⚙️ ", parseCommand},
	{": line ", parseShellError}, {": not found", parseShellError}, {": command not found", parseShellError}, {"bash: ", parseShellError},
	{": Permission denied", parseShellError},
	{"curl: (", parseCurl},
	{"Usage:", skipUsage}, {"Usage of ", skipUsage},
}

type shellState struct {
	// command is the last one that was traced, and program its name.
	command, program string
	// said is what that command has echoed, if it is echo.
	said string
	// beforeTrap is the last command before the script's exit trap.
	beforeTrap string
}

var (
	assignment = regexp.MustCompile(`^\w+=`)
	// subcommand is what kops, kubectl, Terraform and the like are told to do.
	subcommand = regexp.MustCompile(`^[a-z][a-z-]+$`)
	// exitValue is how Prow's runner.sh notes the status of the job's command.
	exitValue = regexp.MustCompile(`^(?:EXIT_VALUE=|exit )([1-9]\d*)\s*$`)
)

// parseCommand notes who prints the next errors, and which stage of a job they belong to. A command is never evidence.
func parseCommand(p *Parser, s *statement, at int) bool {
	start := len(strings.TrimRight(s.Text[:at], "+"))
	if !s.starts(start) || start > s.body && s.Text[start-1] != ' ' && s.Text[start-1] != '\t' && s.Text[at] == '+' {
		return false
	}
	_, command, _ := strings.Cut(s.Text[at:], " ")
	words := strings.Fields(command[:min(len(command), 2000)])
	for len(words) > 0 && assignment.MatchString(words[0]) {
		words = words[1:]
	}
	sh := &p.shell
	if status := group(exitValue, command); status != "" {
		if sh.said != "" && sh.beforeTrap == "" && strings.HasPrefix(command, "exit ") {
			p.emit(s, Event{Shape: Shell, Outcome: Failed, Code: GaveUp, Message: sh.said})
		}
		if sh.beforeTrap == "" {
			sh.beforeTrap = sh.command
		}
		p.emit(s, Event{Shape: Shell, Outcome: Failed, Code: Exited, Subject: sh.beforeTrap, Message: status})
	}
	if status, isLast := strings.CutPrefix(strings.TrimSpace(command), "EXIT_VALUE="); isLast {
		if status == "0" {
			passed(Exit)(p, s, at)
		}
		return began(p, s, Exit)
	}
	if len(words) == 0 {
		return true
	}
	if words[0] == "true" || words[0] == ":" { // The script has "|| true" after the last command.
		p.emit(s, Event{Shape: Shell, Outcome: Passed})
		return true
	}
	if words[0] == "echo" || words[0] == "printf" { // Neither fails, and a script says with them why it gives up.
		if sh.said == "" { // The first of several lines says what is wrong.
			sh.said = strings.Clone(strings.Trim(strings.Join(words[1:], " "), `'"`))
		}
		sh.program = "The script"
		p.emit(s, Event{Shape: Shell, Outcome: Began})
		return true
	}
	sh.said = ""
	sh.program = path.Base(words[0])
	if len(words) > 1 && subcommand.MatchString(words[1]) {
		sh.program += " " + words[1]
	}
	stage := stageOf(words)
	if (stage == Dump || stage == Teardown) && sh.beforeTrap == "" {
		sh.beforeTrap = sh.command
	} else if stage == Creation {
		sh.beforeTrap = ""
	}
	sh.command = strings.Join(words[:min(len(words), 12)], " ")
	if stage != "" {
		began(p, s, stage)
	} else if p.pending == nil || indentOf(s.Text) <= p.pending.indent {
		p.emit(s, Event{Shape: Shell, Outcome: Began})
	}
	return true
}

func stageOf(words []string) string {
	switch command := strings.Join(words[1:min(len(words), 3)], " "); {
	case command == "toolbox dump" || command == "cluster-info dump":
		return Dump
	case command == "delete cluster" || words[0] == "kops-finish":
		return Teardown
	case command == "create cluster":
		return Creation
	case command == "update cluster" || command == "validate cluster":
		return Main
	}
	return ""
}

var shellError = regexp.MustCompile(`(?:^|\s)(\S+): (?:line )?\d+: (.*)|(?:^|\s)-?(?:/bin/)?(?:(?:ba|z)?sh|make): (\S+: .*)`)

// parseShellError gives the script as Program, and a missing program as Subject.
func parseShellError(p *Parser, s *statement, _ int) bool {
	if s.level != 0 || s.outcome != Noted {
		return false
	}
	m := shellError.FindStringSubmatch(s.Text)
	if m == nil || strings.HasSuffix(m[1], "yaml") || strings.HasSuffix(m[1], "]") || strings.HasPrefix(m[2]+m[3], "warning: ") {
		return false
	}
	e := Event{Shape: Shell, Outcome: Failed, Program: cmp.Or(s.unit(), m[1]), Message: strings.TrimSpace(m[2] + m[3])}
	if program, reason, _ := strings.Cut(e.Message, ": "); strings.HasSuffix(reason, "not found") {
		e.Code, e.Subject = NotFound, program
	} else if _, command, killed := strings.Cut(e.Message, " Killed "); killed {
		e.Code, e.Subject = Killed, strings.TrimSpace(command)
	}
	p.emit(s, e)
	return true
}

func parseCurl(p *Parser, s *statement, at int) bool {
	if p.download != "" {
		p.emit(s, Event{Shape: BootScript, Outcome: Retrying, Subject: p.download, Message: s.Text[at:]})
	} else {
		p.emit(s, Event{Shape: Shell, Outcome: Logged, Program: "curl", Message: s.Text[at+len("curl: "):]})
	}
	return true
}

// skipUsage drops a usage text, whose descriptions of flags speak of errors. It takes the program's name from it.
func skipUsage(p *Parser, s *statement, at int) bool {
	if !s.starts(at) {
		return false
	}
	prefix, named := s.Text[:at], false
	name := func(text string) {
		if words := strings.Fields(text); len(words) > 0 && !named {
			named = true
			if p.pending != nil {
				p.pending.Program = path.Base(strings.TrimSuffix(words[0], ":"))
			}
		}
	}
	name(strings.TrimPrefix(s.Text[at+len("Usage:"):], "of "))
	margin := len(prefix) - len(strings.TrimRight(prefix, " \t"))
	p.block = func(s *statement) bool {
		line := trimLike(s.Text, prefix)
		text := strings.TrimSpace(line)
		inUsage := s.level == 0 && (text == "" || indentOf(line) > margin || text[0] == '-' || strings.HasSuffix(text, ":") && !strings.Contains(text, ": "))
		if inUsage {
			name(text)
		}
		return inUsage
	}
	return true
}
