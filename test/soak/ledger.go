package main

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"bowout/test/lab"
)

// result is what came of a round.
type result struct {
	failed bool
	// missed is true if the host went down before the fault could strike.
	missed   bool
	wentDown bool
	held     time.Duration
	requests lab.Tally
}

func (r result) String() string {
	text := "stayed up"
	if r.wentDown {
		text = fmt.Sprintf("held %.1f s", r.held.Seconds())
	}
	if r.missed {
		text += ", the fault came too late"
	}
	return fmt.Sprintf("%s, %s requests failed", text, r.requests)
}

// ledger hands out the rounds, and counts what came of them.
type ledger struct {
	mu   sync.Mutex
	seed uint64
	// A zero last or end sets no limit.
	last   uint64
	end    time.Time
	counts map[fault]count
	failed []uint64
	// A claim counts across the cluster, so turns are put off while one pair is in one.
	inTurn bool
	putOff []plan
}

type count struct{ reboots, turns, missed, failed int }

func newLedger(seed uint64, rounds int, limit time.Duration) *ledger {
	l := &ledger{seed: seed, counts: map[fault]count{}}
	if rounds > 0 {
		l.last = seed + uint64(rounds) - 1
	}
	if limit > 0 {
		l.end = time.Now().Add(limit)
	}
	return l
}

// next returns false if nothing is left for this pair. The pair that is in a turn takes those that were put off.
func (l *ledger) next() (plan, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.end.IsZero() || time.Now().Before(l.end) {
		if len(l.putOff) > 0 && !l.inTurn {
			p := l.putOff[0]
			l.putOff, l.inTurn = l.putOff[1:], true
			return p, true
		}
		if l.last != 0 && l.seed > l.last {
			break
		}
		p := draw(l.seed)
		l.seed++
		if !p.turn {
			return p, true
		}
		l.putOff = append(l.putOff, p)
	}
	return plan{}, false
}

func (l *ledger) add(p plan, r result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.counts[p.fault]
	if p.turn {
		c.turns++
		l.inTurn = false
	} else {
		c.reboots++
	}
	if r.missed {
		c.missed++
	}
	if r.failed {
		c.failed++
		l.failed = append(l.failed, p.seed)
	}
	l.counts[p.fault] = c
}

func (l *ledger) failedSeeds() []uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failed
}

func (l *ledger) summary() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var text strings.Builder
	row := func(name fault, c count) {
		fmt.Fprintf(&text, "| %s | %d | %d | %d | %d |\n", name, c.reboots, c.turns, c.missed, c.failed)
	}
	text.WriteString("| Fault | Plain reboots | Turns | Fault too late | Failed |\n|---|---|---|---|---|\n")
	var all count
	for _, f := range faults() {
		c := l.counts[f]
		row(f, c)
		all = count{all.reboots + c.reboots, all.turns + c.turns, all.missed + c.missed, all.failed + c.failed}
	}
	row("all", all)
	return text.String()
}
