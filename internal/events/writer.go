package events

import "regexp"

// writerMarkers are the lines with which a cluster's programs introduce themselves. A log that is read alone has no
// other sign of whose it is.
var writerMarkers = []marker{
	{`"Kubelet version"`, writtenBy("kubelet")}, {`"SyncLoop `, writtenBy("kubelet")}, {" kubelet_node_status.go:", writtenBy("kubelet")},
	{"external host was not specified", writtenBy("kube-apiserver")},
	{" controllermanager.go:", writtenBy("The controller manager")},
	{"Starting Kubernetes Scheduler", writtenBy("kube-scheduler")},
	{" proxier.go:", writtenBy("kube-proxy")},
	{`"caller":"etcdmain/`, writtenBy("etcd")},
	{"CoreDNS-", writtenBy("CoreDNS")}, {" - Error during parsing: ", writtenBy("CoreDNS")}, {"plugin/", parsePluginError},
	{"starting containerd", writtenBy("containerd")},
	{"dns-controller version", writtenBy("dns-controller")},
	{`msg="config: {APIServerURL`, writtenBy("external-dns")},
	{`msg="Cilium `, writtenBy("Cilium")},
}

func writtenBy(program string) func(*Parser, *statement, int) bool {
	return func(p *Parser, s *statement, _ int) bool {
		if p.writer == "" && p.shell.program == "" && !p.ginkgo.began && s.unit() == "" {
			p.writer = program
		}
		return false
	}
}

var pluginError = regexp.MustCompile(`^plugin/\w+: `)

// parsePluginError reads the line with which CoreDNS exits. The errors that it outlives have a level before them.
func parsePluginError(p *Parser, s *statement, at int) bool {
	if at != 0 || !pluginError.MatchString(s.Text) {
		return false
	}
	p.hold(s, at, Event{Shape: Chain, Outcome: Failed, Program: "CoreDNS", Message: s.Text})
	return true
}
