package observe

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

// rebootNeed finds the moment at which the node would have asked for its turn. It
// claims none, so it cannot tell how long the node would have waited for others.
type rebootNeed struct {
	settings turn.Settings
	sentinel pass.SentinelSeen
	// need is the one last seen. due is true once it has become a cause, which it stays when the window closes.
	need model.Cause
	due  bool
}

// find returns the zero Cause if there is no need.
func (r *rebootNeed) find(n *model.Node) (need model.Cause, skipsWindow bool) {
	need = model.Cause{Kind: model.Manual, ID: model.RebootID, GoingDown: true}
	switch request := model.ParseRebootRequest(n.Turn.Request); {
	case r.settings.Mode.On() && !request.Since.IsZero():
		need.Detail, need.Since = "reboot: requested", request.Since
		return need, request.Now
	case r.settings.Mode == turn.WhenNeeded && r.sentinel.Path != "":
		need.Detail, need.Since = "reboot: "+r.sentinel.Path, r.sentinel.Modified
		return need, false
	}
	return model.Cause{}, false
}

// addTo adds the reboot to the demand if it is due. Otherwise it returns when its window opens, if it waits for that.
func (r *rebootNeed) addTo(seen *pass.Observation, reporter Reporter, now time.Time) (opens time.Time) {
	n := seen.View.Node
	if n == nil || seen.View.Foreign {
		return time.Time{}
	}
	need, skipsWindow := r.find(n)
	fresh := need.Detail != r.need.Detail || !need.Since.Equal(r.need.Since)
	if fresh {
		r.need, r.due = need, false
	}
	if need.Kind == "" {
		return time.Time{}
	}
	var waiting string
	switch opens, _ = r.settings.Schedule.Next(now); {
	case r.due:
	case n.Turn.Paused || n.Turn.FleetPaused:
		waiting, opens = "reboots to be resumed", time.Time{}
	case opens.After(now) && !skipsWindow:
		waiting = "its window, which opens at " + opens.UTC().Format(time.RFC3339)
	}
	if waiting == "" {
		r.due, seen.Demand.Active = true, append(seen.Demand.Active, need)
		return time.Time{}
	}
	if fresh {
		reporter.Note(pass.Note{At: now, Kind: pass.NoteWould, Node: n.Name, Text: "dry run: for " + need.String() + " the node would wait for " + waiting})
	}
	return opens
}
