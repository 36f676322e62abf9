package kubelet

import (
	"context"
	"errors"
	"testing"
	"testing/fstest"

	"bowout/systemd"
)

type host struct {
	installed []systemd.Unit
	unitOf    map[uint32]string
}

func (h host) Units(context.Context, []string) ([]systemd.Unit, error) { return h.installed, nil }
func (h host) UnitOf(_ context.Context, pid uint32) (string, error)    { return h.unitOf[pid], nil }

func TestTheKubeletsUnitIsFoundByItsProcessAndElseByItsName(t *testing.T) {
	proc := fstest.MapFS{
		"1/status": {Data: []byte("Name:\tkubelet\nUid:\t0\t0\nNSpid:\t1\n")},
		"2/status": {Data: []byte("Name:\tk3s-server\nUid:\t0\t0\nNSpid:\t2\n")},
		"3/status": {Data: []byte("Name:\tcontainerd\nUid:\t0\t0\nNSpid:\t3\n")},
		"4/status": {Data: []byte("Name:\tkubelet\nUid:\t0\t0\nNSpid:\t4\t1\n")},
		"6/status": {Data: []byte("Name:\tkubelet\nPPid:\t7\nUid:\t0\t0\nNSpid:\t6\n")},
		"5/status": {Data: []byte("Name:\tkubelet\nUid:\t1000\t1000\nNSpid:\t5\n")},
	}
	for name, c := range map[string]struct {
		host host
		want Unit
	}{
		"any name":        {host{unitOf: map[uint32]string{1: "odd.service", 3: "containerd.service"}}, Unit{"odd.service", true, true, false}},
		"a renamed k3s":   {host{unitOf: map[uint32]string{2: "k3s-a.service", 3: "k3s-a.service"}}, Unit{"k3s-a.service", true, false, true}},
		"k0s":             {host{unitOf: map[uint32]string{6: "containerd.service", 7: "k0sworker.service", 3: "k0sworker.service"}}, Unit{"k0sworker.service", true, true, true}},
		"not the host's":  {host{unitOf: map[uint32]string{1: "session-1.scope", 4: "docker.service", 5: "cron.service"}}, Unit{}},
		"stopped":         {host{installed: []systemd.Unit{{Name: "kubelet.service"}}}, Unit{"kubelet.service", false, true, false}},
		"the active wins": {host{installed: []systemd.Unit{{Name: "kubelet.service"}, {Name: "k3s.service", Active: true}}}, Unit{"k3s.service", true, false, true}},
	} {
		if got, err := FindUnit(t.Context(), c.host, proc); got != c.want || errors.Is(err, ErrNoUnit) != (c.want == Unit{}) {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, c.want)
		}
	}
}
