//go:build lab

package e2e

import (
	"encoding/json"
	"testing"

	"bowout/test/lab"
)

func TestTheReportNamesAVolumeThatIsNeverUnmountedAndDoesNotSayDrained(t *testing.T) {
	s := scene(t)
	db, disks := deployWithVolume(t, s), s.Deploy(csiPlugin())
	h := bootNode(s, lab.Settings{"window": "12s"})

	rebootNode(h)
	lab.AssertClean(t, db, disks)
	h.PowerOn()
	text := h.Must("bowout", "report", "--output=json")
	var report struct{ Outcome string }
	lab.Must(t, json.Unmarshal([]byte(text), &report))
	if report.Outcome == "drained" || report.Outcome == "" {
		t.Errorf("the outcome is %q", report.Outcome)
	}
	volume := s.Namespace + "-db"
	mustSay(t, h.Journal(), "still in use", volume)
	mustSay(t, text, volume)
	mustSay(t, h.Must("bowout", "report"), volume)
}
