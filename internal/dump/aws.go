package dump

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
)

// maxConsoles is enough to show why machines do not join: they all boot alike.
const maxConsoles = 20

func (d *dumper) records(ctx context.Context, out *sink) error {
	if awsx.Beneath(d.Kops.Cluster, "k8s.local") {
		return nil
	}
	client := route53.NewFromConfig(*d.AWS)
	zones, err := awsx.Zones(ctx, client, d.Kops.Cluster)
	if err != nil {
		return err
	}
	return out.write("diagnostics/dns-records.txt", func(w io.Writer) error {
		var errs []error
		for _, zone := range zones {
			records, err := awsx.Records(ctx, client, zone.Id, d.Kops.Cluster)
			for _, record := range records {
				var values []string
				for _, value := range record.ResourceRecords {
					values = append(values, aws.ToString(value.Value))
				}
				if record.AliasTarget != nil {
					values = append(values, "alias of "+aws.ToString(record.AliasTarget.DNSName))
				}
				errs = append(errs, line(w, "%s %d %s %s", awsx.Bare(record.Name), aws.ToInt64(record.TTL), record.Type, strings.Join(values, " ")))
			}
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	})
}

func (d *dumper) activities(ctx context.Context, out *sink) error {
	client := autoscaling.NewFromConfig(*d.AWS)
	groups, err := awsx.Groups(ctx, client, d.Kops.Cluster)
	if err != nil {
		return err
	}
	return out.write("diagnostics/scaling-activities.txt", func(w io.Writer) error {
		var errs []error
		for _, group := range groups {
			activities, err := awsx.Activities(ctx, client, group.AutoScalingGroupName, 100)
			for _, a := range slices.Backward(activities) {
				errs = append(errs, line(w, "%s %s %s: %s", aws.ToTime(a.StartTime).UTC().Format(time.RFC3339),
					aws.ToString(a.AutoScalingGroupName), a.StatusCode, aws.ToString(a.Description)))
			}
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	})
}

// consoles saves the serial console of instances that are not nodes. Without the API server, none is known to be.
func (d *dumper) consoles(ctx context.Context, out *sink) error {
	client := ec2.NewFromConfig(*d.AWS)
	instances, err := awsx.Instances(ctx, client, awsx.Running(d.Kops.Cluster)...)
	if err != nil {
		return err
	}
	joined := map[string]bool{}
	var errs []error
	if api, err := d.api(); err == nil {
		errs = append(errs, each(ctx, api.CoreV1().Nodes(), func(node *corev1.Node) error {
			joined[path.Base(node.Spec.ProviderID)] = true
			return nil
		}))
	}
	instances = slices.DeleteFunc(instances, func(i ec2types.Instance) bool { return joined[aws.ToString(i.InstanceId)] })
	if len(instances) > maxConsoles {
		errs = append(errs, fmt.Errorf("only %d of %d instances were read", maxConsoles, len(instances)))
	}
	for _, instance := range instances[:min(len(instances), maxConsoles)] {
		errs = append(errs, out.write("diagnostics/console/"+path.Base(*instance.InstanceId)+".log", func(w io.Writer) error {
			// Only Nitro instances have the latest output. Others have what was saved after the boot.
			console, err := client.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: instance.InstanceId, Latest: aws.Bool(true)})
			if awsx.Code(err) == "UnsupportedOperation" {
				console, err = client.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: instance.InstanceId})
			}
			if err != nil {
				return err
			}
			return awsx.Err(io.Copy(w, base64.NewDecoder(base64.StdEncoding, strings.NewReader(aws.ToString(console.Output)))))
		}))
	}
	return errors.Join(errs...)
}
