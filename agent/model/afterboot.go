package model

import (
	"slices"
	"time"
)

// AfterBoot returns the marks that a Node should have once its host is up again, for an
// agent that cannot trust its settings and so follows no source. It drops the causes
// that the boot has ended, and keeps all others. The host must not be going down.
//
// wait is true if there is something to undo, but the kubelet has not reported
// Ready in this boot. That also keeps it off another machine's Node.
func AfterBoot(n *Node, bootID string, now time.Time) (marks Marks, wait bool) {
	record, err := ParseRecord(n.Marks.Record)
	halfUpdated := n.Turn.Turn != "" && ParseRebootState(n.Turn.State).HookFailed != ""
	if err != nil || record == nil || halfUpdated {
		return n.Marks, false
	}
	standing := slices.DeleteFunc(slices.Clone(record.Causes), func(c Cause) bool {
		traits := TraitsOf(c.Kind)
		// A shutdown of this boot was cancelled, or was a soft reboot.
		return traits.HoldsHost || traits.EndsInReboot || !traits.SurvivesBoot && record.BootID != bootID
	})
	if len(standing) > 0 && len(standing) == len(record.Causes) {
		return n.Marks, false
	}
	if n.BootID != bootID || !n.Ready() {
		return n.Marks, true
	}
	if !n.Marks.Cordoned {
		standing = nil // Someone has put the node back into service.
	}
	return DesiredMarks{Causes: standing, Owned: record.Marks, Handled: Handled(n), Uncordon: true}.Marks(n, record, now), false
}
