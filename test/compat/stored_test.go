package compat

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"bowout/agent/config"
	"bowout/agent/host/shutdown"
	"bowout/agent/model"
	"bowout/agent/report/history"
)

const first, previous = "testdata/302511f", "testdata/e8a0bcc"

// forEachRelease runs a test on the folder of each release's samples.
func forEachRelease(t *testing.T, test func(t *testing.T, samples string)) {
	t.Helper()
	for _, samples := range []string{first, previous} {
		t.Run(filepath.Base(samples), func(t *testing.T) { test(t, samples) })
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

func TestNodeRecordsOpenWhole(t *testing.T) {
	for _, path := range glob(t, first+"/nodes/*.json") {
		text := readNode(t, path).Marks.Record
		record, err := model.ParseRecord(text)
		if must(t, err); text != "" {
			WantWhole(t, path, []byte(text), record)
		}
	}
}

func TestTheStateDirectoryOpensWhole(t *testing.T) {
	forEachRelease(t, func(t *testing.T, samples string) {
		store := history.Store{Dir: samples + "/state"}
		paths := glob(t, store.Dir+"/reports/*")
		for i, path := range paths {
			report, err := store.Recent(len(paths) - i)
			must(t, err)
			WantWhole(t, path, read(t, path), report)
			if got := store.Path(report.Started); got != path {
				t.Errorf("a resumed drain would look for %s at %s", path, got)
			}
		}
		WantWhole(t, "boot.json", read(t, store.Dir+"/boot.json"), store.Marker())
	})
}

func TestTheVerdictOpensWhole(t *testing.T) {
	forEachRelease(t, func(t *testing.T, samples string) {
		verdict, err := history.ReadVerdict(samples + "/run")
		must(t, err)
		WantWhole(t, "verdict.json", read(t, samples+"/run/verdict.json"), verdict)
	})
}

func TestAnEarlierAgentIsSeenToHoldTheHost(t *testing.T) {
	forEachRelease(t, func(t *testing.T, samples string) {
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
	})
}

func TestEveryConfigKeyKeepsItsValue(t *testing.T) {
	forEachRelease(t, func(t *testing.T, samples string) {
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
	})
}

func TestThePreviousReleasesConfigSetsEveryKey(t *testing.T) {
	var released config.Listing
	must(t, json.Unmarshal(read(t, previous+"/config-listing.json"), &released))
	file := string(read(t, previous+"/config.yaml"))
	for _, value := range released.Values {
		if !strings.Contains(file, "\n"+value.Name+":") {
			t.Errorf("the sample lacks %s", value.Name)
		}
	}
}

func TestTheAnnotationsOfEachNodeOpenWhole(t *testing.T) {
	for _, path := range glob(t, previous+"/nodes/*.json") {
		var node corev1.Node
		must(t, json.Unmarshal(read(t, path), &node))
		turn := model.TurnMarksOf(node.Labels, node.Annotations)
		for key, text := range node.Annotations {
			name := path + " " + key
			switch key {
			case "bowout.dev/drain":
				record, err := model.ParseRecord(text)
				must(t, err)
				WantWhole(t, name, []byte(text), record)
			case "bowout.dev/reboot":
				WantWhole(t, name, []byte(text), model.ParseRebootState(turn.State))
			case "bowout.dev/slot":
				WantWhole(t, name, []byte(text), turn.SlotClaim())
			case "bowout.dev/agent":
				WantWhole(t, name, []byte(text), agentOf(t, &node))
			}
		}
		got := [...]string{turn.Turn, turn.Queue}
		if want := [...]string{node.Labels["bowout.dev/turn"], node.Labels["bowout.dev/queue"]}; got != want {
			t.Errorf("%s: the turn and the place are %q, want %q", path, got, want)
		}
		if _, want := node.Annotations["bowout.dev/reboot-paused"]; (turn.Paused != "") != want {
			t.Errorf("%s: paused is %q, want %t", path, turn.Paused, want)
		}
	}
}

// agentOf fails unless the stamp on a Node's condition still matches what its agent published.
func agentOf(t *testing.T, node *corev1.Node) model.Agent {
	t.Helper()
	published := model.Published{Text: node.Annotations[model.AgentKey]}
	for _, condition := range node.Status.Conditions {
		if condition.Type == model.StampedCondition {
			_, published.Stamp = model.CutStamp(condition.Message)
		}
	}
	agent, believed := model.AgentOf(&model.Node{Published: published})
	if !believed {
		t.Errorf("%+v is not believed", published)
	}
	return agent
}

func TestEveryFieldOfAnAnnotationOpens(t *testing.T) {
	state, request, summary := Sample(t, "e8a0bcc/annotations/reboot.json"), Sample(t, "e8a0bcc/annotations/reboot-request.json"), Sample(t, "e8a0bcc/annotations/summary.json")
	WantWhole(t, "the reboot's state", state, model.ParseRebootState(string(state)))
	WantWhole(t, "the request", request, model.ParseRebootRequest(string(request)))
	opened, err := history.ParseSummary(string(summary))
	must(t, err)
	WantWhole(t, "the summary", summary, opened)
}

func TestEveryPublishedSettingKeepsItsValue(t *testing.T) {
	var agent model.Agent
	must(t, json.Unmarshal(Sample(t, "e8a0bcc/annotations/agent.json"), &agent))
	defaults, err := config.Load(pflag.NewFlagSet("", pflag.ContinueOnError), []string{"BOWOUT_CONFIG=" + os.DevNull})
	must(t, err)
	cfg, unusable := defaults.WithPublished(agent.Settings)
	if len(unusable) > 0 {
		t.Errorf("these cannot be used: %v", unusable)
	}
	for name, want := range agent.Settings {
		if got := cfg.Published()[name]; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
