package check

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"bowout/agent/engine/turn"
)

func TestRebootsWithoutTheirGrantSayWhatToApplyAndLeaveTheHostProtected(t *testing.T) {
	for _, c := range []struct {
		reboots Reboots
		want    Level
	}{
		{Reboots{}, ""},
		{Reboots{Mode: turn.OnRequest, Granted: true}, OK},
		{Reboots{Mode: turn.WhenNeeded}, Warning},
		{Reboots{Mode: turn.WhenNeeded, Granted: true, ScalesDenied: true}, Warning},
		{Reboots{Mode: turn.WhenNeeded, Unknown: errors.New("refused")}, Warning},
	} {
		facts := healthy()
		facts.Cluster.Reboots = c.reboots
		result := Judge(facts)
		var got Finding
		if i := slices.IndexFunc(result.Findings, func(f Finding) bool { return f.Check == "reboots" }); i >= 0 {
			got = result.Findings[i]
		}
		if got.Level != c.want || !result.Protected || strings.Contains(got.Fix, "bowout manifest") != (c.want == Warning) {
			t.Errorf("%+v: got %+v, protected %t", c.reboots, got, result.Protected)
		}
	}
}
