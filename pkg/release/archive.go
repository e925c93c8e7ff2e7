package release

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
)

// Limits that a real package stays far below.
const (
	maxMember   = 2 << 30
	maxUnpacked = 16 << 30
)

// untar copies the named programs out of a gzipped tarball into temporary files. They
// are found by base name in a bin directory; no path in the archive is ever used on disk.
func untar(ctx context.Context, archive *io.SectionReader, files map[string]*tempFile) error {
	unzipped, err := gzip.NewReader(bufio.NewReaderSize(archive, 256<<10))
	if err != nil {
		return fetch.Permanent(fmt.Errorf("the file is not a gzipped tarball: %w", err))
	}
	limited := io.LimitReader(unzipped, maxUnpacked)
	var found []string
	for members := tar.NewReader(limited); len(found) < len(files); {
		header, err := members.Next()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if errors.Is(err, io.EOF) {
			return fetch.Permanent(fmt.Errorf("the archive has %d of the %d programs needed", len(found), len(files)))
		}
		if err != nil {
			return fetch.Permanent(fmt.Errorf("reading the archive: %w", err))
		}
		name := path.Base(header.Name)
		d := files[name]
		if d == nil || header.Typeflag != tar.TypeReg || path.Base(path.Dir(header.Name)) != "bin" || slices.Contains(found, name) {
			continue
		}
		if header.Size > maxMember {
			return fetch.Permanent(fmt.Errorf("%s is over the limit of %d GiB", name, maxMember>>30))
		}
		if _, err := io.Copy(d, members); err != nil {
			return fetch.Permanent(fmt.Errorf("unpacking %s: %w", name, err))
		}
		found = append(found, name)
	}
	// gzip checks its CRC only at the end.
	if _, err := io.Copy(io.Discard, limited); err != nil {
		return fetch.Permanent(fmt.Errorf("reading the archive: %w", err))
	}
	return nil
}

// unzip copies the named programs from the top of a zip archive into temporary files.
func unzip(_ context.Context, archive *io.SectionReader, files map[string]*tempFile) error {
	zipped, err := zip.NewReader(archive, archive.Size())
	if err != nil {
		return fetch.Permanent(fmt.Errorf("the file is not a zip archive: %w", err))
	}
	for name, d := range files {
		member, err := zipped.Open(name)
		if err != nil {
			return fetch.Permanent(fmt.Errorf("reading the archive: %w", err))
		}
		n, err := io.Copy(d, io.LimitReader(member, maxMember+1))
		member.Close()
		if err == nil && n > maxMember {
			err = fmt.Errorf("it is over the limit of %d GiB", maxMember>>30)
		}
		if err != nil {
			return fetch.Permanent(fmt.Errorf("unpacking %s: %w", name, err))
		}
	}
	return nil
}

var unpackers = map[string]func(context.Context, *io.SectionReader, map[string]*tempFile) error{".gz": untar, ".zip": unzip}
