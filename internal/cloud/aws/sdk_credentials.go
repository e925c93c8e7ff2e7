package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

// maskedCredentials makes each credential that the SDK resolves or refreshes known to package redact.
type maskedCredentials struct{ aws.CredentialsProvider }

func (m maskedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := m.CredentialsProvider.Retrieve(ctx)
	redact.Add(found.AccessKeyID, found.SecretAccessKey, found.SessionToken)
	return found, err
}
