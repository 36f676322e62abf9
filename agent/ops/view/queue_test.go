package view

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// stalledWriter takes nothing until resume is closed.
type stalledWriter struct {
	resume chan struct{}
	text   strings.Builder
}

func (w *stalledWriter) Write(data []byte) (int, error) {
	<-w.resume
	return w.text.Write(data)
}

// A call that blocked would fail this test as a deadlock.
func TestOutputThatNobodyReadsBlocksNothingAndCostsTheOldestLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &stalledWriter{resume: make(chan struct{})}
		queue := NewQueue(NewDisplay(out, nil, time.Now()))
		queue.Note(pass.Note{At: time.Now(), Text: "first"})
		synctest.Wait()
		for i := range maxQueued + 3 {
			queue.Note(pass.Note{At: time.Now(), Text: "line " + strconv.Itoa(i)})
		}
		pods := []pass.PodStatus{{Verdict: model.Evict}, {Verdict: model.Evict}}
		for _, left := range [][]pass.PodStatus{pods, pods[:1]} {
			queue.Status(pass.Status{Phase: pass.PhaseDraining, Drain: &pass.DrainStatus{Pods: left}})
		}
		close(out.resume)
		queue.Close()

		lines := strings.Split(strings.TrimSpace(out.text.String()), "\n")
		if len(lines) != maxQueued+3 {
			t.Fatalf("got %d lines, want %d", len(lines), maxQueued+3)
		}
		for i, want := range map[int]string{0: "first", 1: "not being read: 3", 2: "line 3", maxQueued + 2: "pods left: apps 1"} {
			if !strings.HasSuffix(lines[i], want) {
				t.Errorf("line %d is %q, want %q", i, lines[i], want)
			}
		}
	})
}
