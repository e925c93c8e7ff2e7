// Package structure checks the rules of docs/architecture.md that a linter cannot.
package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers"
)

// eachNode visits the syntax nodes of every Go file except tests, tools and the sandbox.
func eachNode(t *testing.T, visit func(path string, node ast.Node)) {
	files := 0
	err := fs.WalkDir(os.DirFS("../.."), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (slices.Contains([]string{"test", "hack", "internal/sandbox"}, path) || strings.ContainsAny(entry.Name()[:1], "._") && path != ".") {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("../..", path), nil, parser.SkipObjectResolution)
		if files++; err == nil {
			ast.Inspect(file, func(node ast.Node) bool { visit(path, node); return true })
		}
		return err
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func TestOnlyTheCloudLayerNamesACloud(t *testing.T) {
	eachNode(t, func(path string, node ast.Node) {
		literal, ok := node.(*ast.BasicLit)
		// These look up the name that a cluster's spec gives, in programs that link no cloud.
		if !ok || strings.HasPrefix(path, "internal/cloud/") || path == "pkg/kops/spec.go" || path == "tester/clouds.go" {
			return
		}
		if strings.HasPrefix(path, "internal/plan/plantest/") { // Only tests import it.
			return
		}
		if _, isCloud := providers.New(strings.Trim(literal.Value, `"`)); isCloud {
			t.Errorf("%s names the cloud %s; ask for a trait or a capability", path, literal.Value)
		}
	})
}

func TestTheTesterLinksNoCloudSDK(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../cmd/kubetest2-tester-kops").Output()
	sdk := regexp.MustCompile(`github.com/aws/\S+|google.golang.org/api\S*|cloud.google.com\S*`).Find(packages)
	if err != nil || sdk != nil {
		t.Errorf("the tester links %q: %v", sdk, err)
	}
}
