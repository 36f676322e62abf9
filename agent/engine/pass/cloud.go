package pass

import (
	"time"

	"bowout/agent/problem"
)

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
