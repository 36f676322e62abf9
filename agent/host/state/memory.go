package state

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// MemoryOptions say where the memory is.
type MemoryOptions struct {
	RunDir, StateDir string
	BootID           string
	// Failed is told of the first of a run of writes that fail.
	Failed func(error)
}

// Memory is four files, each with a writer of its own so that a dead disk stalls only one.
type Memory struct {
	bootID string
	graces file[graces]
	pods   file[pods]
	cordon file[cordon]
	turn   file[pass.LastTurn]
}

// graces is <run-dir>/graces.json.
type graces struct {
	BootID string  `json:"bootID"`
	Grants []grant `json:"grants"`
}

type grant struct {
	UID   string        `json:"uid"`
	Grace time.Duration `json:"grace"`
	// Ends is on the boot's clock, which nobody can set.
	Ends     time.Duration `json:"ends"`
	Unproven bool          `json:"unproven,omitempty"`
}

// pods is <run-dir>/pods.json.
type pods struct {
	BootID string      `json:"bootID"`
	Pods   []model.Pod `json:"pods"`
}

// cordon is <state-dir>/cordon.json.
type cordon struct {
	NodeUID string `json:"nodeUID"`
}

// NewMemory returns a Memory, which touches no file until Run.
func NewMemory(o MemoryOptions) *Memory {
	return &Memory{
		bootID: o.BootID,
		graces: file[graces]{filepath.Join(o.RunDir, "graces.json"), make(chan graces, 1), o.Failed},
		pods:   file[pods]{filepath.Join(o.RunDir, "pods.json"), make(chan pods, 1), o.Failed},
		cordon: file[cordon]{filepath.Join(o.StateDir, "cordon.json"), make(chan cordon, 1), o.Failed},
		turn:   file[pass.LastTurn]{filepath.Join(o.RunDir, "turn.json"), make(chan pass.LastTurn, 1), o.Failed},
	}
}

// Run reports what the last process left, and then stores what it is told until ctx ends.
func (m *Memory) Run(ctx context.Context, report func(pass.Event)) {
	var writers sync.WaitGroup
	writers.Go(func() {
		if stored := m.graces.read(); stored.BootID == m.bootID {
			var recalled pass.GracesRecalled
			for _, g := range stored.Grants {
				recalled.Grants = append(recalled.Grants, pass.Grant{UID: g.UID, Grace: g.Grace, Ends: time.Now().Add(g.Ends - Uptime()), Unproven: g.Unproven})
			}
			report(recalled)
		}
		m.graces.keep(ctx)
	})
	writers.Go(func() {
		if stored := m.pods.read(); stored.BootID == m.bootID {
			report(pass.PodsRecalled{Pods: stored.Pods})
		}
		m.pods.keep(ctx)
	})
	writers.Go(func() {
		report(pass.CordonRecalled(m.cordon.read()))
		m.cordon.keep(ctx)
	})
	writers.Go(func() {
		if stored := m.turn.read(); stored.BootID == m.bootID {
			report(pass.TurnRecalled{LastTurn: stored})
		}
		m.turn.keep(ctx)
	})
	writers.Wait()
}

// RememberGraces replaces the graces. Only one goroutine may call it.
func (m *Memory) RememberGraces(e pass.RememberGraces) {
	stored, now, up := graces{BootID: m.bootID}, time.Now(), Uptime()
	for _, g := range e.Grants {
		stored.Grants = append(stored.Grants, grant{g.UID, g.Grace, up + g.Ends.Sub(now), g.Unproven})
	}
	m.graces.put(stored)
}

// RememberPods replaces the pods. Only one goroutine may call it.
func (m *Memory) RememberPods(e pass.RememberPods) { m.pods.put(pods{m.bootID, e.Pods}) }

// RememberCordon replaces the cordon. Only one goroutine may call it.
func (m *Memory) RememberCordon(e pass.RememberCordon) { m.cordon.put(cordon(e)) }

// RememberTurn replaces the last turn. Only one goroutine may call it.
func (m *Memory) RememberTurn(e pass.RememberTurn) { m.turn.put(e.LastTurn) }

// Uptime is the boot's clock, which nobody can set.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

type file[T any] struct {
	path string
	// next holds the latest value that is still to be written.
	next   chan T
	failed func(error)
}

// read takes a file that is not whole for none.
func (f file[T]) read() T {
	value, _ := ReadJSON[T](f.path)
	return value
}

func (f file[T]) put(value T) {
	select {
	case <-f.next:
	default:
	}
	f.next <- value
}

func (f file[T]) keep(ctx context.Context) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case value := <-f.next:
			err := WriteJSON(f.path, value)
			if err != nil && !failing {
				f.failed(err)
			}
			failing = err != nil
		}
	}
}
