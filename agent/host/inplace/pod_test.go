package inplace

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

func TestSidecarsStopAfterTheMainContainersInReverse(t *testing.T) {
	n := newNode(t)
	app := appWithHook(`{"exec":{"command":["flush"]}}`)
	app.code = 3
	crashed := &fakeContainer{name: "crashed", code: 137, finished: time.Now().Add(-time.Minute)}
	n.addPod("web", &fakeContainer{name: "first"}, &fakeContainer{name: "second"}, app, crashed)
	n.addPod("other", &fakeContainer{name: "other"})
	got := n.takenOver().StopInPlace(t.Context(), pass.StopInPlace{UID: "web", Grace: time.Hour, Sidecars: []string{"first", "second"}})
	if diff := cmp.Diff(pass.StoppedInPlace{UID: "web", Hook: pass.HookRan, ExitCode: 3, HasExitCode: true}, got); diff != "" {
		t.Error(diff)
	}
	n.wantLog("exec flush", "stop app", "stop second", "stop first")
}

func TestAContainerIsStoppedWhateverBecomesOfItsHook(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		hook   string
		grace  time.Duration
		result pass.HookResult
		detail string
	}{
		"a sleep":          {`{"sleep":{"seconds":0}}`, time.Hour, pass.HookRan, ""},
		"a long sleep":     {`{"sleep":{"seconds":9223372036854775807}}`, time.Second, pass.HookTimedOut, "had not ended"},
		"a command hangs":  {`{"exec":{"command":["hang"]}}`, time.Second, pass.HookTimedOut, "had not ended"},
		"a command fails":  {`{"exec":{"command":["false"]}}`, time.Hour, pass.HookFailed, "container app: the command exited with 1"},
		"no grace":         {`{"exec":{"command":["true"]}}`, 0, pass.HookSkipped, "no grace"},
		"an unknown sort":  {`{"tcpSocket":{"port":1}}`, time.Hour, pass.HookFailed, "none of exec"},
		"an unknown port":  {`{"httpGet":{"port":"admin"}}`, time.Hour, pass.HookFailed, `no port named "admin"`},
		"a garbled record": {`hunter2`, time.Hour, pass.HookFailed, "not a hook in JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.addPod("web", appWithHook(c.hook))
			if strings.Contains(c.hook, "hang") {
				n.fault("ExecSync", hang)
			}
			got := n.takenOver().StopInPlace(t.Context(), pass.StopInPlace{UID: "web", Grace: c.grace})
			if got.Hook != c.result || !strings.Contains(got.HookDetail, c.detail) || strings.Contains(got.HookDetail, "hunter2") {
				t.Errorf("the hook %s: %s", got.Hook, got.HookDetail)
			}
			if got.Failure.Code != "" || got.Killed || !got.HasExitCode {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAnHTTPHookIsSentAsTheKubeletWould(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tls          bool
		scheme, path string
		result       pass.HookResult
		seen         string
	}{
		"plain":               {false, "HTTP", "quit?key=hunter2", pass.HookRan, "shop /quit?key=hunter2 secret"},
		"TLS":                 {true, "HTTPS", "/quit", pass.HookRan, "shop /quit secret"},
		"TLS to a plain port": {false, "HTTPS", "/quit", pass.HookRan, "shop /quit "},
		"an error":            {false, "HTTP", "/error?key=hunter2", pass.HookFailed, "shop /error?key=hunter2 secret"},
		"a hang-up":           {false, "HTTP", "/drop?key=hunter2", pass.HookFailed, "shop /drop?key=hunter2 secret"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				n.edit(func() { n.note("%s %s %s", r.Host, r.RequestURI, r.Header.Get("Authorization")) })
				switch r.URL.Path {
				case "/error":
					w.WriteHeader(http.StatusInternalServerError)
				case "/drop":
					panic(http.ErrAbortHandler)
				}
			}))
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			if c.tls {
				server.StartTLS()
			} else {
				server.Start()
			}
			defer server.Close()
			app := appWithHook(fmt.Sprintf(`{"httpGet":{"scheme":%q,"path":%q,"port":"admin",
				"httpHeaders":[{"name":"host","value":"shop"},{"name":"Authorization","value":"secret"}]}}`, c.scheme, c.path))
			app.annotations["io.kubernetes.container.ports"] = fmt.Sprintf(`[{"name":"admin","containerPort":%d}]`, server.Listener.Addr().(*net.TCPAddr).Port)
			n.addPod("web", app)
			got := n.takenOver().StopInPlace(t.Context(), pass.StopInPlace{UID: "web", Grace: time.Hour})
			if got.Hook != c.result || strings.Contains(got.HookDetail, "hunter2") {
				t.Errorf("the hook %s: %s", got.Hook, got.HookDetail)
			}
			n.wantLog(c.seen, "stop app")
		})
	}
}

func TestSystemdStandsInForARuntimeThatFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		method   string
		fault    func(context.Context) error
		noScopes bool
		want     pass.StoppedInPlace
		log      []string
	}{
		"its list hangs":   {method: "ListContainers", fault: hang, log: []string{"app terminated"}},
		"its status hangs": {method: "ContainerStatus", fault: hang, log: []string{"app terminated"}},
		"its stop fails":   {method: "StopContainer", fault: refuse, want: pass.StoppedInPlace{HasExitCode: true}, log: []string{"app terminated"}},
		"its stop hangs": {method: "StopContainer", fault: hang,
			want: pass.StoppedInPlace{Killed: true, ExitCode: 137, HasExitCode: true}, log: []string{"app killed"}},
		"there is no scope": {method: "StopContainer", fault: hang, noScopes: true,
			want: pass.StoppedInPlace{Failure: problem.Problem{Code: problem.ContainerNotStopped}}},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.noScopes = c.noScopes
			n.addPod("web", &fakeContainer{name: "app"})
			r := n.takenOver()
			n.fault(c.method, c.fault)
			got := r.StopInPlace(t.Context(), pass.StopInPlace{UID: "web", Grace: 2 * time.Second})
			got.UID, got.Failure = "", problem.Problem{Code: got.Failure.Code}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
			n.wantLog(c.log...)
		})
	}
}

