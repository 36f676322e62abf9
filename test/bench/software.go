package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"bowout/test/lab"
	"bowout/test/lab/software"
)

// The scenarios of the benchmark software.
const (
	oneReboot     = "One reboot"
	rollingReboot = "Rolling reboot"
	powerCut      = "Power cut"
)

// softwareFlags pick the rows of the benchmark software.
type softwareFlags struct {
	scenarios, handlers string
	rounds              int
	verbose             bool
}

// shutdowns are those of one run of a scenario.
type shutdowns []software.Outcome

// sum adds up a count over the shutdowns and the programs.
func (all shutdowns) sum(count func(software.Cost) int, programs ...software.Program) (total float64) {
	for _, outcome := range all {
		for _, p := range programs {
			total += float64(count(outcome.Costs[p.Name]))
		}
	}
	return total
}

func (all shutdowns) secondsAway(p software.Program) (longest float64) {
	for _, outcome := range all {
		longest = max(longest, outcome.Costs[p.Name].Away.Seconds())
	}
	return longest
}

type softwareRow struct{ scenario, handler string }

func (b realBench) software() {
	flags := b.softwareFlags
	scenarios := matching(b.t, flags.scenarios, []string{oneReboot, rollingReboot, powerCut}, func(name string) string { return name })
	handlers := matching(b.t, flags.handlers, []handler{
		{name: "None"},
		{name: "The kubelet's", kubelet: true},
		{name: "kubectl drain", kubectl: true},
		{name: "bowout", bowout: lab.Settings{}},
	}, func(h handler) string { return h.name })
	runs := map[softwareRow][]shutdowns{}
	for range flags.rounds {
		for _, h := range handlers {
			b.try(h, software.Nodes, func(r *trial) {
				for scenario, run := range r.throughScenarios(scenarios, flags.verbose) {
					row := softwareRow{scenario, h.name}
					runs[row] = append(runs[row], run)
				}
			})
		}
	}

	fmt.Printf("Each program gets %d requests a second, with %s to answer. A host stays off for %s.\n\n", lab.RequestRate, software.RequestTimeout, switchedOff)
	columns, titles := softwareColumns(), []string{"Scenario", "Handler"}
	for _, column := range columns {
		titles = append(titles, column.title)
	}
	tableHead(titles...)
	for _, scenario := range scenarios {
		for _, h := range handlers {
			cells := []string{scenario, h.name}
			for _, column := range columns {
				var figures samples
				for _, run := range runs[softwareRow{scenario, h.name}] {
					figures = append(figures, column.figure(run))
				}
				cells = append(cells, figures.cell(column.digits))
			}
			tableRow(cells...)
		}
	}
}

// matching returns the items whose names match a pattern, in any case.
func matching[T string | handler](t lab.T, pattern string, all []T, name func(T) string) (chosen []T) {
	t.Helper()
	wanted, err := regexp.Compile("(?i)" + pattern)
	lab.Must(t, err)
	var names []string
	for _, item := range all {
		if names = append(names, name(item)); wanted.MatchString(name(item)) {
			chosen = append(chosen, item)
		}
	}
	if len(chosen) == 0 {
		t.Fatalf("%q matches none of %q", pattern, names)
	}
	return chosen
}

type softwareColumn struct {
	title  string
	digits int
	figure func(shutdowns) float64
}

func softwareColumns() (columns []softwareColumn) {
	programs := software.Programs()
	count := func(title string, of func(software.Cost) int, programs ...software.Program) {
		columns = append(columns, softwareColumn{title, 0, func(run shutdowns) float64 { return run.sum(of, programs...) }})
	}
	for _, p := range programs {
		count("Failed: "+p.Title, func(c software.Cost) int { return len(c.Requests.Failures) }, p)
	}
	count("Writes lost", func(c software.Cost) int { return c.LostWrites }, programs...)
	count("Last lines due", func(c software.Cost) int { return c.LastLines }, programs...)
	count("Lost", func(c software.Cost) int { return c.LostLines }, programs...)
	count("Shipped only after the boot", func(c software.Cost) int { return c.LateLines }, programs...)
	for _, p := range programs {
		if p.IsDatabase() {
			columns = append(columns, softwareColumn{p.Title + " away, s", 1, func(run shutdowns) float64 { return run.secondsAway(p) }})
		}
	}
	return columns
}

