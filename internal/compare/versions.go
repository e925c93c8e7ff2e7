package compare

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
)

// A VersionChange is a program whose version differs.
type VersionChange struct {
	Part  Part   `json:"part"`
	Green string `json:"green"`
	Red   string `json:"red"`
	// Link lists the commits between the two on GitHub. It is empty if a version names no commit or tag.
	Link string `json:"link,omitempty"`
}

const (
	kopsVersion       Part = "kops version"
	kubernetesVersion Part = "Kubernetes version"

	kopsRepository       = "kubernetes/kops"
	kubernetesRepository = "kubernetes/kubernetes"
)

// programs lists, for each version, the keys of metadata.json that may hold it.
var programs = []struct {
	part       Part
	repository string
	keys       []string
	// An optional version is left out if neither run has it.
	optional bool
}{
	{kopsVersion, kopsRepository, []string{"kops-version"}, false},
	{kubernetesVersion, kubernetesRepository, []string{"kubernetes-version", "kubernetes-server-version"}, false},
	{"test version", kubernetesRepository, []string{"test-package-version", "job-version"}, false},
	{"kops version after the upgrade", kopsRepository, []string{"upgrade-kops-version"}, true},
	{"Kubernetes version after the upgrade", kubernetesRepository, []string{"upgrade-kubernetes-version"}, true},
	{"deployer version", "", []string{"deployer-version"}, true},
}

var errNoVersion = errors.New("no file names it")

// findVersions looks beyond the metadata for upstream's deployer, which records only the tests' version.
func (f *facts) findVersions(job fs.FS) map[Part]fact[string] {
	versions := map[Part]fact[string]{}
	for _, program := range programs {
		var version string
		for _, key := range program.keys {
			version = cmp.Or(version, f.metadata.value[key])
		}
		errs := []error{f.metadata.err}
		switch {
		case version != "":
		case program.part == kopsVersion:
			logged, err := kopsInLog(job)
			version = cmp.Or(logged, f.addons.value.kopsVersion())
			errs = append(errs, err)
		case program.part == kubernetesVersion:
			version = lastSegment(f.cluster.value.text("spec", "kubernetesVersion"))
			errs = append(errs, f.cluster.err)
		}
		if version != "" {
			versions[program.part] = fact[string]{value: version}
		} else {
			versions[program.part] = fact[string]{err: cmp.Or(firstUnreadable(errs), errNoVersion)}
		}
	}
	return versions
}

func firstUnreadable(errs []error) error {
	for _, err := range errs {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// lastSegment returns the version at the end of a build's URL, or a bare version as it is.
func lastSegment(address string) string {
	if address == "" {
		return ""
	}
	return strings.ReplaceAll(path.Base(address), "%2B", "+")
}

// kopsDownload matches the URL that a deployer logs when it fetches kops.
var kopsDownload = regexp.MustCompile(`/(v?\d+\.\d+\.\d+[\w.+%-]*)/(?:linux|darwin)/\w+/kops\b`)

// logHead is how much of a log is searched. The download is among a job's first steps.
const logHead = 4 << 20

func kopsInLog(job fs.FS) (version string, err error) {
	err = runfiles.Stream(job, runfiles.BuildLog, func(r io.Reader) error {
		lines := bufio.NewScanner(io.LimitReader(r, logHead))
		lines.Buffer(nil, logHead+1)
		for lines.Scan() {
			if m := kopsDownload.FindSubmatch(lines.Bytes()); m != nil {
				version = lastSegment(string(m[1]))
				break
			}
		}
		return lines.Err()
	})
	return version, err
}

func compareVersions(result *Result, green, red *facts) []VersionChange {
	changes := []VersionChange{}
	for _, program := range programs {
		g, r := green.versions[program.part], red.versions[program.part]
		if program.optional && g.err != nil && r.err != nil {
			continue
		}
		changes = append(changes, comparePart(result, program.part, g, r, whole(func(g, r string) []VersionChange {
			if plainVersion(g) == plainVersion(r) {
				return baseURLChange(program.part, strings.TrimSuffix(program.keys[0], "-version")+"-base-url", green, red)
			}
			return []VersionChange{{program.part, g, r, compareLink(program.repository, g, r)}}
		}))...)
	}
	return changes
}

// baseURLChange tells apart two builds that report one version, as those of kops between two tags do.
func baseURLChange(part Part, key string, green, red *facts) []VersionChange {
	g, r := strings.TrimRight(green.metadata.value[key], "/"), strings.TrimRight(red.metadata.value[key], "/")
	if g == "" || r == "" || g == r {
		return nil
	}
	change := VersionChange{Part: part, Green: g, Red: r}
	if strings.HasPrefix(string(part), "kops") {
		change.Link = compareLink(kopsRepository, lastSegment(g), lastSegment(r))
	}
	return []VersionChange{change}
}

func plainVersion(version string) string { return strings.TrimPrefix(version, "v") }

var (
	// commitInVersion matches Kubernetes' v1.35.0-alpha.1.23+0123456789abcd, from its hack/lib/version.sh, and kops'
	// 1.37.0-alpha.2+v1.37.0-alpha.1-23-g0123456789, from its tools/get_version.sh.
	commitInVersion = regexp.MustCompile(`\+(?:.*-g)?([0-9a-f]{7,40})(?:-dirty)?$`)
	// tagInVersion matches a release, also as what git describe printed for a CI build.
	tagInVersion = regexp.MustCompile(`(?:^v?|\+v)(\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)$`)
)

// gitRef returns the commit or the tag that a version was built from, or "".
func gitRef(version string) string {
	if m := commitInVersion.FindStringSubmatch(version); m != nil {
		return m[1]
	}
	if m := tagInVersion.FindStringSubmatch(version); m != nil {
		return "v" + m[1]
	}
	return ""
}

// compareLink puts the older version first, because GitHub lists only the commits that the second adds.
func compareLink(repository, green, red string) string {
	from, to := gitRef(green), gitRef(red)
	if repository == "" || from == "" || to == "" {
		return ""
	}
	g, greenErr := semver.ParseTolerant(green)
	r, redErr := semver.ParseTolerant(red)
	if greenErr == nil && redErr == nil && cmp.Or(r.Compare(g), cmp.Compare(commitsSinceTag(red), commitsSinceTag(green))) < 0 {
		from, to = to, from
	}
	return "https://github.com/" + repository + "/compare/" + from + "..." + to
}

var describedDistance = regexp.MustCompile(`-(\d+)-g[0-9a-f]+$`)

// commitsSinceTag orders kops' CI builds, which share a version until the next tag. The release of that version is last.
func commitsSinceTag(version string) int {
	m := describedDistance.FindStringSubmatch(version)
	if m == nil {
		return math.MaxInt
	}
	count, _ := strconv.Atoi(m[1]) // The pattern allows only digits.
	return count
}
