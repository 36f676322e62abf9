// Package kubelet finds the systemd unit that runs this host's kubelet, and pauses its process
// for a handover. It never signals it before systemd is sure to resume it. It also asks kube-proxy for its health.
package kubelet

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"bowout/systemd"
)

// ErrNoUnit means that systemd answered, and no unit was found.
var ErrNoUnit = errors.New("no service runs a kubelet's process, and none is installed under a name that bowout knows")

// Unit is the service that runs the kubelet. It is stored in takeover.json, so its tags never change.
type Unit struct {
	Name string `json:"Name"`
	// Active is also true while the unit starts, which on k3s and RKE2 can last for ever.
	Active bool `json:"Active"`
	// OwnProcess is false where the kubelet is part of a larger program.
	OwnProcess bool `json:"OwnProcess"`
	// HasRuntime is true where the container runtime stops with this unit.
	HasRuntime bool `json:"HasRuntime"`
}

// known is the kubelet's unit on each distribution.
func known() []Unit {
	return []Unit{
		{Name: "kubelet.service", OwnProcess: true},
		{Name: "k3s.service", HasRuntime: true},
		{Name: "k3s-agent.service", HasRuntime: true},
		{Name: "rke2-server.service", OwnProcess: true, HasRuntime: true},
		{Name: "rke2-agent.service", OwnProcess: true, HasRuntime: true},
		{Name: "k0sworker.service", OwnProcess: true, HasRuntime: true},
		{Name: "k0scontroller.service", OwnProcess: true, HasRuntime: true},
		{Name: "snap.microk8s.daemon-kubelite.service"},
		{Name: "snap.k8s.kubelet.service", OwnProcess: true},
		{Name: "snap.kubelet-eks.daemon.service", OwnProcess: true},
		{Name: "microshift.service"},
	}
}

// UnitNames are the names that distributions give the kubelet's unit.
func UnitNames() (names []string) {
	for _, unit := range known() {
		names = append(names, unit.Name)
	}
	return names
}

// Systemd is what FindUnit asks of a [systemd.System].
type Systemd interface {
	Units(ctx context.Context, names []string) ([]systemd.Unit, error)
	UnitOf(ctx context.Context, pid uint32) (string, error)
}

// FindUnit returns the service in which a kubelet's process runs, whatever its name.
// Failing that, it goes by UnitNames, and prefers an active unit. proc is the host's /proc.
func FindUnit(ctx context.Context, system Systemd, proc fs.FS) (Unit, error) {
	installed, err := system.Units(ctx, UnitNames())
	if err != nil {
		return Unit{}, err
	}
	if unit, found := runningUnit(ctx, system, hostProcesses(proc)); found {
		return unit, nil
	}
	if len(installed) == 0 {
		return Unit{}, ErrNoUnit
	}
	best := installed[max(slices.IndexFunc(installed, func(u systemd.Unit) bool { return u.Active }), 0)]
	unit := Unit{Name: best.Name}
	if i := slices.Index(UnitNames(), best.Name); i >= 0 {
		unit = known()[i]
	}
	unit.Active = best.Active
	return unit, nil
}

// process is one of the host's.
type process struct{ pid, parent uint32 }

// unit is that of the process's supervisor, if it has one: k0s moves its kubelet out of the unit whose stop ends it.
func (p process) unit(ctx context.Context, system Systemd) string {
	if p.parent > 1 {
		if name, _ := system.UnitOf(ctx, p.parent); strings.HasSuffix(name, ".service") {
			return name
		}
	}
	name, _ := system.UnitOf(ctx, p.pid) // The process may have exited since.
	return name
}

// PID returns the kubelet's own process in a unit, or 0 if none is found.
func PID(ctx context.Context, system Systemd, proc fs.FS, unit Unit) uint32 {
	for _, p := range hostProcesses(proc)["kubelet"] {
		if p.unit(ctx, system) == unit.Name {
			return p.pid
		}
	}
	return 0
}

func runningUnit(ctx context.Context, system Systemd, processes map[string][]process) (Unit, bool) {
	for _, program := range []string{"kubelet", "kubelite", "k3s-server", "k3s-agent", "k3s", "microshift"} {
		for _, p := range processes[program] {
			if name := p.unit(ctx, system); strings.HasSuffix(name, ".service") {
				hasRuntime := slices.ContainsFunc(slices.Concat(processes["containerd"], processes["crio"]), func(p process) bool { return p.unit(ctx, system) == name })
				return Unit{Name: name, Active: true, OwnProcess: program == "kubelet", HasRuntime: hasRuntime}, true
			}
		}
	}
	return Unit{}, false
}

// hostProcesses lists processes by program. It leaves out those in a PID namespace
// of their own, such as the kubelet of a cluster that runs inside a pod, and those of
// users other than root, who can give a process any name.
func hostProcesses(proc fs.FS) map[string][]process {
	processes := map[string][]process{}
	entries, _ := fs.ReadDir(proc, ".")
	for _, entry := range entries {
		pid, err := strconv.ParseUint(entry.Name(), 10, 32)
		if err != nil {
			continue
		}
		text, _ := fs.ReadFile(proc, entry.Name()+"/status")
		status := map[string]string{}
		for line := range strings.Lines(string(text)) {
			key, value, _ := strings.Cut(line, ":")
			status[key] = strings.TrimSpace(value)
		}
		if strings.HasPrefix(status["Uid"], "0\t") && !strings.Contains(status["NSpid"], "\t") {
			parent, _ := strconv.ParseUint(status["PPid"], 10, 32)
			processes[status["Name"]] = append(processes[status["Name"]], process{uint32(pid), uint32(parent)})
		}
	}
	return processes
}
