package report

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/report/history"
)

func TestAMissedShutdownIsReportedOnceAfterTheBoot(t *testing.T) {
	notice := protected()
	notice.Causes = []model.Cause{{Kind: model.Notice}}
	for name, c := range map[string]struct {
		before []pass.Status
		missed bool
	}{
		"first boot":                {nil, false},
		"power cut":                 {[]pass.Status{protected()}, true},
		"drained":                   {[]pass.Status{protected(), draining(time.Now())}, false},
		"cloud notice":              {[]pass.Status{protected(), notice}, false},
		"cancelled, then power cut": {[]pass.Status{draining(time.Now()), protected()}, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				run := func(bootID string, statuses ...pass.Status) *rig {
					g := start(t, Options{StateDir: dir, BootID: bootID})
					for _, s := range statuses {
						g.Status(s)
						elapse(time.Second)
					}
					g.stop()
					return g
				}
				run("boot-1", c.before...)
				for i, g := range []*rig{run("boot-2", protected()), run("boot-2", protected())} {
					told := c.missed && i == 0
					if strings.Contains(g.log.String(), "missed") != told || slices.Contains(g.cluster.reasons(), "ShutdownMissed") != told ||
						strings.Contains(g.scrape(), "\nbowout_previous_shutdown_missed 1\n") != c.missed {
						t.Errorf("run %d: log %q, events %v, want missed = %t", i, g.log, g.cluster.reasons(), c.missed)
					}
				}
			})
		})
	}
}

func TestAReportOutlivesACrashAndAReboot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, began := t.TempDir(), time.Now().Add(123456*time.Microsecond)
		slow := pod("slow", began, time.Time{})
		slow.Override = "time is up"
		first := start(t, Options{StateDir: dir})
		first.Status(draining(began, pod("early", began, began.Add(time.Second)), pod("in-between", began, time.Time{}), slow))
		elapse(5 * time.Second)
		first.stop()

		second := start(t, Options{StateDir: dir})
		resumed := draining(began.Truncate(time.Millisecond), pod("slow", began.Add(time.Second), time.Now()))
		resumed.Drain.Resumed = true
		second.Status(ended(resumed, pass.OutcomeDeadline))
		second.stop()

		rebooted := start(t, Options{StateDir: dir})
		rebooted.Note(note(pass.NoteRestored, "restored"))
		rebooted.Note(note(pass.NoteMissing, "DaemonSet logs has no pod"))
		synctest.Wait()
		mustContain(t, rebooted.scrape(), `bowout_last_drain_outcome{outcome="deadline"} 1`, "bowout_last_drain_overridden_pods 1")

		r, err := history.Read(history.Store{Dir: dir}.Path(began))
		if err != nil {
			t.Fatal(err)
		}
		if r.Count(history.Exited) != 3 || !r.Resumed || r.Restored.IsZero() || len(r.Missing) != 1 ||
			r.Pods[0].Exited.IsZero() || !r.Pods[1].Exited.IsZero() || !r.Pods[2].Asked.Equal(r.Started) {
			t.Errorf("got %+v", r)
		}
	})
}

func TestAPodThatGoesWhileTheAgentIsDeadStaysInAReportThatWasNeverSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runDir, store, began := t.TempDir(), history.Store{Dir: t.TempDir()}, time.Now()
		quick, slow := pod("quick", began, time.Time{}), pod("slow", began, time.Time{})
		// With no state directory, these two are like agents that are killed before their first save.
		for _, pods := range [][]pass.PodStatus{{quick, slow}, {slow}} {
			killed := start(t, Options{RunDir: runDir})
			killed.Status(draining(began))
			killed.Status(draining(began, pods...))
			killed.stop()
		}

		last := start(t, Options{RunDir: runDir, StateDir: store.Dir})
		last.Status(ended(draining(began, pod("slow", began, began)), pass.OutcomeDrained))
		last.stop()
		next := start(t, Options{RunDir: runDir, StateDir: store.Dir})
		next.Status(ended(draining(began.Add(time.Hour)), pass.OutcomeDrained))
		next.stop()

		reports, err := store.All()
		if err != nil || len(reports) != 2 {
			t.Fatalf("got %+v, %v", reports, err)
		}
		if resumed := reports[1]; resumed.Count(history.Exited) != 2 {
			t.Errorf("want both pods exited: %+v", resumed.Pods)
		}
		if later := reports[0]; len(later.Pods) > 0 {
			t.Errorf("a later drain lists %+v", later.Pods)
		}
	})
}

func TestADrainThatTheHostDidNotOutlastCountsAsOutOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		first := start(t, Options{StateDir: dir, BootID: "boot-1"})
		first.Status(draining(time.Now()))
		elapse(time.Second)
		first.stop()
		for boot, want := range map[string]bool{"boot-1": false, "boot-2": true} {
			g := start(t, Options{StateDir: dir, BootID: boot})
			synctest.Wait()
			if got := strings.Contains(g.scrape(), `bowout_last_drain_outcome{outcome="deadline"} 1`); got != want {
				t.Errorf("in %s the outcome is deadline: %t, want %t", boot, got, want)
			}
			g.stop()
		}
	})
}

