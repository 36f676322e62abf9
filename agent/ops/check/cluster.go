package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"bowout/agent/config"
	"bowout/agent/engine/forecast"
	"bowout/agent/engine/turn"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// Cluster is what the API server says to this command's credentials.
type Cluster struct {
	// Problem is why the Node could not be read. If it is set, nothing else is.
	Problem error
	Node    *model.Node
	// NodeFrom says how its name was found, and Credentials is the file that holds them.
	NodeFrom, Credentials string
	// Kubelet is true for a node's own credentials.
	Kubelet bool
	Rights  []Right
	// RightsUnknown is why the rights could not be asked for.
	RightsUnknown error

	Reboots Reboots

	Sealed bool
	// SealUnknown is why the seal policy could not be looked for.
	SealUnknown error

	Forecast model.Forecast
	// PodsUnknown is why there is no forecast.
	PodsUnknown error

	// SlotsDenied is true if conditions are set, and the credentials may not list and watch every Node.
	SlotsDenied bool
}

// API is the part of the API server that a check reads.
type API interface {
	forecast.Cluster
	Identity(ctx context.Context) (kube.Identity, error)
	Node(ctx context.Context) (*model.Node, error)
	Can(ctx context.Context, verb, resource, namespace string) (bool, error)
	HasSealPolicy(ctx context.Context) (bool, error)
	CanReadFleet(ctx context.Context) (bool, error)
	OnLoopback() bool
}

func readNode(ctx context.Context, api API) Cluster {
	id, err := api.Identity(ctx)
	if err != nil {
		return Cluster{Problem: err}
	}
	node, err := api.Node(ctx)
	if err != nil {
		return Cluster{Problem: err}
	}
	return Cluster{Node: node, NodeFrom: id.NodeFrom, Credentials: id.Source, Kubelet: id.Kubelet}
}

// withRest adds what can be read once the Node has been.
func (c Cluster) withRest(ctx context.Context, api API, cfg config.Config, h Host, handover Handover, way *InPlace) Cluster {
	var noSurge string
	var reads sync.WaitGroup
	reads.Go(func() {
		c.Rights, c.RightsUnknown = readRights(ctx, api, append(Needs(), handoverNeeds(cfg.Policy)...))
	})
	reads.Go(func() { c.Reboots = readReboots(ctx, api, cfg.Reboots.Mode) })
	reads.Go(func() { c.Sealed, c.SealUnknown = api.HasSealPolicy(ctx) })
	reads.Go(func() { noSurge = whyNoSurge(ctx, api, h) })
	facts, err := forecast.Gather(ctx, api, c.Node)
	reads.Wait()

	facts.Policy, facts.Window, facts.KubeletShutdown = cfg.Policy, h.realWindow(), h.KubeletLock
	facts.NoHandover, facts.NoSurge = handover.Failure.Text, noSurge
	if way != nil {
		facts.NoWay, facts.Costs = way.Mechanism == "", way.Costs
	}
	c.Forecast, c.PodsUnknown = forecast.Make(facts, time.Now()), err
	if c.RightsUnknown == nil && len(cfg.Conditions) > 0 {
		granted, err := api.CanReadFleet(ctx)
		c.SlotsDenied, c.RightsUnknown = !granted, err
	}
	return c
}

func (j *judge) cluster(c Cluster, h Host, needsSeal bool) {
	if c.Problem != nil {
		// If the agent is protected, it can read the Node: only this command's credentials fail.
		level := Failed
		if h.Verdict != nil && h.Verdict.Protected {
			level = Warning
		}
		j.add("node", level, cmp.Or(kube.CodeOf(c.Problem), problem.ClusterLost), "this command cannot read the Node: "+c.Problem.Error(),
			"see that the API server is up; if the agent has its own kubeconfig or node-name, give bowout check the same")
		return
	}
	j.node(c, h)
	j.rights(c)
	j.reboots(c.Reboots)
	if needsSeal {
		j.seal(c)
	}
	j.workloads(c)
}

