package events

import (
	"regexp"
	"strings"
)

// The codes of Etcd events.
const (
	VolumeAttach = "attach"
	VolumeWait   = "wait"
	noQuorum     = "quorum"
	reconcile    = "reconcile"
)

var machineMarkers = []marker{
	{"== Downloading ", parseDownload}, {"Attempting download with: ", parseDownload},
	{"== Failed to download ", parseDownloadFailure}, {"== Download failed", parseDownloadFailure}, {"== Failed to curl ", parseDownloadFailure},
	{"== Failed to validate hash", parseDownloadFailure}, {"== Hash validation of ", parseDownloadFailure}, {"All downloads failed", parseDownloadFailure},
	{"== Downloaded ", downloaded},
	{"Running nodeup", downloaded},
	{"error running nodeup", parseNodeup},
	{"success", nodeupSucceeded},
	{"containerd successfully booted", started("containerd")},
	{"Successfully registered node", started("kubelet")}, {`"Started kubelet"`, started("kubelet")},
	{"uccessfully acquired lease", started("")}, {"Caches are synced", started("")},
	{"Serving securely on ", started("kube-apiserver")},
	{"ready to serve client requests", started("etcd")}, {"serving client traffic", started("etcd")},
	{`ailed to pull and unpack image "`, parsePullFailure}, {`ailed to pull image "`, parsePullFailure},
	{`ulled image "`, pulled}, {`" returns image reference`, pulled},
	{"rror attaching volume", etcdFailure(VolumeAttach)}, {"waiting for volumes", etcdFailure(VolumeWait)},
	{"insufficient peers", etcdFailure(noQuorum)}, {"Insufficient peers", etcdFailure(noQuorum)},
	{"etcd cluster reconciliation loop: ", etcdFailure(reconcile)},
	{"mounted master volume", etcdProgress}, {"Setting data dir to ", etcdProgress}, {"controller loop complete", etcdProgress},
	{"we are not leader", etcdProgress},
	{"bootstrap ", parseBootstrap},
	{"Killed process ", parseOOMKill},
	{".service: Main process exited, ", parseUnitExit}, {".service: Failed at step ", parseUnitExit},
}

var url = regexp.MustCompile(`\b(?:https?|s3|gs)://[^\s,]*[^\s,.]`)

func parseDownload(p *Parser, s *statement, at int) bool {
	p.download = url.FindString(s.Text[at:])
	return true
}

// parseDownloadFailure reads a failure of the boot script, which fetches nodeup and tries again for ever.
func parseDownloadFailure(p *Parser, s *statement, at int) bool {
	if found := url.FindString(s.Text[at:]); found != "" {
		p.download = found
	}
	e := Event{Shape: BootScript, Outcome: Retrying, Subject: p.download}
	if strings.Contains(strings.ToLower(s.Text[at:]), "hash") {
		e.Message = "its hash is not the one that kops expects"
	}
	p.emit(s, e)
	return true
}

func downloaded(p *Parser, s *statement, at int) bool {
	p.download = ""
	p.emit(s, Event{Shape: BootScript, Outcome: Passed})
	return started("curl")(p, s, at)
}

func parseNodeup(p *Parser, s *statement, at int) bool {
	_, reason, found := strings.Cut(s.Text[at:], ": ")
	if found && !strings.Contains(reason, "deadline exceeded executing task ") {
		p.hold(s, at, Event{Shape: Nodeup, Outcome: Retrying, Program: "nodeup", Subject: "nodeup", Message: reason})
		return true
	}
	return false
}

// nodeupSucceeded reads the word that nodeup prints last, with no line end.
func nodeupSucceeded(p *Parser, s *statement, at int) bool {
	return s.level == 0 && strings.TrimSpace(s.Text[at:]) == "success" && s.starts(at) && started("nodeup")(p, s, at)
}

// started returns the parser of the line with which a program on a machine shows that it works.
func started(program string) func(*Parser, *statement, int) bool {
	return func(p *Parser, s *statement, _ int) bool {
		p.emit(s, Event{Shape: Stage, Outcome: Passed, Code: Boot, Program: program})
		return true
	}
}

