//go:build lab

package cloud

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// AWS's own mock is a second reading of the protocol, by those who define it.
func TestAWSsOwnMockIsUnderstood(t *testing.T) {
	build := exec.CommandContext(t.Context(), "go", "-C", "../../packaging/tools", "tool", "-n", "ec2-metadata-mock")
	build.Stderr = os.Stderr
	path, err := build.Output()
	if err != nil {
		t.Fatalf("build the mock: %v", err)
	}
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	_ = free.Close()
	host, port, _ := net.SplitHostPort(address)
	mock := exec.CommandContext(t.Context(), strings.TrimSpace(string(path)), "--hostname", host, "--port", port, "--imdsv2")
	mock.Env = []string{"HOME=" + t.TempDir()}
	if err := mock.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = mock.Wait() })

	r := rigAt(t, "aws", "http://"+address)
	wants := map[string]struct {
		detail string
		timed  bool
	}{
		"aws-spot":        {"spot interruption (terminate)", true},
		"aws-maintenance": {"scheduled system-reboot", true},
		"aws-autoscaling": {"Auto Scaling target state Terminated", false},
		"aws-rebalance":   {"rebalance recommendation", false},
	}
	// One feed at a time: the mock guards its tokens with no lock.
	for _, f := range r.source.feeds {
		got := f.read(t.Context(), "")
		for end := time.Now().Add(time.Minute); errors.Is(got.err, syscall.ECONNREFUSED) && time.Now().Before(end); {
			time.Sleep(10 * time.Millisecond)
			got = f.read(t.Context(), "")
		}
		want := wants[f.name]
		if got.err != nil || len(got.notices) != 1 || got.notices[0].Detail != want.detail ||
			want.timed != (time.Until(got.notices[0].At).Abs() < time.Hour) {
			t.Errorf("%s gave %+v, want %+v", f.name, got, want)
		}
	}
}