// throughScenarios takes one cluster through them in turn. The one reboot is also the first of the rolling reboot.
func (r *trial) throughScenarios(scenarios []string, verbose bool) map[string]shutdowns {
	stack, runs := software.Deploy(r.t, r.RealScene), map[string]shutdowns{}
	measure := func(hosts []*lab.Host, shutDown, comeBack func()) software.Outcome {
		for _, h := range hosts {
			r.awaitHandler(h)
		}
		outcome := stack.Measure(hosts, func() {
			shutDown()
			time.Sleep(time.Until(r.down.Add(switchedOff)))
		}, comeBack)
		if verbose {
			r.explain(hosts, outcome)
		}
		return outcome
	}
	reboot := func(h *lab.Host) software.Outcome {
		r.Host = h
		return measure([]*lab.Host{h}, r.shutDown, r.comeBack)
	}
	if slices.Contains(scenarios, oneReboot) || slices.Contains(scenarios, rollingReboot) {
		runs[oneReboot] = shutdowns{reboot(r.Hosts[0])}
	}
	if slices.Contains(scenarios, rollingReboot) {
		runs[rollingReboot] = shutdowns{runs[oneReboot][0], reboot(r.Hosts[1]), reboot(r.Hosts[2])}
	}
	if slices.Contains(scenarios, powerCut) {
		runs[powerCut] = shutdowns{measure(r.Hosts, r.powerAllOff, r.powerAllOn)}
	}
	return runs
}

// powerAllOff does what a UPS daemon would on every host at once. The control plane stays up, since kubectl needs it.
func (r *trial) powerAllOff() {
	if r.kubectl {
		r.drainAll()
	}
	program := "systemctl"
	if r.bowout != nil {
		program = "bowout"
	}
	for _, h := range r.Hosts {
		h.Start(program, "poweroff")
	}
	r.wait("the hosts to go down", func() bool { return !slices.ContainsFunc(r.Hosts, (*lab.Host).Up) })
	r.down = time.Now()
}

// drainAll runs a kubectl for each node, since one would take them in turn.
// It deletes the pods, because with every node going etcd's budget would never open.
func (r *trial) drainAll() {
	var drains []*lab.Process
	for _, h := range r.Hosts {
		drains = append(drains, lab.Spawn(r.t, []string{"KUBECONFIG=" + r.AdminKubeconfig, "HOME=" + r.Env.Work},
			filepath.Join(r.Env.Kube, "kubectl"), "drain", h.Node.Name, "--ignore-daemonsets", "--disable-eviction"))
	}
	for _, drain := range drains {
		drain.Succeed()
	}
}

func (r *trial) powerAllOn() {
	for _, h := range r.Hosts {
		h.PowerOn()
	}
	for _, h := range r.Hosts {
		h.WaitReady()
		if r.kubectl {
			r.Kubectl(r.t, "uncordon", h.Node.Name)
		}
	}
	for _, h := range r.Hosts {
		r.wait(h.Node.Name+" to be in service", h.Node.Restored)
	}
}

// explain says on standard error when requests failed, and what bowout logged.
func (r *trial) explain(hosts []*lab.Host, outcome software.Outcome) {
	r.t.Logf("the shutdown began at %s, and took %.1f s", outcome.Start.Format(time.StampMilli), r.down.Sub(outcome.Start).Seconds())
	for _, p := range software.Programs() {
		cost := outcome.Costs[p.Name]
		r.t.Logf("  %s lost %d writes and %d last lines, had %d late, and failed %s",
			p.Title, cost.LostWrites, cost.LostLines, cost.LateLines, cost.Requests.Describe(outcome.Start))
	}
	if r.bowout != nil {
		for _, h := range hosts {
			r.t.Logf("the journal of %s:\n%s", h.Node.Name, h.JournalSince(outcome.Start, "bowout"))
		}
	}
}
