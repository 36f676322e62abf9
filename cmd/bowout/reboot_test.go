package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
)

// mockFleet lists a control-plane node and two workers, and records the writes. It refuses those to one Node.
func mockFleet(t *testing.T, refused string) (settings string, written func() []string) {
	t.Helper()
	var mu sync.Mutex
	var names []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch name := path.Base(r.URL.Path); {
		case r.Method == http.MethodGet:
			fmt.Fprint(w, `{"apiVersion":"v1","kind":"NodeList","items":[{"metadata":{"name":"a","labels":{"node-role.kubernetes.io/control-plane":""}}},
				{"metadata":{"name":"b"}},{"metadata":{"name":"c"}}]}`)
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
		"":                         {exitUsage, "say which nodes"},
		"--now":                    {exitUsage, "say which nodes"},
		"--all=false":              {exitUsage, "say which nodes"},
		"--cancel":                 {exitUsage, "say which nodes"},
		"--release":                {exitUsage, "say which nodes"},
		"--pause --node-name=b":    {exitUsage, "as an argument"},
		"b --all":                  {exitUsage, "only one of them"},
		"--all -l x=y":             {exitUsage, "only one of them"},
		"--selector=":              {exitUsage, "the selector is empty"},
		"-l a=(":                   {exitUsage, "not a label selector"},
		"node/":                    {exitUsage, "name is empty"},
		"--all --pause=false":      {exitUsage, "would ask for a reboot"},
		"--all --pause --resume":   {exitUsage, "not both"},
		"--all --cancel --now":     {exitUsage, "does not go with --cancel"},
		"b --force":                {exitUsage, "only with --release"},
		"--all --release --force":  {exitUsage, "by name"},
		"b --no-wait --timeout=1m": {exitUsage, "does not wait"},
		"b x y":                    {exitFailed, "no Node named x, y; nothing was changed"},
		"pause b":                  {exitFailed, "did you mean --pause?"},
		"-l pool=none":             {exitFailed, "no Node matches pool=none"},
		"--watch":                  {0, "No reboot is due"},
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
	if code != exitFailed || !slices.Equal(written(), []string{"b"}) || !strings.Contains(errs, "Node c") || !strings.HasSuffix(errs, "--cancel for them: b\n") {
		t.Errorf("exit %d, wrote to %v, printed %q", code, written(), errs)
	}
}
