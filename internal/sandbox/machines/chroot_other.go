//go:build !linux

package machines

import (
	"context"
	"errors"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
)

func runInRoot(context.Context, string, proc.Command) error { return errors.ErrUnsupported }
