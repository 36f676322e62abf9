// Package record is what a witness in a pod tells the test that started it.
package record

import "time"

// Event is a moment in a witness's life.
type Event string

// The events, in the order in which a witness reports them.
const (
	Ready       Event = "ready"    // it does its job
	Shipped     Event = "shipped"  // a log shipper read the line in Text
	Admitted    Event = "admitted" // a webhook answered the API server
	PreStop     Event = "prestop"  // its exec or httpGet hook began
	PreStopDone Event = "prestop-done"
	SIGTERM     Event = "sigterm"
	Exit        Event = "exit" // it finished its work after SIGTERM; a killed witness never says this
)

// Record is one event of one pod.
type Record struct {
	// At is set on receipt, so that the records of two VMs share one clock.
	At    time.Time `json:"-"`
	Event Event     `json:"event"`
	App   string    `json:"app"`
	Pod   string    `json:"pod"`
	Node  string    `json:"node"`
	// Boot tells apart the two lives of a pod whose container is started again after a reboot.
	Boot string `json:"boot"`
	Text string `json:"text,omitempty"`
}

// LastLine is what an application pod prints just before it exits.
func LastLine(pod string) string { return "last line of " + pod }
