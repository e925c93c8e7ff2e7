package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// machineRules are in boot order.
var machineRules = []*rule{
	nodeAsset, unsupportedImage, bootstrapRefused, nodeupFailed, outOfMemory, componentConfig, noCRI, imagePull,
	etcdVolume, etcdWaiting, etcdFailed, noEtcd, unregistered, addonRefused, componentFailed, keepsFailing, evictionRefused,
}

var (
	nodeAsset = &rule{
		id: "node-asset", blame: Harness, lasts: untilPass,
		summary: "A machine cannot download {key}[: {says}].",
		next:    "Check that --kops-version and --kubernetes-version name builds that have this file for the machine's architecture, and that the machine has a route out.",
	}
	unsupportedImage = &rule{
		id: "unsupported-image", blame: Harness, lasts: untilPass,
		patterns: []pattern{on(" distro", `(?P<name>(?:unsupported|cannot identify|unknown|could not determine) distro(?::? "[^"]*"|: \S+)?)`)},
		summary:  "This kops does not support the machine's image: {names}.",
		next:     "Change --image in --create-args, or take a kops that knows this distribution.",
	}
	bootstrapRefused = &rule{
		id: "bootstrap-refused", blame: Cluster, lasts: untilPass,
		summary: "kops-controller refuses[ the {machine|machines} at {items}]: {says}.",
		next:    "Check that the machine has its group's role and tags, and that the control plane can reach it on port 3987.",
	}
	nodeupFailed = &rule{
		id: "nodeup-failed", blame: Cluster, lasts: untilPass, generic: true,
		summary: "nodeup cannot set the machine up[, at {about}]: {says}.",
		next:    "nodeup tries again for ever. Its whole output is in the machine's kops-configuration.log.",
	}
	outOfMemory = &rule{
		id: "out-of-memory", blame: Cluster, lasts: untilPass,
		summary: "The kernel killed {items} for lack of memory.",
		next:    "Take larger machines, with --control-plane-size or --node-size in --create-args, or raise the container's limit.",
	}
	componentConfig = &rule{
		id: "component-config", blame: Cluster, lasts: untilPass,
		summary: "{key} refuses {items}: {says}.",
		next:    "This version does not take that setting. If the job sets it, with --set in --create-args or --kubernetes-feature-gates, remove it there; otherwise kops has to stop passing it.",
	}
	// containerd goes on to say that it has booted.
	noCRI = &rule{
		id: "component-config", blame: Cluster,
		patterns: []pattern{on("load plugin io.containerd.grpc.v1.cri", `failed to load plugin io\.containerd\.grpc\.v1\.cri`)},
		summary:  "containerd cannot serve the kubelet[: {says}].",
		next:     "Correct spec.containerd, with --set in --create-args. If the job does not set it, kops has written a wrong config.toml.",
	}
	imagePull = &rule{
		id: "image-pull", blame: Cluster, lasts: untilPass,
		summary: "The image {key} cannot be pulled[: {says}].",
		next:    "Check that the image's name and tag exist for the machine's architecture, and that the machine can reach the registry.",
	}
	etcdVolume = &rule{
		id: "etcd-volume", blame: Cloud, lasts: untilPass,
		summary: "etcd-manager cannot attach the {volume|volumes} {items}[ ({names})]: {says}.",
		next:    "Check that no other machine has the volume, that it is in this machine's zone, and that the machine's role may attach it.",
	}
	etcdWaiting = &rule{
		id: "etcd-volume", blame: Cluster, rank: suspect, lasts: untilPass,
		summary: "etcd-manager is still waiting for volumes.",
		next:    "Check that the cluster's etcd volumes exist in this machine's zone, have their tags, and are attached to no other machine.",
	}
	etcdFailed = &rule{
		id: "etcd-failed", blame: Cluster, lasts: untilPass,
		summary: "etcd-manager cannot form the etcd cluster: {says}.",
		next:    "Compare etcd.log on each control-plane machine, and check that they can reach each other.",
	}
	componentFailed = &rule{
		id: "component-failed", blame: Cluster, lasts: untilPass, generic: true,
		summary: "{key} exits: {says}.",
		next:    "The lines before that one in its log show how far it came.",
	}
	keepsFailing = &rule{
		id: "component-stuck", blame: Cluster, lasts: untilPass, generic: true,
		summary: "{key} keeps failing: {says}.",
		next:    "The error recurs to the end of its log. Check the server, the credentials or the object that it names.",
	}
	noEtcd = &rule{
		id: "etcd-unreachable", blame: Cluster, lasts: untilPass,
		summary: "{key} exits, because it cannot use etcd at {items}: {says}.",
		next:    "Read etcd.log on that machine. If etcd runs, check the client certificate.",
	}
	unregistered = &rule{
		id: "node-unregistered", blame: Cluster, lasts: untilPass,
		patterns: []pattern{on("Unable to register node", `Unable to register node.* with API server`)},
		summary:  "The kubelet cannot register its node[: {says}].",
		next:     "Check that the machine reaches the API server, and that the kubelet's certificate is current and may create that Node.",
	}
	addonRefused = &rule{
		id: "addon-refused", blame: Cluster, lasts: untilPass,
		summary: "The API server refuses the {key}: {says}.",
		next:    "Compare the manifest with the object in the cluster. An object whose fixed field has changed must be deleted first.",
	}
	evictionRefused = &rule{
		id: "drain-blocked", blame: Cluster, lasts: untilPass,
		summary: "A drain cannot evict {pod|pods} {items}: {says}.",
		next:    "If a PodDisruptionBudget is in the way, give its pods more ready replicas or loosen it. Then run the update again.",
	}
)

