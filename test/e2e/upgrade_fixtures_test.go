//go:build lab

package e2e

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"bowout/agent/model"
	"bowout/test/lab"
	"bowout/test/lab/provision"
)

// buildPrevious keeps a failure for the tests that need the previous release, so that the others run in any checkout.
func buildPrevious(ctx context.Context, cache provision.Cache, env *lab.Env) {
	var err error
	if env.Extra["previous"], err = cache.Previous(ctx, env.Repo); err != nil {
		env.Extra["previous error"] = err.Error()
	}
}

// release is the files of one version of bowout.
type release struct{ binary, unit string }

func previousRelease(t *testing.T) release {
	t.Helper()
	if problem := shared.Env.Extra["previous error"]; problem != "" {
		t.Fatal(problem)
	}
	dir := shared.Env.Extra["previous"]
	return release{filepath.Join(dir, "bowout"), filepath.Join(dir, "bowout.service")}
}

func thisRelease() release {
	return release{shared.Env.Binary, filepath.Join(shared.Env.Repo, "packaging/systemd/bowout.service")}
}

// install replaces bowout's files. An agent that runs goes on as it is.
func (r release) install(h *lab.Host) {
	if !h.Up() {
		h.Copy(r.binary, "/usr/bin/bowout")
		h.Copy(r.unit, "/usr/lib/systemd/system/bowout.service")
		return
	}
	h.Copy(r.binary, "/root/bowout")
	h.Copy(r.unit, "/root/bowout.service")
	h.Must("sh", "-ec", "mv /root/bowout /usr/bin; mv /root/bowout.service /usr/lib/systemd/system; systemctl daemon-reload")
}

// storedReports returns the host's reports as they are on its disk, by the names of their files.
func storedReports(t *testing.T, h *lab.Host) map[string]string {
	t.Helper()
	reports := map[string]string{}
	paths, err := filepath.Glob(filepath.Join(h.Root, "var/lib/bowout/reports/*.json"))
	lab.Must(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		lab.Must(t, err)
		reports[filepath.Base(path)] = string(text)
	}
	return reports
}

// mustOpenReportsWhole checks that this release shows all that is in the host's reports, and returns them.
func mustOpenReportsWhole(t *testing.T, s *lab.Scene, h *lab.Host) map[string]string {
	t.Helper()
	reports := storedReports(t, h)
	for name, stored := range reports {
		// The agent may be rewriting the report, so a copy is read.
		dir := filepath.Dir(filepath.Dir(s.WriteFile(filepath.Join("copy-of-"+name, "reports", name), stored)))
		show := func(format string) string {
			return s.Node.Command(lab.Settings{"state-dir": dir}, "report", "-o", format).Succeed()
		}
		mustHoldJSON(t, show("json"), stored)
		mustSay(t, show("text"), s.Node.Name)
	}
	return reports
}

func recordOf(t *testing.T, node *lab.Node) *model.Record {
	t.Helper()
	record, err := model.ParseRecord(node.State().Annotations[lab.RecordAnnotation])
	if err != nil || record == nil {
		t.Fatalf("%s has no record that can be read: %v", node.Name, err)
	}
	return record
}

// mustOpenRecordsWhole checks that this release knows every field of each record that the Node has had.
func mustOpenRecordsWhole(t *testing.T, node *lab.Node) {
	t.Helper()
	records := map[string]bool{}
	for _, state := range node.States() {
		if text := state.Annotations["bowout.dev/unreadable-drain"]; text != "" {
			t.Fatalf("an agent could not read the record %s", text)
		}
		if state.Has(lab.RecordAnnotation) {
			records[state.Annotations[lab.RecordAnnotation]] = true
		}
	}
	for text := range records {
		record, err := model.ParseRecord(text)
		lab.Must(t, err)
		unknown := record.Extra + record.Marks.Extra
		for _, cause := range record.Causes {
			unknown += cause.Extra
		}
		for _, workload := range record.PerNode {
			unknown += workload.Extra
		}
		if unknown != "" {
			t.Errorf("this release does not know %s in the record %s", unknown, text)
		}
	}
}

// mustHoldJSON checks that every value in want is in got, which may have more fields.
func mustHoldJSON(t *testing.T, got, want string) {
	t.Helper()
	var gotValue, wantValue any
	lab.Must(t, json.Unmarshal([]byte(got), &gotValue))
	lab.Must(t, json.Unmarshal([]byte(want), &wantValue))
	if !holds(gotValue, wantValue) {
		t.Errorf("something is lost or changed in\n%s\nof\n%s", got, want)
	}
}

func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(key string) bool { return !holds(object[key], want[key]) })
	case []any:
		list, _ := got.([]any)
		return slices.EqualFunc(list, want, holds)
	}
	return got == want
}
