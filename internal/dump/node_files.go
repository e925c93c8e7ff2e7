package dump

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// A file is the output of a command. Its name is relative to the machine's directory, and is the one that kops gives it.
type file struct{ name, command string }

// everywhere are the files that every machine has.
var everywhere = []file{
	{"journal.log", "sudo journalctl --output=short-precise"},
	{"kern.log", "sudo journalctl --output=short-precise -k"},
	podLogs("dns-controller"), podLogs("external-dns"), podLogs("kops-channels"),
	{"kubelet.conf", "cat /var/lib/kubelet/kubelet.conf"},
	{"etchosts", "cat /etc/hosts"},
	{"ip-link.log", "ip -s link"},
	{"ip-routes.log", "ip route show table all"},
	{"ip-rules.log", "ip rule list"},
	{"iptables-filter.log", "sudo iptables -t filter --list-rules"},
	{"iptables-nat.log", "sudo iptables -t nat --list-rules"},
	{"nftables-ruleset.log", "sudo nft list ruleset"},
	{"netstat.log", "ss -s"},
	{"modules", "cat /proc/modules"},
	{"sysctls", "sysctl -a"},
}

// widenPath starts every command. A login on Debian lacks the sbin directories, and kops puts kubectl in the third on
// Flatcar and in the fourth on Container-Optimized OS.
const widenPath = "PATH=$PATH:/usr/sbin:/sbin:/opt/kops/bin:/home/kubernetes/bin; "

// podLogs uses root's kubeconfig, since kops copies that only for an image's own user. With a selector, kubectl prints
// ten lines unless it is given --tail.
func podLogs(app string) file {
	const (
		findKubectl = `kubectl=$(command -v kubectl) && [ -d /var/lib/kubectl ] || ` +
			`{ echo "This machine has no kubectl, or no kubeconfig for it. kops installs them only beside an API server."; exit; }; `
		logs = `sudo $kubectl logs --kubeconfig=/var/lib/kubectl/kubeconfig --request-timeout=10s --tail=-1 -n kube-system --all-containers`
	)
	return file{app + ".log", findKubectl + logs + ` -l "k8s-app=` + app + `"`}
}

// A listing finds the files that only some machines have.
type listing struct {
	what, command string
	// parse also returns the paths that it wants but will not use.
	parse func(output string) (files []file, refused []string)
	// optional is set if the command fails on a machine that lacks the directory.
	optional bool
}

var listings = []listing{
	{what: "the services", command: "sudo systemctl list-units --all --type=service --plain --no-legend --no-pager", parse: parseUnits},
	{what: logDir, command: "sudo find /var/log -maxdepth 2 -type f -print0 2>/dev/null", parse: parseLogs},
	{what: containerdDir, command: "sudo find /etc/containerd -type f -print0 2>/dev/null", parse: parseContainerd, optional: true},
	{what: calicoDir, command: "sudo find /var/lib/calico -maxdepth 0 2>/dev/null", parse: parseCalico, optional: true},
}

const logDir, containerdDir = "/var/log/", "/etc/containerd/"

// calicoDir exists on a machine on which Calico's pod has started.
const calicoDir = "/var/lib/calico"

// bgpFiles show why Calico's sessions, on TCP port 179, do not come up.
var bgpFiles = []file{
	{"bgp-protocols.log", forBIRD("sudo nsenter --mount --target $pid birdcl -s /var/run/calico/bird.ctl show protocols all")},
	// A peer's password would be in the configuration.
	{"bird.cfg", forBIRD("sudo sed /password/d /proc/$pid/root/etc/calico/confd/config/bird.cfg")},
	{"bgp-sockets.log", "sudo ss --tcp --all --numeric --processes 'sport = :179 or dport = :179'"},
	// Few images have conntrack, and not every kernel has the file.
	{"bgp-conntrack.log", "sudo conntrack --dump --proto tcp --orig-port-dst 179 2>/dev/null || sudo grep -w dport=179 /proc/net/nf_conntrack"},
}

// forBIRD runs a command with $pid set to the BGP daemon, whose files only its container has. With VXLAN there is no such daemon.
func forBIRD(command string) string {
	return "for pid in $(pgrep --exact --oldest bird); do " + command + "; done"
}

func parseCalico(output string) (files []file, refused []string) {
	if strings.TrimSpace(output) != calicoDir {
		return nil, nil
	}
	return bgpFiles, nil
}

var (
	units = []string{"kops-configuration", "kubelet", "containerd", "protokube", "docker", "node-problem-detector"}
	// logs are the files in logDir, without ".log" and whatever rotation adds to that.
	logs = []string{
		"aws-routed-eni/ipamd", "aws-routed-eni/plugin", "cloud-init-output", "cluster-autoscaler", "docker",
		"etcd", "etcd-cilium", "etcd-events", "etcd-leases", "fluentd", "glbc", "kern", "kops-controller",
		"kube-addon-manager", "kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler",
		"node-problem-detector", "rescheduler", "startupscript",
	}
	// opaque are the compressed formats in which the dump cannot mask secrets.
	opaque = []string{".bz2", ".lz4", ".xz", ".zip", ".zst"}
)

func parseUnits(output string) (files []file, refused []string) {
	listed := map[string]bool{}
	for line := range strings.Lines(output) {
		// systemctl may put a mark before a unit that has failed.
		if fields := strings.Fields(strings.TrimLeft(line, " ●*×")); len(fields) > 0 {
			listed[fields[0]] = true
		}
	}
	for _, unit := range units {
		if listed[unit+".service"] {
			files = append(files, file{unit + ".log", "sudo journalctl --output=cat -u " + unit + ".service"})
		}
	}
	return files, nil
}

func parseLogs(output string) (files []file, refused []string) {
	return parsePaths(output, logDir, func(relative string) (string, bool) {
		stem, _, isLog := strings.Cut(relative, ".log")
		return strings.ReplaceAll(relative, "/", "_"), isLog && slices.Contains(logs, stem)
	})
}

func parseContainerd(output string) (files []file, refused []string) {
	return parsePaths(output, containerdDir, func(relative string) (string, bool) {
		return "containerd/" + relative, path.Ext(relative) == ".toml" || path.Ext(relative) == ".template"
	})
}

// plainPath leaves out control characters, backslashes, and the braces with which SSM refers to its parameters.
var plainPath = regexp.MustCompile(`^[^\pC\\{}]+$`)

// parsePaths reads the output of `find DIR -print0`, which the machine controls. choose names the files that are wanted.
func parsePaths(output, dir string, choose func(relative string) (name string, wanted bool)) (files []file, refused []string) {
	for remote := range strings.SplitSeq(output, "\x00") {
		relative, beneath := strings.CutPrefix(remote, dir)
		switch name, wanted := choose(relative); {
		case !beneath || !wanted:
		case !fs.ValidPath(relative) || !plainPath.MatchString(relative) || slices.Contains(opaque, path.Ext(relative)):
			refused = append(refused, remote)
		default:
			files = append(files, file{name, "sudo cat " + shell.Quote(remote)})
		}
	}
	return files, refused
}
