// Package test holds the rules that span the whole module.
package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// list maps each package of the product to what a field of `go list` says of it.
func list(t *testing.T, field string) map[string][]string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`,
		"bowout/cmd/...", "bowout/agent/...", "bowout/internal/...", "bowout/systemd/...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		words := strings.Fields(line)
		packages[words[0]] = words[1:]
	}
	return packages
}

func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func under(folder string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, "bowout/"+folder+"/"+name)
	}
	return paths
}

func TestImportsPointOneWay(t *testing.T) {
	// parts each own some of the engine's state. Only the machine puts them together.
	parts := under("internal", "cause", "cluster", "drain", "health", "hookplan", "marks", "recovery")
	pure := slices.Concat(parts,
		under("internal", "extra", "fleetplan", "gate", "node", "pass", "problem", "tier", "turn", "when", "window", "words"),
		under("agent", "plan", "machine", "dryrun", "trigger", "trigger/condition"))
	for from, imports := range list(t, "Imports") {
		for _, to := range imports {
			outside := strings.Contains(strings.Split(to, "/")[0], ".")
			ours := within(to, "bowout") && !slices.Contains(pure, to)
			for _, rule := range []struct {
				broken bool
				why    string
			}{
				{slices.Contains(pure, from) && (ours || outside || within(to, "os", "net", "sync", "syscall")),
					"a pure package is handed its facts, so that tests and dry runs can hand it any"},
				{within(from, "bowout/internal") && (to == "bowout/agent" || to == "bowout/agent/machine"), "a part is handed values, never the machine"},
				// A restore has no loop, and drives the agent's writer itself.
				{within(to, parts...) && from != "bowout/agent/machine" && (from != "bowout/agent" || to != "bowout/internal/marks"),
					"only the machine knows the parts, which speak to each other in the values of internal/pass"},
				{from == "bowout/agent" && (ours && to != "bowout/internal/task" || outside), "the loop knows its adapters only as interfaces, so that the simulation can stand in for them"},
				{from == "bowout/internal/observe" && (ours && to != "bowout/agent/report/history" || outside || within(to, "os", "net", "syscall")),
					"a dry run can reach only what it is handed, and is handed nothing that writes"},
				{within(to, "k8s.io/client-go", "k8s.io/api") && from != "bowout/agent/kube", "one package speaks to the API server, so that no call lacks a time-out"},
				{within(to, "google.golang.org/grpc", "k8s.io/cri-api") && from != "bowout/internal/cri", "one package speaks to the container runtime, and cannot stop a sandbox"},
				{within(to, "github.com/godbus") && !within(from, "bowout/systemd"), "one package speaks to the bus"},
				{from == "bowout/systemd" && within(to, "bowout", "k8s.io"), "the host side knows nothing of Kubernetes"},
				{within(to, "github.com/spf13/cobra") && !within(from, "bowout/cmd"), "commands are wiring"},
				{within(to, "bowout/cmd", "bowout/test"), "nothing in the product depends on its wiring or its tests"},
			} {
				if rule.broken {
					t.Errorf("%s imports %s: %s", from, to, rule.why)
				}
			}
		}
	}
}

func TestTheBinaryLeavesOutWhatWouldCostEveryNodeMemory(t *testing.T) {
	linked := list(t, "Deps")["bowout/cmd/bowout"]
	if len(linked) == 0 {
		t.Fatal("go list found no dependencies")
	}
	for _, path := range linked {
		if within(path, "k8s.io/client-go/kubernetes", "k8s.io/client-go/informers", "k8s.io/kubectl", "sigs.k8s.io/controller-runtime",
			"github.com/aws", "cloud.google.com", "github.com/Azure", "github.com/spf13/viper", "github.com/prometheus") {
			t.Errorf("the binary links %s", path)
		}
	}
}
