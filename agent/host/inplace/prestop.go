package inplace

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/cri"
	"bowout/agent/task"
)

type hookOutcome struct {
	result pass.HookResult
	detail string
}

// runPreStop runs a container's hook until ctx ends, which it does with the grace.
func (s podStop) runPreStop(ctx context.Context, t target) hookOutcome {
	switch {
	case !t.HasPreStop:
		return hookOutcome{}
	case !s.began.IsZero():
		// Of a hook that the kubelet began, only a sleep can be gone on with.
		if hook, err := t.listed.PreStop(); err == nil {
			task.Sleep(ctx, time.Until(s.began.Add(hook.Sleep)))
		}
		return hookOutcome{}
	case s.client == nil:
		return hookOutcome{pass.HookSkipped, "it was stopped by signals, with no runtime to ask"}
	case !time.Now().Before(s.graceEnds):
		return hookOutcome{pass.HookSkipped, "no grace was left"}
	}
	switch err := s.callPreStop(ctx, t); {
	case err == nil:
		return hookOutcome{result: pass.HookRan}
	case !time.Now().Before(s.graceEnds):
		return hookOutcome{pass.HookTimedOut, "the hook had not ended when the grace did"}
	default:
		return hookOutcome{pass.HookFailed, err.Error()}
	}
}

func (s podStop) callPreStop(ctx context.Context, t target) error {
	hook, err := t.listed.PreStop()
	switch {
	case err != nil:
		return err
	case hook.Command != nil:
		code, err := s.client.Exec(ctx, t.ID, hook.Command, time.Until(s.graceEnds))
		if err == nil && code != 0 {
			return fmt.Errorf("the command exited with %d", code)
		}
		return err
	case hook.Get != nil:
		if hook.Get.Host == "" {
			if hook.Get.Host, err = s.podAddress(ctx, t); err != nil {
				return err
			}
		}
		return get(ctx, *hook.Get)
	}
	task.Sleep(ctx, hook.Sleep)
	return ctx.Err()
}

func (s podStop) podAddress(ctx context.Context, t target) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	switch network, err := s.client.Network(ctx, t.listed.SandboxID); {
	case err != nil:
		return "", fmt.Errorf("find the pod's address: %w", err)
	case network.IP != "":
		return network.IP, nil
	case network.Host:
		return "127.0.0.1", nil
	}
	return "", errors.New("the pod has no address")
}

// get sends a hook's request as the kubelet does: with no proxy, with no check of the
// certificate, and again in plain HTTP if the server turns out to speak that.
func get(ctx context.Context, hook cri.HTTPGet) error {
	path := "/" + strings.TrimPrefix(hook.Path, "/")
	address, err := url.ParseRequestURI(path)
	if err != nil {
		address = &url.URL{Path: path}
	}
	address.Scheme, address.Host = hook.Scheme, net.JoinHostPort(hook.Host, strconv.Itoa(hook.Port))
	request := (&http.Request{Method: http.MethodGet, URL: address, Host: hook.Header.Get("Host"), Header: hook.Header}).WithContext(ctx)
	request.Header.Set("User-Agent", cmp.Or(hook.Header.Get("User-Agent"), "kube-lifecycle/bowout"))
	client := http.Client{
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // No authority vouches for a pod's address.
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.URL.Hostname() != address.Hostname() || len(via) >= 10 {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	response, err := client.Do(request)
	if errors.Is(err, http.ErrSchemeMismatch) && hook.Scheme == "https" {
		hook.Scheme = "http"
		hook.Header.Del("Authorization")
		return get(ctx, hook)
	}
	if err != nil {
		// The outer error quotes the URL, whose query may hold a credential.
		return fmt.Errorf("GET from %s: %w", address.Host, cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s answered %d", address.Host, response.StatusCode)
	}
	// A server may send its headers first, and do the work before it ends the body.
	if _, err := io.Copy(io.Discard, io.LimitReader(response.Body, 10<<10)); err != nil {
		return fmt.Errorf("read the answer of %s: %w", address.Host, err)
	}
	return nil
}
