package main

import (
	"runtime"
	"runtime/debug"
	"time"

	"bowout/agent"
	"bowout/agent/machine"
	"bowout/internal/pass"
)

// gcPercent halves the runtime's default. The agent's heap is small, so collections are cheap, and its peak counts on every node.
const gcPercent = 50

// freeMemoryWhenIdle returns the memory used by a list of pods to the kernel once the agent
// is idle. An idle agent allocates so little that the runtime would
// otherwise keep those megabytes for minutes, on every node.
type freeMemoryWhenIdle struct{ agent.Reporter }

func (f freeMemoryWhenIdle) Note(note machine.Note) {
	f.Reporter.Note(note)
	if note.Kind == machine.NoteProtected || note.Kind == pass.NoteObserved || note.Kind == machine.NoteRestored {
		time.AfterFunc(3*time.Second, func() {
			runtime.GC() // a sync.Pool keeps its buffers through one collection
			debug.FreeOSMemory()
		})
	}
}