// components start the names of the programs that run on a machine. That of a container is "Pod NAMESPACE/POD".
var components = []string{"kubelet", "containerd", "dockerd", "nodeup", "protokube", "etcd", "kube-", "kops-controller", "kops-channels", "dns-controller", "external-dns", "Cilium", "CoreDNS", "The controller manager", "Pod "}

func isComponent(e events.Event) bool { return e.Code == events.Component || namesComponent(e.Program) }

func namesComponent(program string) bool {
	return slices.ContainsFunc(components, func(name string) bool { return strings.HasPrefix(program, name) })
}

func judgeMachine(e events.Event, c events.Cause) match {
	switch e.Shape {
	case events.BootScript:
		return match{rule: nodeAsset, key: cmp.Or(e.Subject, "nodeup"), says: e.Message}
	case events.ImagePull:
		return match{rule: imagePull, key: e.Subject, says: strings.TrimSuffix(strings.TrimPrefix(e.Message, e.Subject+": "), `"`)}
	case events.Bootstrap:
		return match{rule: bootstrapRefused, item: e.Subject, says: e.Message, variant: withoutIDs(e.Message, "")}
	case events.Kernel:
		return match{rule: outOfMemory, item: e.Subject}
	case events.Eviction:
		return match{rule: evictionRefused, item: strings.TrimPrefix(e.Code+"/"+e.Subject, "/"), says: e.Message, variant: withoutIDs(e.Message, e.Subject)}
	}
	switch e.Code {
	case events.VolumeAttach:
		return match{rule: etcdVolume, item: e.Subject, name: c.Code, says: c.Message}
	case events.VolumeWait:
		return match{rule: etcdWaiting}
	}
	if m, ok := judgeCause(e, c); ok {
		return m
	}
	return match{rule: etcdFailed, says: e.Message, variant: e.Code}
}

var (
	failedDownload = regexp.MustCompile(`(?i)download|unexpected response|error doing HTTP fetch|hash`)
	// etcdDial is gRPC's error for one of etcd's usual ports.
	etcdDial = regexp.MustCompile(`failed to connect to \{\s*(?:"?Addr"?: ")?(\S+:(?:2379|400[1-3]))\b.*?desc = "(?:transport: )?(.*?)"`)
	assetURL = regexp.MustCompile(`https?://[^\s"]*[^\s":,]`)
)

// judgeOnMachine words m, an error of no known cause, if a program on a machine gave up at it.
func judgeOnMachine(e events.Event, m match) (match, bool) {
	switch inNodeup := e.Program == "nodeup"; {
	case e.Outcome == events.Logged:
		return m, false
	case inNodeup && failedDownload.MatchString(m.says) && assetURL.MatchString(m.says) && !strings.Contains(m.says, "/bootstrap"):
		links := events.Links(m.says)
		m.rule = nodeAsset
		m.key = assetURL.FindString(m.says)
		m.says = strings.Join(links[max(0, len(links)-2):], ": ")
	case inNodeup:
		m.rule = nodeupFailed
	case etcdDial.MatchString(e.Message):
		found := etcdDial.FindStringSubmatch(e.Message)
		m.rule, m.item, m.says = noEtcd, found[1], found[2]
	case isComponent(e):
		m.rule = componentFailed
	default:
		return m, false
	}
	return m, true
}
