package kubelet

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"bowout/agent/engine/pass"
)

// ProbeProxy asks this host's kube-proxy, at its usual ports, whether it forwards requests.
func ProbeProxy(ctx context.Context, probe pass.ProbeProxy) pass.ProxyProbed {
	return probeProxy(ctx, probe, "http://127.0.0.1:10256/healthz", "http://127.0.0.1:10249/metrics")
}

// probeProxy also reads the metrics, where they are served, since the health check passes before the first rules are written.
func probeProxy(ctx context.Context, probe pass.ProbeProxy, health, metrics string) pass.ProxyProbed {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status := get(ctx, health, func(io.Reader) {})
	if status != http.StatusOK {
		return pass.ProxyProbed{Answered: status != 0}
	}
	synced, otherFamily := false, `"IPv6"` // its rules are few, and written first
	if probe.IPv6 {
		otherFamily = `"IPv4"`
	}
	status = get(ctx, metrics, func(page io.Reader) {
		for lines := bufio.NewScanner(page); !synced && lines.Scan(); {
			rest, found := strings.CutPrefix(lines.Text(), "kubeproxy_sync_proxy_rules_last_timestamp_seconds")
			synced = found && !strings.Contains(rest, otherFamily) && !strings.HasSuffix(rest, " 0")
		}
	})
	return pass.ProxyProbed{Answered: true, Healthy: ctx.Err() == nil && (synced || status != http.StatusOK)}
}

// get returns the status, or 0 if there is no answer.
func get(ctx context.Context, url string, read func(body io.Reader)) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return 0
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	read(response.Body)
	return response.StatusCode
}
