package view

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/test/golden"
)

func TestProgressIsRedrawnOnATerminalAndPlainElsewhere(t *testing.T) {
	for name, width := range map[string]func() int{"plain.txt": nil, "terminal.txt": func() int { return 48 }} {
		var out strings.Builder
		synctest.Test(t, func(*testing.T) {
			display := NewDisplay(&out, width, time.Now())
			db := pass.PodStatus{Namespace: "shop", Name: "db-0", Verdict: model.Evict, Blocker: "disruption budget db\x1b[2J allows no disruption"}
			pods := []pass.PodStatus{
				db,
				{Namespace: "shop", Name: "web-1", Verdict: model.Evict, Asked: time.Now()},
				{Namespace: "shop", Name: "web-2", Verdict: model.Evict, Exited: time.Now()},
				{Namespace: "kube-system", Name: "dns", Verdict: model.Evict, Tier: model.AppSupport},
				{Namespace: "logs", Name: "shipper", Verdict: model.Leave, Tier: model.Daemons},
			}
			display.Status(pass.Status{Phase: pass.PhaseDraining, Drain: &pass.DrainStatus{Pods: pods}})
			time.Sleep(1500 * time.Millisecond)
			display.Note(pass.Note{At: time.Now(), Kind: pass.NoteRefused, Pod: &db, Text: "shop/db-0 cannot be stopped yet: " + db.Blocker})
			display.Note(pass.Note{At: time.Now(), Kind: pass.NoteFinished, Text: "the drain stopped"})
			display.Close()
		})
		golden.Equal(t, name, strings.NewReplacer("\x1b", "<ESC>", "\r", "<CR>").Replace(out.String()))
	}
}
