//go:build lab && slow

package e2e

import (
	"strings"
	"testing"

	"bowout/test/lab"
)

func TestStatusSaysWhoStoppedANodeAndAPauseEndsByItself(t *testing.T) {
	s := shared.Scene(t)
	run := func(args ...string) string { return oneLine(s.Node.Command(nil, args...).Succeed()) }
	s.Node.Host(257).Boot()
	only := "kubernetes.io/hostname=" + s.Node.Name
	lab.Wait(t, "the node to need no attention", func() bool { return strings.Contains(run("status", "-l", only, "--attention"), "No node needs") })

	run("drain", s.Node.Name, "--reason", "new disks")
	run("park", s.Node.Name, "--reason", "ticket 7", "--for", "2h")
	mustSay(t, run("park", s.Node.Name, "--reason", "ticket 8"), "replaces", "ticket 7")
	mustSay(t, run("status", "-l", only, "--attention"), "Begun by ", "(new disks)", "parked by ", " as ", "(ticket 8)", "of 1 node")
	mustSay(t, run("reboot", "-l", only), "Not asked, since they are parked")
	mustSay(t, run("restore", s.Node.Name), "still parked")
	mustSay(t, run("unpark", s.Node.Name), "Unparked")

	run("reboot", "--pause", "--reason", "freeze", "--for", "4s")
	mustSay(t, run("status", "--all"), "PAUSED", "(freeze)")
	lab.Wait(t, "the pause to end", func() bool { return !strings.Contains(run("status", "--all"), "PAUSED") })
}
