package shutdown

import (
	"path/filepath"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/state"
	"bowout/agent/model"
	"bowout/systemd"
)

const savedShutdownFile = "shutdown.json"

// savedShutdown is what a later run needs in order to resume the same shutdown.
type savedShutdown struct {
	Action   string    `json:"action,omitempty"`
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline"`
	Bypass   bool      `json:"bypass,omitempty"`
	Guessed  bool      `json:"guessed,omitempty"`
	PowerCut bool      `json:"powerCut,omitempty"`
	Released bool      `json:"released,omitempty"`
	// DryRun is true if the agent only observed the shutdown.
	DryRun bool `json:"dryRun,omitempty"`

	// Uptime is Since on the clock of logind's timer, which nobody can set.
	Uptime time.Duration `json:"uptime"`
	// Limit is how long logind will delay this shutdown at most.
	Limit  time.Duration `json:"limit"`
	BootID string        `json:"bootID"`
	Logind string        `json:"logind,omitempty"`

	// Extra holds the fields that a newer bowout wrote, so that a rewrite keeps them.
	Extra model.UnknownFields `json:"-"`
}

func newSavedShutdown(since time.Time, hold, limit time.Duration) savedShutdown {
	return savedShutdown{Since: since, Deadline: since.Add(hold), Uptime: state.Uptime() - time.Since(since), Limit: limit, BootID: bootID()}
}

func (n *savedShutdown) shutdown() *pass.Shutdown {
	return &pass.Shutdown{Action: n.Action, Since: n.Since, Deadline: n.Deadline, Bypass: n.Bypass, Guessed: n.Guessed, PowerCut: n.PowerCut}
}

// expired reports whether logind must have stopped delaying this shutdown.
func (n *savedShutdown) expired() bool { return state.Uptime()-n.Uptime-startAllowance > n.Limit }

// readSavedShutdown returns nil unless there is a complete file from this boot.
func readSavedShutdown(dir string) *savedShutdown {
	var n savedShutdown
	text, err := state.Read(filepath.Join(dir, savedShutdownFile))
	if err == nil {
		n.Extra, err = model.DecodeKeeping(text, &n)
	}
	if err != nil || n.BootID != bootID() || n.Since.IsZero() {
		return nil
	}
	now := time.Now()
	left := n.Deadline.Sub(now)
	if leftByUptime := n.Deadline.Sub(n.Since) - (state.Uptime() - n.Uptime); (left - leftByUptime).Abs() > 100*time.Millisecond {
		left = leftByUptime // The wall clock has been set since.
	}
	n.Deadline = now.Add(left)
	return &n
}

// writeSavedShutdown replaces the file, or removes it if n is nil.
func writeSavedShutdown(dir string, n *savedShutdown) error {
	path := filepath.Join(dir, savedShutdownFile)
	if n == nil {
		return state.Remove(path)
	}
	text, err := model.EncodeKeeping(n, n.Extra)
	if err != nil {
		return err
	}
	return state.Write(path, text)
}

func bootID() string {
	id, _ := systemd.BootID() // The agent does not start without one.
	return id
}
