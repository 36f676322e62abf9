package kubelet

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"bowout/agent/engine/pass"
)

func TestKubeProxyIsHealthyOnceItHasWrittenItsRules(t *testing.T) {
	const synced = `kubeproxy_sync_proxy_rules_last_timestamp_seconds{ip_family="IPv4"} `
	// serve returns the address of a page, or with the status 0 of a closed port.
	serve := func(status int, page string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, page)
		}))
		if t.Cleanup(server.Close); status == 0 {
			server.Close()
		}
		return server.URL
	}
	starting, healthy := pass.ProxyProbed{Answered: true}, pass.ProxyProbed{Answered: true, Healthy: true}
	for name, c := range map[string]struct {
		health, metrics string
		want            pass.ProxyProbed
	}{
		"not listening":      {serve(0, ""), serve(0, ""), pass.ProxyProbed{}},
		"unhealthy":          {serve(503, ""), serve(200, synced+"1.7e+09\n"), starting},
		"no rules yet":       {serve(200, ""), serve(200, "# HELP\nother 1\n"), starting},
		"none, as of old":    {serve(200, ""), serve(200, synced+"0\n"), starting},
		"the other family's": {serve(200, ""), serve(200, strings.Replace(synced, "v4", "v6", 1)+"1.7e+09\n"), starting},
		"rules written":      {serve(200, ""), serve(200, "other 0\n"+synced+"1.7e+09\nother 0\n"), healthy},
		"metrics elsewhere":  {serve(200, ""), serve(0, ""), healthy},
	} {
		if got := probeProxy(t.Context(), pass.ProbeProxy{}, c.health, c.metrics); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
