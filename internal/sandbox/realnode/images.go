package realnode

import (
	_ "embed" // For CoreDNS.
	"path"
)

// CoreDNS is the manifest of the cluster's DNS server.
//
//go:embed files/coredns.yaml
var CoreDNS []byte

// An image is the base layer, one layer of its own, and a command. All its tags are alike.
type image struct {
	layer           layer
	entrypoint, cmd []string
}

// base has busybox's commands. Its shell is bash, since busybox's own prefers its built-in commands to those on PATH,
// and drops variables whose names have a dash.
var base = layer{
	hasApplets: true,
	programs:   map[string]string{"bin/busybox": "busybox", "bin/bash": "bash"},
	links:      map[string]string{"bin/sh": "bash", "bin/ash": "bash", "usr/bin": "../bin", "var/run": "../run"},
	files: map[string]string{
		"etc/passwd": "root:x:0:0::/root:/bin/sh\nuser-defined-in-image:x:1000:1000::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
		"etc/group":  "root:x:0:\nuser-defined-in-image:x:1000:\ngroup-defined-in-image:x:50000:user-defined-in-image\nnogroup:x:65534:\n",
		// A container's first process ignores the signals that it does not handle.
		"pause": "#!/bin/sh\ntrap 'exit 0' TERM INT\n[ $# = 0 ] && set sleep inf\n\"$@\" &\nwait $!\n",
	},
}

// imageFor returns what stands in for a repository, such as e2e-test-images/agnhost. The paths and the pages are those
// that Kubernetes' tests expect of the real images.
func (r *Registry) imageFor(host, repository string) (image, bool) {
	cache := r.Tools
	agnhost := layer{
		programs: map[string]string{
			"agnhost": cache.TestImage("agnhost"), "usr/local/bin/curl": "curl", "usr/local/bin/nc": "nc.openbsd",
			"usr/local/bin/dig": "dig", "usr/local/bin/getent": "getent",
		},
		files: map[string]string{"localhost.crt": string(r.Localhost.Cert), "localhost.key": string(r.Localhost.Key)},
		links: map[string]string{"agnhost-2": "agnhost"},
	}
	name := path.Base(repository)
	switch {
	case host == StandInRegistry, name == "pause":
		return image{entrypoint: []string{"/pause"}}, true
	case name == "busybox":
		return image{cmd: []string{"sh"}}, true
	case name == "agnhost":
		return image{layer: agnhost, entrypoint: []string{"/agnhost"}, cmd: []string{"pause"}}, true
	case name == "jessie-dnsutils":
		return image{layer: agnhost, cmd: []string{"sh"}}, true
	case name == "httpd":
		return webServer("usr/local/apache2/htdocs", "index.html", "<html><body><h1>It works!</h1></body></html>"), true
	case name == "nginx":
		return webServer("usr/share/nginx/html", "index.html", "<title>Welcome to nginx!</title>"), true
	case name == "nautilus", name == "kitten":
		return webServer("html", "data.json", `{"image": "`+name+`.jpg"}`), true
	case name == "nonewprivs":
		own := layer{programs: map[string]string{"nnp": cache.TestImage(name)}, isSetuid: true}
		return image{layer: own, cmd: []string{"/nnp"}}, true
	case name == "coredns":
		own := layer{programs: map[string]string{"coredns": cache.CoreDNS()}}
		return image{layer: own, entrypoint: []string{"/coredns"}}, true
	}
	return image{}, false
}

func webServer(dir, page, text string) image {
	return image{
		layer: layer{files: map[string]string{dir + "/" + page: text + "\n"}},
		cmd:   []string{"/pause", "httpd", "-f", "-h", "/" + dir},
	}
}
