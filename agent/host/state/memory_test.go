package state_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/state"
)

// process runs a memory until it has stored what act tells it, and returns what it recalled.
func process(t *testing.T, options state.MemoryOptions, act func(*state.Memory)) (grants []pass.Grant, cordon string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, exit := context.WithCancel(t.Context())
		defer exit()
		var mu sync.Mutex
		m := state.NewMemory(options)
		go m.Run(ctx, func(event pass.Event) {
			mu.Lock()
			defer mu.Unlock()
			switch e := event.(type) {
			case pass.GracesRecalled:
				grants = e.Grants
				for i := range grants {
					grants[i].Grace = time.Until(grants[i].Ends)
				}
			case pass.CordonRecalled:
				cordon = e.NodeUID
			}
		})
		act(m)
		synctest.Wait()
	})
	return grants, cordon
}

func TestGracesLastForABootWhateverItsWallClockAndACordonForLonger(t *testing.T) {
	options := state.MemoryOptions{RunDir: t.TempDir(), StateDir: t.TempDir(), BootID: "first"}
	process(t, options, func(m *state.Memory) {
		time.Sleep(24 * time.Hour) // the next process's wall clock is a day behind this one's
		m.RememberGraces(pass.RememberGraces{Grants: []pass.Grant{{UID: "web", Unproven: true, Ends: time.Now().Add(time.Hour)}}})
		m.RememberCordon(pass.RememberCordon{NodeUID: "node"})
	})
	if grants, _ := process(t, options, func(*state.Memory) {}); len(grants) != 1 || grants[0].Grace.Round(time.Hour) != time.Hour || !grants[0].Unproven {
		t.Errorf("in the same boot: %+v", grants)
	}
	options.BootID = "second"
	if grants, cordon := process(t, options, func(*state.Memory) {}); grants != nil || cordon != "node" {
		t.Errorf("in the next: %+v, %q", grants, cordon)
	}
}

func TestAFolderThatCannotBeWrittenIsReportedOnce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	failures := 0
	process(t, state.MemoryOptions{RunDir: file, StateDir: file, Failed: func(error) { failures++ }}, func(m *state.Memory) {
		for range 3 {
			m.RememberGraces(pass.RememberGraces{})
			synctest.Wait()
		}
	})
	if failures != 1 {
		t.Errorf("%d reports", failures)
	}
}
