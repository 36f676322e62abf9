package model

import "time"

// SummaryAnnotation is the annotation of an Event that holds the summary of a drain.
const SummaryAnnotation = "bowout.dev/summary"

// Event is a Kubernetes Event that an agent recorded about its Node.
type Event struct {
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason"`
	Warning bool      `json:"warning"`
	Message string    `json:"message"`
	// Summary is the value of SummaryAnnotation, if it has one.
	Summary string `json:"-"`
}
