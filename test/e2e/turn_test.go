//go:build lab

package e2e

import (
	"strings"
	"testing"

	"bowout/agent/model"
	"bowout/test/lab"
)

func TestAMistakeInARebootsWindowLeavesTheShutdownProtected(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	h := bootNode(s, lab.Settings{"reboots": "when-needed", "reboot-windows": "Sut 23:00+3h"})
	h.Must("touch", "/run/reboot-required")
	h.WaitJournal("reboots are off")
	lab.Wait(t, "the Node to say why it waits", func() bool { return strings.Contains(s.Node.State().Annotations[model.RebootStateKey], "a mistake") })
	rebootNode(h)
	lab.AssertClean(t, web)
}
