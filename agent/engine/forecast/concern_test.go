package forecast

import (
	"slices"
	"testing"
	"time"

	"bowout/agent/model"
)

func TestDataIsSaidToBeLostOnlyIfARebootWouldKeepIt(t *testing.T) {
	for name, c := range map[string]struct {
		pod                   model.Pod
		kubeletShutdown, lost bool
	}{
		"on disk":                  {pod: model.Pod{EmptyDirs: []string{"a"}}, lost: true},
		"on disk and in memory":    {pod: model.Pod{EmptyDirs: []string{"a", "b"}, MemoryDirs: []string{"b"}}, lost: true},
		"in memory":                {pod: model.Pod{EmptyDirs: []string{"a"}, MemoryDirs: []string{"a"}}},
		"of a pending pod":         {pod: model.Pod{EmptyDirs: []string{"a"}, Pending: true}},
		"the kubelet ends its pod": {pod: model.Pod{EmptyDirs: []string{"a"}}, kubeletShutdown: true},
	} {
		c.pod.Owner.Kind, c.pod.Node = "ReplicaSet", "worker-1"
		forecast := Make(Facts{Node: "worker-1", Window: time.Minute, KubeletShutdown: c.kubeletShutdown, Pods: []*model.Pod{&c.pod}}, time.Now())
		if lost := slices.ContainsFunc(forecast.Concerns, func(c model.Concern) bool { return c.Kind == model.DataLost }); lost != c.lost {
			t.Errorf("%s: got %+v", name, forecast.Concerns)
		}
	}
}
