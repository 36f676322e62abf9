package report

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/report/history"
	"bowout/agent/text"
	"bowout/test/golden"
)

func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAnIdleAgentWritesOnlyItsHeartbeatAndLogsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := start(t, Options{}), time.Now()
		for range 16 {
			g.Status(protected())
			elapse(time.Minute)
		}
		c := g.cluster.condition(ShutdownProtected)
		if g.cluster.requests() != 4 || c.Status != "True" || !c.Since.Equal(began) || c.Heartbeat.Sub(began) != 3*Heartbeat {
			t.Errorf("%d writes left %+v; want the first and three heartbeats", g.cluster.requests(), c)
		}
		if g.log.String() != "" {
			t.Errorf("logged %s", g.log)
		}
	})
}

func TestTheConditionsFollowADrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, Options{})
		noLock := protected()
		noLock.Protected, noLock.Host.Locked, noLock.Problems = false, false, failures("no bus")
		manual := func(done bool) pass.Status {
			s := protected()
			s.Phase, s.Causes = pass.PhaseCordoned, []model.Cause{{Kind: model.Manual, Done: done}}
			return s
		}
		in := func(phase pass.Phase) pass.Status {
			s := protected()
			s.Phase = phase
			return s
		}
		cannotDrain := protected()
		cannotDrain.Protected, cannotDrain.Problems = false, failures("no kubeconfig")
		starting := in(pass.PhaseRestoring)
		starting.Protected, starting.Host.Starting = false, true
		for _, step := range []struct {
			status pass.Status
			want   string
		}{
			{starting, "/ / /"},
			{cannotDrain, "False/CannotDrain False/InService False/InService"},
			{in(pass.PhaseQueued), "True/LockHeld False/Queued False/Queued"},
			{in(pass.PhaseCordoned), "True/LockHeld False/Cordoned False/Cordoned"},
			{in(pass.PhaseRestoring), "True/LockHeld False/Restoring False/Restoring"},
			{ended(draining(time.Now()), pass.OutcomeUnreachable), "False/HostGoingDown False/APIServerUnreachable False/APIServerUnreachable"},
			{noLock, "False/NoLock False/InService False/InService"},
			{protected(), "True/LockHeld False/InService False/InService"},
			{manual(false), "True/LockHeld True/Draining False/Draining"},
			{manual(true), "True/LockHeld False/Drained True/Drained"},
			{draining(time.Now()), "False/HostGoingDown True/Draining False/Draining"},
			{ended(draining(time.Now()), pass.OutcomeDeadline), "False/HostGoingDown False/DeadlineReached False/DeadlineReached"},
			{ended(draining(time.Now()), pass.OutcomeUnconfirmed), "False/HostGoingDown False/PodsUnconfirmed False/PodsUnconfirmed"},
			{ended(draining(time.Now()), pass.OutcomeDrained), "False/HostGoingDown False/Drained True/Drained"},
		} {
			g.Status(step.status)
			elapse(time.Second)
			var got []string
			for _, kind := range []string{ShutdownProtected, DrainInProgress, Drained} {
				got = append(got, g.cluster.condition(kind).Status+"/"+g.cluster.condition(kind).Reason)
			}
			if strings.Join(got, " ") != step.want {
				t.Errorf("got %s, want %s", got, step.want)
			}
		}
	})
}

func TestKubectlsConditionsMakeWayOnlyOnceItsDrainIsOverAndBowoutsBegins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, Options{})
		g.Status(protected())
		elapse(time.Second)
		kubectl := func(drained string) {
			_ = g.cluster.SetConditions(t.Context(), []model.StatusCondition{
				{Type: DrainInProgress, Status: "False", Reason: "KubectlDrain"}, {Type: Drained, Status: drained, Reason: "KubectlDrain"},
			})
		}
		want := func(when string, status pass.Status, reason string) {
			t.Helper()
			g.Status(status)
			elapse(Heartbeat + time.Second)
			for _, kind := range []string{DrainInProgress, Drained} {
				if got := g.cluster.condition(kind).Reason; got != reason {
					t.Errorf("%s, %s has the reason %s", when, kind, got)
				}
			}
		}
		kubectl("True")
		want("in a shutdown of a node that kubectl has drained", draining(time.Now()), "KubectlDrain")
		if own := OwnDrainConditions(&g.cluster.node); len(own) > 0 {
			t.Errorf("bowout would remove %v", own)
		}
		kubectl("False")
		want("after its uncordon", protected(), "KubectlDrain")
		want("in the next shutdown", draining(time.Now()), "Draining")
	})
}

