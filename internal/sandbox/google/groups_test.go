package google

import (
	"path"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

const testZone = "us-east1-b"

// outdatedGroup makes the group g with two members from the template "old", and then gives it the template "new".
func outdatedGroup(t *testing.T, config Config) (*Server, *compute.InstanceGroupManagersService) {
	t.Helper()
	server, c := newClient(t, config)
	for _, name := range []string{"old", "new"} {
		metadata := &compute.Metadata{Items: []*compute.MetadataItems{{Key: "user-data", Value: new("NodeupConfigHash: " + name + "=\n")}}}
		expect(t, "<nil>")(c.InstanceTemplates.Insert(Project, &compute.InstanceTemplate{Name: name, Properties: &compute.InstanceProperties{Metadata: metadata}}).Do())
	}
	groups := c.InstanceGroupManagers
	expect(t, "<nil>")(groups.Insert(Project, testZone, &compute.InstanceGroupManager{
		Name: "g", BaseInstanceName: "g", TargetSize: 2, InstanceTemplate: "global/instanceTemplates/old",
	}).Do())
	expect(t, "<nil>")(groups.SetInstanceTemplate(Project, testZone, "g", &compute.InstanceGroupManagersSetInstanceTemplateRequest{InstanceTemplate: "global/instanceTemplates/new"}).Do())
	return server, groups
}

func instancesOf(t *testing.T, server *Server) []emulated.Instance {
	t.Helper()
	state, err := server.ReadState(t.Context())
	if err != nil || len(state.Instances) != 2 {
		t.Fatalf("got %+v, %v; want two instances", state.Instances, err)
	}
	return state.Instances
}

func recreate(groups *compute.InstanceGroupManagersService, name string) (*compute.Operation, error) {
	request := &compute.InstanceGroupManagersRecreateInstancesRequest{Instances: []string{"zones/" + testZone + "/instances/" + name}}
	return groups.RecreateInstances(Project, testZone, "g", request).Do()
}

// expectMembers checks each member's template and action.
func expectMembers(t *testing.T, groups *compute.InstanceGroupManagersService, want string) {
	t.Helper()
	list, err := groups.ListManagedInstances(Project, testZone, "g").Do()
	if err != nil {
		t.Fatal(err)
	}
	var got string
	for _, m := range list.ManagedInstances {
		got += path.Base(m.Version.InstanceTemplate) + " " + m.CurrentAction + ";"
	}
	if got != want {
		t.Errorf("the members are %q, want %q", got, want)
	}
}

func TestOnlyARecreatedInstanceGetsTheNewTemplate(t *testing.T) {
	server, groups := outdatedGroup(t, Config{})
	expectMembers(t, groups, "old NONE;old NONE;")
	before := instancesOf(t, server)
	expect(t, "not a member")(recreate(groups, "stranger"))
	expect(t, "<nil>")(recreate(groups, before[0].ID))
	expectMembers(t, groups, "new NONE;old NONE;")

	after := instancesOf(t, server)
	if was, is := before[0], after[0]; is.ID != was.ID || is.BootID == was.BootID || is.Template == was.Template || is.ConfigHash != "new=" {
		t.Errorf("%+v became %+v; want the same name with another boot ID, template and hash", was, is)
	}
	if after[1] != before[1] {
		t.Errorf("the other member %+v became %+v", before[1], after[1])
	}
}

func TestRecreationOutlastsItsOperation(t *testing.T) {
	server, groups := outdatedGroup(t, Config{Terminate: time.Hour})
	if op, err := recreate(groups, instancesOf(t, server)[0].ID); err != nil || op.Status != "DONE" {
		t.Fatalf("got %+v, %v", op, err)
	}
	expectMembers(t, groups, "old RECREATING;old NONE;")
	if state := instancesOf(t, server)[0].State; state != "stopping" {
		t.Errorf("the instance is %s", state)
	}
}
