package cause

import (
	"slices"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// reconcileHandled works out which causes are dismissed: those that the Node lists,
// and those that an operator has just dismissed, less those that have ended since.
func (a *Agent) reconcileHandled(p *pass.Pass, view pass.View) {
	ended := func(key model.CauseKey) bool {
		source := a.owner(key.Cause())
		return source != nil && source.ended(key.Cause(), view)
	}
	written := model.Handled(view.Node)
	a.unwritten = slices.DeleteFunc(a.unwritten, func(key model.CauseKey) bool { return ended(key) || slices.Contains(written, key) })
	a.handled = append(slices.DeleteFunc(written, ended), a.unwritten...)

	// A lifted cordon is an operator's decision, unless the host is going down.
	in := input{view, a.handled}
	if !view.CordonLifted() || slices.ContainsFunc(a.all, func(s source) bool { return s.takesHostDown(p, in) }) {
		return
	}
	for _, cause := range view.Recorded() {
		if key := model.KeyOf(cause); model.TraitsOf(cause.Kind).DismissedByUncordon && !in.dismissed(cause) && !ended(key) {
			a.unwritten, a.handled = append(a.unwritten, key), append(a.handled, key)
			p.Tell(pass.NoteCause, "the cordon was lifted, so %s is ignored until it next arises", cause)
		}
	}
}
