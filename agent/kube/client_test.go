package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// clientOf is a client for the node worker-1 of a server that speaks JSON.
func clientOf(t *testing.T, serve http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		serve(w, r)
	}))
	t.Cleanup(server.Close)
	client := New(Options{Kubeconfig: kubeconfigFor(t, server.URL)})
	client.identity.Store(&Identity{Node: "worker-1", Kubelet: true})
	return client
}

func sendPods(w io.Writer, version string, pods ...string) {
	_, _ = io.WriteString(w, `{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"`+version+`"},"items":[`+strings.Join(pods, ",")+`]}`)
}

// kubeconfigFor writes a kubeconfig that names a server and has no credentials.
func kubeconfigFor(t *testing.T, server string) string {
	t.Helper()
	return tempFile(t, `{"apiVersion":"v1","kind":"Config","current-context":"c","contexts":[{"name":"c","context":{"cluster":"c"}}],
"clusters":[{"name":"c","cluster":{"server":"`+server+`"}}]}`)
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
