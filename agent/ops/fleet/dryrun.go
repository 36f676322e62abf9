package fleet

import (
	"context"
	"slices"
	"time"

	"bowout/agent/config"
	"bowout/agent/engine/forecast"
	"bowout/agent/engine/turn"
	"bowout/agent/kube"
	"bowout/agent/model"
)

// Rollout is the forecast of bowout reboot --dry-run. It has the nodes that need a reboot already too, since they take turns with the rest.
type Rollout struct {
	// Order is how the turns would go if each took as long as the next, and ended well.
	Order []Round `json:"order"`
	// Stalled would not reboot until someone acts.
	Stalled []Stall `json:"stalled"`
	// Delayed are in Order, but wait for something of their own at present.
	Delayed []Stall `json:"delayed"`
	// Parked would not be asked.
	Parked []string `json:"parked,omitempty"`
	// Workloads would hold a drain up, or be lost in it. Unknown says why some may be missing.
	Workloads []forecast.Workload `json:"workloads"`
	Unknown   string              `json:"unknown,omitempty"`
}

// Round is the nodes that would be out together.
type Round struct {
	Nodes []string `json:"nodes"`
	// Opens is set if the round has to wait for a window.
	Opens time.Time `json:"opens,omitzero"`
}

// Stall is what one node would wait for.
type Stall struct {
	Node string `json:"node"`
	// Waiting completes "waiting for ...". Rule is set if that is other nodes.
	Waiting string    `json:"waiting"`
	Rule    turn.Rule `json:"rule,omitempty"`
}

// DryRun forecasts an order to reboot, by each agent's own settings. It only reads.
func DryRun(ctx context.Context, client *kube.Client, own config.Config, order RebootOrder) (Rollout, error) {
	r := &rebootRun{RebootOrder: order, client: client, mirror: Mirror{}}
	asked, err := r.list(ctx)
	if err != nil {
		return Rollout{}, err
	}
	settingsOf := publishedSettings(own)
	nodes, now := r.mirror.Nodes(), time.Now()
	asked, parked := order.withoutParked(asked, now)
	going := map[string]bool{}
	for _, n := range nodes {
		going[n.Name] = NeedOf(n.Node, now).IsDue()
	}
	for _, n := range asked {
		going[n.Name] = true
	}
	workloads, unknown := forecastDrains(ctx, client, objectsOf(nodes), going, settingsOf)
	rollout := forecastOrder(nodes, order.requests(asked, now), heldUpBy(workloads), func(n *model.Node) turn.Settings { return settingsOf(n).Reboots }, now)
	rollout.Parked, rollout.Workloads, rollout.Unknown = parked, workloads, unknown
	return rollout, nil
}

// heldUpBy has the nodes whose turns would wait for a pod.
func heldUpBy(workloads []forecast.Workload) map[string]bool {
	nodes := map[string]bool{}
	for _, w := range workloads {
		for _, f := range w.Findings {
			for _, name := range f.Nodes {
				nodes[name] = nodes[name] || f.Harm == forecast.BlocksDrain
			}
		}
	}
	return nodes
}

// publishedSettings returns a lookup of each Node's settings, which reads those that many share only once.
func publishedSettings(own config.Config) func(*model.Node) config.Config {
	known := map[[2]string]config.Config{}
	return func(n *model.Node) config.Config {
		key := [2]string{n.Published.Text, n.Published.Stamp}
		cfg, ok := known[key]
		if !ok {
			agent, _ := model.AgentOf(n)               // one that publishes nothing leaves the command's own
			cfg, _ = own.WithPublished(agent.Settings) // A newer agent's value is all that can fail.
			known[key] = cfg
		}
		return cfg
	}
}

// forecastDrains plans the drain of each node that is to reboot, with its pods as they are now.
func forecastDrains(ctx context.Context, client *kube.Client, nodes []*model.Node, going map[string]bool, settingsOf func(*model.Node) config.Config) (found []forecast.Workload, unknown string) {
	cluster, err := client.Workloads(ctx)
	if err != nil {
		return []forecast.Workload{}, err.Error()
	}
	var tally forecast.Tally
	index, jobs, now := forecast.NewIndex(cluster), readJobs(ctx, client, cluster.Pods), time.Now()
	for _, n := range nodes {
		if !going[n.Name] || len(nodes) == 1 {
			continue
		}
		facts := index.Facts(n)
		facts.Policy, facts.JobRetries, facts.HostUp = settingsOf(n).Policy, jobs.retries, &forecast.HostUp{GoingDown: true, Reboot: true}
		made := forecast.Make(facts, now)
		made.JobsUnknown = jobs.unknown
		made.Concerns = slices.DeleteFunc(made.Concerns, func(c model.Concern) bool { return !c.Blocks && c.Kind != model.JobFails && c.Kind != model.PodLost })
		tally.Add(made, facts.Pods)
	}
	plan := tally.Plan()
	return plan.Workloads, plan.Unknown(forecast.BlocksDrain, forecast.LosesData)
}
