//go:build lab

// Package nodes tests bowout's promises on real nodes, and judges by what the containers themselves report.
package nodes

import (
	"os"
	"testing"

	"bowout/test/lab"
)

// shared is the one control plane that every test uses. Like a cluster with only the package installed, it has no seal policy.
var shared *lab.Lab //nolint:gochecknoglobals // TestMain has no other way to reach the tests.

func TestMain(m *testing.M) {
	env := lab.Enter(lab.Needs{RealNodes: true, Software: true, Helm: true, Prepare: lab.BuildRelease})
	code := 0
	failed := lab.Run("nodes", func(t lab.T) {
		shared = lab.StartReal(t, env)
		code = m.Run()
	})
	os.Exit(max(code, failed))
}

// scene gives a test its own namespace and so many nodes, switched off, and runs it beside the others.
// A test that needs a quiet machine calls shared.RealScene instead, and so runs alone.
func scene(t *testing.T, nodes int) *lab.RealScene {
	t.Helper()
	t.Parallel()
	return shared.RealScene(t, nodes)
}

// ranApart runs a test that needs the whole cluster beside the others, in a lab of its own. If it reports true, the test must return.
func ranApart(t *testing.T) bool {
	t.Helper()
	t.Parallel()
	return shared.RanApart(t)
}
