package view

import (
	"cmp"
	"fmt"

	"bowout/agent/engine/pass"
	"bowout/agent/report/history"
)

// hooks shows what became of each of the host's hooks.
func (p *Page) hooks(r *history.Report) {
	if len(r.Hooks) > 0 {
		p.heading("Hooks")
	}
	for _, hook := range r.Hooks {
		s, text := bad, cmp.Or(hook.Detail, string(hook.Result))
		switch hook.Result {
		case "":
			s, text = caution, "not seen to end"
		case pass.HookRan:
			s, text = plain, "succeeded"
		default:
		}
		if !hook.Started.IsZero() {
			times := "at " + offset(r, hook.Started)
			if hook.Started.Before(r.Started) {
				times = "in the drain that led to this one"
			}
			if !hook.Ended.IsZero() {
				times += fmt.Sprintf(", for %.1fs", hook.Ended.Sub(hook.Started).Seconds())
			}
			text = times + ": " + text
		}
		p.hangingIndent(s, "  - ", string(hook.Point)+"/"+hook.Name+" "+text)
	}
}
