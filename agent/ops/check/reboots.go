package check

import (
	"context"

	"bowout/agent/engine/turn"
	"bowout/agent/problem"
)

// Reboots is whether the node could take a turn.
type Reboots struct {
	// Mode is empty if reboots are off, or were not examined.
	Mode turn.Mode
	// Granted is true if the credentials may list and watch all Nodes. Unknown is why that could not be asked.
	Granted bool
	Unknown error
}

// fleetReader is apart from API, which is released and so can gain no method.
type fleetReader interface {
	CanReadFleet(ctx context.Context) (bool, error)
}

func readReboots(ctx context.Context, api API, mode turn.Mode) Reboots {
	reader, ok := api.(fleetReader)
	if !ok || !mode.On() {
		return Reboots{}
	}
	granted, err := reader.CanReadFleet(ctx)
	return Reboots{Mode: mode, Granted: granted, Unknown: err}
}

func (j *judge) reboots(r Reboots) {
	switch {
	case !r.Mode.On():
	case r.Unknown != nil:
		j.add("reboots", Warning, problem.RightsUnknown, "cannot tell whether these credentials may list and watch all Nodes: "+r.Unknown.Error(), manifestFix)
	case !r.Granted:
		j.add("reboots", Warning, problem.RightsLimited, "these credentials may not list and watch all Nodes, so this node never takes a turn to reboot", manifestFix)
	default:
		j.ok("reboots", string(r.Mode)+"; these credentials may list and watch all Nodes, as a turn needs")
	}
}
