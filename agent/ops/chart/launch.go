// Package chart runs the agent on the host for the chart's pod, and takes it off again once the chart has gone.
// What is done to the host is in packaging/scripts/chart.sh.
package chart

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"bowout/agent/problem"
	"bowout/agent/task"
	"bowout/systemd"
)

// The paths on the host, as chart.sh has them.
const (
	hostDir = "/var/lib/bowout/chart"
	// TokenFile holds the pod's token, if the chart gives it one.
	TokenFile = "/run/bowout/token"
	// launcherLink leads to the launcher's directory in /proc.
	launcherLink = "/run/bowout/launcher"
)

const (
	unitPoll = 2 * time.Second
	// The pause between installs doubles until one lasts. After a failure it grows
	// further, since each try may copy the binary and reload systemd.
	firstPause, longestPause, longestPauseAfterFailure = time.Second, time.Minute, 10 * time.Minute
	installTimeout                                     = 5 * time.Minute
)

// Launcher is the process of the chart's pod. It decides nothing about the node.
type Launcher struct {
	// Environment is the agent's variables, as NAME=VALUE.
	Environment []string
	HooksDir    string
	// Mistake is why no agent could start with these variables, if none could.
	Mistake error
	Log     *logrus.Logger
	// Output gets the agent's log.
	Output io.Writer

	system systemd.System
	// told is the last outcome that was logged.
	told string
}

// Run keeps the agent's unit installed and started until ctx ends, and then leaves it running.
func (l *Launcher) Run(ctx context.Context) {
	if l.Mistake != nil {
		l.fail(problem.Fail(problem.SettingsInvalid, "the settings have a mistake, so the host keeps any agent that it has: "+l.Mistake.Error(), "correct the chart's values"))
		<-ctx.Done()
		return
	}
	stamp, err := stage(l.Environment)
	if err != nil {
		l.fail(problem.Fail(problem.LaunchFailed, "cannot gather the agent's files: "+err.Error(), "delete the pod"))
		<-ctx.Done()
		return
	}
	go l.relayLog(ctx)
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPauseAfterFailure) {
		if l.install(ctx, stamp) {
			installed := time.Now()
			l.awaitChange(ctx)
			if pause = min(pause, longestPause); time.Since(installed) > longestPause {
				pause = firstPause
			}
		}
		task.Sleep(ctx, pause)
	}
}

// install reports whether the host has a unit for the agent.
func (l *Launcher) install(ctx context.Context, stamp string) bool {
	// An install that has begun is finished, or the host would be left with half of it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), installTimeout)
	defer cancel()
	var outcome, complaints strings.Builder
	pid := strconv.Itoa(os.Getpid())
	script := filepath.Join("/proc", pid, "root", stageDir, "chart.sh")
	code, err := l.system.Exec(ctx, "install", []string{"/bin/sh", script, "install", pid, stamp, l.HooksDir}, &outcome, &complaints)
	complaint := strings.ReplaceAll(strings.TrimSpace(complaints.String()), "\n", "; ")
	if err == nil && code != 0 {
		err = fmt.Errorf("its install ended with %d: %s", code, complaint)
	}
	switch {
	case errors.Is(err, systemd.ErrNoBus), errors.Is(err, systemd.ErrBusHung), errors.Is(err, systemd.ErrDenied):
		l.fail(problem.Fail(problem.LaunchFailed, err.Error(), systemd.Fix(err)))
		return false
	case err != nil:
		l.fail(problem.Fail(problem.LaunchFailed, "the host will not run the agent: "+err.Error(), "set the chart's inPod to true, which runs it in the pod"))
		return false
	case outcome.String() == "going-down\n":
		l.fail(problem.Fail(problem.HostGoingDown, "the host is going down, so its agent is left as it is", ""))
		return false
	case outcome.String() == "package\n":
		l.tell(logrus.WarnLevel, problem.Warn(problem.SecondAgent,
			"the host has a "+systemd.AgentUnit+" of its own, so that agent is used, without the chart's settings and hooks; this pod is Ready if it says so on the chart's metrics.port",
			"remove the package or the chart"))
	case complaint != "":
		l.tell(logrus.WarnLevel, problem.Warn(problem.SettingIneffective, "the host's systemd runs the agent, but "+complaint, ""))
	default:
		l.tell(logrus.InfoLevel, problem.Problem{Text: "the host's systemd runs the agent, as " + systemd.AgentUnit})
	}
	l.saveOutcome("")
	return true
}

