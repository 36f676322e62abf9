package main

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"bowout/test/lab"
)

// timeline prints what the lab sees from outside. It does not use bowout's own reports.
type timeline struct {
	*cluster

	start time.Time

	mu    sync.Mutex
	added []event
}

type event struct {
	at        time.Time
	who, what string
}

func (l *timeline) add(at time.Time, who, what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.added = append(l.added, event{at, who, what})
}

// follow prints events as they happen, until stop is called.
func (l *timeline) follow() (stop func()) {
	// Events come from several watches, and a short lag puts them in order.
	const lag = 100 * time.Millisecond
	printed := map[event]bool{}
	printUntil := func(until time.Time) {
		for _, e := range l.events() {
			if !printed[e] && e.at.After(l.start) && e.at.Before(until) {
				printed[e] = true
				fmt.Printf("%6.2f s  %-21s %s\n", e.at.Sub(l.start).Seconds(), e.who, e.what)
			}
		}
	}
	quit := make(chan struct{})
	var printer sync.WaitGroup
	printer.Go(func() {
		for {
			select {
			case now := <-time.After(lag / 2):
				printUntil(now.Add(-lag))
			case <-quit:
				printUntil(time.Now())
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(quit)
		printer.Wait()
	})
}

func (l *timeline) events() []event {
	l.mu.Lock()
	events := slices.Concat(l.added, l.nodeEvents(), l.podEvents())
	l.mu.Unlock()
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	return events
}

func (l *timeline) nodeEvents() (events []event) {
	states := l.Node.States()
	for i, state := range states[1:] {
		change := func(has func(lab.NodeState) bool, on, off string) {
			if now := has(state); now != has(states[i]) {
				events = append(events, event{state.At, state.Name, map[bool]string{true: on, false: off}[now]})
			}
		}
		change(func(s lab.NodeState) bool { return s.Has(lab.SealLabel) }, "sealed, so that DaemonSet pods stay down", "unsealed")
		change(func(s lab.NodeState) bool { return s.Spec.Unschedulable }, "cordoned", "uncordoned: back in service")
	}
	return events
}

func (l *timeline) podEvents() (events []event) {
	for _, tier := range l.tiers {
		for _, pod := range l.Pods(tier.workload.Name) {
			h := pod.History()
			events = append(events, event{h.Running, pod.Name, "running on " + h.Node}, event{h.Exited, pod.Name, "exited"})
			if pod.Asked() {
				verb := map[bool]string{true: "evicted", false: "deleted"}[h.Evicted]
				events = append(events, event{h.Asked, pod.Name, fmt.Sprintf("%s with %s of grace (tier %s)", verb, h.Grace, tier.name)})
			} else {
				events = append(events, event{h.Signalled, pod.Name, fmt.Sprintf("stopped in place (tier %s)", tier.name)})
			}
			if !h.Restarted.IsZero() {
				events = append(events, event{h.Restarted, pod.Name, "running again"})
			}
		}
	}
	return events
}
