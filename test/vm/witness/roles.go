package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"bowout/test/vm/record"
)

// idle only reports.
func (w witness) idle(terminated context.Context) error {
	if err := w.report(record.Ready, ""); err != nil {
		return err
	}
	if err := w.awaitSIGTERM(terminated); err != nil {
		return err
	}
	return w.report(record.Exit, "")
}

// network stands for a CNI agent that takes its configuration away when it stops. From then on the runtime can
// neither set up nor tear down a pod's network, and the node is not Ready until such a pod is back.
func (w witness) network(terminated context.Context) error {
	const installed = "/etc/cni/net.d/10-witness.conflist"
	// The test leaves each node's configuration there under a name that the runtime ignores.
	config, err := os.ReadFile("/etc/cni/net.d/witness.template")
	if err != nil {
		return err
	}
	// A rewrite would leave the node without a network for a moment.
	if _, err := os.Stat(installed); err != nil {
		if err := os.WriteFile(installed, config, 0o600); err != nil {
			return err
		}
	}
	if err := w.report(record.Ready, ""); err != nil {
		return err
	}
	if err := w.awaitSIGTERM(terminated); err != nil {
		return err
	}
	if err := os.Remove(installed); err != nil {
		return err
	}
	return w.report(record.Exit, "")
}

// shipper follows the applications' log files from their start, and reads them once more before it exits.
func (w witness) shipper(terminated context.Context) error {
	if err := w.report(record.Ready, ""); err != nil {
		return err
	}
	stopped := make(chan error)
	go func() { stopped <- w.awaitSIGTERM(terminated) }()

	// The files stay open because the kubelet removes them soon after their pod.
	logs := map[string]*tail{}
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case <-tick:
			if err := w.ship(logs); err != nil {
				return err
			}
		case err := <-stopped:
			if err := errors.Join(err, w.ship(logs)); err != nil {
				return err
			}
			return w.report(record.Exit, "")
		}
	}
}

func (w witness) ship(logs map[string]*tail) error {
	paths, err := filepath.Glob("/var/log/pods/*/witness/*.log")
	if err != nil {
		return err
	}
	for _, path := range paths {
		if logs[path] != nil {
			continue
		}
		if file, err := os.Open(path); err == nil {
			logs[path] = &tail{file: bufio.NewReader(file)}
		}
	}
	for _, log := range logs {
		lines, err := log.read()
		if err != nil {
			return err
		}
		for _, line := range lines {
			if err := w.report(record.Shipped, line); err != nil {
				return err
			}
		}
	}
	return nil
}

// tail reads a container's log as the runtime writes it.
type tail struct {
	file    *bufio.Reader
	partial string
}

// read returns the messages of the lines that have been completed since the last call.
func (t *tail) read() ([]string, error) {
	var messages []string
	for {
		chunk, err := t.file.ReadString('\n')
		t.partial += chunk
		if errors.Is(err, io.EOF) {
			return messages, nil
		} else if err != nil {
			return nil, err
		}
		// A line is: time, stream, tag, message.
		fields := strings.SplitN(strings.TrimSuffix(t.partial, "\n"), " ", 4)
		messages = append(messages, fields[len(fields)-1])
		t.partial = ""
	}
}
