// Package lab runs bowout against a real Kubernetes control plane and real systemd hosts.
// Everything lives in private network, mount and PID namespaces, and ends with the program that made them.
//
// [Enter] makes the namespaces and [StartCluster] a control plane. [Start] adds the simulated
// kubelet, and [Lab.Scene] gives each test its own nodes and namespace on that one cluster.
// [StartReal] and [Lab.RealScene] do the same with real kubelets and containers.
// The lab treats bowout as a black box and imports none of its packages.
package lab

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

// Patience bounds every wait for something that should happen. It is long because
// it only costs time when a test is about to fail.
const Patience = 45 * time.Second

// T is the part of [testing.T] that the lab uses. [Run] supplies one outside tests.
type T interface {
	Helper()
	Name() string
	Context() context.Context
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Lab is a cluster that tests share, each in a scene of its own.
type Lab struct {
	*Cluster

	kubelet *kubelet
	serial  atomic.Int32
	// realNodes counts the real nodes made so far, which gives each its name and addresses.
	realNodes atomic.Int32
}

// Start starts a control plane and the simulated kubelet, and stops them when t ends.
func Start(t T, env *Env) *Lab {
	t.Helper()
	cluster := StartCluster(t, env, ClusterOptions{})
	return &Lab{Cluster: cluster, kubelet: startKubelet(t.Context(), cluster.Client)}
}

// Wait waits for done to hold, and fails t if it does not within [Patience].
func Wait(t T, what string, done func() bool) {
	t.Helper()
	WaitUpTo(t, Patience, what, done)
}

// WaitUpTo is [Wait] with another limit.
func WaitUpTo(t T, limit time.Duration, what string, done func() bool) {
	t.Helper()
	// The pause grows so that short waits are prompt and long ones are cheap.
	pause := 5 * time.Millisecond
	for end := time.Now().Add(limit); !done(); pause = min(pause*5/4, 100*time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("after %s, still waiting for %s", limit, what)
		}
		time.Sleep(pause)
	}
}

// Consistently fails t if holds is ever false during the given time.
func Consistently(t T, during time.Duration, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); time.Since(start) < during; time.Sleep(25 * time.Millisecond) {
		if !holds() {
			t.Fatalf("after %s, it is no longer true that %s", time.Since(start).Round(time.Millisecond), what)
		}
	}
}

// Must fails t if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Run calls body with a [T] that reports on standard error, runs its cleanups, and
// returns an exit code. Like a test, body may fail only from its own goroutine.
func Run(name string, body func(t T)) (code int) {
	ctx, cancel := context.WithCancel(context.Background())
	p := &program{name: name, ctx: ctx}
	p.attempt(func() { body(p) })
	cancel()
	for _, cleanup := range slices.Backward(p.cleanups) {
		p.attempt(cleanup)
	}
	if p.failed {
		return 1
	}
	return 0
}

type program struct {
	name     string
	ctx      context.Context //nolint:containedctx // As in testing.T.
	cleanups []func()
	failed   bool
}

type abort struct{}

func (p *program) attempt(step func()) {
	defer func() {
		if r := recover(); r != nil && r != (abort{}) {
			panic(r)
		}
	}()
	step()
}

func (p *program) Helper()                  {}
func (p *program) Name() string             { return p.name }
func (p *program) Context() context.Context { return p.ctx }
func (p *program) Failed() bool             { return p.failed }
func (p *program) Cleanup(f func())         { p.cleanups = append(p.cleanups, f) }

func (p *program) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", p.name, fmt.Sprintf(format, args...))
}

func (p *program) Fatalf(format string, args ...any) {
	p.Logf(format, args...)
	p.failed = true
	panic(abort{})
}
