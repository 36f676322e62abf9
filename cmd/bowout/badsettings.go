package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/kube"
	"bowout/agent/ops/cleanup"
	"bowout/agent/problem"
	"bowout/agent/report"
	"bowout/systemd"
)

const (
	// briefTimeout is how long someone who started the agent waits to hear of the mistake.
	briefTimeout = 3 * time.Second
	// podTimeout ends before the liveness probe would. The kubelet then starts another try.
	podTimeout = 2 * time.Minute
)

func inPod() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// exitForBadSettings cleans up after an earlier agent, and returns the error to exit with.
func exitForBadSettings(cmd *cobra.Command, notifier *systemd.Notifier, cfg config.Config, nodeInDoubt bool, mistake error) error {
	notifier.DropLock()
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	go feedWatchdog(ctx, notifier)
	// The unit's start fails if the cleanup is quickly done, and does not hang if it is not.
	defer time.AfterFunc(briefTimeout, notifier.Ready).Stop()

	options := agentOptions(cfg)
	invalid := cleanup.InvalidConfig{
		Client: kube.New(options), Log: report.NewLogger(cfg.LogLevel, cfg.LogFormat, cmd.ErrOrStderr()),
		RunDir: cfg.RunDir, BootID: options.BootID, NodeInDoubt: nodeInDoubt,
		Fault: problem.Fail(problem.SettingsInvalid, "the settings had a mistake: "+oneLine(mistake), "correct it, then restart the agent"),
	}
	notifier.Status("Not protected: " + invalid.Fault.String())
	var timeout time.Duration
	switch {
	case notifier.Supervised(): // systemd would not start it again, so it waits for as long as it takes.
	case inPod():
		timeout = podTimeout
	default:
		timeout = briefTimeout
	}
	invalid.Run(ctx, timeout)
	return &exitError{exitBadSettings, mistake}
}
