package check

import (
	"context"
	"os"

	"bowout/agent/host/kubelet"
	"bowout/agent/problem"
	"bowout/systemd"
)

// KubeletUnit is the unit that runs the kubelet, and its place in a shutdown.
type KubeletUnit struct {
	// Unknown is why the unit, or its order, could not be found.
	Unknown error
	Name    string
	Active  bool
	// Ordered is true if it stops only after bowout's unit has.
	Ordered bool
}

func readKubeletUnit(ctx context.Context, system systemd.System) *KubeletUnit {
	unit, err := kubelet.FindUnit(ctx, system, os.DirFS("/proc"))
	if err != nil {
		return &KubeletUnit{Unknown: err}
	}
	ordered, err := system.StopsAfterAgent(ctx, unit.Name)
	return &KubeletUnit{Unknown: err, Name: unit.Name, Active: unit.Active, Ordered: ordered}
}

func (j *judge) kubeletUnit(unit *KubeletUnit) {
	const edit = "run systemctl edit bowout, and under [Unit] add After="
	switch {
	case unit == nil:
	case unit.Unknown != nil:
		j.add("order", Note, problem.KubeletUnitUnknown, "cannot tell whether the kubelet would outlast a drain that skips logind: "+unit.Unknown.Error(),
			"start the kubelet and check again, or "+edit+" with its unit")
	case !unit.Ordered:
		j.add("order", Warning, problem.KubeletUnordered,
			"the kubelet's unit, "+unit.Name+", is not ordered to stop after bowout, so a shutdown that skips logind may stop it in mid-drain", edit+unit.Name)
	case !unit.Active:
		j.ok("order", unit.Name+" stops after bowout; it is not active now")
	default:
		j.ok("order", "the kubelet's unit, "+unit.Name+", stops after bowout")
	}
}
