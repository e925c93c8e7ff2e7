package aws

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	// deliverySeconds is the shortest time that SendCommand accepts for a command to begin.
	deliverySeconds = 30
	// scriptSeconds stops a script that hangs, which the agent would otherwise run for an hour.
	scriptSeconds = 120
	// The pause between two looks at a command doubles from the first to the last.
	firstResultPause, lastResultPause = 200 * time.Millisecond, time.Second
)

// runScript is a dump.Agent. It uses Systems Manager's Run Command.
func (i *inspector) runScript(ctx context.Context, instance, script string) (string, error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return "", err
	}
	client := ssm.NewFromConfig(cfg)
	sent, err := client.SendCommand(ctx, &ssm.SendCommandInput{
		DocumentName: aws.String("AWS-RunShellScript"), InstanceIds: []string{instance}, TimeoutSeconds: aws.Int32(deliverySeconds),
		Parameters: map[string][]string{"commands": {script}, "executionTimeout": {strconv.Itoa(scriptSeconds)}},
	})
	switch {
	case ErrorCode(err) == "InvalidInstanceId":
		return "", fmt.Errorf("the instance is not registered with SSM, which takes a running agent and a role with AmazonSSMManagedInstanceCore: %w", err)
	case err != nil:
		return "", fmt.Errorf("sending a command: %w", err)
	case sent.Command == nil:
		return "", fmt.Errorf("SSM accepted a command for %s, and gave it no ID", instance)
	}
	for pause := firstResultPause; ; pause = min(2*pause, lastResultPause) {
		if err := poll.Sleep(ctx, pause); err != nil {
			return "", fmt.Errorf("waiting for an SSM command: %w", err)
		}
		result, err := client.GetCommandInvocation(ctx, &ssm.GetCommandInvocationInput{CommandId: sent.Command.CommandId, InstanceId: &instance})
		if ErrorCode(err) == "InvocationDoesNotExist" { // Run Command is eventually consistent.
			continue
		}
		if err != nil {
			return "", fmt.Errorf("reading a command's result: %w", err)
		}
		switch result.Status {
		case types.CommandInvocationStatusPending, types.CommandInvocationStatusInProgress, types.CommandInvocationStatusDelayed:
		case types.CommandInvocationStatusSuccess:
			return aws.ToString(result.StandardOutputContent), nil
		default:
			return "", fmt.Errorf("an SSM command ended as %s: %.200q", aws.ToString(result.StatusDetails), strings.TrimSpace(aws.ToString(result.StandardErrorContent)))
		}
	}
}
