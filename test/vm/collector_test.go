//go:build vm

package vm

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// collector is the lab's, with a log of each report as it comes.
type collector struct {
	*lab.Collector

	// epoch is the zero of the times in the log.
	epoch atomic.Pointer[time.Time]
}

func startCollector(t *testing.T) *collector {
	t.Helper()
	c := &collector{}
	c.restartClock()
	c.Collector = lab.StartCollector(t, gateway, func(r record.Record) {
		fmt.Printf("%12.1fs  %s  %-26s %s\n", r.At.Sub(*c.epoch.Load()).Seconds(), r.Node, r.Pod, strings.TrimSpace(string(r.Event)+" "+r.Text))
	})
	return c
}

// restartClock makes the log count from now.
func (c *collector) restartClock() { c.epoch.Store(new(time.Now())) }
