package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"bowout/agent/config"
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

const (
	// briefTimeout is how long someone who started the agent waits to hear of the mistake.
	briefTimeout = 3 * time.Second
	// podTimeout ends before the liveness probe would. The kubelet then starts another try.
	podTimeout = 2 * time.Minute
)

// invalidConfigCleanup is what an agent with bad settings does before it exits. It puts back into
// service a node that an earlier shutdown drained, and says why nothing protects it
// now. It takes no lock and drains nothing.
type invalidConfigCleanup struct {
	client *kube.Client
	log    *logrus.Logger
	runDir string
	bootID string
	fault  problem.Problem
	// nodeInDoubt is true if only its boot ID can show that the Node is this host's.
	nodeInDoubt bool
	told        bool
}

func inPod() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// exitForBadSettings does the last acts, and returns the error to exit with.
func exitForBadSettings(cmd *cobra.Command, notifier *systemd.Notifier, cfg config.Config, nodeInDoubt bool, mistake error) error {
	notifier.DropLock()
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	go feedWatchdog(ctx, notifier)
	// The unit's start fails if the acts are quickly done, and does not hang if they are not.
	defer time.AfterFunc(briefTimeout, notifier.Ready).Stop()

	options := agentOptions(cfg)
	acts := invalidConfigCleanup{
		client: kube.New(options), log: report.NewLogger(cfg.LogLevel, cfg.LogFormat, cmd.ErrOrStderr()),
		runDir: cfg.RunDir, bootID: options.BootID, nodeInDoubt: nodeInDoubt,
		fault: problem.Fail(problem.SettingsInvalid, "the settings had a mistake: "+oneLine(mistake), "correct it, then restart the agent"),
	}
	notifier.Status("Not protected: " + acts.fault.String())
	var patience time.Duration
	switch {
	case notifier.Supervised(): // systemd would not start it again, so it waits for as long as it takes.
	case inPod():
		patience = podTimeout
	default:
		patience = briefTimeout
	}
	acts.run(ctx, patience)
	return &exitError{exitBadSettings, mistake}
}

// run tries until the acts are done, or another agent has the host. A patience of 0 is no limit.
func (a *invalidConfigCleanup) run(ctx context.Context, patience time.Duration) {
	if a.hostHasAgent() {
		return
	}
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	// Without the file, bowout check still finds a mistake in the settings that it reads itself.
	_ = history.WriteVerdict(a.runDir, history.Verdict{Problems: []string{a.fault.String()}, Faults: []problem.Problem{a.fault}})
	logged := map[problem.Code]bool{}
	for pause := 250 * time.Millisecond; !a.hostHasAgent(); pause = min(2*pause, 3*time.Second) {
		err := a.try(ctx)
		code := kube.CodeOf(err)
		// Only at a boot is there a kubelet's kubeconfig to wait for.
		if err == nil || ctx.Err() != nil || patience > 0 && code == problem.KubeconfigMissing {
			return
		}
		if !logged[code] {
			logged[code] = true
			a.log.WithField("code", string(a.fault.Code)).Errorf("the node is unprotected: %s. The agent stays only to restore the node and mark it so, and must wait: %v", a.fault, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// hostHasAgent is also true if that cannot be told.
func (a *invalidConfigCleanup) hostHasAgent() bool {
	holder, _, err := shutdown.Agents(a.runDir)
	return holder != "" || err != nil
}

func (a *invalidConfigCleanup) try(ctx context.Context) error {
	current, err := a.client.Node(ctx)
	if err != nil {
		return err
	}
	if a.nodeInDoubt && current.BootID != a.bootID {
		return problem.Wrap(problem.NodeForeign, fmt.Errorf("the kubelet of Node %s has not reported this host's boot ID", current.Name), "")
	}
	// Neither act is lost to the other's failure.
	return errors.Join(a.tell(ctx, current), a.restore(ctx, current))
}

func (a *invalidConfigCleanup) tell(ctx context.Context, current *model.Node) error {
	if a.told {
		return nil
	}
	now := time.Now()
	condition := model.StatusCondition{
		Type: report.ShutdownProtected, Status: "False", Reason: report.ReasonSettingsInvalid,
		Message: fmt.Sprintf("%.1000s", text.Clean(a.fault.String())), Heartbeat: now, Since: now,
	}
	if old := current.Condition(condition.Type); old.Status == condition.Status && !old.Since.IsZero() {
		condition.Since = old.Since
	}
	err := a.client.SetConditions(ctx, []model.StatusCondition{condition})
	a.told = err == nil
	return err
}

func (a *invalidConfigCleanup) restore(ctx context.Context, current *model.Node) error {
	if current.Marks.Record == "" {
		return nil
	}
	if goingDown(ctx) {
		return problem.Wrap(problem.HostGoingDown, errors.New("the host is going down"), "")
	}
	restored, err := drive.Restore(ctx, a.client, func(n *model.Node) (model.Marks, error) {
		marks, wait := model.AfterBoot(n, a.bootID, time.Now())
		if wait {
			return marks, problem.Wrap(problem.NodeNotReady, errors.New("the kubelet has not reported Ready in this boot"), "")
		}
		return marks, nil
	})
	switch {
	case err != nil:
		return err
	case restored.Node.Marks.Record != "":
		a.log.WithField("code", string(problem.OutOfService)).Warnf("node %s keeps marks that no boot ends; bowout status says why", current.Name)
		return nil
	}
	a.log.Infof("took bowout's marks off node %s", current.Name)
	// No agent is left to keep these true.
	return a.client.RemoveConditions(ctx, report.DrainInProgress, report.Drained)
}

// goingDown reports whether logind or systemd says so.
func goingDown(ctx context.Context) bool {
	var system systemd.System
	if logind, err := system.Logind(ctx); err == nil {
		defer logind.Close()
		if preparing, _ := logind.Preparing(ctx); preparing {
			return true
		}
	}
	stopping, _, _ := system.Stopping(ctx)
	return stopping
}
