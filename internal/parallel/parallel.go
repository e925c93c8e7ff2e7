// Package parallel makes independent calls at the same time.
package parallel

import "golang.org/x/sync/errgroup"

// Map calls f for each item, at most limit at a time, and returns the results and the errors in the items' order.
// An error does not stop the other calls.
func Map[Item, Result any](limit int, items []Item, f func(Item) (Result, error)) ([]Result, []error) {
	results := make([]Result, len(items))
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			results[i], errs[i] = f(item)
			return nil
		})
	}
	_ = group.Wait()
	return results, errs
}
