package pass

import (
	"time"

	"bowout/agent/problem"
)

// Host is what is known of logind, the delay lock and any shutdown.
type Host struct {
	// Locked is true while the delay lock is held and a signal would be heard.
	Locked bool
	// Starting is true from the first lock until raising logind's limit and ordering
	// the pods' units have each worked or failed. A drain might be cut short until then.
	Starting bool
	// Problems has the failure for which Locked is false, and any warnings.
	Problems []problem.Problem
	// Limit is logind's InhibitDelayMaxSec as last read, or 0 if unknown.
	Limit time.Duration
	// KubeletShutdown is true if the kubelet's own graceful shutdown is on.
	KubeletShutdown bool
	// Known is false until logind or systemd has said whether the host is going down.
	Known bool
	// Shutdown is nil unless the host is going down. It stays set after the
	// release, until the shutdown is cancelled.
	Shutdown *Shutdown
}

// Warnings are the problems that weaken protection without ending it.
func (h Host) Warnings() []problem.Problem { return problem.WithSeverity(h.Problems, problem.Warning) }

// Shutdown is a shutdown of the operating system that is under way.
type Shutdown struct {
	// Action is "reboot", "poweroff", "soft-reboot" and so on, or "" if unknown.
	Action string
	// Since identifies the shutdown: it is the same in every report of it.
	Since    time.Time
	Deadline time.Time
	// Bypass is true if logind was skipped and the unit's stop holds the host.
	Bypass bool
	// PowerCut is true if `bowout poweroff` asked for this shutdown.
	PowerCut bool
	// Guessed is true if the shutdown was found pending with no record of when it
	// began, so that the true deadline may be earlier.
	Guessed bool
}
