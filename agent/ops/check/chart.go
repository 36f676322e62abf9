package check

import (
	"os"
	"strings"

	"bowout/agent/host/shutdown"
	"bowout/agent/ops/chart"
	"bowout/agent/problem"
)

// Forms is how bowout is installed on this host.
type Forms struct{ Package, Chart bool }

func readForms() Forms {
	_, err := os.Stat("/usr/lib/systemd/system/bowout.service")
	return Forms{Package: err == nil, Chart: chart.Launched()}
}

// forms says whose agent runs, where there could be two.
func (j *judge) forms(f Forms, holder string) {
	const fix = "keep either the package or the chart on this node"
	switch fromChart := strings.HasPrefix(holder, shutdown.ChartKind); {
	case fromChart && f.Package:
		j.add("agent", Warning, problem.SecondAgent, "the package is installed too; the chart's agent runs, without /etc/bowout/config.yaml", fix)
	case !fromChart && f.Chart && strings.HasPrefix(holder, shutdown.UnitKind):
		j.add("agent", Warning, problem.SecondAgent, "the chart is installed too; the package's agent runs, without the chart's settings and hooks", fix)
	}
}
