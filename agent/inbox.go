package agent

import (
	"sync"

	"bowout/agent/engine/pass"
)

// inbox is a queue that never blocks its writers, since one of them holds the lock.
type inbox struct {
	mu     sync.Mutex
	events []pass.Event
	ready  chan struct{}
}

func newInbox() inbox { return inbox{ready: make(chan struct{}, 1)} }

func (i *inbox) put(event pass.Event) {
	i.mu.Lock()
	i.events = append(i.events, event)
	i.mu.Unlock()
	select {
	case i.ready <- struct{}{}:
	default:
	}
}

func (i *inbox) take() []pass.Event {
	i.mu.Lock()
	defer i.mu.Unlock()
	events := i.events
	i.events = nil
	return events
}
