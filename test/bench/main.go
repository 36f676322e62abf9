// Bench measures bowout's speed and footprint in the lab, beside kubectl drain.
// It prints figures and asserts nothing, since they depend on the machine.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"

	"bowout/test/lab"
)

const systemd = 257

// bench is one benchmark's share of the lab.
type bench struct {
	*lab.Scene
	t      lab.T
	rounds int
}

func main() {
	only := flag.String("run", "", "run only the benchmarks whose names match this `regexp`")
	rounds := flag.Int("rounds", 3, "how many times to repeat each timing")
	flag.Parse()
	chosen, err := regexp.Compile(*only)
	if err != nil || *rounds < 1 {
		fmt.Fprintln(os.Stderr, "bench: -run takes a regular expression, and -rounds a number from 1")
		os.Exit(2)
	}
	env := lab.Enter(lab.Needs{Systemd: []int{systemd}})
	os.Exit(lab.Run("bench", func(t lab.T) {
		fmt.Printf("%d cores, shared by the control plane and the tools. The kubelet is simulated.\n", runtime.NumCPU())
		fmt.Println("Figures are medians, with the least and the greatest in brackets.")
		cluster, failed := lab.Start(t, env), 0
		for _, b := range []struct {
			name, title string
			run         func(bench)
		}{
			{"full", "110 pods that take 1.2 s to exit", bench.fullNode},
			{"budget", "8 pods under a budget of one at a time", bench.underBudget},
			{"latency", "A reboot with 10 pods in 5 tiers", bench.latency},
			{"footprint", "An agent with 110 pods", bench.footprint},
			{"closed", "110 pods behind 11 closed budgets", bench.closedBudgets},
			{"fleet", "50 hosts rebooted at once", bench.fleet},
			{"leaks", "1,000 rounds of drain and restore", bench.leaks},
			{"turns", "Reboots in turn, with every node waiting", bench.turns},
			{"scale", "Pods with large specs", bench.scale},
		} {
			if chosen.MatchString(b.name) {
				fmt.Printf("\n%s: %s\n", b.name, b.title)
				failed += lab.Run(b.name, func(t lab.T) { b.run(bench{cluster.Scene(t), t, *rounds}) })
			}
		}
		if failed > 0 {
			t.Fatalf("%d benchmarks did not finish", failed)
		}
	}))
}
