package hook

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/state"
	"bowout/agent/text"
)

// The files of an attempt. The hook's unit writes to the last two.
const (
	attemptFile = "attempt.json"
	outputFile  = "output"
	statusFile  = "status"
)

// attempt is one run of one hook, as a directory under the run directory has it.
type attempt struct {
	dir string

	// Started is zero if the hook has not been started.
	Started time.Time     `json:"started"`
	Limit   time.Duration `json:"limit"`
	// The rest is set once an agent has seen the hook end.
	Result pass.HookResult `json:"result,omitempty"`
	Detail string          `json:"detail,omitempty"`
	Ended  time.Time       `json:"ended,omitzero"`
}

// attemptIn takes a file that cannot be read for no attempt.
func attemptIn(dir string) *attempt {
	a, _ := state.ReadJSON[attempt](filepath.Join(dir, attemptFile))
	a.dir = dir
	return &a
}

func (a *attempt) underWay() bool { return !a.Started.IsZero() && a.Result == "" }

// begin replaces whatever the directory has. If there is no room there, it becomes a link to overflow.
func (a *attempt) begin(limit time.Duration, overflow string) error {
	*a = attempt{dir: a.dir, Started: time.Now(), Limit: limit}
	if err := os.RemoveAll(a.dir); err != nil {
		return err
	}
	full := a.save()
	if !errors.Is(full, syscall.ENOSPC) {
		return full
	}
	if errors.Join(os.RemoveAll(overflow), os.Mkdir(overflow, 0o750), os.RemoveAll(a.dir), os.Symlink(overflow, a.dir)) != nil {
		return full
	}
	return a.save()
}

func (a *attempt) end(hook pass.Hook) error {
	a.Result, a.Detail, a.Ended = hook.Result, hook.Detail, hook.Ended
	return a.save()
}

func (a *attempt) save() error { return state.WriteJSON(filepath.Join(a.dir, attemptFile), a) }

// status returns the hook's exit status, if it has exited.
func (a *attempt) status() (status int, exited bool) {
	text, _ := state.Read(filepath.Join(a.dir, statusFile)) // it is missing until then
	status, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return status, err == nil
}

func (a *attempt) overdue() string { return "killed at its limit of " + text.Brief(a.Limit).String() }

// outcome gives a hook its start if it runs, and its result if it has ended, even while no agent ran.
func (a *attempt) outcome(hook pass.Hook) pass.Hook {
	status, exited := a.status()
	switch {
	case a.Result != "":
		hook.Result, hook.Detail, hook.Started, hook.Ended = a.Result, a.Detail, a.Started, a.Ended
	case exited:
		hook.Result, hook.Detail = judge(status)
		hook.Started, hook.Ended = a.Started, a.Started
		if info, err := os.Stat(filepath.Join(a.dir, statusFile)); err == nil {
			hook.Ended = info.ModTime()
		}
	case a.underWay() && time.Since(a.Started) > a.Limit:
		hook.Result, hook.Detail, hook.Started, hook.Ended = pass.HookTimedOut, a.overdue(), a.Started, a.Started.Add(a.Limit)
	case a.underWay():
		hook.Started = a.Started
	}
	return hook
}
