// Package trigger is the vocabulary in which the sources of a drain speak to
// the agent. Its sub-packages watch one source each and only report: none of
// them knows about pods or decides what a drain does.
//
// Every report is a level, not an edge: it states the whole truth about its
// source, replaces the report before it, and may be repeated.
package trigger

import (
	"time"

	"bowout/internal/problem"
)

// ReleaseMargin is how long before a deadline the host is let go.
const ReleaseMargin = time.Second

// Host is what is known of logind, the delay lock and any shutdown.
type Host struct {
	// Locked is true while the delay lock is held and a signal would be heard.
	Locked bool
	// Starting is true from the first lock until raising logind's limit and ordering
	// the pods' units have each worked or failed. A drain might be cut short until then.
	Starting bool
	// Problem says why Locked is false, and what to do about it.
	Problem string
	// Warnings weaken protection without ending it. Each names its fix.
	Warnings []string
	// Faults are Problem and Warnings with their codes, in that order.
	Faults []problem.Problem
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

// Feed is the state of one endpoint of a cloud's metadata service.
type Feed struct {
	// Name is stable and holds no space, as in "aws-spot".
	Name string
	// Notices is all that the endpoint lists. If Problem is set, it means nothing unless Unread is set too.
	Notices []Notice
	// Unread has the ID, or "", of each entry that was not understood in a list that was.
	Unread []string
	// Unasked is true if a probe reached the service but left this endpoint alone, since asking has an effect.
	Unasked bool
	// Problem says why the endpoint could not be read, and Code is its code.
	Problem string
	Code    problem.Code
}

// Notice is a cloud's announcement that the machine will, or may, go down.
type Notice struct {
	// ID is the same for as long as the feed lists the event, even across a
	// reboot and if its time moves.
	ID     string
	Detail string
	// At is when the machine goes down, or zero if the cloud does not say.
	At time.Time
	// Imminent is true if the cloud lists the event only shortly before, so that the drain starts at once whatever At is.
	Imminent bool
	// Lead is the time that is left if At is zero or has passed. GPULead, if set, replaces it on a machine with GPUs.
	Lead, GPULead time.Duration
	// NoDeadline is true if the cloud waits for a time that the machine cannot learn.
	NoDeadline bool
	// EndsAtBoot is true if the next boot fulfils the notice, even ahead of its time.
	EndsAtBoot bool
	// Lingering is true if it had started before the feed was first read, on a feed that lists events after they are over.
	Lingering bool
	// Advice is true if the machine is only at risk, with no deadline.
	Advice bool
	// Acknowledgeable is true if the cloud can be told to go ahead early.
	Acknowledgeable bool
}
