package report

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
	"bowout/test/golden"
)

func TestTheReferenceListsEveryMetric(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, status := start(t, Options{}), protected()
		status.Feeds = []pass.Feed{{Name: "aws-spot"}} // its metric has no sample without one
		g.Status(status)
		elapse(time.Second)
		var list, runtime strings.Builder
		writeRuntime(&runtime)
		metric := regexp.MustCompile(`# HELP (\w+) (.*)\n# TYPE .*\n(?:\w+\{(\w+)=)?`)
		for _, match := range metric.FindAllStringSubmatch(g.scrape()+runtime.String(), -1) {
			name, help, label := match[1], match[2], match[3]
			if label != "" {
				name += "{" + label + "}"
			}
			fmt.Fprintf(&list, "- `%s`: %s\n", name, help)
		}
		golden.InPage(t, "../../docs/reference/monitoring.md", "metrics", list.String())
	})
}
