package kopse2e

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/inventory"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

func (l clusterList) print(w io.Writer, all bool) {
	if len(l.Clusters) == 0 {
		if !all {
			fmt.Fprintln(w, "This machine has no clusters. kops-e2e list --all shows the account's.")
		} else if len(l.Unsearched) == 0 {
			fmt.Fprintln(w, "There are no e2e clusters.")
		}
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	header := "CLUSTER\tCLOUD\tREGION\tEXISTS\tAGE\tEXPIRES\tKOPS\tKUBERNETES\tMACHINES\tHOURS\tUSD/HOUR"
	if all {
		header += "\tFROM"
	}
	fmt.Fprintln(table, header)
	var notes []string
	for _, c := range l.Clusters {
		cells := listRow(c)
		if all && c.Local {
			cells = append(cells, "this machine")
		} else if all {
			cells = append(cells, cmp.Or(c.Job, "elsewhere"))
		}
		fmt.Fprintln(table, oneLine(strings.Join(cells, "\t")))
		notes = append(notes, listNotes(c)...)
	}
	_ = table.Flush()
	if slices.ContainsFunc(l.Clusters, func(c inventory.Cluster) bool { return c.Machines != nil }) {
		notes = append(notes, "HOURS adds up the running machines' time since they started, without machines that have stopped or been replaced.")
	}
	if slices.ContainsFunc(l.Clusters, func(c inventory.Cluster) bool { return c.Machines != nil && c.Machines.USDPerHour > 0 }) {
		notes = append(notes, "USD/HOUR is their on-demand price, without disks, addresses, load balancers, traffic and discounts.")
	}
	if len(notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	}
}

func listRow(c inventory.Cluster) []string {
	var age, expires, machines, hours, price string
	if !c.Created.IsZero() {
		age = step.InMinutes(time.Since(c.Created))
	}
	switch left := time.Until(c.Expires); {
	case c.Exists == inventory.Absent:
	case c.Keep:
		expires = "never"
	case left > 0:
		expires = "in " + step.InMinutes(left)
	case !c.Expires.IsZero():
		expires = step.InMinutes(-left) + " ago"
	}
	if m := c.Machines; m != nil {
		var types []string
		for _, name := range slices.Sorted(maps.Keys(m.Types)) {
			types = append(types, fmt.Sprintf("%d %s", m.Types[name], name))
		}
		machines = cmp.Or(strings.Join(types, ", "), "0")
		hours = fmt.Sprintf("%.1f", m.Hours)
		if m.USDPerHour > 0 {
			price = fmt.Sprintf("%.3f", m.USDPerHour)
		}
	}
	cells := []string{c.Name, strings.TrimSuffix(c.Cloud+"/"+c.Project, "/"), c.Region, string(c.Exists), age, expires, c.Kops, c.Kubernetes, machines, hours, price}
	for i := range cells {
		cells[i] = cmp.Or(cells[i], "-")
	}
	return cells
}

func listNotes(c inventory.Cluster) (notes []string) {
	name := oneLine(c.Name)
	switch {
	case c.Exists == inventory.Unknown:
		notes = append(notes, name+" may still exist: "+c.Reason)
	case c.Reason != "":
		notes = append(notes, name+": "+c.Reason)
	case c.Exists == inventory.Absent:
		notes = append(notes, name+" is gone. To remove its record and any leftovers: kops-e2e down "+name)
	}
	if c.Machines != nil && c.Machines.NoPrice != "" {
		notes = append(notes, name+" has no price: "+c.Machines.NoPrice)
	}
	return notes
}
