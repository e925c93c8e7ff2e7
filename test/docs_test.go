package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gce"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers"
	"github.com/kubetest2kops/kubetest2-kops/internal/driver"
	"github.com/kubetest2kops/kubetest2-kops/internal/kopse2e"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/cli"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
)

var update = flag.Bool("update", false, "rewrite the generated pages of the manual")

func expectGenerated(t *testing.T, name, want string) {
	path := filepath.Join("..", "docs", name)
	if *update {
		_ = os.WriteFile(path, []byte(want), 0o644)
	}
	got, _ := os.ReadFile(path)
	if diff := cmp.Diff(string(got), want); diff != "" {
		t.Errorf("%s is out of date; go test ./test -run Docs -update rewrites it:\n%s", name, diff)
	}
}

func newPage(title, introduction string) *strings.Builder {
	page := &strings.Builder{}
	fmt.Fprintf(page, "# %s\n\n%s\n\n`go test ./test -run Docs -update` generates this page from the code.\n", title, introduction)
	return page
}

func TestDocsFlagReference(t *testing.T) {
	page := newPage("Flags", "For the deployer and the tester, an empty value means unset and the last value wins.\n"+
		"The deployer also takes klog's flags.")
	section := func(title string, flags *pflag.FlagSet) {
		fmt.Fprintf(page, "\n## %s\n\n| Flag | Default | Meaning |\n|---|---|---|\n", title)
		flags.VisitAll(func(f *pflag.Flag) {
			value := "`" + f.DefValue + "`"
			if slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
				value = ""
			}
			if !f.Hidden && f.Name != "help" {
				fmt.Fprintf(page, "| `--%s` | %s | %s |\n", f.Name, value, f.Usage)
			}
		})
	}
	deployerFlags, err := driver.Flags()
	_, testerFlags, testerErr := testflags.New()
	if err != nil || testerErr != nil {
		t.Fatal(err, testerErr)
	}
	deployerFlags.Lookup("v").DefValue = "0" // klog keeps it in a global, which any command line in this process may have set.
	section("kubetest2 kops", deployerFlags)
	section("The tester, after `--test=kops --`", testerFlags)
	section("kops-e2e", kopse2e.Command().PersistentFlags())
	for _, command := range kopse2e.Command().Commands() {
		if command.HasLocalFlags() {
			section("kops-e2e "+command.Use, command.LocalFlags())
		}
	}
	section("kops-sandbox", cli.Flags())
	expectGenerated(t, "flags.md", page.String())
}

func TestDocsFaultReference(t *testing.T) {
	page := newPage("Faults", "[The sandbox](sandbox.md#inject-a-fault) injects these with `--fault`.")
	page.WriteString("\n| `--fault` | Effect |\n|---|---|\n")
	for _, f := range fault.Catalogue {
		fmt.Fprintf(page, "| `%s` | %s |\n", f.Name, f.Effect)
	}
	fmt.Fprintf(page, "\n## Refusing any call\n\n`--fault %s` refuses the cloud calls that it names.\n", fault.RuleForm)
	page.WriteString("\n| Part | Meaning |\n|---|---|\n")
	for _, p := range fault.RuleParts {
		fmt.Fprintf(page, "| `%s` | %s |\n", p.Part, strings.ReplaceAll(p.Meaning, "*", "`*`"))
	}
	expectGenerated(t, "faults.md", page.String())
}

