package conn

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

func newClient(options Options) *Client {
	return New(options, serializer.NewCodecFactory(runtime.NewScheme()).WithoutConversion())
}

func evict(t *testing.T, client *Client) pass.Answer {
	t.Helper()
	return AnswerOf(client.Do(t.Context(), Request{Verb: http.MethodPost, Path: "/api/v1/namespaces/default/pods/web/eviction"}, nil))
}

// countingServer answers with one status code, and counts the evictions.
func countingServer(t *testing.T, code int) (*httptest.Server, *atomic.Int32) {
	t.Helper()
	var evictions atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			evictions.Add(1)
		}
		w.WriteHeader(code)
	}))
	t.Cleanup(server.Close)
	return server, &evictions
}

func TestTheOldConnectionServesUntilTheNewOneAnswers(t *testing.T) {
	closed, _ := countingServer(t, http.StatusOK)
	closed.Close()
	unauthorized, _ := countingServer(t, http.StatusUnauthorized)
	working, _ := countingServer(t, http.StatusOK)
	// It accepts nothing, so a TLS handshake hangs.
	silent := httptest.NewUnstartedServer(nil)
	defer silent.Close()
	for next, wantOnOld := range map[string]int32{closed.URL: 2, unauthorized.URL: 2, "https://" + silent.Listener.Addr().String(): 2, working.URL: 1} {
		old, evictions := countingServer(t, http.StatusOK)
		dir := t.TempDir()
		client := newClient(Options{Kubeconfig: write(t, dir, "config", kubeconfig(old.URL, "{}"))})
		evict(t, client)
		write(t, dir, "config", kubeconfig(next, "{}"))
		client.Reconnect(true)
		if got := evict(t, client); got.Kind != pass.Accepted || evictions.Load() != wantOnOld {
			t.Errorf("moving to %s: got %+v, and %d evictions on the old connection, want %d", next, got, evictions.Load(), wantOnOld)
		}
	}
}

func TestANameThatNoLongerResolvesIsDialledWhereItLastLed(t *testing.T) {
	server, _ := countingServer(t, http.StatusOK)
	const name = "api.test:443"
	address := server.Listener.Addr().String()
	var book addressBook
	for i, resolve := range []func() error{
		func() error { return nil },
		func() error { return errors.New("no such host") },
		func() error { <-t.Context().Done(); return errors.New("no answer") },
	} {
		conn, err := book.dial(t.Context(), func(ctx context.Context, network, target string) (net.Conn, error) {
			if target == name {
				if err := resolve(); err != nil {
					return nil, err
				}
			} else if target != address {
				return nil, errors.New("dialled " + target)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}, "tcp", name)
		if err != nil {
			t.Fatalf("dial %d: %v", i, err)
		}
		_ = conn.Close()
	}
}

func TestTheFirstKubeconfigThatWorksIsUsed(t *testing.T) {
	root := t.TempDir()
	closed, _ := countingServer(t, http.StatusOK)
	closed.Close()
	unauthorized, _ := countingServer(t, http.StatusUnauthorized)
	working, evictions := countingServer(t, http.StatusOK)
	write(t, root, "etc/kubernetes/kubelet.conf", kubeconfig(closed.URL, "{}"))
	write(t, root, "var/lib/k0s/kubelet.conf", kubeconfig(unauthorized.URL, "{}"))
	write(t, root, "var/lib/kubelet/kubeconfig", kubeconfig(working.URL, "{}"))
	if got := evict(t, newClient(Options{Root: root})); got.Kind != pass.Accepted || evictions.Load() != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestAHungPluginIsKilledWithItsChildrenAndRunAgain(t *testing.T) {
	var rejected atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cr3t" || rejected.Swap(false) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	script, _ := json.Marshal(`cd ` + dir + `; echo >> runs; [ -e child ] || { sleep 1000 & echo $! > child; wait; }; echo '{"status":{"token":"s3cr3t"}}'`)
	config := kubeconfig(server.URL+`","insecure-skip-tls-verify":true,"tls-server-name":"test`,
		`{"exec":{"apiVersion":"client.authentication.k8s.io/v1beta1","command":"sh","args":["-c",`+string(script)+`]}}`)
	client := newClient(Options{Kubeconfig: write(t, dir, "config", config)})
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}

	if got := evict(t, client); got.Kind != pass.Unauthorized || got.Code != problem.PluginFailed || !strings.Contains(got.Detail, "did not finish") {
		t.Fatalf("with the plugin hung, got %+v", got)
	}
	for stat := "/proc/" + strings.TrimSpace(read("child")) + "/stat"; ; time.Sleep(10 * time.Millisecond) {
		if text, err := os.ReadFile(stat); err != nil || strings.Contains(string(text), ") Z ") {
			break
		}
	}
	evict(t, client)
	client.Reconnect(true)
	if got := evict(t, client); got.Kind != pass.Accepted || len(read("runs")) != 2 {
		t.Errorf("got %+v after %d runs, want the second run's token kept", got, len(read("runs")))
	}
	rejected.Store(true)
	evict(t, client)
	if got := evict(t, client); got.Kind != pass.Accepted || len(read("runs")) != 3 {
		t.Errorf("got %+v after %d runs, want a new run after the 401", got, len(read("runs")))
	}
}

func TestAPluginsBadOutputIsNeverQuoted(t *testing.T) {
	for _, output := range []string{"", "s3cr3t", `{"status":{"token":["s3cr3t"]}}`, `{"status":{"clientKeyData":"s3cr3t"}}`, `{"apiVersion":"v0","status":{"token":"s3cr3t"}}`} {
		if _, err := (plugin{}).decode([]byte(output)); err == nil || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q: got %v", output, err)
		}
	}
}
