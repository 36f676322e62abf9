// Command witness is the program in every pod of a real node, in the lab or in a VM. It plays an application, a log
// shipper, a network plugin or a webhook, and reports to the test when it is ready, gets SIGTERM and exits.
//
// With no arguments it only waits for a signal, which makes it the sandbox's pause process too.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"bowout/test/vm/record"
)

// witness knows who it is and where to report.
type witness struct {
	self      record.Record
	collector string
	// linger is how long it goes on working after SIGTERM.
	linger time.Duration
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()

	var w witness
	role := flag.String("role", "pause", "pause, idle, app, server, hook, webhook, shipper or network")
	flag.StringVar(&w.collector, "collector", "", "URL that takes the records")
	flag.StringVar(&w.self.App, "app", "", "name of the workload")
	flag.StringVar(&w.self.Pod, "pod", "", "name of this pod")
	flag.StringVar(&w.self.Node, "node", "", "name of this node")
	flag.DurationVar(&w.linger, "linger", 0, "time from SIGTERM to exit, or that a hook takes")
	warmUp := flag.Duration("warm-up", 0, "time before it takes up its role")
	flag.Parse()
	time.Sleep(*warmUp)

	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return err
	}
	w.self.Boot = strings.TrimSpace(string(boot))

	switch *role {
	case "pause":
		<-terminated.Done()
		return nil
	case "app":
		return w.app(terminated)
	case "server":
		return w.server(terminated)
	case "idle":
		return w.idle(terminated)
	case "hook":
		return w.hook(terminated)
	case "webhook":
		return w.webhook(terminated)
	case "shipper":
		return w.shipper(terminated)
	case "network":
		return w.network(terminated)
	}
	return fmt.Errorf("unknown role %q", *role)
}

// report returns once the test has the record, so the order of receipt is the order of cause and effect.
func (w witness) report(event record.Event, text string) error {
	r := w.self
	r.Event, r.Text = event, text
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.collector, bytes.NewReader(body))
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("report %s: %w", event, err)
	}
	return reply.Body.Close()
}

// awaitSIGTERM returns when the signal has come and the witness has lingered.
func (w witness) awaitSIGTERM(terminated context.Context) error {
	<-terminated.Done()
	done := time.After(w.linger)
	if err := w.report(record.SIGTERM, ""); err != nil {
		return err
	}
	<-done
	return nil
}