// pullWrapping is what the kubelet, CRI and containerd each put before the registry's answer.
var pullWrapping = regexp.MustCompile(`^(?::? ?(?:rpc error: code = \w+ desc =|failed to (?:pull and unpack image|pull image|resolve reference|resolve image)(?: "[^"]*")?))*:? ?`)

func parsePullFailure(p *Parser, s *statement, at int) bool {
	image, reason := quoted(s.Text[at:])
	if end := fieldEnd.FindStringIndex(reason); end != nil && strings.Contains(s.Text[:at], `="`) {
		reason = reason[:end[0]]
	}
	p.emit(s, Event{Shape: ImagePull, Outcome: Retrying, Subject: image, Message: reason[len(pullWrapping.FindString(reason)):]})
	return true
}

var pulledImage = regexp.MustCompile(`(?:ulled image|PullImage) "([^"]+)"`)

func pulled(p *Parser, s *statement, _ int) bool {
	if image := group(pulledImage, s.Text); image != "" {
		p.emit(s, Event{Shape: ImagePull, Outcome: Passed, Subject: image})
	}
	return true
}

func etcdFailure(code string) func(*Parser, *statement, int) bool {
	return func(p *Parser, s *statement, at int) bool {
		e := Event{Shape: Etcd, Outcome: Retrying, Program: "etcd", Code: code, Subject: code, Message: s.Text[at:]}
		switch code {
		case VolumeAttach:
			if strings.Contains(s.Text[:at], "AttachVolume") { // That is a pod's volume.
				return false
			}
			e.Subject, _ = quoted(e.Message)
			fallthrough
		case reconcile:
			_, e.Message, _ = strings.Cut(e.Message, ": ")
		}
		p.hold(s, at, e)
		return true
	}
}

func etcdProgress(p *Parser, s *statement, _ int) bool {
	p.emit(s, Event{Shape: Etcd, Outcome: Passed})
	return true
}

var bootstrapLine = regexp.MustCompile(`^bootstrap (?:\[?([\da-f.:]+?)\]?:\d+ )?(?:(?:\(.*\) )?(success)\s*$|((?:.* err|.*failed[^:]*|error [^:]*): .*|.*denying.*|wrong APIVersion))`)

// parseBootstrap reads kops-controller's answer to a machine that asks to join. Subject is the machine's address.
func parseBootstrap(p *Parser, s *statement, at int) bool {
	if at != s.body && !s.starts(at) {
		return false
	}
	m := bootstrapLine.FindStringSubmatch(s.Text[at:])
	switch {
	case m == nil:
		return false
	case m[2] != "":
		p.emit(s, Event{Shape: Bootstrap, Outcome: Passed, Subject: m[1]})
	default:
		p.hold(s, at, Event{Shape: Bootstrap, Outcome: Retrying, Program: "kops-controller", Subject: m[1], Message: m[3]})
	}
	return true
}

// parseUnitExit reads systemd's word that a program has failed. If the program gave no error of a known shape, its last
// line is the reason.
func parseUnitExit(p *Parser, s *statement, at int) bool {
	p.flush()
	unit, start := s.wordBefore(at)
	reason, explained := s.Text[at+len(".service: "):], p.gaveUp
	status, exited := strings.CutPrefix(reason, "Main process exited, ")
	if exited {
		last := strings.TrimSpace(trimLike(p.lastText, s.Text[:start]))
		if _, message, inJournal := strings.Cut(last, "]: "); inJournal {
			last = message
		}
		reason = status
		if !strings.HasPrefix(last, "Start") && last != "" && strings.HasPrefix(status, "code=exited") {
			reason = last + " (" + status + ")"
		}
	}
	if !explained && !strings.Contains(status, "status=0/") && !strings.Contains(status, "/TERM") {
		p.emit(s, Event{Shape: Systemd, Outcome: Failed, Program: strings.Replace(unit, "kops-configuration", "nodeup", 1), Message: reason})
	}
	p.gaveUp, p.lastText = !exited, ""
	return true
}

var oomKill = regexp.MustCompile(`(?i)out of memory: Killed process \d+ \(([^)]+)\)`)

func parseOOMKill(p *Parser, s *statement, _ int) bool {
	program := group(oomKill, s.Text)
	if program != "" {
		p.emit(s, Event{Shape: Kernel, Outcome: Logged, Program: "kernel", Subject: program})
	}
	return program != ""
}
