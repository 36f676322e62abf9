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
