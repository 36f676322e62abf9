package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"bowout/agent"
	"bowout/agent/cloud"
	"bowout/agent/config"
	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/host/hook"
	"bowout/agent/host/inplace"
	"bowout/agent/host/kubelet"
	"bowout/agent/host/shutdown"
	"bowout/agent/host/state"
	"bowout/agent/kube"
	"bowout/agent/ops/cleanup"
	"bowout/agent/ops/drive"
	"bowout/agent/problem"
	"bowout/agent/report"
	"bowout/agent/report/history"
	"bowout/systemd"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the agent that protects this node",
		Long: `Hold logind's delay lock, drain the node when the host shuts down or another
cause arises, and restore it afterwards. With no settings it uses the kubelet's
credentials. The systemd unit runs this.`,
		Example: `  bowout run
  bowout run --window 5m --budgets always
  bowout run --conditions KernelDeadlock --conditions Ready=False,10m`,
		Args: func(cmd *cobra.Command, args []string) error { return badCommandLine(cmd, atMost(0)(cmd, args)) },
		RunE: func(cmd *cobra.Command, _ []string) error {
			notifier := systemd.NewNotifier()
			cfg, mistakes := config.LoadDespiteMistakes(cmd.Flags(), os.Environ())
			if mistakes.OnlyReboots() {
				cfg.Reboots.Mistake = oneLine(mistakes.Err())
			} else if err := mistakes.Err(); err != nil {
				return exitForBadSettings(cmd, notifier, cfg, mistakes.AffectNode(), err)
			}
			return run(cmd.Context(), cfg, notifier, report.NewLogger(cfg.LogLevel, cfg.LogFormat, cmd.ErrOrStderr()))
		},
	}
	config.AddFlags(cmd.Flags())
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return badCommandLine(cmd, usage(cmd, err)) })
	return cmd
}

// badCommandLine treats an error, if any, in the command line of a unit or a pod as a
// mistake in the settings. The flags that follow it are unread, so the Node is in doubt.
func badCommandLine(cmd *cobra.Command, err error) error {
	if err == nil || os.Getenv("NOTIFY_SOCKET") == "" && !inPod() {
		return err
	}
	cfg, _ := config.LoadDespiteMistakes(cmd.Flags(), os.Environ())
	return exitForBadSettings(cmd, systemd.NewNotifier(), cfg, true, err)
}

func run(ctx context.Context, cfg config.Config, notifier *systemd.Notifier, log *logrus.Logger) error {
	debug.SetGCPercent(idleGCPercent)
	bootID, err := systemd.BootID()
	if err != nil {
		return err
	}
	// The handlers stay until the exit, so that a second signal cannot cut a drain short.
	stopping, restoreSignals := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer restoreSignals()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)

	for _, warning := range cfg.Warnings {
		log.WithField("code", string(problem.SettingIneffective)).Warn(warning)
	}
	go awaitChartRemoval(stopping, cfg, log)
	release := awaitAgentLock(stopping, cfg.RunDir, notifier, log)
	defer release()
	if stopping.Err() != nil {
		return nil
	}

	host := shutdown.New(shutdown.Options{Window: cfg.Window, ManageLogind: cfg.ManageLogind, RunDir: cfg.RunDir, Notifier: notifier, DryRun: cfg.DryRun})
	options := agentOptions(cfg)
	cluster := kube.New(options)
	reporter := report.New(report.Options{
		Log: log, Cluster: cluster, StatusLine: notifier.Status, MetricsAddress: cfg.MetricsAddress,
		WebhookURL: cfg.WebhookURL, WebhookFormat: cfg.WebhookFormat, StateDir: cfg.StateDir, RunDir: cfg.RunDir,
		NodeName: cfg.NodeName, Hostname: options.Hostname, BootID: bootID, Version: buildVersion(), Window: cfg.Window,
	})
	reporting, endReports := context.WithCancel(ctx)
	defer endReports()
	go reporter.Run(reporting)
	defer reporter.Flush(ctx)

	if cfg.DryRun {
		undoEarlierAgent(stopping, cluster, bootID, notifier, log)
	}
	running, end := context.WithCancel(ctx)
	defer end()
	context.AfterFunc(stopping, func() {
		host.Stop(running)
		end()
	})
	settings := engine.Options{
		Policy: cfg.Policy, Window: cfg.Window, BootID: bootID, Conditions: cfg.Conditions, Slots: cfg.ConditionSlots,
		ClearDeadPods: cfg.ClearDeadPods, Reboots: cfg.Reboots, HookTimeout: cfg.HookTimeout, Seed: rand.Uint64(),
		InPod: inPod(), NoTaint: options.TokenFile != "",
	}
	findCloud, watchdog := cloudFinder(cfg, log), agent.Watchdog{Alive: host.Alive, Every: host.AliveEvery()}
	if cfg.DryRun {
		agent.DryRun{
			Options: settings, NodeName: cfg.NodeName, Cluster: cluster, Host: readyHost{host, notifier}, Sentinels: rebooter(cfg, log),
			FindCloud: func(providerID string) agent.Feeds { return findCloud(providerID) },
			Reporter:  freeMemoryWhenIdle{reporter}, Watchdog: watchdog,
			Save: func(drain engine.MissedDrain) error {
				return history.Store{Dir: cfg.StateDir}.Save(history.FromForecast(bootID, drain.Causes, drain.At, drain.Facts.Pods, drain.Forecast))
			},
		}.Run(running)
		return nil
	}

	// A dead disk must not keep the agent from its lock.
	go func() {
		if err := state.LinkOverflow(cfg.RunDir, cfg.StateDir); err != nil {
			log.WithField("code", string(problem.DeadlineUnsaved)).Warnf("if /run fills up, no pod can stop in place: %v; make state-dir writable", err)
		}
	}()
	agent.Agent{
		Options: settings, Cluster: cluster, Turns: cluster, Host: readyHost{host, notifier}, Rebooter: rebooter(cfg, log),
		FindCloud: findCloud, Reporter: freeMemoryWhenIdle{reporter}, Watchdog: watchdog,
		Hooks: newHooks(cfg, options.Hostname, reporter.Note), Pauser: kubelet.PauserOfThisHost(cfg.RunDir, cfg.RuntimeSocket), ProbeProxy: kubelet.ProbeProxy,
		Runtime: inplace.New(inplace.Options{RunDir: cfg.RunDir, Socket: cfg.RuntimeSocket, APIOnLoopback: cluster.OnLoopback}),
		Memory: state.NewMemory(state.MemoryOptions{RunDir: cfg.RunDir, StateDir: cfg.StateDir, BootID: bootID, Failed: func(err error) {
			log.WithField("code", string(problem.DeadlineUnsaved)).Warnf("a crash would forget what this agent has done: %v", err)
		}}),
	}.Run(running)
	return nil
}

