package packaging_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func runExample(t *testing.T, name string, env []string, args ...string) (output string, passed bool) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), filepath.Join("hooks", name), args...)
	cmd.Env = env
	text, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(text), err == nil
}

func TestTheAlertHookPassesOnlyOnACompleteAnswerWithNoAlert(t *testing.T) {
	const vector = `{"status": "success", %s"data": {"resultType": "vector", "result": [%s]}}`
	for name, c := range map[string]struct {
		status     int
		body, says string
	}{
		"no alert":       {200, fmt.Sprintf(vector, "", ""), ""},
		"alerts":         {200, fmt.Sprintf(vector, "", `{"metric": {"alertname": "B"}}, {"metric": {"alertname": "A"}}, {"metric": {"alertname": "B"}}`), "firing: A, B\n"},
		"a partial one":  {200, fmt.Sprintf(vector, `"warnings": ["a store is down"], `, ""), "no complete answer"},
		"an error":       {503, `{"status": "error"}`, "503"},
		"a login page":   {200, "<html>", "no complete answer"},
		"an empty page":  {200, "", "no complete answer"},
		"some other API": {200, `{"status": "success"}`, "no complete answer"},
	} {
		t.Run(name, func(t *testing.T) {
			prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/api/v1/query" || !strings.HasPrefix(r.FormValue("query"), `ALERTS{alertstate="firing"`) {
					t.Errorf("the hook asked for %s", r.URL)
				}
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}))
			defer prometheus.Close()
			output, passed := runExample(t, "no-firing-alerts", []string{"PATH=" + os.Getenv("PATH"), "PROMETHEUS_URL=" + prometheus.URL})
			if passed != (c.says == "") || !strings.Contains(output, c.says) {
				t.Errorf("passed is %t, with %q; want %q. The hook needs curl and jq", passed, output, c.says)
			}
		})
	}
}

func TestOnlyTheWordsOfNeedsRestartingMakeASentinel(t *testing.T) {
	const required = "echo '  * kernel'; echo 'Reboot is required to fully utilize these updates.'; exit 1"
	for name, c := range map[string]struct {
		program         string
		needed, decided bool
	}{
		"required":     {required, true, true},
		"not required": {"echo 'Reboot should not be necessary.'", false, true},
		"dnf fails":    {"echo 'Error: Failed to download metadata' >&2; exit 1", false, false},
		"it crashes":   {"echo 'Reboot is required'; exit 139", false, false},
		"missing":      {"", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if c.program != "" {
				require(t, os.WriteFile(filepath.Join(dir, "needs-restarting"), []byte("#!/bin/sh\n"+c.program), 0o755))
			}
			sentinel := filepath.Join(dir, "reboot-needed")
			output, passed := runExample(t, "needs-restarting-sentinel", []string{"PATH=" + dir}, sentinel)
			if _, err := os.Stat(sentinel); passed != c.decided || (err == nil) != c.needed {
				t.Fatalf("passed is %t, with %q, and the sentinel's error is %v", passed, output, err)
			}
			if !c.needed {
				return
			}
			since := time.Unix(1e9, 0)
			require(t, os.Chtimes(sentinel, since, since))
			runExample(t, "needs-restarting-sentinel", []string{"PATH=" + dir}, sentinel)
			if info, err := os.Stat(sentinel); err != nil || !info.ModTime().Equal(since) {
				t.Errorf("a second run made the need newer: %v", err)
			}
		})
	}
}
