package ready

import "testing"

func TestWhenAMachinesFailureEndsTheWait(t *testing.T) {
	machines := []machine{{id: "cp"}, {id: "a", worker: true}, {id: "b", worker: true}}
	type reading = map[string]BootFailure
	doomed, slow := BootFailure{Rule: "node-asset", Permanent: true}, BootFailure{Rule: "node-asset"}
	for name, c := range map[string]struct {
		options       Options
		first, second reading
		ends          bool
	}{
		"twice":                  {first: reading{"a": doomed}, second: reading{"a": doomed}, ends: true},
		"once":                   {first: reading{"a": slow}, second: reading{"a": doomed}},
		"cleared":                {first: reading{"a": doomed}},
		"may clear":              {first: reading{"a": slow}, second: reading{"a": slow}},
		"allowed":                {options: Options{MaxUnready: 1}, first: reading{"a": doomed, "b": slow}, second: reading{"a": doomed, "b": slow}},
		"more than allowed":      {options: Options{MaxUnready: 1}, first: reading{"a": doomed, "b": doomed}, second: reading{"a": doomed, "b": doomed}, ends: true},
		"the control plane":      {options: Options{MaxUnready: 5}, first: reading{"cp": doomed}, second: reading{"cp": doomed}, ends: true},
		"a gate that only warns": {options: Options{Warn: []string{Nodes}}, first: reading{"a": doomed}, second: reading{"a": doomed}},
	} {
		w := bootWatch{options: c.options, shown: map[string]bool{}}
		first, second := w.judge(machines, c.first), w.judge(machines, c.second)
		if first != nil || (second != nil) != c.ends {
			t.Errorf("%s: got %v and then %v", name, first, second)
		}
	}
}
