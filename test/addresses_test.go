package test

import (
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
)

// Each cloud has more machines than a /24 holds. Those on AWS are in two VPCs with the same CIDR.
func TestNoTwoMachinesShareAnAddress(t *testing.T) {
	scenario(t, sandbox.Config{Google: &sandbox.GoogleConfig{}}, func(w *world) {
		const half = 130
		for range 2 {
			m := w.maker("", nil).network()
			must(m.ec2.RunInstances(w.ctx, &ec2.RunInstancesInput{
				ImageId: new("ami-12345678"), MinCount: aws.Int32(half), MaxCount: aws.Int32(half),
				NetworkInterfaces: []ec2types.InstanceNetworkInterfaceSpecification{{DeviceIndex: aws.Int32(0), SubnetId: m.subnet, AssociatePublicIpAddress: new(true)}},
			}))(w)
		}
		names := w.maker("", nil)
		for range 2 * half {
			must(w.Google.Add("projects/"+google.Project+"/zones/us-central1-a/instances", &compute.Instance{
				Name: *names.name(), NetworkInterfaces: []*compute.NetworkInterface{{AccessConfigs: []*compute.AccessConfig{{}}}},
			}))(w)
		}

		dial := func(address string) error {
			conn, err := new(net.Dialer).DialContext(w.ctx, "tcp", net.JoinHostPort(address, "22"))
			if err != nil {
				return err
			}
			return conn.Close()
		}
		addresses := map[string]bool{}
		for _, cloud := range []emulated.Cloud{moto.Cloud{}, w.Google} {
			for _, machine := range must(cloud.ReadState(w.ctx))(w).Instances {
				addresses[machine.PrivateIP] = true
				addresses[machine.PublicIP] = true
				w.check(errors.Join(dial(machine.PrivateIP), dial(machine.PublicIP)))
			}
		}
		if len(addresses) != 8*half {
			w.Errorf("%d machines have %d addresses, want two each", 4*half, len(addresses))
		}
		if err := dial(emulated.PlaceholderIPv4); !errors.Is(err, syscall.ENETUNREACH) {
			w.Errorf("dialling kops' placeholder gave %v", err)
		}
	})
}

func TestANodeHasItsInstancesAddress(t *testing.T) {
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(small("--up")...).passes()
		const columns = `jsonpath={range .items[*]}{.metadata.name} {.status.addresses[*].address}{"\n"}{end}`
		nodes := w.start("kubectl", "get", "nodes", "--output="+columns).passes().output()
		instances := must(moto.ReadState(w.ctx))(w).Instances
		for _, i := range instances {
			if !strings.Contains(nodes, i.ID+" "+i.PrivateIP+" "+i.PublicIP+"\n") {
				w.Errorf("%s has the addresses %s and %s, and the Nodes are:\n%s", i.ID, i.PrivateIP, i.PublicIP, nodes)
			}
		}
		if len(instances) != 3 {
			w.Errorf("there are %d instances, want 3", len(instances))
		}
	})
}
