//go:build lab

// Package e2e tests the bowout binary from outside, in the lab.
package e2e

import (
	"context"
	"os"
	"testing"

	"bowout/test/lab"
	"bowout/test/lab/provision"
)

// shared is the one lab that every test uses.
var shared *lab.Lab //nolint:gochecknoglobals // TestMain has no other way to reach the tests.

func TestMain(m *testing.M) {
	env := lab.Enter(lab.Needs{Systemd: []int{247, 252, 257}, Helm: true, Prepare: prepare})
	code := 0
	failed := lab.Run("e2e", func(t lab.T) {
		shared = lab.Start(t, env)
		code = m.Run()
	})
	os.Exit(max(code, failed))
}

// prepare makes whatever needs the network or the Go toolchain, before the lab is cut off.
func prepare(ctx context.Context, cache provision.Cache, env *lab.Env) error {
	buildPrevious(ctx, cache, env)
	return buildDeb(ctx, env)
}

// scene gives a test its own nodes and namespace, and runs it beside the others.
// A test that disturbs the whole cluster calls shared.Scene instead, and so runs alone.
func scene(t *testing.T) *lab.Scene {
	t.Helper()
	t.Parallel()
	return shared.Scene(t)
}
