package view

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"bowout/agent/config"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/report/history"
	"bowout/test/golden"
)

// hostile is what a pod's owner could put in a message.
const hostile = "x\x1b[2J\nforged\r\u009b\u202e\U000e0001"

func now() time.Time { return time.Date(2026, 3, 4, 3, 0, 0, 0, time.UTC) }

func render(color bool, draw func(*Page)) string {
	page := Page{Color: color}
	draw(&page)
	return page.text.String()
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsGraphic(r) })
}

// expect holds both forms of an output to their golden files, and to what every output promises.
func expect[T any](t *testing.T, name string, value T, draw func(*Page, T)) {
	t.Helper()
	text := render(false, func(p *Page) { draw(p, value) })
	golden.Equal(t, name+".txt", text)
	for line := range strings.SplitSeq(text, "\n") {
		if columns(line) > width || !printable(line) {
			t.Errorf("%s: too wide or not printable: %q", name, line)
		}
	}
	colored := render(true, func(p *Page) { draw(p, value) })
	if bare := regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(colored, ""); colored == text || strings.Join(strings.Fields(bare), " ") != strings.Join(strings.Fields(text), " ") {
		t.Errorf("%s: colour is missing, or changes the words:\n%s", name, colored)
	}
	var encoded bytes.Buffer
	if err := JSON(&encoded, value); err != nil {
		t.Fatal(err)
	}
	golden.Equal(t, name+".json", encoded.String())
}

func TestJSONKeepsHostileTextAndShowsNoneOfItRaw(t *testing.T) {
	var out bytes.Buffer
	var back string
	if err := JSON(&out, hostile); err != nil || json.Unmarshal(out.Bytes(), &back) != nil || back != hostile || !printable(out.String()) {
		t.Errorf("wrote %q, %v", &out, err)
	}
}

func TestConfigShowsEachValueAndItsSource(t *testing.T) {
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	config.AddFlags(flags)
	if err := flags.Parse([]string{"--config=../../config/testdata/v1.yaml", "--window=5s"}); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(flags, []string{"BOWOUT_CONTROL_PLANE_NETWORK=skip"})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "config", cfg.Listing, (*Page).Config)
}

const sampleReport = "../../report/history/testdata/v1.json"

func TestReportShowsEachPodOnATimeline(t *testing.T) {
	r, err := history.Read(sampleReport)
	if err != nil {
		t.Fatal(err)
	}
	golden.Equal(t, "report.txt", render(false, func(p *Page) { p.Report(r) }))
	cut := *r
	cut.Outcome, cut.Ended, cut.Released, cut.Restored, cut.Resumed = "", time.Time{}, time.Time{}, time.Time{}, false
	cut.Missing, cut.Pods = nil, []history.Pod{{Namespace: "shop", Name: hostile, Result: history.Stopping, Asked: now(), GraceSeconds: 30}}
	expect(t, "report-unfinished", &cut, (*Page).Report)
	golden.Equal(t, "reports.txt", render(false, func(p *Page) { p.Reports([]*history.Report{&cut, nil, r}) }))
}

func TestReportShowsLatePodsAsLate(t *testing.T) {
	at := func(seconds int) time.Time { return now().Add(time.Duration(seconds) * time.Second) }
	expect(t, "report-late", history.FromDrain("worker-1", "b1", &pass.DrainStatus{
		Started: now(), Ended: at(5), Outcome: pass.OutcomeDrained, Causes: []model.Cause{{Kind: model.Condition, Detail: "KernelDeadlock", Since: now()}},
		Pods: []pass.PodStatus{
			{Namespace: "shop", Name: "web-1", Verdict: model.Evict, Asked: now(), Grace: 30 * time.Second, Exited: at(5)},
			{Namespace: "shop", Name: "web-2", Verdict: model.Evict, Asked: at(10), Grace: 30 * time.Second, Exited: at(20), Late: true},
			{Namespace: "shop", Name: "debug", Verdict: model.Leave, Reason: "labelled bowout.dev/tier=skip", Late: true},
		},
	}), (*Page).Report)
}

func FuzzAnyReportThatIsReadCanBeShown(f *testing.F) {
	data, err := os.ReadFile(sampleReport)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Add([]byte(`{"version":1,"started":"9999-01-01T00:00:00Z","outcome":"\u001b","pods":[{"asked":"0001-01-02T00:00:00Z","graceSeconds":-1}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := history.Parse(data)
		if err != nil {
			return
		}
		r.Inherit(&history.Report{Pods: r.Pods})
		if text := render(false, func(p *Page) { p.Report(r); p.Reports([]*history.Report{r}) }); !printable(text) {
			t.Errorf("wrote %q", text)
		}
	})
}
