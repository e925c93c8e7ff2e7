package sandbox

import (
	"context"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
)

// Checkpoint saves the account, replacing any earlier checkpoint.
func (s *Sandbox) Checkpoint(ctx context.Context) error { return moto.Checkpoint(ctx) }

// Restore returns the account to the checkpoint. It may be called repeatedly, but not while a command runs. It leaves
// files, faults and the call log unchanged. A cluster whose instances are restored boots again.
func (s *Sandbox) Restore(ctx context.Context) error {
	if err := s.restoreMoto(ctx); err != nil {
		return err
	}
	return s.sync(ctx)
}

func (s *Sandbox) restoreMoto(ctx context.Context) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	if err := moto.Restore(ctx); err != nil {
		return err
	}
	return moto.Configure(ctx, s.settings) // The settings depend on the faults, which may have changed since the checkpoint.
}
