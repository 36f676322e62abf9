package turn

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"bowout/internal/window"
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
	Schedule  window.Schedule
	Limit     Limit
	// Parked is a label selector. An empty one selects no Node.
	Parked        string
	Timeout, Soak time.Duration
}

// Limit is how many nodes may be out at once. The zero Limit allows one.
type Limit struct {
	n       int
	percent bool
}

// ParseLimit reads a count or a percentage.
func ParseLimit(text string) (Limit, error) {
	number, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil || n < 1 || percent && n > 100 {
		return Limit{}, fmt.Errorf("%.60q is not allowed: use a whole number from 1, or a percentage from 1%% to 100%%", text)
	}
	return Limit{n, percent}, nil
}

// Of returns the limit for a fleet of some size. A percentage is rounded down, but not below one.
func (l Limit) Of(nodes int) int {
	if l.percent {
		return max(1, nodes*l.n/100)
	}
	return max(1, l.n)
}

func (l Limit) String() string {
	if l.percent {
		return strconv.Itoa(l.n) + "%"
	}
	return strconv.Itoa(l.Of(0))
}
