package cri

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Sockets are where distributions put the runtime's socket. Those of a single distribution
// come first, since Docker's containerd may run beside them. A socket that is set replaces them all.
func Sockets(set string) []string {
	if set != "" {
		return []string{set}
	}
	return []string{
		"/run/k3s/containerd/containerd.sock",
		"/run/k0s/containerd.sock",
		"/var/snap/microk8s/common/run/containerd.sock",
		"/run/crio/crio.sock",
		"/run/cri-dockerd.sock",
		"/run/containerd/containerd.sock",
	}
}

// ScopePatterns match the containers' systemd scopes, which there are with the systemd cgroup driver. The * stands for an ID.
func ScopePatterns() []string {
	return []string{"cri-containerd-*.scope", "crio-*.scope", "docker-*.scope"}
}

// Find returns a client for the runtime that has a ready sandbox, or failing that for one that
// answers. It asks all at once, so that one that hangs does not hide another.
func Find(ctx context.Context, sockets []string) (*Client, error) {
	type answer struct {
		client *Client
		inUse  bool
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer)
	for _, socket := range sockets {
		go func() {
			client, inUse, err := try(ctx, strings.TrimPrefix(socket, "unix://"))
			answers <- answer{client, inUse, err}
		}()
	}
	var best answer
	var failures []string
	for range sockets {
		switch next := <-answers; {
		case errors.Is(next.err, fs.ErrNotExist):
		case next.err != nil:
			failures = append(failures, next.err.Error())
		case best.client == nil:
			best = next
		case next.inUse && !best.inUse:
			best.client.Close()
			best = next
		default:
			next.client.Close()
		}
		if best.inUse {
			cancel()
		}
	}
	switch {
	case best.client != nil:
		return best.client, nil
	case len(failures) == 0:
		return nil, fmt.Errorf("there is no socket at %s", strings.Join(sockets, ", "))
	}
	slices.Sort(failures)
	return nil, errors.New(strings.Join(failures, "; "))
}

func try(ctx context.Context, socket string) (client *Client, inUse bool, err error) {
	info, err := os.Stat(socket)
	if err != nil {
		return nil, false, err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return nil, false, fmt.Errorf("%s is not a socket", socket)
	}
	if client, err = NewClient(socket); err != nil {
		return nil, false, err
	}
	sandboxes, err := client.Sandboxes(ctx)
	if err != nil {
		client.Close()
		return nil, false, fmt.Errorf("%s: %w", socket, err)
	}
	return client, slices.ContainsFunc(sandboxes, func(s Sandbox) bool { return s.Ready }), nil
}
