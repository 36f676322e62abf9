package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/config"
	"bowout/agent/engine/forecast"
	"bowout/agent/host/inplace"
	"bowout/agent/model"
	"bowout/agent/ops/check"
	"bowout/agent/ops/fleet"
	"bowout/agent/ops/view"
	"bowout/agent/report"
	"bowout/agent/text"
)

// exitFindings is a plan that has findings which --fail-on names.
const exitFindings = 4

// planSettings are those that change what a drain does with a pod.
func planSettings() []string {
	return []string{"window", "budgets", "unmanaged-pods", "emptydir-pods", "control-plane-network", "tier-rules", "settle", "handover", "min-hold", "stop-in-place"}
}

// planCommand is one run of bowout plan.
type planCommand struct {
	cmd              *cobra.Command
	all, noAPIServer bool
	selector, failOn string
	output           *format
	// own are the command's own settings.
	own config.Config
	// unfollowed says, of one node, which of its settings this binary cannot follow.
	unfollowed string
}

func newPlan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [NODE]",
		Short: "Show what a shutdown would do now",
		Long: `Show the order, times and graces of a shutdown that began now, what would hold
it up, what would be lost, and which workloads would fail requests. It asks the
agent's own planner and writes nothing.

With --all or -l it shows one table for many nodes, each going down alone: the
workloads that would block a drain, lose data, drop requests or need more time.

It goes by the settings that each node's agent publishes, unless a flag or a
variable overrides them. For a node with no such agent it uses its own.

The exit code is 0 even if pods would be blocked, and 1 if the cluster cannot
be read. With --fail-on it is 4 if there are such findings.`,
		Example: `  bowout plan
  bowout plan worker-1 --window 30s    would a 30 s spot notice be enough?
  bowout plan --no-api-server          what would a power cut do?
  bowout plan worker-1 -o json | jq .concerns
  bowout plan --all
  bowout plan -l pool=spot --fail-on blocks-drain,loses-data`,
		Args: atMost(1),
	}
	p := &planCommand{cmd: cmd}
	addClusterFlags(cmd, planSettings()...)
	cmd.Flags().BoolVar(&p.noAPIServer, "no-api-server", false, "show a shutdown in which the API server is lost")
	cmd.Flags().BoolVarP(&p.all, "all", "A", false, "plan for every node of the cluster")
	cmd.Flags().StringVarP(&p.selector, "selector", "l", "", "plan for the nodes that match a label selector")
	cmd.Flags().StringVar(&p.failOn, "fail-on", "", "exit with 4 on these `findings`: any, or some of "+forecast.JoinHarms(forecast.Harms()))
	p.output = addOutput(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error { return p.run(args) }
	return cmd
}

func (p *planCommand) run(args []string) (err error) {
	flags := p.cmd.Flags()
	many := p.all || flags.Changed("selector")
	if many && (len(args) > 0 || flags.Changed("node-name")) {
		return usage(p.cmd, errors.New("give a node, or --all or -l, not both"))
	}
	if _, err := labels.Parse(p.selector); err != nil {
		return usage(p.cmd, fmt.Errorf("-l: %w", err))
	}
	var fatal []forecast.Harm
	if flags.Changed("fail-on") {
		if fatal, err = forecast.ParseHarms(p.failOn); err != nil {
			return usage(p.cmd, fmt.Errorf("--fail-on: %w", err))
		}
	}
	if p.own, err = loadSettings(p.cmd, args); err != nil {
		return err
	}
	showPlan := p.showNode
	if many {
		showPlan = p.showFleet
	}
	found, err := showPlan()
	if err != nil {
		return err
	}
	if n := found.Count(fatal...); n > 0 {
		return &exitError{exitFindings, fmt.Errorf("%s with findings that --fail-on names", text.Count(n, "workload"))}
	}
	if why := cmp.Or(found.Unknown(fatal...), p.unfollowed); why != "" && len(fatal) > 0 {
		return errors.New("--fail-on cannot be judged: " + why)
	}
	return nil
}

func (p *planCommand) showNode() (forecast.FleetPlan, error) {
	ctx, client := p.cmd.Context(), operatorClient(p.cmd, p.own)
	node, err := readNode(p.cmd, client)
	if err != nil {
		return forecast.FleetPlan{}, err
	}
	facts, err := forecast.Gather(ctx, client, node)
	if err != nil {
		return forecast.FleetPlan{}, err
	}
	settings := settingsFor(p.cmd, p.own, node)
	// Only root on the node itself sees what the agent would.
	onNode := isThisHost(node) && os.Geteuid() == 0
	if onNode {
		facts.NoHandover = check.ProbeHandover(ctx, settings.Config).Failure.Text
		way := inplace.New(inplace.Options{RunDir: p.own.RunDir, Socket: p.own.RuntimeSocket, APIOnLoopback: client.OnLoopback}).Probe(ctx)
		facts.NoWay, facts.Costs = way.Way == "", way.Costs
	}
	made := p.forecast(node, facts, settings, time.Now())
	made.WayUnknown = !onNode && slices.ContainsFunc(made.Pods, func(pod model.ForecastPod) bool { return pod.Method == model.InPlace })
	var tally forecast.Tally
	tally.Add(made, facts.Pods)
	return tally.Plan(), show(p.cmd, p.output, made, (*view.Page).Plan)
}

func (p *planCommand) showFleet() (forecast.FleetPlan, error) {
	cluster, err := operatorClient(p.cmd, p.own).WholeCluster(p.cmd.Context(), p.selector)
	switch {
	case err != nil:
		return forecast.FleetPlan{}, err
	case len(cluster.Nodes) == 0 && p.selector != "":
		return forecast.FleetPlan{}, fmt.Errorf("no Node matches %q: kubectl get nodes --show-labels lists their labels", p.selector)
	case len(cluster.Nodes) == 0:
		return forecast.FleetPlan{}, errors.New("the cluster has no Nodes")
	}
	var tally forecast.Tally
	index, now := forecast.NewIndex(cluster), time.Now()
	for _, node := range cluster.Nodes {
		facts := index.Facts(node)
		tally.Add(p.forecast(node, facts, settingsFor(p.cmd, p.own, node), now), facts.Pods)
	}
	found := tally.Plan()
	return found, show(p.cmd, p.output, found, (*view.Page).FleetPlan)
}

// forecast adds to the cluster's facts what the node's agent says of itself.
func (p *planCommand) forecast(node *model.Node, facts forecast.Facts, settings nodeSettings, now time.Time) model.Forecast {
	facts.Policy, facts.NoAPIServer = settings.Policy, p.noAPIServer
	// The condition has the real window, which logind's limit may keep below the setting.
	facts.Window, facts.KubeletShutdown = report.Protection(node)
	if facts.Window == 0 || p.cmd.Flags().Changed("window") {
		facts.Window = settings.Window
	}
	protection := fleet.Describe([]*model.Node{node}, now)[0].Protection
	facts.Unprotected, facts.Observed = protection != fleet.Protected, protection == fleet.Observed
	forecast := forecast.Make(facts, now)
	forecast.Settings = settings.origin
	if len(settings.unusable) > 0 {
		p.unfollowed = "this binary cannot follow " + text.Few(settings.unusable) + " of " + node.Name + ": give that as a flag"
	}
	return forecast
}
