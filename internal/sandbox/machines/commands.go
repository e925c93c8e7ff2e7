package machines

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines/bootlog"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

var (
	podSelector = regexp.MustCompile(`kubectl logs .* -l "k8s-app=([\w-]+)"`)
	pathSetting = regexp.MustCompile(`^PATH=\S+; `)
)

// answer returns the output of one of the commands that the dump or `kops toolbox dump` sends.
func (f *Fleet) answer(m machine, command string) string {
	command = pathSetting.ReplaceAllString(command, "")
	words, _ := shell.Split(command) // A command that cannot be split gets the last answer.
	// A bastion passes the command on: ssh -o OPTION HOST COMMAND.
	if len(words) == 5 && words[0] == "ssh" {
		if inner, ok := f.at(words[3]); ok && !f.refusesSSH(inner) {
			return f.answer(inner, words[4])
		}
		return fmt.Sprintf("ssh: connect to host %s port 22: Connection refused\n", words[3])
	}
	logs := f.logsOf(m)
	switch selector := podSelector.FindStringSubmatch(command); {
	case selector != nil:
		return kubectlLogs(logs, selector[1])
	case strings.Contains(command, "list-units"):
		return strings.Join(logs.Units(), "\n")
	case strings.Contains(command, "find /var/log"):
		return strings.Join(logs.Files(), "\x00")
	case strings.Contains(command, "find /etc/containerd") && slices.Contains(logs.Units(), "containerd.service"):
		return "/etc/containerd/config.toml\x00/etc/containerd/config.toml.orig\x00/etc/containerd/certs.d/docker.io/hosts.toml\x00"
	case strings.Contains(command, "find "):
		return ""
	case strings.HasSuffix(command, "journalctl --output=short-precise -k"):
		return logs.Kernel()
	case strings.HasSuffix(command, "journalctl --output=short-precise"):
		return logs.Journal() + f.NodeLog
	case len(words) == 5 && words[1] == "journalctl" && words[3] == "-u":
		return logs.Unit(words[4])
	case len(words) == 3 && words[1] == "cat":
		return logs.File(words[2])
	}
	return fmt.Sprintf("%s, a simulated machine, was asked: %s\n", m.ID, command)
}

// kubectlLogs returns the log of an add-on on this machine. Only the control plane has kubectl.
func kubectlLogs(logs bootlog.Machine, app string) string {
	switch i := slices.IndexFunc(logs.Pods, func(p bootlog.Pod) bool { return p.App == app }); {
	case !logs.ControlPlane():
		return ""
	case !logs.Serves:
		return "The connection to the server 127.0.0.1 was refused - did you specify the right host or port?\n"
	case i < 0:
		return "No resources found in kube-system namespace.\n"
	default:
		return logs.PodLog(logs.Pods[i])
	}
}
