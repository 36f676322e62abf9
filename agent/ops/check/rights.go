package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"bowout/agent/problem"
)

// Right is something that the agent asks the API server for.
type Right struct {
	Need
	Allowed bool
}

// Need is a set of requests that serve one purpose.
type Need struct {
	Verbs []string
	// Resource is written as for kubectl auth can-i: name[.group][/subresource].
	Resource  string
	Namespace string
	// Lost says what goes without it, and Level how much that matters.
	Lost  string
	Level Level
}

func (n Need) String() string { return strings.Join(n.Verbs, "/") + " " + n.Resource }

const budgetsResource = "poddisruptionbudgets.policy"

// Needs lists what every agent asks for.
func Needs() []Need {
	return []Need{
		{Verbs: []string{"list", "watch"}, Resource: "nodes", Level: Failed, Lost: "the agent cannot follow its Node"},
		{Verbs: []string{"patch"}, Resource: "nodes", Level: Failed, Lost: "the node cannot be cordoned or restored"},
		{Verbs: []string{"list", "watch"}, Resource: "pods", Level: Failed, Lost: "the agent cannot see the pods"},
		{Verbs: []string{"create"}, Resource: "pods/eviction", Level: Failed, Lost: "no pod can be evicted"},
		{Verbs: []string{"delete"}, Resource: "pods", Level: Warning, Lost: "a pod behind a closed budget gets no graceful stop"},
		{Verbs: []string{"patch"}, Resource: "nodes/status", Level: Warning, Lost: "the Node gets no conditions, and bowout status cannot tell that it is protected"},
		{Verbs: []string{"create"}, Resource: "events", Level: Warning, Lost: "drains and overrides leave no Events"},
		{Verbs: []string{"get"}, Resource: "persistentvolumeclaims", Level: Warning, Lost: "the agent cannot tell which volumes to wait for"},
		{Verbs: []string{"get"}, Resource: "persistentvolumes", Level: Warning, Lost: "the agent cannot tell which volumes to wait for"},
		{Verbs: []string{"list", "watch"}, Resource: budgetsResource, Level: Note, Lost: "budgets are not examined, and a refused pod is retried on a timer"},
		{Verbs: []string{"patch"}, Resource: "pods/status", Level: Warning, Lost: "a pod that is stopped in place stays Ready, and an interrupted Job may count as complete, or as failed"},
	}
}

func readRights(ctx context.Context, api API, needs []Need) ([]Right, error) {
	rights, failures := make([]Right, len(needs)), make([]error, len(needs))
	var reviews sync.WaitGroup
	for i, need := range needs {
		reviews.Go(func() {
			rights[i] = Right{Need: need, Allowed: true}
			for _, verb := range need.Verbs {
				if rights[i].Allowed {
					rights[i].Allowed, failures[i] = api.Can(ctx, verb, need.Resource, need.Namespace)
				}
			}
		})
	}
	reviews.Wait()
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	return rights, nil
}

const (
	grantFix = "see unit-rbac.yaml, in /usr/share/bowout or packaging/kubernetes"
	// manifestFix installs the seal policy, and lets kubelets read budgets, Nodes and endpoints.
	manifestFix = "as an administrator, run bowout manifest | kubectl apply -f -"
)

func (j *judge) rights(c Cluster) {
	if c.RightsUnknown != nil {
		j.add("permissions", Warning, problem.RightsUnknown, c.RightsUnknown.Error(), "let these credentials create selfsubjectaccessreviews")
		return
	}
	if !slices.ContainsFunc(c.Rights, func(r Right) bool { return !r.Allowed && r.Level == Failed }) {
		j.ok("permissions", "these credentials can cordon the node and evict its pods")
	}
	for _, right := range c.Rights {
		if !right.Allowed {
			code := problem.RightsLimited
			if right.Level == Failed {
				code = problem.RightsMissing
			}
			fix := grantFix
			if c.Kubelet && right.Resource == budgetsResource {
				fix = manifestFix
			}
			j.add("permissions", right.Level, code, "may not "+right.String()+", so "+right.Lost, fix)
		}
	}
	if c.SlotsDenied {
		j.add("permissions", Warning, problem.RightsLimited, "may not list/watch all nodes, so no slot can be taken and conditions never cause a drain", manifestFix)
	}
}