func TestAStoppedAgentSaysThatTheNodeIsUnprotected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, Options{})
		g.Status(protected())
		g.stop()
		if c := g.cluster.condition(ShutdownProtected); c.Status != "False" || c.Reason != "AgentStopped" {
			t.Errorf("got %+v", c)
		}
	})
}

func TestAnotherMachinesNodeIsLeftAloneOnceTheClaimIsTakenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, s := start(t, Options{}), protected()
		g.Status(s)
		elapse(time.Second)
		s.Foreign, s.Protected, s.Problems = true, false, failures("it is another machine's")
		g.Status(s)
		elapse(3 * Heartbeat)
		g.stop()
		if c := g.cluster.condition(ShutdownProtected); c.Reason != "CannotDrain" || g.cluster.requests() != 2 {
			t.Errorf("%d writes left %+v", g.cluster.requests(), c)
		}
	})
}

func TestADryRunCanReadTheRealWindowBackFromTheNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, s := start(t, Options{}), protected()
		s.Host.KubeletShutdown, s.Host.Problems = true, []problem.Problem{problem.Warn(problem.KubeletShutdown, "careful", "")}
		g.Status(s)
		synctest.Wait()
		node, _ := g.cluster.Node(t.Context())
		if window, kubelet := Protection(node); window != 90*time.Second || !kubelet {
			t.Errorf("got %s, %t", window, kubelet)
		}
		// A command of another version reads these words.
		if c := g.cluster.condition(ShutdownProtected); c.Reason != "LockSharedWithKubelet" || c.Message != "A shutdown is held for up to 1m30s; careful" {
			t.Errorf("got %+v", c)
		}
	})
}

func TestReportsLetTheFirstEvictionsGoFirstAndDoNotGrowWithThePods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := start(t, Options{}), time.Now()
		g.Status(draining(began))
		g.Note(note(pass.NoteStarted, "started"))
		if elapse(headStart - time.Millisecond); g.cluster.requests() != 0 {
			t.Errorf("%d requests during the head start, want none", g.cluster.requests())
		}
		var pods []pass.PodStatus
		for i := range 110 {
			pods = append(pods, pod(strconv.Itoa(i), began, time.Now()))
			g.Note(pass.Note{At: time.Now(), Kind: pass.NoteAsked, Text: "asked", Pod: &pods[i]})
			g.Status(draining(began, slices.Clone(pods)...))
			elapse(100 * time.Millisecond)
		}
		g.Status(ended(draining(began, pods...), pass.OutcomeDrained))
		g.Note(note(pass.NoteFinished, "finished"))
		g.stop()
		if n, lines := g.cluster.requests(), strings.Count(g.log.String(), "\n"); n != 4 || lines != 112 {
			t.Errorf("%d requests and %d log lines; want 4 and 112", n, lines)
		}
	})
}

func TestDestinationsThatHangHoldUpNeitherTheAgentNorEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, stuck := t.TempDir(), make(chan struct{})
		defer close(stuck)
		g := start(t, Options{
			StateDir: dir, StatusLine: func(string) { <-stuck },
			Cluster: &fakeCluster{fault: func(context.Context) error { <-stuck; return nil }},
		})
		began := time.Now()
		g.Status(ended(draining(began), pass.OutcomeDrained))
		for range 2 * eventBacklog {
			g.Note(note(pass.NoteFinished, "finished"))
		}
		synctest.Wait()
		if _, err := history.Read(history.Store{Dir: dir}.Path(began)); err != nil || strings.Count(g.log.String(), "finished") != 2*eventBacklog {
			t.Errorf("the report (%v) or the log was held up", err)
		}
		g.Flush(t.Context())
		g.stop()
		if took := time.Since(began); took != flushLimit {
			t.Errorf("the exit took %s, want %s", took, flushLimit)
		}
	})
}

func TestWritesThatFailAreLoggedOnceAndRetriedAndDoNotDelayTheExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := func(context.Context) error { return errors.New("connection refused") }
		g := start(t, Options{Cluster: &fakeCluster{fault: down}})
		g.Status(protected())
		g.Note(note(pass.NoteRestored, "restored"))
		elapse(4 * time.Minute)
		g.cluster.with(func() { g.cluster.fault = nil })
		elapse(lastRetry)
		if got := g.cluster.reasons(); !slices.Equal(got, []string{"NodeRestored"}) || g.cluster.condition(ShutdownProtected).Status != "True" {
			t.Errorf("events %v, conditions %v", got, g.cluster.condition(ShutdownProtected))
		}
		if n := strings.Count(g.log.String(), "connection refused"); n != 2 {
			t.Errorf("want one warning for Events and one for conditions:\n%s", g.log)
		}
		g.cluster.with(func() { g.cluster.fault = down })
		began := time.Now()
		if g.stop(); time.Since(began) != 0 {
			t.Errorf("the exit waited %s", time.Since(began))
		}
	})
}

