package moto

import (
	"cmp"
	"path"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
)

// RolePrefix marks a role's name in AWS_EXECUTION_ENV, which the SDKs add to their user agent.
const RolePrefix = "role_"

// PodEnv returns a pod's environment with what it would get from its machine's metadata service: the region and,
// unless the pod has a role of its own, keys for machineRole. moto checks no key, so each call also names the role.
func PodEnv(own environ.Env, region, machineRole string) environ.Env {
	arn := own.Get("AWS_ROLE_ARN")
	role := path.Base(cmp.Or(arn, machineRole))
	env := own.With("AWS_REGION="+region, "AWS_EC2_METADATA_DISABLED=true", "AWS_EXECUTION_ENV="+RolePrefix+role)
	if arn != "" {
		return env
	}
	return env.With("AWS_ACCESS_KEY_ID="+AccessKey, "AWS_SECRET_ACCESS_KEY="+SecretKey)
}
