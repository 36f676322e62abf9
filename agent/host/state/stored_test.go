package state

import (
	"testing"

	"bowout/test/compat"
)

func TestTheMemoryOfAnEarlierReleaseOpensWhole(t *testing.T) {
	m := NewMemory(MemoryOptions{RunDir: compat.Dir(t, "e8a0bcc/run"), StateDir: compat.Dir(t, "e8a0bcc/state")})
	compat.WantWhole(t, "pods.json", compat.Sample(t, "e8a0bcc/run/pods.json"), m.pods.read())
	compat.WantWhole(t, "graces.json", compat.Sample(t, "e8a0bcc/run/graces.json"), m.graces.read())
	compat.WantWhole(t, "cordon.json", compat.Sample(t, "e8a0bcc/state/cordon.json"), m.cordon.read())
}
