package providers

import "testing"

func TestEveryCloudHasTheRequiredTraits(t *testing.T) {
	for _, provider := range All {
		if traits := provider.New().Traits(); traits.Names.Max == 0 || traits.Labels.Invalid == nil || traits.Labels.Max == 0 {
			t.Errorf("%s must set Names.Max, Labels.Invalid and Labels.Max", provider.Name)
		}
	}
}
