package realnode

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
)

// A layer is a part of an image. The keys of its maps are paths in the image.
type layer struct {
	// programs has the path of each program, or its name among hostFiles. Their libraries are added.
	programs     map[string]string
	files, links map[string]string
	// hasApplets adds a link for each of busybox's commands.
	hasApplets, isSetuid bool
}

// library matches a path in the output of ldd.
var library = regexp.MustCompile(`(/\S+) \(0x`)

// pack returns the layer as a tar archive.
func (l layer) pack(ctx context.Context) ([]byte, error) {
	files, err := l.readFiles(ctx)
	if err != nil {
		return nil, err
	}
	links, err := l.allLinks(ctx)
	if err != nil {
		return nil, err
	}
	headers := []tar.Header{{Name: "tmp/", Mode: 0o1777}, {Name: "root/", Mode: 0o700}, {Name: "run/", Mode: 0o755}}
	for _, name := range slices.Sorted(maps.Keys(links)) {
		if files[name] == nil {
			headers = append(headers, tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: links[name]})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}
		if l.isSetuid {
			header.Mode |= 0o4000
		}
		headers = append(headers, header)
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, header := range headers {
		if err := archive.WriteHeader(&header); err != nil {
			return nil, fmt.Errorf("packing %s: %w", header.Name, err)
		}
		if _, err := archive.Write(files[header.Name]); err != nil {
			return nil, fmt.Errorf("packing %s: %w", header.Name, err)
		}
	}
	err = archive.Close()
	return packed.Bytes(), err
}

func (l layer) readFiles(ctx context.Context) (map[string][]byte, error) {
	sources := map[string]string{}
	for name, program := range l.programs {
		if !filepath.IsAbs(program) {
			program = cmp.Or(onHost(program), program)
		}
		sources[name] = program
		needed, _ := proc.Command{Path: onHost("ldd"), Args: []string{program}}.Output(ctx) // It fails for a static program.
		for _, m := range library.FindAllStringSubmatch(string(needed), -1) {
			sources[strings.TrimPrefix(m[1], "/")] = m[1]
		}
	}
	files := map[string][]byte{}
	for name, text := range l.files {
		files[name] = []byte(text)
	}
	for name, source := range sources {
		data, err := os.ReadFile(source)
		if err != nil {
			return nil, fmt.Errorf("assembling an image: %w", err)
		}
		files[name] = data
	}
	return files, nil
}

func (l layer) allLinks(ctx context.Context) (map[string]string, error) {
	if !l.hasApplets {
		return l.links, nil
	}
	applets, err := proc.Command{Path: onHost("busybox"), Args: []string{"--list"}}.Output(ctx)
	if err != nil {
		return nil, err
	}
	links := map[string]string{}
	for applet := range strings.FieldsSeq(string(applets)) {
		links["bin/"+applet] = "busybox"
	}
	maps.Copy(links, l.links)
	return links, nil
}
