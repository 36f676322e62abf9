package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"bowout/agent/config"
	"bowout/agent/host/shutdown"
	"bowout/agent/model"
	"bowout/agent/report/history"
)

// samples holds what the first release's own code wrote. Never edit it.
const samples = "testdata/302511f"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if must(t, err); len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return paths
}

// wantWhole fails unless opened, encoded again, has every value of the stored JSON. It may have more.
func wantWhole(t *testing.T, name string, stored []byte, opened any) {
	t.Helper()
	again, err := json.Marshal(opened)
	must(t, err)
	var before, after any
	must(t, json.Unmarshal(stored, &before))
	must(t, json.Unmarshal(again, &after))
	kept := leaves("", after)
	for _, leaf := range leaves("", before) {
		if !slices.Contains(kept, leaf) {
			t.Errorf("%s lost %s", name, leaf)
		}
	}
}

// leaves flattens decoded JSON into lines such as `.causes[0].kind = "shutdown"`.
func leaves(path string, value any) []string {
	var found []string
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			found = append(found, leaves(path+"."+key, field)...)
		}
	case []any:
		for i, item := range value {
			found = append(found, leaves(fmt.Sprintf("%s[%d]", path, i), item)...)
		}
	default:
		found = append(found, fmt.Sprintf("%s = %#v", path, value))
	}
	return found
}

func TestNodeRecordsOpenWhole(t *testing.T) {
	for _, path := range glob(t, samples+"/nodes/*.json") {
		text := readNode(t, path).Marks.Record
		record, err := model.ParseRecord(text)
		if must(t, err); text != "" {
			wantWhole(t, path, []byte(text), record)
		}
	}
}

func TestTheStateDirectoryOpensWhole(t *testing.T) {
	store := history.Store{Dir: samples + "/state"}
	paths := glob(t, store.Dir+"/reports/*")
	for i, path := range paths {
		report, err := store.Recent(len(paths) - i)
		must(t, err)
		wantWhole(t, path, read(t, path), report)
		if got := store.Path(report.Started); got != path {
			t.Errorf("a resumed drain would look for %s at %s", path, got)
		}
	}
	wantWhole(t, "boot.json", read(t, store.Dir+"/boot.json"), store.Marker())
}

func TestTheVerdictOpensWhole(t *testing.T) {
	verdict, err := history.ReadVerdict(samples + "/run")
	must(t, err)
	wantWhole(t, "verdict.json", read(t, samples+"/run/verdict.json"), verdict)
}

func TestAnAgentOfTheFirstReleaseIsSeenToHoldTheHost(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(samples+"/run")))
	file, err := os.OpenFile(filepath.Join(dir, "agent.lock"), os.O_RDWR, 0)
	must(t, err)
	defer file.Close()
	must(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))

	holder, standby, err := shutdown.Agents(dir)
	must(t, err)
	if want := strings.TrimSpace(string(read(t, file.Name()))); holder != want || standby != "" {
		t.Errorf("the holder is %q and the standby %q, want only %q", holder, standby, want)
	}
}

// Only a trigger that is connected to logind reads shutdown.json, and only in the
// boot that wrote it. So this checks the source for the file's name and keys.
func TestTheShutdownNoteKeepsItsKeys(t *testing.T) {
	var source strings.Builder
	for _, path := range glob(t, "../../agent/host/shutdown/*.go") {
		if !strings.HasSuffix(path, "_test.go") {
			source.Write(read(t, path))
		}
	}
	has := func(text string) bool { return strings.Contains(source.String(), text) }
	if !has(`"shutdown.json"`) {
		t.Error("the trigger no longer names shutdown.json")
	}
	var note map[string]any
	must(t, json.Unmarshal(read(t, samples+"/run/shutdown.json"), &note))
	for key := range note {
		if !has(`json:"`+key+`"`) && !has(`json:"`+key+`,`) {
			t.Errorf("no field reads the key %q", key)
		}
	}
}

func TestEveryConfigKeyKeepsItsValue(t *testing.T) {
	t.Chdir(samples)
	cfg, err := config.Load(pflag.NewFlagSet("", pflag.ContinueOnError), []string{"BOWOUT_CONFIG=config.yaml"})
	must(t, err)
	var released config.Listing
	must(t, json.Unmarshal(read(t, "config-listing.json"), &released))
	for _, value := range released.Values {
		if !slices.Contains(cfg.Values, value) {
			t.Errorf("the settings no longer have %+v", value)
		}
	}
}
