package shutdown

import (
	"errors"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/systemd/logindtest"
)

func (r *rig) requestPowerCut() *PowerCutRequest {
	r.t.Helper()
	request, err := RequestPowerCut(r.options.RunDir)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(request.Close)
	return request
}

func TestAPowerCutOutlivesACrashButNotItsShutdown(t *testing.T) {
	r := protected(t, time.Minute, nil)
	request := r.requestPowerCut()
	if got := r.shutDown(); !got.PowerCut {
		t.Fatalf("the first report of the shutdown is not of a power cut: %+v", got)
	}
	if err := request.Await(t.Context()); err != nil {
		t.Fatal(err)
	}
	request.Close()

	r.end()
	r = start(t, r.host, Options{Window: time.Minute})
	if got := r.await("the resumed shutdown", goingDown).Shutdown; !got.PowerCut {
		t.Errorf("the crash lost the power cut: %+v", got)
	}
	r.host.Signal(logindtest.Owner, false)
	r.await("the cancellation", locked)
	if got := r.shutDown(); got.PowerCut {
		t.Errorf("the next shutdown is a power cut too: %+v", got)
	}
}

func TestARequestCountsOnlyWhileItStandsAndAlsoForAShutdownUnderWay(t *testing.T) {
	r := protected(t, time.Minute, nil)
	r.requestPowerCut().Close()
	if got := r.shutDown(); got.PowerCut {
		t.Fatalf("a withdrawn request made a power cut: %+v", got)
	}
	first := r.requestPowerCut()
	r.requestPowerCut()
	first.Close()
	r.await("the power cut", func(h pass.Host) bool { return h.Shutdown.PowerCut })
}

func TestARequestIsNotAwaitedWithNoAgent(t *testing.T) {
	request, err := RequestPowerCut(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer request.Close()
	if err := request.Await(t.Context()); !errors.Is(err, ErrNoAgent) {
		t.Errorf("got %v", err)
	}
}
