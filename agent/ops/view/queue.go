package view

import (
	"fmt"
	"sync"

	"bowout/agent/engine/pass"
)

// maxQueued holds several lines for each pod of the fullest node.
const maxQueued = 4096

// Queue feeds a Display from a goroutine of its own, so that output which nobody
// reads (Ctrl-S, a hung ssh session) cannot stall a drain or its undoing. It keeps
// only the latest status, and drops the oldest lines when it is full.
type Queue struct {
	display    *Display
	wake, done chan struct{}

	// mu is never held during a write.
	mu      sync.Mutex
	pending batch
}

// batch is what has yet to be written.
type batch struct {
	notes   []pass.Note
	dropped int
	status  *pass.Status
	closed  bool
}

// NewQueue takes a display over until Close.
func NewQueue(display *Display) *Queue {
	q := &Queue{display: display, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go q.run()
	return q
}

// Note queues a note. It does not block.
func (q *Queue) Note(note pass.Note) {
	if !q.display.prints(note) {
		return
	}
	q.update(func(b *batch) {
		if len(b.notes) == maxQueued {
			b.notes = b.notes[1:]
			b.dropped++
		}
		b.notes = append(b.notes, note)
	})
}

// Status replaces the queued status. It does not block.
func (q *Queue) Status(status pass.Status) { q.update(func(b *batch) { b.status = &status }) }

// Close writes what is queued and closes the display. It waits for the reader,
// so call it only once the drain is over or undone.
func (q *Queue) Close() {
	q.update(func(b *batch) { b.closed = true })
	<-q.done
}

func (q *Queue) update(change func(*batch)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change(&q.pending)
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *Queue) take() batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.pending
	q.pending = batch{}
	return b
}

func (q *Queue) run() {
	defer close(q.done)
	for range q.wake {
		b := q.take()
		if b.dropped > 0 {
			q.display.Note(pass.Note{At: b.notes[0].At, Text: fmt.Sprintf("lines dropped while the output was not being read: %d", b.dropped)})
		}
		for _, note := range b.notes {
			q.display.Note(note)
		}
		if b.status != nil {
			q.display.Status(*b.status)
		}
		if b.closed {
			q.display.Close()
			return
		}
	}
}
