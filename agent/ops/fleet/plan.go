package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"bowout/agent/engine/forecast"
	"bowout/agent/host/inplace"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops"
	"bowout/agent/ops/check"
	"bowout/agent/report"
	"bowout/agent/text"
)

// Planner is one run of bowout plan.
type Planner struct {
	Client      *kube.Client
	Settings    ops.Settings
	NoAPIServer bool

	// Unfollowed says, of one node that was planned, which of its settings this binary cannot follow.
	Unfollowed string

	strategiesHidden bool
	jobs             jobs
}

// readRest reads the pods' Jobs, and the agents' rights, which keep a plan from counting on what only its own credentials can read.
func (p *Planner) readRest(ctx context.Context, pods []*model.Pod) {
	var reading sync.WaitGroup
	reading.Go(func() { p.jobs = readJobs(ctx, p.Client, pods) })
	allowed, err := p.Client.KubeletsReadDeployments(ctx)
	p.strategiesHidden = err == nil && !allowed // a kubelet may not ask, and reads what the agent does
	reading.Wait()
}

// jobs is how many more evictions each Job would survive, or why that is not known.
type jobs struct {
	retries map[model.ObjectName]int
	unknown string
}

func readJobs(ctx context.Context, client *kube.Client, pods []*model.Pod) jobs {
	retries, err := client.JobRetries(ctx, pods)
	if err != nil {
		return jobs{retries, err.Error()}
	}
	return jobs{retries: retries}
}

// Node returns the plan of one node, and its findings by workload.
func (p *Planner) Node(ctx context.Context, node *model.Node) (model.Forecast, forecast.FleetPlan, error) {
	facts, err := forecast.Gather(ctx, p.Client, node)
	if err != nil {
		return model.Forecast{}, forecast.FleetPlan{}, err
	}
	p.readRest(ctx, facts.Pods)
	settings := p.Settings.For(node)
	// Only root on the node itself sees what the agent would.
	onNode := ops.IsThisHost(node) && os.Geteuid() == 0
	if onNode {
		facts.NoHandover = check.ProbeHandover(ctx, settings.Config, node).Failure.Text
		way := inplace.New(inplace.Options{RunDir: p.Settings.RunDir, Socket: p.Settings.RuntimeSocket, APIOnLoopback: p.Client.OnLoopback}).Probe(ctx)
		facts.NoWay, facts.Costs = way.Mechanism == "", way.Costs
	}
	made := p.forecast(node, facts, settings, time.Now())
	made.WayUnknown = !onNode && slices.ContainsFunc(made.Pods, func(pod model.ForecastPod) bool { return pod.Method == model.InPlace })
	var tally forecast.Tally
	tally.Add(made, facts.Pods)
	return made, tally.Plan(), nil
}

// Fleet plans for the nodes that match a label selector, each going down alone.
func (p *Planner) Fleet(ctx context.Context, selector string) (forecast.FleetPlan, error) {
	cluster, err := p.Client.WholeCluster(ctx, selector)
	switch {
	case err != nil:
		return forecast.FleetPlan{}, err
	case len(cluster.Nodes) == 0 && selector != "":
		return forecast.FleetPlan{}, fmt.Errorf("no Node matches %q: kubectl get nodes --show-labels lists their labels", selector)
	case len(cluster.Nodes) == 0:
		return forecast.FleetPlan{}, errors.New("the cluster has no Nodes")
	}
	p.readRest(ctx, cluster.Pods)
	var tally forecast.Tally
	settingsOf := p.Settings.ForMany()
	index, now := forecast.NewIndex(cluster), time.Now()
	for _, node := range cluster.Nodes {
		facts := index.Facts(node)
		tally.Add(p.forecast(node, facts, settingsOf(node), now), facts.Pods)
	}
	return tally.Plan(), nil
}

// forecast adds to the cluster's facts what the node's agent says of itself.
func (p *Planner) forecast(node *model.Node, facts forecast.Facts, settings ops.NodeSettings, now time.Time) model.Forecast {
	facts.Policy, facts.NoAPIServer, facts.StrategiesHidden = settings.Policy, p.NoAPIServer, p.strategiesHidden
	facts.JobRetries = p.jobs.retries
	// The condition has the real window, which logind's limit may keep below the setting.
	facts.Window, facts.KubeletShutdown = report.Protection(node)
	if facts.Window == 0 || p.Settings.Flags.Changed("window") {
		facts.Window = settings.Window
	}
	protection := Describe("", []*model.Node{node}, now)[0].Protection
	facts.Unprotected, facts.Observed = protection != Protected, protection == Observed
	forecast := forecast.Make(facts, now)
	forecast.Settings, forecast.JobsUnknown = settings.Origin, p.jobs.unknown
	if len(settings.Unusable) > 0 {
		p.Unfollowed = "this binary cannot follow " + text.Few(settings.Unusable) + " of " + node.Name + ": give that as a flag"
	}
	return forecast
}