// awaitChange returns once the unit has stopped, or the kubelet has renewed the pod's token.
func (l *Launcher) awaitChange(ctx context.Context) {
	// One look could fall between a crash and the restart.
	for inactive := 0; inactive < 2 && ctx.Err() == nil; {
		task.Sleep(ctx, unitPoll)
		if renewed, _ := stageToken(); renewed { // After an error the next look tries again.
			return
		}
		if unit, err := l.system.Service(ctx, systemd.AgentUnit); err == nil && unit.State != "active" {
			inactive++
		} else {
			inactive = 0
		}
	}
}

// relayLog begins with the agent's last lines, which say how it stands.
func (l *Launcher) relayLog(ctx context.Context) {
	for lines := "20"; ctx.Err() == nil; lines = "0" {
		follow := []string{"journalctl", "--follow", "--boot", "--quiet", "--all", "--output=cat", "--lines=" + lines, "_SYSTEMD_UNIT=" + systemd.AgentUnit}
		_, _ = l.system.Exec(ctx, "log", follow, l.Output, l.Output) // The install tells of a host that runs nothing.
		task.Sleep(ctx, longestPause)
	}
}

func (l *Launcher) fail(why problem.Problem) {
	l.tell(logrus.ErrorLevel, why)
	l.saveOutcome(why.String())
}

func (l *Launcher) tell(level logrus.Level, what problem.Problem) {
	if what.String() == l.told {
		return
	}
	l.told = what.String()
	entry := logrus.NewEntry(l.Log)
	if what.Code != "" {
		entry = entry.WithField("code", string(what.Code))
	}
	entry.Log(level, l.told)
}

func (l *Launcher) saveOutcome(failure string) {
	if err := os.WriteFile(outcomeFile, []byte(failure+"\n"), 0o600); err != nil {
		l.Log.WithField("code", string(problem.LaunchFailed)).Errorf("the pod cannot turn Ready: %v", err)
	}
}

// Started is the pod's startup probe. The other probes ask the agent itself, and until
// this one passes they would be answered by an older agent.
func Started() error {
	switch outcome, err := os.ReadFile(outcomeFile); {
	case err != nil || len(outcome) == 0:
		return errors.New("the agent is being installed on the host")
	case string(outcome) != "\n":
		return errors.New(strings.TrimSpace(string(outcome)))
	}
	return nil
}

// Forward runs one of bowout's commands on the host, with the settings and the credentials of its agent.
func Forward(ctx context.Context, args []string, stdout, stderr io.Writer) (code int, err error) {
	const script = `export HOME=/root PATH=` + hostDir + `:$PATH
		if [ -e ` + hostDir + `/environment ]; then set -a; . ` + hostDir + `/environment; fi
		command -v bowout >/dev/null && exec bowout "$@"
		echo "bowout: the host has no agent: the pod's log says why" >&2; exit 1`
	return systemd.System{}.Exec(ctx, "command", append([]string{"/bin/sh", "-c", script, "sh"}, args...), stdout, stderr)
}

// Launched reports whether the chart's pod runs its launcher on this host.
func Launched() bool {
	args, _ := os.ReadFile(filepath.Join(launcherLink, "cmdline")) // It has gone with its process.
	return strings.Contains(string(args), "bowout\x00launch\x00")
}
