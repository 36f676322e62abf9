// Package cleanup undoes what an earlier agent left on a Node, for an agent that
// will not drain: one whose settings have a mistake, or one with dry-run on.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"

	"bowout/agent/host/shutdown"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops/drive"
	"bowout/agent/problem"
	"bowout/agent/report"
	"bowout/agent/report/history"
	"bowout/agent/text"
	"bowout/systemd"
)

// InvalidConfig is what an agent with bad settings does before it exits. It puts back into
// service a node that an earlier shutdown drained, and says why nothing protects it
// now. It takes no lock and drains nothing.
type InvalidConfig struct {
	Client *kube.Client
	Log    *logrus.Logger
	RunDir string
	BootID string
	Fault  problem.Problem
	// NodeInDoubt is true if only its boot ID can show that the Node is this host's.
	NodeInDoubt bool
	told        bool
}

// Run tries until both are done, or another agent has the host. A timeout of 0 is no limit.
func (c *InvalidConfig) Run(ctx context.Context, timeout time.Duration) {
	if c.hostHasAgent() {
		return
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	// Without the file, bowout check still finds a mistake in the settings that it reads itself.
	_ = history.WriteVerdict(c.RunDir, history.Verdict{Problems: []string{c.Fault.String()}, Faults: []problem.Problem{c.Fault}})
	logged := map[problem.Code]bool{}
	for pause := 250 * time.Millisecond; !c.hostHasAgent(); pause = min(2*pause, 3*time.Second) {
		err := c.try(ctx)
		code := kube.CodeOf(err)
		// Only at a boot is there a kubelet's kubeconfig to wait for.
		if err == nil || ctx.Err() != nil || timeout > 0 && code == problem.KubeconfigMissing {
			return
		}
		if !logged[code] {
			logged[code] = true
			c.Log.WithField("code", string(c.Fault.Code)).Errorf("the node is unprotected: %s. The agent stays only to restore the node and mark it so, and must wait: %v", c.Fault, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// hostHasAgent is also true if that cannot be told.
func (c *InvalidConfig) hostHasAgent() bool {
	holder, _, err := shutdown.Agents(c.RunDir)
	return holder != "" || err != nil
}

func (c *InvalidConfig) try(ctx context.Context) error {
	current, err := c.Client.Node(ctx)
	if err != nil {
		return err
	}
	if c.NodeInDoubt && current.BootID != c.BootID {
		return problem.Wrap(problem.NodeForeign, fmt.Errorf("the kubelet of Node %s has not reported this host's boot ID", current.Name), "")
	}
	// Neither step is lost to the other's failure.
	return errors.Join(c.tell(ctx, current), c.restore(ctx, current))
}

func (c *InvalidConfig) tell(ctx context.Context, current *model.Node) error {
	if c.told {
		return nil
	}
	now := time.Now()
	condition := model.StatusCondition{
		Type: report.ShutdownProtected, Status: "False", Reason: report.ReasonSettingsInvalid,
		Message: fmt.Sprintf("%.1000s", text.Clean(c.Fault.String())), Heartbeat: now, Since: now,
	}
	if old := current.Condition(condition.Type); old.Status == condition.Status && !old.Since.IsZero() {
		condition.Since = old.Since
	}
	err := c.Client.SetConditions(ctx, []model.StatusCondition{condition})
	c.told = err == nil
	return err
}

func (c *InvalidConfig) restore(ctx context.Context, current *model.Node) error {
	if current.Marks.Record == "" {
		return nil
	}
	if (systemd.System{}).GoingDown(ctx) {
		return problem.Wrap(problem.HostGoingDown, errors.New("the host is going down"), "")
	}
	restored, err := drive.Restore(ctx, c.Client, func(n *model.Node) (model.Marks, error) {
		marks, wait := model.AfterBoot(n, c.BootID, time.Now())
		if wait {
			return marks, problem.Wrap(problem.NodeNotReady, errors.New("the kubelet has not reported Ready in this boot"), "")
		}
		return marks, nil
	})
	switch {
	case err != nil:
		return err
	case restored.Node.Marks.Record != "":
		c.Log.WithField("code", string(problem.OutOfService)).Warnf("node %s keeps marks that no boot ends; bowout status says why", current.Name)
		return nil
	}
	c.Log.Infof("took bowout's marks off node %s", current.Name)
	// No agent is left to keep these true.
	return c.Client.RemoveConditions(ctx, report.OwnDrainConditions(restored.Node)...)
}
