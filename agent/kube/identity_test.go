package kube

import (
	"io"
	"net/http"
	"testing"

	"bowout/agent/problem"
)

func TestANameThatDiffersFromTheKubeletsIsTakenOnlyWhereItCanBeRight(t *testing.T) {
	for name, c := range map[string]struct {
		write, namedNode int
		bootID           string
		want             problem.Code
	}{
		"MicroK8s":                 {http.StatusOK, http.StatusOK, "this", ""},
		"MicroK8s, after a boot":   {http.StatusOK, http.StatusNotFound, "last", ""},
		"MicroK8s, another's name": {http.StatusOK, http.StatusOK, "other", problem.NodeNameWrong},
		"kubeadm":                  {http.StatusForbidden, http.StatusOK, "this", problem.NodeNameWrong},
		"no such Node":             {http.StatusNotFound, http.StatusOK, "", problem.NodeNameWrong},
		"an outage":                {http.StatusInternalServerError, http.StatusOK, "this", problem.APIFailing},
	} {
		client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			switch r.Method {
			case http.MethodPost:
				_, _ = io.WriteString(w, `{"kind":"SelfSubjectReview","apiVersion":"authentication.k8s.io/v1","status":{"userInfo":{"username":"system:node:host"}}}`)
			case http.MethodPatch:
				if r.URL.Query().Get("dryRun") != "All" {
					t.Errorf("%s: the Node was written", name)
				}
				w.WriteHeader(c.write)
				_, _ = io.WriteString(w, `{"kind":"Node","apiVersion":"v1","status":{"nodeInfo":{"bootID":"`+c.bootID+`"}}}`)
			default:
				w.WriteHeader(c.namedNode)
			}
		})
		client.identity.Store(nil)
		client.options.NodeName, client.options.BootID = "worker-1", "this"
		if id, err := client.Identity(t.Context()); CodeOf(err) != c.want || err == nil && id.Node != "worker-1" {
			t.Errorf("%s: got %+v, %v, want the code %q", name, id, err, c.want)
		}
	}
}