func TestDocsSweptKinds(t *testing.T) {
	page := newPage("Swept resources", "[The sweeper](deletion.md#what-belongs-to-a-cluster) deletes these kinds of resource,\n"+
		"which have the same names in `sweep.json`.")
	section := func(cloud string, kinds []string) {
		fmt.Fprintf(page, "\n## %s\n\n", cloud)
		for _, kind := range kinds {
			fmt.Fprintf(page, "- `%s`\n", kind)
		}
	}
	section("AWS", awscloud.KindNames())
	section("GCE", gce.KindNames())
	for _, c := range [][2]string{{"Azure", "azure"}, {"DigitalOcean", "digitalocean"}} {
		provider, _ := providers.New(c[1])
		kinds, err := provider.Capabilities(cloud.Cluster{}).Sweeper.Kinds(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, kind := range kinds {
			names = append(names, kind.Name)
		}
		section(c[0], names)
	}
	expectGenerated(t, "resources.md", page.String())
}

var (
	// A rule's summary is a template. The page leaves out its optional parts, and shows the plural of each word.
	optionalPart = regexp.MustCompile(`\[[^\]]*\]`)
	pluralChoice = regexp.MustCompile(`\{[^{}|]*\|([^{}|]*)\}`)
	placeholder  = regexp.MustCompile(`\{\w+\}`)
)

func TestDocsRuleReference(t *testing.T) {
	var rows []string
	for _, fields := range structLiterals(t, "../pkg/diagnose") {
		// Most findings come from a rule, and a few are written out as a Finding.
		id := fields["id"] + fields["Rule"]
		blame := fields["blame"] + fields["Blame"]
		if id == "" || blame == "" {
			continue
		}
		summary := optionalPart.ReplaceAllString(fields["summary"]+fields["Summary"], "")
		summary = pluralChoice.ReplaceAllString(summary, "$1")
		summary = placeholder.ReplaceAllString(summary, "…")
		summary = strings.ReplaceAll(summary, "….", "…")
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", id, strings.ToLower(blame), summary))
	}
	slices.Sort(rows)

	page := newPage("Rules", "Each [finding](failures.md) names one of these rules.\n"+
		"A rule's ID does not change between releases. A rule has a row for each wording, in which … stands for the details.\n"+
		"The details can also change who is at fault.")
	page.WriteString("\n| Rule | At fault | Finding |\n|---|---|---|\n")
	page.WriteString(strings.Join(slices.Compact(rows), ""))
	expectGenerated(t, "rules.md", page.String())
}

// structLiterals returns the named fields of each struct literal in a package, without its tests.
func structLiterals(t *testing.T, dir string) (literals []map[string]string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.go")) // The pattern is valid.
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.CompositeLit); ok {
				literals = append(literals, fieldsOf(literal))
			}
		}
	}
	return literals
}

func fieldsOf(literal *ast.CompositeLit) map[string]string {
	fields := map[string]string{}
	for _, element := range literal.Elts {
		if field, ok := element.(*ast.KeyValueExpr); ok {
			fields[textOf(field.Key)] = textOf(field.Value)
		}
	}
	return fields
}

// textOf returns a string's value or an identifier's name. Of a concatenation, it returns the start.
func textOf(expression ast.Expr) string {
	switch e := expression.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(e.Value) // A number has no text.
		return text
	case *ast.Ident:
		return e.Name
	case *ast.BinaryExpr:
		return textOf(e.X) + "…"
	}
	return ""
}

var (
	// sdkCall matches the input struct that every AWS SDK call takes.
	sdkCall = regexp.MustCompile(`&(\w+)\.(\w+)Input\{`)
	// permissions maps a call to its IAM permission where the names differ. The STS call needs no permission.
	permissions = strings.NewReplacer("elbv2:", "elasticloadbalancing:", "elb:", "elasticloadbalancing:", "eventbridge:", "events:",
		"ec2instanceconnect:", "ec2-instance-connect:",
		"s3:HeadBucket", "s3:ListBucket", "s3:ListObjectsV2", "s3:ListBucket", "s3:ListBuckets", "s3:ListAllMyBuckets",
		"s3:ListObjectVersions", "s3:ListBucketVersions", "s3:HeadObject", "s3:GetObject", "s3:PutPublicAccessBlock", "s3:PutBucketPublicAccessBlock",
		"s3:DeleteObjects", "s3:DeleteObject s3:DeleteObjectVersion", "sts:GetCallerIdentity", "")
)

func TestDocsIAMPolicy(t *testing.T) {
	actions := map[string]bool{}
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/sandbox/") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, m := range sdkCall.FindAllSubmatch(source, -1) {
			for action := range strings.FieldsSeq(permissions.Replace(fmt.Sprintf("%s:%s", m[1], m[2]))) {
				// These give access to machines, and have a policy of their own.
				if !strings.HasPrefix(action, "ssm:") && !strings.HasPrefix(action, "ec2-instance-connect:") {
					actions[action] = true
				}
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	type statement struct {
		Effect   string
		Action   []string
		Resource string
	}
	policy, _ := json.MarshalIndent(struct {
		Version   string
		Statement []statement
	}{"2012-10-17", []statement{{"Allow", slices.Sorted(maps.Keys(actions)), "*"}}}, "", "  ")
	expectGenerated(t, "iam-policy.json", string(policy)+"\n")
}

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// notInAnchors matches what GitHub leaves out of a heading's anchor.
	notInAnchors = regexp.MustCompile(`[^\w -]`)
)

func TestDocsLinks(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md") // The pattern is valid.
	for _, page := range append(pages, "../README.md", "../CHANGELOG.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range link.FindAllStringSubmatch(string(text), -1) {
			target, anchor := page, m[2]
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !hasAnchor(target, anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func hasAnchor(page, anchor string) bool {
	text, _ := os.ReadFile(page) // A page that cannot be read has no anchor.
	for _, m := range heading.FindAllStringSubmatch(string(text), -1) {
		words := notInAnchors.ReplaceAllString(strings.ToLower(m[1]), "")
		if strings.ReplaceAll(words, " ", "-") == anchor {
			return true
		}
	}
	return false
}
