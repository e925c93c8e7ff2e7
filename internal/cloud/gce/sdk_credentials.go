package gce

import (
	"context"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

// defaultCredentials are Google's, and make their key and each of their tokens known to package redact.
func defaultCredentials() (*auth.Credentials, error) {
	found, err := credentials.DetectDefault(&credentials.DetectOptions{Scopes: []string{compute.CloudPlatformScope}})
	if err != nil {
		return nil, err
	}
	redact.AddEntry("", found.JSON())
	found.TokenProvider = maskedTokens{found.TokenProvider}
	return found, nil
}

type maskedTokens struct{ auth.TokenProvider }

func (m maskedTokens) Token(ctx context.Context) (*auth.Token, error) {
	token, err := m.TokenProvider.Token(ctx)
	if token != nil {
		redact.Add(token.Value)
	}
	return token, err
}