func rebooter(cfg config.Config, log *logrus.Logger) shutdown.Rebooter {
	return shutdown.Rebooter{Root: cfg.HostRoot, Sentinels: cfg.Reboots.Sentinels, Unreadable: func(err error) {
		log.WithField("code", string(problem.SentinelUnreadable)).Warnf("cannot tell whether a reboot is needed: %v", err)
	}}
}

// awaitAgentLock waits until no other agent drains this host, or ctx ends.
func awaitAgentLock(ctx context.Context, runDir string, notifier *systemd.Notifier, log *logrus.Logger) (release func()) {
	standingBy, locked := context.WithCancel(ctx)
	defer locked()
	go feedWatchdog(standingBy, notifier)
	release, err := shutdown.TakeAgentLock(ctx, runDir, func(holder string) {
		notifier.DropLock()
		notifier.Ready()
		notifier.Status("Standing by: another agent drains this host (" + holder + ")")
		log.WithField("code", string(problem.SecondAgent)).Warnf("standing by, because another agent drains this host (%s); remove one of the two", holder)
	})
	if err == nil {
		return release
	}
	if ctx.Err() == nil {
		log.WithField("code", string(problem.AgentUnknown)).Warnf("cannot make sure that this is the host's only agent: %v", err)
	}
	return func() {}
}

// feedWatchdog stands in for the agent's loop until ctx ends.
func feedWatchdog(ctx context.Context, notifier *systemd.Notifier) {
	if every := notifier.WatchdogInterval(); every > 0 {
		for tick := time.Tick(every); ctx.Err() == nil; <-tick {
			notifier.Watchdog()
		}
	}
}

func cloudFinder(cfg config.Config, log *logrus.Logger) func(string) agent.Cloud {
	return func(providerID string) agent.Cloud {
		provider := cloud.Choose(cfg.Cloud, providerID)
		if provider == "" {
			return nil
		}
		source, err := cloud.New(cloud.Options{Provider: provider, MetadataURL: cfg.MetadataURL, Rebalance: cfg.AWSRebalance, Leads: cfg.NoticeLeads})
		if err != nil {
			// The loop calls this, and must not wait for a log.
			go log.WithField("code", string(problem.MetadataURLInvalid)).Errorf("cloud notices will be missed: %v", err)
			return nil
		}
		return source
	}
}

// readyHost tells systemd that the unit has started once all that a shutdown needs
// of the host has been tried, so that a reboot may follow at once. Waiting for
// success would hold up the boot of a host whose logind is broken.
type readyHost struct {
	*shutdown.Trigger
	notifier *systemd.Notifier
}

func (h readyHost) Run(ctx context.Context, seen func(pass.Host)) {
	ready := sync.OnceFunc(h.notifier.Ready)
	h.Trigger.Run(ctx, func(host pass.Host) {
		seen(host)
		if !host.Starting {
			ready()
		}
	})
}

// undoEarlierAgent makes the only changes of an agent with dry-run on: it undoes what one without it left.
func undoEarlierAgent(ctx context.Context, cluster drive.Restorer, bootID string, notifier *systemd.Notifier, log *logrus.Logger) {
	if err := shutdown.StandDown(ctx, notifier); err != nil && ctx.Err() == nil {
		log.WithField("code", string(problem.DryRun)).Warnf("what an earlier agent set up on the host may stay until the next boot: %s", oneLine(err))
	}
	go cleanup.RestoreEarlierDrain(ctx, cluster, bootID, log)
}

func newHooks(cfg config.Config, hostname string, note func(pass.Note)) *hook.Runner {
	return hook.New(hook.Options{
		System: systemd.System{UnitDir: state.Overflow(cfg.RunDir)},
		Dir:    hook.Dir{Root: cfg.HostRoot, Path: cfg.HooksDir}, RunDir: cfg.RunDir, StateDir: cfg.StateDir,
		NodeName: cmp.Or(cfg.NodeName, hostname), Timeout: cfg.HookTimeout, Note: note,
	})
}
