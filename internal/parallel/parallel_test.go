package parallel

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestMapKeepsTheOrderAndTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		release, errOdd := make(chan struct{}), errors.New("odd")
		go func() {
			synctest.Wait()
			if n := started.Load(); n != 3 {
				t.Errorf("%d calls run at once, want 3", n)
			}
			close(release)
		}()
		results, errs := Map(3, []int{1, 2, 3, 4}, func(n int) (int, error) {
			started.Add(1)
			<-release
			return 10 * n, []error{nil, errOdd}[n%2]
		})
		if !slices.Equal(results, []int{10, 20, 30, 40}) || !slices.Equal(errs, []error{errOdd, nil, errOdd, nil}) {
			t.Errorf("Map returns %v, %v", results, errs)
		}
	})
}
