package deployer

import (
	"context"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// credentialsPause is the time between two looks at the credentials.
const credentialsPause = 10 * time.Second

func (r *run) checkCredentials(ctx context.Context) error { return awsx.Err(r.aws.Account(ctx)) }

// watchCredentials returns once AWS has called the credentials expired twice
// in a row. kops would retry for ten minutes, and the gates for twenty.
func (r *run) watchCredentials(ctx context.Context) error {
	for expired := false; poll.Sleep(ctx, credentialsPause) == nil; {
		err := r.checkCredentials(ctx)
		if expired && awsx.IsExpired(err) {
			return err
		}
		expired = awsx.IsExpired(err)
	}
	return context.Cause(ctx)
}
