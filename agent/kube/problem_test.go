package kube

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

func TestEachWayOfLosingTheClusterHasItsCode(t *testing.T) {
	root := t.TempDir()
	answering := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return kubeconfigFor(t, server.URL)
	}
	for _, c := range []struct {
		kubeconfig, node string
		want             problem.Code
	}{
		{"", "n", problem.KubeconfigMissing},
		{filepath.Join(root, "absent"), "n", problem.KubeconfigMissing},
		{tempFile(t, "users: [{"), "n", problem.KubeconfigUnusable},
		{answering(http.StatusUnauthorized), "n", problem.APIUnauthorized},
		{answering(http.StatusForbidden), "n", problem.APIForbidden},
		{answering(http.StatusForbidden), "", problem.NodeNameUnknown},
		{answering(http.StatusForbidden), "Not a name", problem.NodeNameWrong},
		{answering(http.StatusTooManyRequests), "n", problem.APIOverloaded},
		{answering(http.StatusInternalServerError), "n", problem.APIFailing},
		{answering(http.StatusBadGateway), "n", problem.APIUnreachable},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		var got pass.ClusterLost
		New(Options{Root: root, Kubeconfig: c.kubeconfig, NodeName: c.node}).Follow(ctx, func(event pass.Event) {
			if lost, ok := event.(pass.ClusterLost); ok {
				got = lost
				cancel()
			}
		})
		cancel()
		if got.Problem.Code != c.want || got.Busy != (c.want == problem.APIOverloaded) {
			t.Errorf("got %+v, want %s", got, c.want)
		}
	}
}