func TestAContainerThatIgnoresSIGTERMIsKilledOnlyAfterItsGrace(t *testing.T) {
	n := newNode(t)
	n.addPod("web", &fakeContainer{name: "app", deaf: true})
	r, start := n.takenOver(), time.Now()
	got := r.StopInPlace(t.Context(), pass.StopInPlace{UID: "web", Grace: 3 * time.Second})
	if took := time.Since(start); !got.Killed || got.ExitCode != 137 || took < 2900*time.Millisecond {
		t.Errorf("got %+v after %s", got, took)
	}
}

func TestAKillThatTheRuntimeRecordsLateIsReported(t *testing.T) {
	n := newNode(t)
	app := &fakeContainer{name: "app", deaf: true}
	n.addPod("web", app)
	r := n.takenOver()
	n.fault("StopContainer", func(ctx context.Context) error {
		<-ctx.Done()
		// The scope has gone with the kill, and only the second look at the status shows it.
		n.edit(func() { n.noScopes = true })
		n.fault("ContainerStatus", func(context.Context) error {
			n.fault("ContainerStatus", func(context.Context) error {
				n.edit(func() { app.receive(syscall.SIGKILL) })
				return nil
			})
			return nil
		})
		return ctx.Err()
	})
	if got := r.StopInPlace(t.Context(), pass.StopInPlace{UID: "web", Grace: 2 * time.Second}); !got.Killed || got.ExitCode != 137 {
		t.Errorf("got %+v", got)
	}
}

func TestAnAbandonedStopSignalsNothingMore(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"ListContainers", "ExecSync", "StopContainer"} {
		t.Run(step, func(t *testing.T) {
			n := newNode(t)
			n.addPod("web", appWithHook(`{"exec":{"command":["flush"]}}`), &fakeContainer{name: "proxy"})
			r := n.takenOver()
			ctx, cancel := context.WithCancel(t.Context())
			n.fault(step, func(served context.Context) error { cancel(); return hang(served) })
			got := r.StopInPlace(ctx, pass.StopInPlace{UID: "web", Grace: time.Hour, Sidecars: []string{"proxy"}})
			if got.Failure.Code != problem.ContainerNotStopped {
				t.Errorf("got %+v", got)
			}
			if step == "StopContainer" {
				n.wantLog("exec flush")
			} else {
				n.wantLog()
			}
		})
	}
}

func TestAPodThatIsNotFoundOrWhoseKubeletRunsIsNotReportedStopped(t *testing.T) {
	n := newNode(t)
	n.addPod("web", &fakeContainer{name: "app"})
	if got := n.process().StopInPlace(t.Context(), pass.StopInPlace{UID: "web"}); got.Failure.Code != problem.KubeletNotStopped {
		t.Errorf("got %+v", got)
	}
	if got := n.takenOver().StopInPlace(t.Context(), pass.StopInPlace{UID: "other"}); got.Failure.Code != problem.ContainersNotFound || got.Failure.Fix != "" {
		t.Errorf("got %+v", got)
	}
	n.wantLog()
}

func TestOnlyAContainerThatTheStopMadeSucceedIsRemoved(t *testing.T) {
	n := newNode(t)
	done := &fakeContainer{name: "done", finished: time.Now().Add(time.Minute)}
	n.addPod("job", &fakeContainer{name: "work"}, &fakeContainer{name: "proxy", code: 143}, done)
	got := n.takenOver().StopInPlace(t.Context(), pass.StopInPlace{UID: "job", Grace: time.Hour, Sidecars: []string{"proxy"}, Rerun: true})
	if got.Failure.Code != "" {
		t.Error(got.Failure)
	}
	n.wantLog("stop work", "remove work", "stop proxy")
}

func TestAHookThatTheKubeletBeganIsNotBegunAgain(t *testing.T) {
	t.Parallel()
	for name, hook := range map[string]string{"a command": `{"exec":{"command":["flush"]}}`, "a sleep": `{"sleep":{"seconds":3601}}`} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.addPod("web", appWithHook(hook))
			began := time.Now().Add(-time.Hour)
			got := n.takenOver().StopInPlace(t.Context(), pass.StopInPlace{UID: "web", Grace: time.Minute, Began: began})
			if got.Hook != "" {
				t.Errorf("the hook %s", got.Hook)
			}
			if slept := time.Since(began); name == "a sleep" && slept < 3601*time.Second {
				t.Errorf("the sleep ended after %s", slept)
			}
			n.wantLog("stop app")
		})
	}
}

func TestAnExitThatTheRuntimeRecordsLateIsSeen(t *testing.T) {
	n := newNode(t)
	n.noScopes = true
	n.addPod("web", &fakeContainer{name: "app", code: 3, lag: 300 * time.Millisecond})
	got := n.takenOver().StopInPlace(t.Context(), pass.StopInPlace{UID: "web", Grace: time.Hour})
	if diff := cmp.Diff(pass.StoppedInPlace{UID: "web", ExitCode: 3, HasExitCode: true}, got); diff != "" {
		t.Error(diff)
	}
}
