package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bowout/agent/problem"
	"bowout/agent/report/history"
)

// offline runs a command that needs no cluster, with a settings file of its own.
func offline(t *testing.T, settings string, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	code = execute(t.Context(), append([]string{"bowout", "--config=" + path}, args...), &out, &errs)
	return out.String(), errs.String(), code
}

func TestConfigExitsWithTwoAndPrintsNoSettingsIfAnyIsBad(t *testing.T) {
	if out, errs, code := offline(t, "window: 120\n", "config"); code != exitUsage || out != "" || !strings.Contains(errs, ":1: window: 120 has no unit") {
		t.Errorf("exit %d, printed %q and %q", code, out, errs)
	}
	out, _, code := offline(t, "webhook-url: https://example.com/s3cret\n", "config", "-o", "json")
	if code != 0 || !json.Valid([]byte(out)) || strings.Contains(out, "s3cret") {
		t.Errorf("exit %d, printed %s", code, out)
	}
}

func TestACommandRunsUnlessAMistakeAffectsItsOwnSettings(t *testing.T) {
	for settings, want := range map[string]int{
		"window: 300": 0, "windwo: 1m": 0, "window: [": 0,
		"node-name: Not_A_Name": exitUsage, "stat-dir: /x": exitUsage, "node-name: [": exitUsage,
	} {
		if _, errs, code := offline(t, "state-dir: "+t.TempDir()+"\n"+settings, "report", "--list"); code != want || !strings.Contains(errs, "config.yaml") {
			t.Errorf("%s: exit %d, printed %q; want %d and the mistake", settings, code, errs, want)
		}
	}
}

func TestVersionKeepsItsFields(t *testing.T) {
	var build map[string]string
	out, _, code := offline(t, "", "version", "-o", "json")
	if json.Unmarshal([]byte(out), &build) != nil || code != 0 || build["version"] == "" || build["go"] == "" || build["platform"] == "" {
		t.Errorf("exit %d, printed %s", code, out)
	}
}

func TestASlipOnTheAgentsCommandLineStopsItForGoodAndShowsNoSecret(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("NOTIFY_SOCKET", "")
	for _, args := range [][]string{{"--windwo=1m"}, {"--window"}, {"--webhook-url=", "https://example.com/s3cret"}} {
		if _, errs, code := offline(t, "", append([]string{"run"}, args...)...); code != exitBadSettings || strings.Contains(errs, "s3cret") {
			t.Errorf("run %s: exit %d, printed %s", args, code, errs)
		}
	}
}

func TestAProxysPageStartsNoLineOfAnError(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "denied\nNode worker-1 is drained.", http.StatusBadGateway)
	}))
	defer proxy.Close()
	kubeconfig := kubeconfigFor(t, proxy.URL)
	for _, args := range [][]string{{"status", "--all"}, {"status", "worker-1"}, {"plan", "worker-1"}, {"drain", "worker-1"}, {"restore", "worker-1"}} {
		_, errs, code := offline(t, "kubeconfig: "+kubeconfig, args...)
		if code != exitFailed || strings.Count(errs, "\n") != 1 || !strings.Contains(errs, `denied\nNode worker-1 is drained.`) {
			t.Errorf("%s: exit %d, printed %q", args, code, errs)
		}
	}
}

func TestATornReportCostsOnlyItself(t *testing.T) {
	store := history.Store{Dir: t.TempDir()}
	settings := "state-dir: " + store.Dir
	expect := func(wantCode int, want string, args ...string) {
		t.Helper()
		if out, errs, code := offline(t, settings, append([]string{"report"}, args...)...); code != wantCode || !strings.Contains(out+errs, want) {
			t.Errorf("report %s: exit %d, printed %s%s; want %d and %q", args, code, out, errs, wantCode, want)
		}
	}
	expect(exitFailed, "no agent has drained this host yet\nFor another host, name its node")

	whole, err := history.Read("../../agent/report/history/testdata/v1.json")
	if err != nil || store.Save(whole) != nil || os.WriteFile(store.Path(whole.Restored), []byte(`{"version":1,"no`), 0o600) != nil {
		t.Fatal("cannot set the reports up", err)
	}
	expect(exitFailed, "torn")
	expect(0, "unreadable", "--list")
	expect(0, "shop/db-0", "2")
	expect(exitFailed, "the oldest is 2", "3")
	expect(exitUsage, "not a number from 1 up", "0")
	expect(exitFailed, "bowout report worker-2", "2", "--node-name=worker-2")
}

func TestARefusedDrainOrRestoreGivesItsCode(t *testing.T) {
	const goingDown = `{"version":1,"since":"2026-03-04T03:00:00Z","causes":[{"kind":"shutdown","goingDown":true,"since":"2026-03-04T03:00:00Z","deadline":"2999-01-01T00:00:00Z"}]}`
	for _, c := range []struct {
		line, record string
		want         problem.Code
	}{
		{"drain worker-1", "", problem.WouldDestroy},
		{"drain worker-1 --remove", "", problem.NodeNotReady},
		{"drain worker-2", "", problem.NodeMissing},
		{"restore worker-2", "", problem.NodeMissing},
		{"restore worker-1", "{", problem.RecordUnreadable},
		{"restore worker-1", goingDown, problem.HostGoingDown},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch r.URL.Path {
			case "/api/v1/nodes/worker-1":
				fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"worker-1","annotations":{"bowout.dev/drain":%q}}}`, c.record)
			case "/api/v1/pods":
				fmt.Fprint(w, `{"kind":"PodList","items":[{"metadata":{"namespace":"shop","name":"bare"},"spec":{"nodeName":"worker-1"}}]}`)
			default:
				http.NotFound(w, r)
			}
		}))
		defer server.Close()
		out, _, exit := offline(t, "kubeconfig: "+kubeconfigFor(t, server.URL), strings.Fields(c.line+" -o json")...)
		var got struct{ Code problem.Code }
		if json.Unmarshal([]byte(out), &got) != nil || got.Code != c.want || exit != exitFailed {
			t.Errorf("%s: exit %d, printed %s; want %s", c.line, exit, out, c.want)
		}
	}
}

func kubeconfigFor(t *testing.T, server string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := "{current-context: x, contexts: [{name: x, context: {cluster: x}}], clusters: [{name: x, cluster: {server: '" + server + "'}}]}"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
