package compare

import (
	"fmt"
	"strings"
	"testing"
)

func TestFilesOverALimitAreRefused(t *testing.T) {
	list := func(items int) string { return "[" + strings.Repeat("a,", items) + "]" }
	nested := strings.Repeat("{a: ", 1000) + strings.Repeat("}", 1000)
	for _, c := range []struct{ name, text, want string }{
		{"cluster.yaml", "kind: Cluster\nspec: " + strings.Repeat("a", 3<<20), "larger than 2 MiB"},
		{"cluster.yaml", "kind: Cluster\nspec: " + list(60_000), "more than 50000 values"},
		{"cluster.yaml", "kind: Cluster\nspec: " + nested, "more than 50 levels"},
		{"cluster.yaml", "kind: Cluster\nspec: " + list(300_000), "more than 200000 lines and commas"},
		{"instancegroups.yaml", strings.Repeat("---\nkind: InstanceGroup\nspec: "+list(1000)+"\n", 60), "more than 50000 values"},
		{daemonSets, "kind: List\nother: " + list(60_000), "more than 50000 values"},
		{"steps.json", `{"format": 1, "other": [` + strings.Repeat("0,", 300_000) + "0]}", "more than 200000 values"},
	} {
		red := base()
		red[c.name] = c.text
		got := fmt.Sprint(diff(t, base(), red).NotCompared)
		if !strings.Contains(got, c.name) || !strings.Contains(got, c.want) {
			t.Errorf("%s: no %q in %.300s", c.name, c.want, got)
		}
	}
}

func TestALongNameIsNotRepeatedForEachChange(t *testing.T) {
	long := strings.Repeat("n", 10_000)
	green := base().edited("cluster.yaml", "name: main", "name: "+long)
	red := base().edited("cluster.yaml", "name: main", "name: "+long, "200m", "300m").edited(daemonSets, "{name: cilium}", "{name: "+long+"}")
	got := fmt.Sprint(diff(t, green, red))
	if !strings.Contains(got, "300m") || strings.Contains(got, long) {
		t.Errorf("the result has %d bytes", len(got))
	}
}
