// Bench measures bowout in the lab, beside the kubelet's shutdown handler and kubectl drain.
// It prints figures and asserts nothing, since they depend on the machine.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"

	"bowout/test/lab"
)

const systemd = 257

// bench is one benchmark's share of the lab.
type bench struct {
	*lab.Scene
	t      lab.T
	rounds int
}

// realBench is a benchmark on real nodes. Each of its runs makes a scene of its own.
type realBench struct {
	*lab.Lab
	t             lab.T
	rounds        int
	picture       string
	softwareFlags softwareFlags
}

type benchmark[B bench | realBench] struct {
	name, title string
	run         func(B)
}

func simulatedBenchmarks() []benchmark[bench] {
	return []benchmark[bench]{
		{"full", "110 pods that take 1.2 s to exit", bench.fullNode},
		{"budget", "8 pods under a budget of one at a time", bench.underBudget},
		{"latency", "A reboot with 10 pods in 5 tiers", bench.latency},
		{"footprint", "An agent with 110 pods", bench.footprint},
		{"closed", "110 pods behind 11 closed budgets", bench.closedBudgets},
		{"fleet", "50 hosts rebooted at once", bench.fleet},
		{"leaks", "1,000 rounds of drain and restore", bench.leaks},
		{"turns", "Reboots in turn, with every node waiting", bench.turns},
		{"scale", "Pods with large specs", bench.scale},
	}
}

func realBenchmarks() []benchmark[realBench] {
	return []benchmark[realBench]{
		{"software", "Real databases and proxies on three nodes, under each shutdown handler", realBench.software},
		{"handlers", "One workload through a reboot, under each shutdown handler", realBench.handlers},
		{"held", "How long 50 pods that take 1 s to exit hold a reboot", realBench.held},
		{"boot", "From the boot to the uncordon", realBench.afterBoot},
	}
}

func main() {
	only := flag.String("run", "", "run only the benchmarks whose names match this `regexp`")
	rounds := flag.Int("rounds", 3, "how many times to repeat each timing; software runs once unless this is given")
	picture := flag.String("picture", "", "draw the requests of the benchmark handlers in this SVG `file`")
	software := softwareFlags{rounds: 1}
	flag.StringVar(&software.scenarios, "scenario", "", "in software, only the scenarios that match this `regexp`: one, rolling, power")
	flag.StringVar(&software.handlers, "handler", "", "in software, only the handlers that match this `regexp`: none, kubelet, kubectl, bowout")
	flag.BoolVar(&software.verbose, "v", false, "in software, also say when requests failed, and what bowout logged")
	flag.Parse()
	flag.Visit(func(given *flag.Flag) {
		if given.Name == "rounds" {
			software.rounds = *rounds
		}
	})
	chosen, err := regexp.Compile(*only)
	if err != nil || *rounds < 1 {
		refuse("-run takes a regular expression, and -rounds a number from 1")
	}
	simulated, onRealNodes := choose(simulatedBenchmarks(), chosen), choose(realBenchmarks(), chosen)
	timesCommands := chosen.MatchString("commands")
	if len(simulated)+len(onRealNodes) == 0 && !timesCommands {
		refuse("no benchmark's name matches " + *only)
	}
	if *picture != "" && !chosen.MatchString("handlers") {
		refuse("-picture needs the benchmark handlers, which -run leaves out")
	}
	env := lab.Enter(lab.Needs{Systemd: []int{systemd}, RealNodes: len(onRealNodes) > 0, Software: chosen.MatchString("software")})
	fmt.Printf("%d cores, shared by the control plane, the nodes and the tools.\n", runtime.NumCPU())
	fmt.Println("Figures are medians, with the least and the greatest in brackets.")
	// The lab has room for one control plane at a time.
	code := 0
	if len(onRealNodes) > 0 {
		code |= lab.Run("bench", func(t lab.T) {
			cluster := lab.StartReal(t, env)
			cluster.ApplySealPolicy(t)
			runAll(t, "real", onRealNodes, func(t lab.T) realBench { return realBench{cluster, t, *rounds, *picture, software} })
		})
	}
	if len(simulated) > 0 {
		code |= lab.Run("bench", func(t lab.T) {
			cluster := lab.Start(t, env)
			runAll(t, "simulated", simulated, func(t lab.T) bench { return bench{cluster.Scene(t), t, *rounds} })
		})
	}
	if timesCommands {
		fmt.Println("\ncommands: Each command beside a bare client (fake API server)")
		code |= lab.Run("commands", func(t lab.T) { fakeBench{t, env, *rounds}.commands() })
	}
	os.Exit(code)
}

func refuse(why string) {
	fmt.Fprintln(os.Stderr, "bench:", why)
	os.Exit(2)
}

func choose[B bench | realBench](all []benchmark[B], names *regexp.Regexp) []benchmark[B] {
	return slices.DeleteFunc(all, func(b benchmark[B]) bool { return !names.MatchString(b.name) })
}

func runAll[B bench | realBench](t lab.T, kubelet string, all []benchmark[B], setUp func(lab.T) B) {
	failed := 0
	for _, b := range all {
		fmt.Printf("\n%s: %s (%s kubelet)\n", b.name, b.title, kubelet)
		failed += lab.Run(b.name, func(t lab.T) { b.run(setUp(t)) })
	}
	if failed > 0 {
		t.Fatalf("%d benchmarks did not finish", failed)
	}
}
