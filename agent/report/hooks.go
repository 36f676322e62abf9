package report

import (
	"slices"

	"bowout/agent/engine/pass"
)

// ReasonAfterHook is that of the drain's conditions while the restore waits for a hook.
const ReasonAfterHook = "AfterHook"

// queueHooks saves the results that come when the drain no longer changes, or in a later boot.
func (r *Reporter) queueHooks() {
	if draft := &r.queued.draft; !slices.Equal(draft.hooks, r.now.Hooks) {
		draft.hooks = r.now.Hooks
		r.reports.put(*draft)
	}
}

func awaitsAfterHook(s *pass.Status) bool {
	return s.Waiting != "" && slices.ContainsFunc(s.Hooks, func(hook pass.Hook) bool {
		return hook.Point == pass.PointAfter && hook.Result != pass.HookRan
	})
}
