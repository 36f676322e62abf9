package cloud

import (
	"slices"

	"bowout/agent/engine/pass"
)

// readingsToWithdraw is how many readings in a row must lack a notice. A metadata
// service that restarts can answer with nothing, and a withdrawal uncordons the node.
const readingsToWithdraw = 3

// A listing is what one feed is taken to list, over a series of readings.
type listing struct {
	entries []listed
	// readings counts those that had a list, up to readingsToWithdraw.
	readings int
}

type listed struct {
	pass.Notice
	// missed counts the latest readings that lacked it.
	missed int
}

// take updates the listing from a reading that has a list.
func (l *listing) take(r reading) {
	before := l.entries
	l.entries = nil
	for _, n := range r.notices {
		i := slices.IndexFunc(before, func(b listed) bool { return b.ID == n.ID })
		// Only an event that had started by the first reading can be older than this boot.
		n.Lingering = n.Lingering && (l.readings == 0 || i >= 0 && before[i].Lingering)
		l.entries = append(l.entries, listed{Notice: n})
	}
	for _, b := range before {
		if slices.ContainsFunc(r.notices, func(n pass.Notice) bool { return n.ID == b.ID }) {
			continue
		}
		b.missed++
		if slices.Contains(r.unread, b.ID) {
			b.missed = 0
		}
		if b.missed < readingsToWithdraw {
			l.entries = append(l.entries, b)
		}
	}
	l.readings = min(l.readings+1, readingsToWithdraw)
}

func (l *listing) notices() []pass.Notice {
	var notices []pass.Notice
	for _, e := range l.entries {
		notices = append(notices, e.Notice)
	}
	return notices
}

// tooEarly reports whether the listing is empty after too few readings to
// withdraw a notice that an earlier process put on record.
func (l *listing) tooEarly() bool { return len(l.entries) == 0 && l.readings < readingsToWithdraw }

// inDoubt reports whether further readings are needed to withdraw something.
func (l *listing) inDoubt() bool {
	return l.tooEarly() || slices.ContainsFunc(l.entries, func(e listed) bool { return e.missed > 0 })
}

// hasDeadline reports whether a drain under a hard deadline may be running for one of the notices.
func (l *listing) hasDeadline() bool {
	return slices.ContainsFunc(l.entries, func(e listed) bool { return !e.Advice && !e.NoDeadline })
}
