package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"bowout/agent/model"
)

// readOnlyCluster serves the nodes a, b and c, one to a page, and returns a kubeconfig. The agent of
// a publishes settings, and b was rolled back from the same. A write fails the test.
func readOnlyCluster(t *testing.T, settings map[string]string, pods ...string) string {
	t.Helper()
	agent := model.Publish(model.Agent{Version: "v9", Settings: settings})
	messages := map[string]string{"a": model.AddStamp("held", agent.Stamp), "b": "held", "c": "held"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		name := path.Base(r.URL.Path)
		switch {
		case r.Method != http.MethodGet && name != "selfsubjectreviews":
			t.Errorf("%s %s", r.Method, r.URL)
		case name == "nodes":
			page := map[string][2]string{"": {"a", "b"}, "b": {"b", "c"}, "c": {"c", ""}}[r.FormValue("continue")]
			fmt.Fprintf(w, `{"metadata":{"continue":%q},"items":[{"metadata":{"name":%q}}]}`, page[1], page[0])
		case name == "pods":
			node := strings.TrimPrefix(r.FormValue("fieldSelector"), "spec.nodeName=")
			fmt.Fprintf(w, `{"kind":"PodList","items":[%s]}`, strings.ReplaceAll(strings.Join(pods, ","), "NODE", node))
		case messages[name] != "":
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Node","metadata":{"name":%q,"annotations":{%q:%q}},
				"status":{"conditions":[{"type":"ShutdownProtected","status":"True","message":%q}]}}`, name, model.AgentKey, agent.Text, messages[name])
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return kubeconfigFor(t, server.URL)
}

// podOf is a pod whose name is also its label app. With no owner it has no controller.
func podOf(name, owner, volumes string) string {
	if owner != "" {
		owner = fmt.Sprintf(`{"apiVersion":"apps/v1","kind":%q,"name":"x","controller":true}`, owner)
	}
	return fmt.Sprintf(`{"metadata":{"namespace":"shop","name":%q,"labels":{"app":%[1]q},"ownerReferences":[%s]},
		"spec":{"nodeName":"NODE","terminationGracePeriodSeconds":30,"volumes":[%s]}}`, name, owner, volumes)
}

// typed runs a command line as a user whose kubeconfig is the given one.
func typed(t *testing.T, kubeconfig string, args ...string) (output string, code int) {
	t.Helper()
	t.Setenv("BOWOUT_CONFIG", os.DevNull)
	t.Setenv("KUBECONFIG", kubeconfig)
	var out strings.Builder
	code = execute(t.Context(), args, &out, &out)
	return out.String(), code
}

func TestDrainTakesKubectlsFlagsInEverySpelling(t *testing.T) {
	kubeconfig := readOnlyCluster(t, nil, podOf("web", "ReplicaSet", ""), podOf("logs", "DaemonSet", ""),
		podOf("scratch", "ReplicaSet", `{"name":"x","emptyDir":{}}`), podOf("bare", "", ""))
	for _, c := range []struct {
		flags string
		code  int
		want  string
	}{
		{"a", exitFailed, "Add --force"},
		{"a --delete-emptydir-data", exitFailed, "no controller to recreate them: shop/bare\nAdd --force"},
		{"a --force", 0, "would evict shop/scratch"},
		{"a --force --delete-emptydir-data=false", exitFailed, "emptyDir data of: shop/scratch"},
		{"a --pod-selector app!=bare", exitFailed, "Add --delete-emptydir-data"},
		{"a --pod-selector app!=bare --delete-local-data", 0, "would evict shop/scratch"},
		{"a --pod-selector app!=bare --delete_emptydir_data=true", 0, "would leave shop/bare"},
		{"a --force --ignore-daemonsets", 0, "would leave shop/logs"},
		{"a --force --ignore-daemonsets=false", exitFailed, "is false: shop/logs"},
		{"a --force --ignore-daemonsets=false --daemonsets", 0, "would evict shop/logs"},
		{"a --ignore-daemonsets=false --pod-selector app=web", 0, "would evict shop/web"},
		{"a --force --grace-period -1 --timeout=0 -n shop", 0, "shop/web in tier apps, with 30s"},
		{"a --force --grace-period=900 --dry-run=true", 0, "shop/web in tier apps, with 15m0s"},
		{"a --force --grace-period=0 --dry-run=client", 0, "shop/web in tier apps, with 1s"},
		{"a --force --disable-eviction --selector=", 0, "would delete shop/web"},
		{"node/b nodes/a no/b --force", 0, "node a, 2 of 2"},
		{"-l pool --chunk-size=1 --force", 0, "would cordon c"},
		{"--selector=pool", exitFailed, "Not touched: b, c"},
		{"a nowhere --force", exitFailed, "no Node named nowhere\nNo node was touched"},
		{"a pod/b --force", exitFailed, `"pod/b" is not a node's name`},
		{"a -l pool", exitUsage, "not both"},
		{"--selector=", exitUsage, "--selector is empty"},
		{"-l pool=a=b", exitUsage, "not a label selector"},
		{"a --pod-selector (", exitUsage, "not a label selector"},
		{"a --dry-run=yes", exitUsage, "none, client or server"},
		{"a --grace-period=99999999999", exitUsage, "too long"},
		{"a --remove --pod-selector app", exitUsage, "cannot go with --pod-selector"},
		{"a --daemonsets --ignore-daemonsets", exitUsage, "give one of them"},
		{"a --disable-eviction --handover 5s", exitUsage, "cannot go with --disable-eviction"},
	} {
		if out, code := typed(t, kubeconfig, strings.Fields("bowout drain --dry-run "+c.flags)...); code != c.code || !strings.Contains(out, c.want) {
			t.Errorf("%s: exit %d, printed %s\nwant %d and %q", c.flags, code, out, c.code, c.want)
		}
	}
}