func (j *judge) node(c Cluster, h Host) {
	node := c.Node
	if node.BootID != "" && h.BootID != "" && node.BootID != h.BootID {
		j.add("node", Warning, problem.NodeForeign, node.Name+" reports another boot ID than this host's: it is another machine, or its kubelet has not reported since the boot",
			"correct node-name, or see that the kubelet runs")
	} else {
		j.ok("node", node.Name+", named by "+c.NodeFrom+" and read with "+c.Credentials)
	}
	switch record, err := model.ParseRecord(node.Marks.Record); {
	case err != nil:
		j.add("node", Warning, problem.RecordUnreadable, "bowout.dev/drain cannot be read: "+err.Error(), "bowout restore --force")
	case record != nil:
		j.add("node", Note, problem.OutOfService, "bowout has the node out of service", "bowout status says why")
	}
}

func (j *judge) seal(c Cluster) {
	const without = "evicted DaemonSet pods that tolerate everything start again unless the kubelet is stopped"
	switch {
	case c.SealUnknown != nil:
		j.add("seal", Note, problem.SealUnknown, "these credentials cannot see whether the seal policy is installed; without it, "+without,
			manifestFix)
	case c.Sealed:
		j.ok("seal", "the seal policy is installed")
	default:
		j.add("seal", Warning, problem.SealMissing, "the seal policy is not installed, so "+without, manifestFix)
	}
}

func (j *judge) workloads(c Cluster) {
	if c.PodsUnknown != nil {
		j.add("pods", Warning, problem.PodsUnknown, "the pods could not be examined: "+c.PodsUnknown.Error(), "run bowout plan as an administrator")
		return
	}
	fits := true
	for _, concern := range c.Forecast.Concerns {
		if !concern.Lasting() {
			continue
		}
		fits = fits && (concern.AboutRequests() || concern.AboutAnnotations())
		level := Warning
		if concern.Kind == model.DataLost {
			level = Note // nearly every node has such a pod, and every rollout does the same
		}
		j.add(checkOf(concern), level, problem.Code(concern.Kind), strings.ToLower(concern.Text[:1])+concern.Summary()[1:], concern.Fix)
	}
	if fits {
		j.ok("pods", fmt.Sprintf("%d on the node; every grace fits the %s that a shutdown is held, and no loss of data was foreseen",
			len(c.Forecast.Pods), text.Span(seconds(c.Forecast.WindowSeconds))))
	}
	// The check "permissions" tells of a right that is missing.
	if c.Forecast.BudgetsUnknown != "" && !slices.ContainsFunc(c.Rights, func(r Right) bool { return r.Resource == budgetsResource && !r.Allowed }) {
		j.add("budgets", Note, problem.BudgetsUnknown, "not examined: "+c.Forecast.BudgetsUnknown, "as an administrator, run bowout plan "+c.Node.Name)
	}
}

// Reboots is whether the node could take a turn.
type Reboots struct {
	// Mode is empty if reboots are off, or were not examined.
	Mode turn.Mode
	// Granted is true if the credentials may list and watch all Nodes. Unknown is why that could not be asked.
	Granted bool
	Unknown error
	// ScalesDenied is true if they may not read how many replicas a workload should have.
	ScalesDenied bool
}

func readReboots(ctx context.Context, api API, mode turn.Mode) Reboots {
	if !mode.On() {
		return Reboots{}
	}
	granted, err := api.CanReadFleet(ctx)
	scales, scalesErr := api.Can(ctx, "get", "deployments.apps/scale", "")
	return Reboots{Mode: mode, Granted: granted, Unknown: err, ScalesDenied: !scales && scalesErr == nil}
}

func (j *judge) reboots(r Reboots) {
	switch {
	case !r.Mode.On():
	case r.Unknown != nil:
		j.add("reboots", Warning, problem.RightsUnknown, "cannot tell whether these credentials may list and watch all Nodes: "+r.Unknown.Error(), manifestFix)
	case !r.Granted:
		j.add("reboots", Warning, problem.RightsLimited, "these credentials may not list and watch all Nodes, so this node never takes a turn to reboot", manifestFix)
	case r.ScalesDenied:
		j.add("reboots", Warning, problem.RightsLimited, "these credentials may not read replica counts, so a Service that is scaled down during a turn halts it", manifestFix)
	default:
		j.ok("reboots", string(r.Mode)+"; these credentials may list and watch all Nodes, as a turn needs")
	}
}
