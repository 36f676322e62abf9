package lab

import (
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"bowout/test/vm/record"
)

// Collector keeps what witnesses report.
type Collector struct {
	// URL is where they send it.
	URL string

	received func(record.Record)
	mu       sync.Mutex
	records  Records
}

// StartCollector listens on an IP address until t ends. It calls received with
// one record at a time, before the witness that sent it goes on.
func StartCollector(t T, address string, received func(record.Record)) *Collector {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(address, "0"))
	Must(t, err)
	c := &Collector{URL: "http://" + listener.Addr().String(), received: received}
	server := &http.Server{Handler: http.HandlerFunc(c.receive)}
	go func() { _ = server.Serve(listener) }() // It fails only once it is closed.
	t.Cleanup(func() { _ = server.Close() })
	return c
}

func (c *Collector) receive(w http.ResponseWriter, request *http.Request) {
	var r record.Record
	if err := json.NewDecoder(request.Body).Decode(&r); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r.At = time.Now()
	c.records = append(c.records, r)
	c.received(r)
}

// All returns every record so far.
func (c *Collector) All() Records {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.records)
}
