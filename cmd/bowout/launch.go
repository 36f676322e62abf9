package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/kube"
	"bowout/agent/ops/chart"
	"bowout/agent/report"
)

func newLaunch() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "launch [VARIABLE...]",
		Short: "Have the host's systemd run the agent, for the chart's pod",
		Long: `Have the host's systemd run the agent, and relay its log. The chart's pod runs
this. The agent gets the pod's BOWOUT_* variables, and those that are named.`,
		Example: "  bowout launch HTTPS_PROXY",
		Hidden:  true,
	}
	started := cmd.Flags().Bool("started", false, "only exit with 0 if the pod's launcher has started the agent")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		switch {
		case !inLauncherPod():
			return usage(cmd, errors.New("this is only for the chart's pod: to run the agent here, use bowout run"))
		case *started:
			return chart.Started()
		}
		debug.SetGCPercent(idleGCPercent)
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
		defer stop()
		environment := chart.Environment(os.Environ(), names)
		cfg, mistakes := config.LoadDespiteMistakes(cmd.Flags(), environment)
		launcher := chart.Launcher{
			Environment: environment, HooksDir: cfg.HooksDir,
			Log: report.NewLogger(cfg.LogLevel, cfg.LogFormat, cmd.ErrOrStderr()), Output: cmd.ErrOrStderr(),
		}
		if !mistakes.OnlyReboots() { // With those the agent runs on.
			launcher.Mistake = mistakes.Err()
		}
		launcher.Run(ctx)
		return nil
	}
	return cmd
}

// chartDaemonSet is empty except in the launcher's pod, and in what that runs on the host.
func chartDaemonSet() string { return os.Getenv(config.ChartVariable) }

func inLauncherPod() bool { return inPod() && chartDaemonSet() != "" }

// needsHost reports whether a command line must be run on the host, since the launcher's pod has neither its files nor credentials.
func needsHost(root *cobra.Command, args []string) bool {
	cmd, _, err := root.Find(args)
	return inLauncherPod() && err == nil && cmd != root && !slices.Contains([]string{"launch", "manifest", "version"}, cmd.Name())
}

func runOnHost(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	ctx, cancel := interruptible(ctx)
	defer cancel()
	code, err := chart.Forward(ctx, args, stdout, stderr)
	if err == nil && code != 0 {
		return &exitError{code: code}
	}
	return err
}

// awaitChartRemoval ends an agent that the chart installed, once the chart has gone.
func awaitChartRemoval(ctx context.Context, cfg config.Config, log *logrus.Logger) {
	if chartDaemonSet() == "" {
		return
	}
	// A wrong apiServer must not keep the agent on the host for ever.
	options := agentOptions(cfg)
	options.TokenFile, options.Server = "", ""
	removal := chart.Removal{DaemonSet: chartDaemonSet(), Client: kube.New(options), RunDir: cfg.RunDir, Log: log}
	removal.Run(ctx)
}
