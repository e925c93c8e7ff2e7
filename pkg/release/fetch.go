package release

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// A File is a program that is ready to run.
type File struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256,omitempty"`
	// Source says, for people, where the bytes came from and how they were checked.
	Source string `json:"source"`
}

// fetch returns the named programs: the file at address, or members of the
// archive there. They are put in dir, or left in the cache if dir is "".
func (c *Client) fetch(ctx context.Context, address, dir string, names ...string) ([]File, error) {
	unlock := c.cache.lock(ctx, address)
	defer unlock()
	store, origin := c.cache, "the cache, from "
	entries, ok := c.cached(ctx, address, names)
	if !ok {
		var err error
		origin = ""
		entries, err = c.download(ctx, store, address, names)
		if isDiskError(err) {
			klog.Warningf("going on without the download cache: %v", err)
			store.dir, err = scratchDir(dir)
			if err != nil {
				return nil, err
			}
			if dir != "" {
				defer os.RemoveAll(store.dir)
			}
			entries, err = c.download(ctx, store, address, names)
		}
		if err != nil {
			return nil, err
		}
		defer store.trim()
	}
	files := make([]File, len(names))
	for i, e := range entries {
		files[i] = File{Path: store.program(e, names[i]), SHA256: e.SHA256, Source: origin + e.URL}
		if !e.Checksummed {
			files[i].Source += " (no checksum is published; checked to be a program)"
		}
		if dir != "" {
			target := filepath.Join(dir, names[i])
			if err := safefile.Link(files[i].Path, target); err != nil {
				return nil, fmt.Errorf("putting %s in place: %w", names[i], err)
			}
			files[i].Path = target
		}
	}
	return files, nil
}

func scratchDir(parent string) (string, error) {
	if parent != "" {
		_ = os.MkdirAll(parent, 0o755) // MkdirTemp reports what is wrong.
	}
	dir, err := os.MkdirTemp(parent, "downloads-")
	if err != nil {
		return "", fmt.Errorf("making a directory for downloads: %w", err)
	}
	return dir, nil
}

// lookup ignores a cached program that this client would refuse to download.
func (c *Client) lookup(address, name string) (entry, bool) {
	e, ok := c.cache.lookup(address, name)
	return e, ok && (e.Checksummed || !c.needsChecksum(address))
}

// findProgram checks that fetch could get the program name from address, without downloading it.
func (c *Client) findProgram(ctx context.Context, wanted, address, name string) error {
	if _, cached := c.lookup(address, name); cached {
		return nil
	}
	_, err := c.transport.firstOf(ctx, wanted, c.transport.mirrorsOfFile(address), func(ctx context.Context, home string) error {
		if err := c.transport.probe(ctx, home); err != nil || !c.needsChecksum(home) {
			return err
		}
		published, err := c.transport.checksum(ctx, home)
		if err == nil && published == "" {
			return errNoChecksum
		}
		return err
	})
	return err
}

// cached returns the entries of all the names, if they are whole and current.
func (c *Client) cached(ctx context.Context, address string, names []string) ([]entry, bool) {
	var entries []entry
	for _, name := range names {
		e, ok := c.lookup(address, name)
		if !ok {
			return nil, false
		}
		entries = append(entries, e)
	}
	if isImmutable(address) {
		return entries, true
	}
	// A build may be staged twice under one name. If the host does not answer, the cached copy is used.
	published, err := c.transport.checksum(ctx, Current(address))
	return entries, err != nil || published == entries[0].Download
}

func (c *Client) download(ctx context.Context, store cache, address string, names []string) ([]entry, error) {
	whole, err := store.newTempFile()
	if err != nil {
		return nil, err
	}
	defer whole.discard()
	t := &transfer{client: c, tempFile: whole}
	var entries []entry
	_, err = c.transport.firstOf(ctx, path.Base(address), c.transport.mirrorsOfFile(address), func(ctx context.Context, home string) (err error) {
		if err := t.attempt(ctx, home); err != nil {
			return err
		}
		e := entry{URL: display(home), Download: whole.sum(), Checksummed: t.published != ""}
		entries, err = store.admit(ctx, whole, address, names, e)
		return err
	})
	return entries, err
}

// admit commits the programs of a finished download, once all of them have passed their check.
func (c cache) admit(ctx context.Context, whole *tempFile, address string, names []string, e entry) ([]entry, error) {
	files := map[string]*tempFile{names[0]: whole}
	if unpack := unpackers[path.Ext(address)]; unpack != nil {
		for _, name := range names {
			d, err := c.newTempFile()
			if err != nil {
				return nil, err
			}
			defer d.discard()
			files[name] = d
		}
		if err := unpack(ctx, io.NewSectionReader(whole.file, 0, whole.size), files); err != nil {
			return nil, err
		}
	}
	for _, d := range files {
		if err := checkProgram(d.file.Name(), e.Checksummed); err != nil {
			return nil, err
		}
	}
	entries := make([]entry, len(names))
	for i, name := range names {
		var err error
		entries[i], err = c.commit(files[name], address, name, e)
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}
