package history

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bowout/agent/engine/pass"
	"bowout/agent/host/state"
	"bowout/agent/model"
)

func sample(t *testing.T) *Report {
	t.Helper()
	report, err := Read("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestTheFirstReleasesReportIsReadAndWrittenWithNothingLost(t *testing.T) {
	store, report := Store{Dir: t.TempDir()}, sample(t)
	if err := store.Save(report); err != nil {
		t.Fatal(err)
	}
	want, _ := os.ReadFile("testdata/v1.json")
	got, _ := os.ReadFile(store.Path(report.Started))
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Error(diff)
	}
}

func TestTheFirstReleasesBootMarkerIsRead(t *testing.T) {
	store := Store{Dir: t.TempDir()}
	if err := state.Write(filepath.Join(store.Dir, "boot.json"), []byte(`{"bootID":"b1","since":"2026-03-04T03:00:00Z","missed":true}`)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(Marker{BootID: "b1", Since: time.Date(2026, 3, 4, 3, 0, 0, 0, time.UTC), Missed: true}, store.Marker()); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyRecentReportsAreKeptEvenIfTheClockIsSetBack(t *testing.T) {
	store, report := Store{Dir: t.TempDir()}, sample(t)
	foreign := filepath.Join(store.reports(), "notes.json")
	if err := state.Write(foreign, nil); err != nil {
		t.Fatal(err)
	}
	first := report.Started
	save := func(hours int) string {
		report.Started = first.Add(time.Duration(hours) * time.Hour)
		if err := store.Save(report); err != nil {
			t.Fatal(err)
		}
		return store.Path(report.Started)
	}
	var newest string
	for i := range 2 * kept {
		newest = save(i)
	}
	early := save(-1000)
	paths, err := store.list()
	if _, statErr := os.Stat(foreign); err != nil || statErr != nil || len(paths) != kept || paths[0] != newest || paths[kept-1] != early {
		t.Errorf("kept %v (%v, %v)", paths, err, statErr)
	}
}

func TestAFullDiskLeavesTheEarlierReportWhole(t *testing.T) {
	store, report := Store{Dir: t.TempDir()}, sample(t)
	if err := store.Save(report); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/dev/full", filepath.Join(store.reports(), ".partial")); err != nil {
		t.Fatal(err)
	}
	report.Pods = nil
	if err := store.Save(report); err == nil || !strings.Contains(err.Error(), "no space left") {
		t.Errorf("got %v", err)
	}
	if kept, err := Read(store.Path(report.Started)); err != nil || len(kept.Pods) == 0 {
		t.Errorf("got %v, %v", kept, err)
	}
}

func TestAReportThatCannotBeReadSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":1,"node":"wor`:          "torn",
		"":                                  "torn",
		"null":                              "no version",
		`{"version":2,"pods":"new"}`:        "upgrade bowout",
		`{"version":1,"pods":[{"tier":7}]}`: "corrupt",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAPodThatWasNotSeenToExitIsUnconfirmedOnceTheDrainEnds(t *testing.T) {
	now := time.Now()
	drain := &pass.DrainStatus{Started: now, Pods: []pass.PodStatus{
		{Verdict: model.Evict, Asked: now, Exited: now}, {Verdict: model.Evict, Asked: now}, {Verdict: model.Hold}, {Verdict: model.Leave},
	}}
	for outcome, want := range map[pass.Outcome][]Result{
		"": {Exited, Stopping, NotAsked, Left}, pass.OutcomeDeadline: {Exited, Unconfirmed, NotAsked, Left},
	} {
		drain.Outcome = outcome
		for i, pod := range FromDrain("n", "b", drain).Pods {
			if pod.Result != want[i] {
				t.Errorf("outcome %q, pod %d: got %s, want %s", outcome, i, pod.Result, want[i])
			}
		}
	}
}

func TestARestartAfterADrainDoesNotRewriteHowItEnded(t *testing.T) {
	earlier := sample(t)
	later := FromDrain("worker-1", "b", &pass.DrainStatus{Started: earlier.Started, Ended: time.Now(), Outcome: pass.OutcomeDrained})
	if later.Inherit(earlier); later.Outcome != earlier.Outcome || !later.Ended.Equal(earlier.Ended) || !cmp.Equal(later.Pods, earlier.Pods) {
		t.Errorf("got %+v", later)
	}
}

func TestALatePodIsStoppingUntilItExitsOrTimeIsUp(t *testing.T) {
	now := time.Now()
	drain := pass.DrainStatus{Started: now}
	gone := FromDrain("n", "b", &drain)
	drain.Pods = []pass.PodStatus{{UID: "a", Verdict: model.Evict, Asked: now}}
	found := FromDrain("n", "b", &drain)
	drain.Pods[0].Late = true
	earlier := FromDrain("n", "b", &drain)
	if pod := earlier.Pods[0]; !pod.Late || pod.Result != Stopping {
		t.Errorf("while it stops: %+v", pod)
	}
	if gone.Inherit(earlier); gone.Pods[0].Result != Exited {
		t.Errorf("gone after a restart: %+v", gone.Pods)
	}
	if found.Inherit(earlier); !found.Pods[0].Late {
		t.Errorf("still there after a restart: %+v", found.Pods)
	}
	drain.Outcome = pass.OutcomeDeadline
	if pod := FromDrain("n", "b", &drain).Pods[0]; pod.Result != Unconfirmed {
		t.Errorf("once time is up: %+v", pod)
	}
}
