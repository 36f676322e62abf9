package main

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// mockFleet lists a control-plane node and the workers b, c and any more, and records the writes. It refuses those to one Node.
func mockFleet(t *testing.T, refused string, more ...string) (settings string, written func() []string) {
	t.Helper()
	var mu sync.Mutex
	var names []string
	var workers strings.Builder
	for _, name := range append([]string{"b", "c"}, more...) {
		fmt.Fprintf(&workers, `,{"metadata":{"name":%q}}`, name)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch name := path.Base(r.URL.Path); {
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"NodeList","items":[{"metadata":{"name":"a","labels":{"node-role.kubernetes.io/control-plane":""}}}%s]}`, &workers)
		case name == refused:
			http.Error(w, "no", http.StatusForbidden)
		default:
			mu.Lock()
			defer mu.Unlock()
			names = append(names, name)
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Node","metadata":{"name":%q}}`, name)
		}
	}))
	t.Cleanup(server.Close)
	return "node-name: b\nkubeconfig: " + kubeconfigFor(t, server.URL), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(names)
	}
}

func TestARebootThatIsNotClearlyMeantWritesNothing(t *testing.T) {
	settings, written := mockFleet(t, "")
	for line, want := range map[string]struct {
		code int
		text string
	}{
		"":                           {exitUsage, "say which nodes"},
		"--now":                      {exitUsage, "say which nodes"},
		"--all=false":                {exitUsage, "say which nodes"},
		"--cancel":                   {0, "no request to cancel"},
		"--dry-run":                  {0, "0 of 3 nodes would get a turn"},
		"--all --dry-run=server":     {0, "This is a dry run"},
		"--dry-run=false":            {exitUsage, "say which nodes"},
		"--all --dry-run --pause":    {exitUsage, "--dry-run does not go with --pause"},
		"--all --until=2h":           {exitUsage, "only with --pause"},
		"--pause --until=2020-01-01": {exitUsage, "not in the future"},
		"--release":                  {exitUsage, "say which nodes"},
		"--pause --node-name=b":      {exitUsage, "as an argument"},
		"b --all":                    {exitUsage, "only one of them"},
		"--all -l x=y":               {exitUsage, "only one of them"},
		"--selector=":                {exitUsage, "the selector is empty"},
		"-l a=(":                     {exitUsage, "not a label selector"},
		"node/":                      {exitUsage, "name is empty"},
		"--all --pause=false":        {exitUsage, "would ask for a reboot"},
		"--all --pause --resume":     {exitUsage, "not both"},
		"--all --cancel --now":       {exitUsage, "does not go with --cancel"},
		"b --force":                  {exitUsage, "only with --release"},
		"--all --release --force":    {exitUsage, "by name"},
		"b --no-wait --timeout=1m":   {exitUsage, "does not wait"},
		"b x y":                      {exitFailed, "no Node named x, y; nothing was changed"},
		"pause b":                    {exitFailed, "did you mean --pause?"},
		"-l pool=none":               {exitFailed, "no Node matches pool=none"},
		"--watch":                    {0, "No reboot is due"},
	} {
		out, errs, code := offline(t, settings, strings.Fields("reboot "+line)...)
		if code != want.code || !strings.Contains(out+errs, want.text) || len(written()) > 0 {
			t.Errorf("%q: exit %d, wrote to %v, printed %q; want %+v", line, code, written(), out+errs, want)
		}
	}
}

func TestARequestThatIsRefusedKeepsTheControlPlaneFromBeingAskedAndNamesThoseThatWere(t *testing.T) {
	settings, written := mockFleet(t, "c")
	_, errs, code := offline(t, settings, "reboot", "--all")
	if code != exitFailed || !slices.Equal(written(), []string{"b"}) || !strings.Contains(errs, "Node c") || !strings.HasSuffix(errs, "bowout reboot --cancel: b\n") {
		t.Errorf("exit %d, wrote to %v, printed %q", code, written(), errs)
	}
}

func TestALargeFleetIsWrittenInBatchesThatStopAtARefusalAndAreAllAccountedFor(t *testing.T) {
	var more []string
	for i := range 200 {
		more = append(more, fmt.Sprintf("w%03d", i))
	}
	for _, refused := range []string{"w150", "w199"} {
		settings, written := mockFleet(t, refused, more...)
		out, errs, code := offline(t, settings, "reboot", "--all", "-ojson")
		var result struct{ Changed []string }
		if err := json.Unmarshal([]byte(out), &result); err != nil || code != exitFailed {
			t.Fatalf("exit %d, printed %q and %q", code, out, errs)
		}
		got := slices.Sorted(slices.Values(written()))
		if !slices.Equal(result.Changed, got) {
			t.Errorf("reported %v, and wrote to %v", result.Changed, got)
		}
		if ahead := slices.Index(more, refused) + 2; len(got) < ahead || len(got) >= ahead+16 || slices.Contains(got, "a") {
			t.Errorf("with %s refused, wrote to %v", refused, got)
		}
	}
}

func TestParkingNeedsNodesAndAReason(t *testing.T) {
	settings, written := mockFleet(t, "")
	for line, want := range map[string]string{
		"park b": "say why", "park --reason=x": "say which nodes", "unpark": "say which nodes", "park b --reason=x --for=0s": "not in the future",
		"park b --reason=" + strings.Repeat("x", 257): "256 characters",
	} {
		if _, errs, code := offline(t, settings, strings.Fields(line)...); code != exitUsage || !strings.Contains(errs, want) || len(written()) > 0 {
			t.Errorf("%.40q: exit %d, wrote to %v, printed %q; want %q", line, code, written(), errs, want)
		}
	}
}

func TestOnlyAYesConfirms(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, "YES\n": true, "\n": false, "": false, "yesterday\n": false} {
		if err := confirm(t.Context(), strings.NewReader(answer), io.Discard, 3); (err == nil) != want {
			t.Errorf("%q: got %v", answer, err)
		}
	}
}

// A suggestion names a node if a placeholder follows it, or the program adds to it.
func TestEveryCommandThatAMessageSuggestsIsUnderstood(t *testing.T) {
	settings, _ := mockFleet(t, "")
	suggestion := regexp.MustCompile(`bowout ((?:reboot|park|unpark|status)(?: --[a-z-]+)+|unpark)( NODE| "| worker-)?`)
	lines := map[string]string{}
	for _, root := range []string{"../../agent", "../../packaging/alerts.yaml"} {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.Contains(path, "test") {
				return err
			}
			source, err := os.ReadFile(path)
			code := regexp.MustCompile(`(?m)^\s*//.*`).ReplaceAllString(string(source), "")
			for _, found := range suggestion.FindAllStringSubmatch(code, -1) {
				if found[2] != "" {
					found[1] += " b"
				}
				lines[found[1]] = path
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if lines["reboot --resume"] == "" || lines["reboot --release b"] == "" {
		t.Fatalf("found only %v", lines)
	}
	for line, path := range lines {
		if _, errs, code := offline(t, settings, strings.Fields(line)...); code != 0 {
			t.Errorf("%s suggests %q, which exits with %d: %s", path, line, code, errs)
		}
	}
}
