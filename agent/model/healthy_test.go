package model_test

import (
	"testing"

	"bowout/agent/model"
)

func TestWhenACountHasRecovered(t *testing.T) {
	for name, c := range map[string]struct {
		// Each is healthy, then expected.
		before, later [2]int
		want          bool
	}{
		"as it was":                            {[2]int{3, 3}, [2]int{3, 3}, true},
		"one short":                            {[2]int{3, 3}, [2]int{2, 3}, false},
		"as broken as it was":                  {[2]int{2, 3}, [2]int{2, 3}, true},
		"scaled up, and not yet grown":         {[2]int{3, 3}, [2]int{3, 9}, true},
		"scaled down":                          {[2]int{3, 3}, [2]int{2, 2}, true},
		"scaled down, and one short":           {[2]int{3, 3}, [2]int{1, 2}, false},
		"its broken replica scaled away":       {[2]int{2, 3}, [2]int{1, 2}, false},
		"one of its two workloads scaled down": {[2]int{10, 5}, [2]int{8, 3}, true},
		"the same, and one short":              {[2]int{10, 5}, [2]int{7, 3}, false},
		"one short, with no word of its scale": {[2]int{3, 0}, [2]int{2, 0}, false},
	} {
		before := model.HealthyCount{Healthy: c.before[0], Expected: c.before[1]}
		if got := before.Shortfall(model.HealthyCount{Healthy: c.later[0], Expected: c.later[1]}); (got == "") != c.want {
			t.Errorf("%s: it waits for %q", name, got)
		}
	}
}