func TestDrainGoesByEachNodesSettingsUnlessAFlagOverridesThem(t *testing.T) {
	kubeconfig := readOnlyCluster(t, map[string]string{"tier-rules": "skip:*:app=db", "novel": "x", "emptydir-pods": "ask\nfirst"}, podOf("db", "ReplicaSet", ""))
	file := filepath.Join(t.TempDir(), "new.yaml")
	if err := os.WriteFile(file, []byte("tier-rules: daemons:shop"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		flags, variable string
		want            []string
	}{
		{"a", "", []string{"agent (v9) publishes.", `cannot use its emptydir-pods: "ask\nfirst"`, "would leave shop/db"}},
		{"a", "network:shop", []string{"except tier-rules (BOWOUT_TIER_RULES)", "shop/db in tier network"}},
		{"a --tier-rules=", "", []string{"except tier-rules (--tier-rules)", "shop/db in tier apps"}},
		{"a --config " + file, "", []string{"except tier-rules (" + file, "shop/db in tier daemons"}},
		{"a b", "", []string{"would leave shop/db", "own settings: the node's last agent did not write", "shop/db in tier apps"}},
	} {
		t.Setenv("BOWOUT_TIER_RULES", c.variable)
		out, code := typed(t, kubeconfig, strings.Fields("bowout drain --dry-run "+c.flags)...)
		for _, want := range c.want {
			if code != 0 || !strings.Contains(out, want) {
				t.Errorf("%s: exit %d, printed %s\nwant %q", c.flags, code, out, want)
			}
		}
	}
}

func TestAFileThatAVariableNamesOverridesTheNodesSettings(t *testing.T) {
	file := filepath.Join(t.TempDir(), "careful.yaml")
	if err := os.WriteFile(file, []byte("unmanaged-pods: skip"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("BOWOUT_CONFIG", file)
	t.Setenv("KUBECONFIG", readOnlyCluster(t, map[string]string{"unmanaged-pods": "evict"}, podOf("bare", "", "")))
	var out strings.Builder
	code := execute(t.Context(), strings.Fields("bowout drain a --force --dry-run"), &out, &out)
	if code != 0 || !strings.Contains(out.String(), "would leave shop/bare") {
		t.Errorf("exit %d, printed %s", code, &out)
	}
}

func TestSeveralNodesGiveOneArrayOfResults(t *testing.T) {
	kubeconfig := readOnlyCluster(t, map[string]string{"unmanaged-pods": "skip"}, podOf("bare", "", ""))
	for args, want := range map[string]string{
		"-l pool":   "[{a dry-run node } {b refused own would-destroy} {c skipped  }]",
		"a nowhere": "[{nowhere refused  node-missing}]",
	} {
		t.Setenv("KUBECONFIG", kubeconfig)
		out, _, code := offline(t, "", strings.Fields("drain --dry-run -o json "+args)...)
		var results []struct{ Node, Outcome, Settings, Code string }
		if json.Unmarshal([]byte(out), &results) != nil || fmt.Sprint(results) != want || code != exitFailed {
			t.Errorf("%s: exit %d, printed %s", args, code, out)
		}
	}
}

func TestCompletionOffersNodesAndContexts(t *testing.T) {
	kubeconfig := readOnlyCluster(t, nil)
	for line, want := range map[string]string{
		"bowout __complete drain ":                                    "a b c",
		"bowout __complete drain node/b ":                             "a c",
		"bowout __complete restore node/":                             "node/a node/b node/c",
		"bowout __complete plan b":                                    "b",
		"bowout __complete status a ":                                 "",
		"bowout __complete check --node-name ":                        "a b c",
		"bowout __complete status --context ":                         "x",
		"bowout __complete status --context nowhere ":                 "",
		"/usr/bin/kubectl_complete-bowout drain --context x --force ": "a b c",
	} {
		out, code := typed(t, kubeconfig, strings.Split(line, " ")...)
		offers, _, noFiles := strings.Cut(out, ":4\n")
		if code != 0 || !noFiles || strings.Join(strings.Fields(offers), " ") != want {
			t.Errorf("%q: exit %d, printed %q; want %q", line, code, out, want)
		}
	}
}

func TestEveryCommandWithAKubeconfigTakesAContext(t *testing.T) {
	for _, command := range newRoot("bowout").Commands() {
		if flags := command.Flags(); flags.Lookup("kubeconfig") != nil && flags.Lookup("context") == nil {
			t.Errorf("%s has no --context", command.Name())
		}
	}
}
