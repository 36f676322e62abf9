package state_test

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/state"
	"bowout/agent/model"
)

func recallPods(t *testing.T, options state.MemoryOptions) (pods []model.Pod) {
	synctest.Test(t, func(t *testing.T) {
		ctx, exit := context.WithCancel(t.Context())
		exit()
		state.NewMemory(options).Run(ctx, func(event pass.Event) {
			if e, ok := event.(pass.PodsRecalled); ok {
				pods = e.Pods
			}
		})
	})
	return pods
}

func TestTheLatestPodsAreRecalledWholeAndInTheSameBootOnly(t *testing.T) {
	options := state.MemoryOptions{RunDir: t.TempDir(), StateDir: t.TempDir(), BootID: "first"}
	want := []model.Pod{{
		UID: "dns", Labels: map[string]string{"app": "dns"}, Owner: model.Owner{Kind: "ReplicaSet"},
		PriorityClass: "system-cluster-critical", Claims: []string{"data"}, Sidecars: []string{"proxy"}, Grace: time.Minute,
	}}
	process(t, options, func(m *state.Memory) {
		m.RememberPods(pass.RememberPods{Pods: []model.Pod{{UID: "earlier"}}})
		m.RememberPods(pass.RememberPods{Pods: want})
	})
	if got := recallPods(t, options); !reflect.DeepEqual(got, want) {
		t.Errorf("in the same boot: %+v", got)
	}
	next := options
	next.BootID = "second"
	if got := recallPods(t, next); got != nil {
		t.Errorf("in the next: %+v", got)
	}
	if err := os.WriteFile(filepath.Join(options.RunDir, "pods.json"), []byte(`{"bootID":"first","pods":[{"UID":"dns"},7]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := recallPods(t, options); got != nil {
		t.Errorf("from a damaged file: %+v", got)
	}
}
