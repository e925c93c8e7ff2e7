package plan

import (
	"fmt"
	"time"
)

// maxLifetimeDays also bounds the admin certificate, which lasts as long as the cluster and cannot be revoked.
const maxLifetimeDays = 365

// CheckLifetime fails if a cluster would have too long to live.
func CheckLifetime(left time.Duration) error {
	if left > maxLifetimeDays*24*time.Hour {
		return fmt.Errorf("a cluster may have at most %dd left; give a shorter time, or use kops-e2e extend --keep", maxLifetimeDays)
	}
	return nil
}
