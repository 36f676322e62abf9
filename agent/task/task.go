// Package task runs the event loop's goroutines. Each has a key by which it can
// be cancelled or replaced. The package knows nothing of what they do.
package task

import (
	"context"
	"sync"
	"time"
)

// Key names a task. ID tells those of one Kind apart.
type Key struct{ Kind, ID string }

// Runner owns a set of tasks. The zero value is ready, and is safe for concurrent use.
type Runner struct {
	mu      sync.Mutex
	running map[Key]*context.CancelFunc
	all     sync.WaitGroup
}

// Go starts a task, in place of any that has the same key.
func (r *Runner) Go(ctx context.Context, key Key, task func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.running[key]; old != nil {
		(*old)()
	}
	if r.running == nil {
		r.running = map[Key]*context.CancelFunc{}
	}
	r.running[key] = &cancel
	r.all.Go(func() {
		defer r.forget(key, &cancel)
		task(ctx)
	})
}

func (r *Runner) forget(key Key, cancel *context.CancelFunc) {
	(*cancel)()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running[key] == cancel {
		delete(r.running, key)
	}
}

// Cancel ends the context of a task, if it runs. It does not wait for the task.
func (r *Runner) Cancel(key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cancel := r.running[key]; cancel != nil {
		(*cancel)()
	}
}

// CancelKind is Cancel for every task of a kind.
func (r *Runner) CancelKind(kind string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, cancel := range r.running {
		if key.Kind == kind {
			(*cancel)()
		}
	}
}

// Wait returns once every task has, or after patience, since a task may ignore its context.
func (r *Runner) Wait(patience time.Duration) {
	done := make(chan struct{})
	go func() {
		r.all.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
}
