package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gce"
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

func TestDocsFlagReference(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Flags\n\nGenerated from the code by `go test ./test -run Docs -update`. For the deployer and the tester, an empty value\n" +
		"means unset and the last value wins. The deployer also takes klog's flags.\n")
	section := func(title string, flags *pflag.FlagSet) {
		fmt.Fprintf(&page, "\n## %s\n\n| Flag | Default | Meaning |\n|---|---|---|\n", title)
		flags.VisitAll(func(f *pflag.Flag) {
			value := "`" + f.DefValue + "`"
			if slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
				value = ""
			}
			if !f.Hidden && f.Name != "help" {
				fmt.Fprintf(&page, "| `--%s` | %s | %s |\n", f.Name, value, f.Usage)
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
	page.WriteString("\n### Faults\n\n| `--fault` | Effect |\n|---|---|\n")
	for _, f := range fault.Catalogue {
		fmt.Fprintf(&page, "| `%s` | %s |\n", f.Name, f.Effect)
	}
	fmt.Fprintf(&page, "\nYou can refuse any cloud call with `--fault %s`.\n\n| Part | Meaning |\n|---|---|\n", fault.RuleForm)
	for _, p := range fault.RuleParts {
		fmt.Fprintf(&page, "| `%s` | %s |\n", p.Part, strings.ReplaceAll(p.Meaning, "*", "`*`"))
	}
	expectGenerated(t, "flags.md", page.String())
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
				if !strings.HasPrefix(action, "ssm:") { // These run commands as root, and have a policy of their own.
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

func TestDocsNameEverySweptKind(t *testing.T) {
	for name, kinds := range map[string][]string{"clean-up.md": awscloud.KindNames(), "gce.md": gce.KindNames()} {
		page, _ := os.ReadFile(filepath.Join("..", "docs", name))
		for _, kind := range kinds {
			if !strings.Contains(string(page), "`"+kind+"`") {
				t.Errorf("%s lacks %s", name, kind)
			}
		}
	}
}
