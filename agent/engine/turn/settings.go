package turn

import (
	"slices"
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
	// ZoneLabel is empty for the default.
	ZoneLabel string
	// Mistake is what is wrong with these settings, if anything. No turn begins then.
	Mistake string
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
	return inUse(n)
}

// StoppedBy is the function of that name for these settings.
func (s Settings) StoppedBy(n *model.Node, now time.Time) string {
	if s.Mistake != "" {
		return "a mistake in its settings to be corrected, which turns reboots off: run `bowout check` on the node"
	}
	return StoppedBy(s.Mode, n, now)
}

// inUse completes "waiting for ...", if the Node shows that someone else is at work on it.
func inUse(n *model.Node) string {
	record, _ := model.ParseRecord(n.Marks.Record) // one that cannot be read owns no cordon
	if record == nil {
		record = &model.Record{}
	}
	others := slices.DeleteFunc(record.Causes, func(c model.Cause) bool { return model.TraitsOf(c.Kind).Writer == model.ByAgent })
	switch {
	case n.Peer.Leaving:
		return "its removal to be called off"
	case slices.ContainsFunc(others, func(c model.Cause) bool { return !c.Done }):
		return "someone else's drain to end"
	case !n.Marks.Cordoned || model.ParseRebootRequest(n.Turn.Request).Named:
		return ""
	case len(others) > 0:
		return "`bowout restore " + n.Name + "` or a request by name, since someone has drained it"
	case !record.Marks.Cordon:
		return "an uncordon or a request by name, since someone else has cordoned it"
	}
	return ""
}
