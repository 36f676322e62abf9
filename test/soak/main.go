// Soak reboots real nodes under traffic, round after round, with a fault in each that a seed draws.
// After each round it holds bowout to its promises, by what the containers themselves reported.
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"bowout/test/lab"
)

func main() {
	rounds := flag.Int("rounds", 0, "stop after so many rounds; 20 if there is no -time")
	limit := flag.Duration("time", 0, "start no round after this long")
	seed := flag.Uint64("seed", 0, "the first round's seed, from which the others count up; random if 0")
	pairs := flag.Int("pairs", 1, "how many pairs of nodes take rounds side by side")
	verbose := flag.Bool("v", false, "print the evidence of rounds that pass too")
	flag.Parse()
	if *rounds < 0 || *limit < 0 || *pairs < 1 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "soak: -rounds and -time may not be negative, -pairs is at least 1, and there are no arguments")
		os.Exit(2)
	}
	if *rounds == 0 && *limit == 0 {
		*rounds = 20
	}
	if *seed == 0 {
		*seed = 1 + rand.Uint64N(1e9)
	}
	env := lab.Enter(lab.Needs{RealNodes: true})
	os.Exit(lab.Run("soak", func(t lab.T) {
		run := &run{lab: lab.StartReal(t, env), verbose: *verbose, ledger: newLedger(*seed, *rounds, *limit)}
		run.lab.Apply(t, lab.Spawn(t, nil, env.Binary, "manifest", "--read-deployments").Succeed())
		var all sync.WaitGroup
		for i := range *pairs {
			all.Go(func() { run.work(fmt.Sprint("pair ", i+1)) })
		}
		all.Wait()
		fmt.Print("\n", run.ledger.summary())
		if failed := run.ledger.failedSeeds(); len(failed) > 0 {
			t.Fatalf("the rounds with the seeds %v failed; replay one with: make soak ROUNDS=1 SEED=%d", failed, failed[0])
		}
	}))
}

// run is what all pairs share.
type run struct {
	lab     *lab.Lab
	ledger  *ledger
	verbose bool
}

// work plays rounds until none is left. A failed round may leave its nodes in any state, so the next gets new ones.
func (r *run) work(name string) {
	for p, ok := r.ledger.next(); ok; {
		began := time.Now()
		failed := lab.Run(name, func(t lab.T) {
			nodes := newPair(t, r.lab)
			for ; ok; p, ok = r.ledger.next() {
				began = time.Now()
				got := r.play(nodes, p)
				r.ledger.add(p, got)
				fmt.Printf("ok   %s: %s, in %.0f s\n", p, got, time.Since(began).Seconds())
			}
		})
		if failed != 0 && ok {
			r.ledger.add(p, result{failed: true})
			fmt.Printf("FAIL %s, in %.0f s\n", p, time.Since(began).Seconds())
			p, ok = r.ledger.next()
		}
	}
}

func (r *run) play(nodes *pair, p plan) result {
	round := &round{pair: nodes, plan: p}
	defer func() {
		if (r.verbose || nodes.t.Failed()) && !round.start.IsZero() {
			nodes.t.Logf("%s\n%s", p, round.evidence())
		}
	}()
	return round.play()
}
