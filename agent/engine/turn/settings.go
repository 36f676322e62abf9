package turn

import (
	"time"

	"bowout/agent/model"
)

// Mode is which needs a node reboots for.
type Mode string

// The modes. The zero Mode is as Off.
const (
	Off        Mode = "off"
	OnRequest  Mode = "on-request"
	WhenNeeded Mode = "when-needed"
)

// On reports whether the node reboots at all.
func (m Mode) On() bool { return m == OnRequest || m == WhenNeeded }

// Settings are one node's.
type Settings struct {
	Mode      Mode
	Sentinels []string
	Schedule  Schedule
	Limit     model.Limit
	// Parked is a label selector. An empty one selects no Node.
	Parked        string
	Timeout, Soak time.Duration
}

// StoppedBy completes "waiting for ..." with what an operator has done to keep a node from rebooting, if anything.
func StoppedBy(mode Mode, n *model.Node, now time.Time) string {
	switch {
	case !mode.On():
		return "the setting reboots, which is off on this node"
	case n.Turn.FleetPaused.Holds(now):
		return "the fleet to be resumed"
	case n.Turn.Paused.Holds(now):
		return "this node to be resumed"
	case n.Turn.Parking.Holds(now):
		return "this node to be unparked"
	case n.Held:
		return "the annotation bowout.dev/hold to be removed"
	}
	return ""
}
