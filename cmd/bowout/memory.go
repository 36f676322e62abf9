package main

import (
	"runtime"
	"runtime/debug"
	"time"

	"bowout/agent"
	"bowout/agent/engine/pass"
)

// An idle agent collects garbage early, since its memory counts on every node. A drain needs the CPU more.
const idleGCPercent, drainGCPercent = 50, 100

// freeMemoryWhenIdle returns the memory used by a list of pods to the kernel once the agent
// is idle. An idle agent allocates so little that the runtime would
// otherwise keep those megabytes for minutes, on every node.
type freeMemoryWhenIdle struct{ agent.Reporter }

func (f freeMemoryWhenIdle) Note(note pass.Note) {
	f.Reporter.Note(note)
	if note.Kind == pass.NoteStarted {
		debug.SetGCPercent(drainGCPercent)
	}
	if note.Kind == pass.NoteProtected || note.Kind == pass.NoteObserved || note.Kind == pass.NoteRestored {
		debug.SetGCPercent(idleGCPercent)
		time.AfterFunc(3*time.Second, func() {
			runtime.GC() // a sync.Pool keeps its buffers through one collection
			debug.FreeOSMemory()
		})
	}
}
