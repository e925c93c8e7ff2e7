package tools

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// pack writes a gzipped tarball of programs beneath prefix, and its checksum.
func pack(tarball, prefix string, programs ...string) error {
	err := safefile.Fill(tarball, 0o644, func(w io.Writer) error {
		zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
		archive := tar.NewWriter(zipped)
		for _, program := range programs {
			data, err := os.ReadFile(program)
			if err != nil {
				return err
			}
			if err := archive.WriteHeader(&tar.Header{Name: path.Join(prefix, path.Base(program)), Mode: 0o755, Size: int64(len(data))}); err != nil {
				return err
			}
			if _, err := archive.Write(data); err != nil {
				return err
			}
		}
		return errors.Join(archive.Close(), zipped.Close())
	})
	if err != nil {
		return fmt.Errorf("packing %s: %w", tarball, err)
	}
	return writeChecksum(tarball)
}

// writeChecksum writes file.sha256, so that no run has to hash the file to serve it.
func writeChecksum(file string) error {
	in, err := os.Open(file)
	if err != nil {
		return err
	}
	defer in.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, in); err != nil {
		return err
	}
	return safefile.Write(file+".sha256", fmt.Appendf(nil, "%x\n", hash.Sum(nil)), 0o644)
}