func TestAnOverrideIsAnEventOnThePod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, db := start(t, Options{}), pod("db-0", time.Now(), time.Time{})
		g.Note(pass.Note{Kind: pass.NoteOverridden, Warning: true, Pod: &db, Text: strings.Repeat(hostile, 100)})
		g.stop()
		e := g.cluster.events[0]
		if e.reason != "BudgetOverridden" || !e.Warning || e.Pod.Name != "db-0" || len(e.Text) > maxMessage || text.Clean(e.Text) != e.Text {
			t.Errorf("got %+v", e)
		}
	})
}

func TestTheStatusLineSaysWhatIsGoingOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines safeBuffer
		g := start(t, Options{StatusLine: func(line string) { _, _ = lines.Write([]byte(line + "\n")) }})
		held, restoring := protected(), protected()
		held.Phase, held.Causes = pass.PhaseCordoned, []model.Cause{{Kind: model.Manual, Detail: hostile}}
		restoring.Phase, restoring.Waiting = pass.PhaseRestoring, "the node to be Ready"
		drain := draining(time.Now(), pod("a", time.Now(), time.Time{}), pod("b", time.Now(), time.Now()))
		for _, s := range []pass.Status{
			{Phase: pass.PhaseInService}, {Phase: pass.PhaseInService, Problems: failures("no bus", "no kubeconfig")},
			protected(), protected(), drain, ended(drain, pass.OutcomeDeadline), restoring, held,
		} {
			g.Status(s)
			synctest.Wait()
		}
		golden.Equal(t, "lines.txt", lines.String())
	})
}

func TestMetricsKeepTheirNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, Options{StateDir: t.TempDir(), BootID: "boot-1"})
		db := pod("db-0", time.Now(), time.Time{})
		db.Answer, db.Override = pass.BudgetClosed, "time is up"
		first := draining(time.Now(), db)
		elapse(20 * time.Second)
		g.Status(ended(first, pass.OutcomeDeadline))
		for _, kind := range []pass.NoteKind{pass.NoteRefused, pass.NoteOverridden, pass.NoteAsked, pass.NoteFinished} {
			g.Note(pass.Note{Kind: kind, Pod: &db})
		}
		elapse(time.Minute)
		second := draining(time.Now(), db)
		second.Feeds = []pass.Feed{{Name: "aws-spot"}, {Name: `odd"` + hostile, Problem: "timeout"}}
		g.Status(second)
		elapse(time.Second)
		golden.Equal(t, "metrics.txt", g.scrape())
	})
}

func TestCodesReachTheVerdictTheLogAndTheWebhook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		g, s := start(t, Options{RunDir: dir}), protected()
		noLock, short := problem.Fail(problem.BusMissing, "no bus", "start it"), problem.Warn(problem.LimitShort, "short", "raise it")
		s.Problems, s.Host.Problems = []problem.Problem{noLock}, []problem.Problem{noLock, short}
		g.Status(s)
		g.Note(pass.Note{Kind: pass.NoteUnprotected, Code: noLock.Code, Text: "unprotected"})
		g.Note(note(pass.NoteProtected, "all is well"))
		g.stop()
		if verdict, err := history.ReadVerdict(dir); err != nil || !slices.Equal(verdict.Faults, s.Host.Problems) {
			t.Errorf("got %+v, %v", verdict, err)
		}
		mustContain(t, g.log.String(), "unprotected code=bus-missing\n", "all is well\n")
	})
	r := New(Options{WebhookURL: "http://127.0.0.1:1"}) // never run, so nothing is sent
	r.Note(pass.Note{Kind: pass.NoteFinished, Code: problem.APIUnreachable})
	body, _ := r.webhook.queue[0].encode("json", "")
	mustContain(t, string(body), `"code":"api-unreachable"`)
}

func TestLatePodsAreOnlyLogged(t *testing.T) {
	r := New(Options{WebhookURL: "http://127.0.0.1:1", Cluster: &fakeCluster{}}) // never run, so nothing is sent
	r.Note(note(pass.NoteLate, "1 pod came late"))
	if len(r.logs.queue) != 1 || len(r.events.queue)+len(r.webhook.queue) != 0 || r.now.counts != (counts{}) {
		t.Errorf("logs %v, Events %v, calls %v, counts %v", r.logs.queue, r.events.queue, r.webhook.queue, r.now.counts)
	}
}
