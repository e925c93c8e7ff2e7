package aws

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/route53"
)

// DNSRecords implements dump.Cloud.
func (i *inspector) DNSRecords(ctx context.Context) (lines []string, err error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return nil, err
	}
	client := route53.NewFromConfig(cfg)
	zones, err := HostedZones(ctx, client, i.cluster.Name)
	for _, zone := range zones {
		records, listErr := recordsBeneath(ctx, client, zone.Id, i.cluster.Name)
		for _, record := range records {
			var values []string
			for _, value := range record.ResourceRecords {
				values = append(values, aws.ToString(value.Value))
			}
			if record.AliasTarget != nil {
				values = append(values, "alias of "+aws.ToString(record.AliasTarget.DNSName))
			}
			lines = append(lines, fmt.Sprintf("%s %d %s %s", bareName(record.Name), aws.ToInt64(record.TTL), record.Type, strings.Join(values, " ")))
		}
		err = errors.Join(err, listErr)
	}
	return lines, err
}

// ScalingActivities implements dump.Cloud.
func (i *inspector) ScalingActivities(ctx context.Context) (lines []string, err error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return nil, err
	}
	client := autoscaling.NewFromConfig(cfg)
	groups, err := describeGroups(ctx, client, i.cluster.Name)
	for _, group := range groups {
		activities, listErr := describeActivities(ctx, client, group.AutoScalingGroupName, 100)
		for _, a := range slices.Backward(activities) {
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", aws.ToTime(a.StartTime).UTC().Format(time.RFC3339),
				aws.ToString(a.AutoScalingGroupName), a.StatusCode, aws.ToString(a.Description)))
		}
		err = errors.Join(err, listErr)
	}
	return lines, err
}

// ConsoleOutput implements dump.Cloud.
func (i *inspector) ConsoleOutput(ctx context.Context, instance string) (io.Reader, error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return nil, err
	}
	client := ec2.NewFromConfig(cfg)
	// Only Nitro instances have the latest output. Others have what was saved after the boot.
	console, err := client.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: &instance, Latest: aws.Bool(true)})
	if ErrorCode(err) == "UnsupportedOperation" {
		console, err = client.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: &instance})
	}
	if err != nil {
		return nil, err
	}
	return base64.NewDecoder(base64.StdEncoding, strings.NewReader(aws.ToString(console.Output))), nil
}
