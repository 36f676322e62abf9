package history

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// Hook is the last run of one of the host's hooks.
type Hook struct {
	Point pass.HookPoint `json:"point"`
	// Name is empty if the point's directory could not be read.
	Name string `json:"name"`
	// Result is empty if the hook was not seen to end.
	Result  pass.HookResult `json:"result,omitempty"`
	Detail  string          `json:"detail,omitempty"`
	Started time.Time       `json:"started,omitzero"`
	Ended   time.Time       `json:"ended,omitzero"`
	// Extra holds the fields that a newer bowout wrote, so that a rewrite keeps them.
	Extra model.UnknownFields `json:"-"`
}

// AddHooks puts hooks into the report, each in place of any earlier run that it has.
func (r *Report) AddHooks(hooks []pass.Hook) {
	for _, hook := range hooks {
		added := Hook{Point: hook.Point, Name: hook.Name, Result: hook.Result, Detail: hook.Detail, Started: stamp(hook.Started), Ended: stamp(hook.Ended)}
		if i := slices.IndexFunc(r.Hooks, func(h Hook) bool { return h.Point == hook.Point && h.Name == hook.Name }); i >= 0 {
			added.Extra = r.Hooks[i].Extra
			r.Hooks[i] = added
		} else {
			r.Hooks = append(r.Hooks, added)
		}
	}
}

// FailedHooks is the number of hooks that ended in any way but success.
func (r *Report) FailedHooks() (n int) {
	for _, hook := range r.Hooks {
		if hook.Result != "" && hook.Result != pass.HookRan {
			n++
		}
	}
	return n
}