func TestADiskThatCannotBeWrittenCostsOnlyTheReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		g := start(t, Options{StateDir: file, BootID: "boot-1"})
		g.Status(ended(draining(time.Now()), pass.OutcomeDrained))
		elapse(time.Hour)
		if n := strings.Count(g.log.String(), "could not keep the report"); n != 1 || g.cluster.condition(Drained).Status != "True" {
			t.Errorf("want one warning and the condition; log:\n%s", g.log)
		}
		mustContain(t, g.scrape(), `bowout_last_drain_outcome{outcome="drained"} 1`)
	})
}

func TestADrainThatMakesWayForAnotherIsSavedAsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := history.Store{Dir: t.TempDir()}
		g := start(t, Options{StateDir: store.Dir})
		g.Status(draining(time.Now()))
		elapse(time.Second)
		g.Status(ended(draining(time.Now()), pass.OutcomeDrained))
		g.stop()
		reports, err := store.All()
		if err != nil || len(reports) != 2 || reports[0].Outcome != pass.OutcomeDrained || reports[1].Outcome != pass.OutcomeCancelled {
			t.Errorf("got %+v, %v", reports, err)
		}
	})
}

func TestRewritingAFileKeepsTheFieldsOfANewerRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, began := history.Store{Dir: t.TempDir()}, time.Now()
		report, marker := store.Path(began), filepath.Join(store.Dir, "boot.json")
		if err := os.Mkdir(filepath.Dir(report), 0o700); err != nil {
			t.Fatal(err)
		}
		for path, text := range map[string]string{
			report: `{"version":1,"started":"` + began.Format(time.RFC3339) + `","turn":7,` +
				`"causes":[{"kind":"shutdown","by":"ups"}],"pods":[{"uid":"here","method":"cri"},{"uid":"gone","hook":"ran"}]}`,
			marker: `{"bootID":"boot-1","since":"2000-01-01T00:00:00Z","clean":true}`,
		} {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		read := func(path string) string {
			text, _ := os.ReadFile(path)
			return string(text)
		}

		resumed := start(t, Options{StateDir: store.Dir, BootID: "boot-1"})
		resumed.Status(protected())
		synctest.Wait()
		mustContain(t, read(marker), `"clean":true}`+"\n")
		resumed.Status(ended(draining(began, pod("here", began, began)), pass.OutcomeDrained))
		resumed.stop()

		rebooted := start(t, Options{StateDir: store.Dir, BootID: "boot-2"})
		rebooted.Note(note(pass.NoteRestored, "restored"))
		rebooted.stop()
		mustContain(t, read(report), `"outcome": "drained"`, `"restored"`, `"turn": 7`, `"method": "cri"`, `"hook": "ran"`, `"by": "ups"`)
	})
}

func TestARebootInTurnLeavesOneReportForItsDrainAndItsShutdown(t *testing.T) {
	store, began := history.Store{Dir: t.TempDir()}, time.Now().Add(-time.Minute)
	reboot := model.Cause{Kind: model.Reboot, Since: began}
	turn, shutdown := draining(began), draining(time.Now())
	turn.Drain.Causes, turn.Drain.Deadline = []model.Cause{reboot}, time.Time{}
	turn.Drain.Pods = []pass.PodStatus{{UID: "app", Name: "app", Asked: began, Exited: began, Killed: true}}
	shutdown.Drain.Causes, shutdown.Drain.Deadline = append(shutdown.Drain.Causes, reboot), time.Now().Add(time.Minute)
	shutdown.Drain.Pods = []pass.PodStatus{{UID: "logs", Name: "logs", Asked: time.Now(), Exited: time.Now()}}
	g := start(t, Options{StateDir: store.Dir})
	g.Status(ended(turn, pass.OutcomeDrained))
	g.Status(shutdown)
	g.Status(ended(shutdown, pass.OutcomeDeadline))
	eventually(t, "a report of both", func() bool {
		r, err := store.Recent(1)
		return err == nil && r.Outcome == pass.OutcomeDeadline && len(r.Pods) == 2 && r.Killed() == 1
	})
	if r, err := store.Recent(2); err == nil {
		t.Errorf("there is a second report: %+v", r)
	}
}

func TestAShutdownThatIsResumedBeforeTheNodeIsReadJoinsItsTurnsReport(t *testing.T) {
	store, began := history.Store{Dir: t.TempDir()}, time.Now().Add(-time.Minute)
	reboot := model.Cause{Kind: model.Reboot, Since: began}
	turn := &pass.DrainStatus{Started: began, Causes: []model.Cause{reboot}}
	turn.Pods = []pass.PodStatus{{UID: "app", Name: "app", Asked: began, Exited: began, Killed: true}}
	if err := store.Save(history.FromDrain("n", "b", turn)); err != nil {
		t.Fatal(err)
	}
	signal := time.Now()
	alone, joined := draining(signal), draining(signal)
	joined.Drain.Causes, joined.Drain.Deadline = append(joined.Drain.Causes, reboot), signal.Add(time.Minute)
	joined.Drain.Pods = []pass.PodStatus{{UID: "logs", Name: "logs", Asked: signal, Exited: signal}}

	g := start(t, Options{StateDir: store.Dir})
	g.Status(alone)
	eventually(t, "a report of the shutdown alone", func() bool { all, _ := store.All(); return len(all) == 2 })
	g.Status(ended(joined, pass.OutcomeDrained))
	eventually(t, "one report of both", func() bool {
		all, _ := store.All()
		return len(all) == 1 && all[0].Outcome == pass.OutcomeDrained && len(all[0].Pods) == 2 && all[0].Killed() == 1
	})
}
