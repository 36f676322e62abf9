package manual

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"bowout/agent/engine/pass"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops/drive"
	"bowout/agent/ops/view"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// The outcomes of a node's drain.
const (
	outcomeDrained = "drained"
	// outcomeUnconfirmed has succeeded, without seeing every pod exit.
	outcomeUnconfirmed = "unconfirmed"
	outcomeRemoved     = "removed"
	// outcomeRefused changed nothing.
	outcomeRefused  = "refused"
	outcomeUndone   = "undone"
	outcomeStranded = "stranded"
	outcomeDryRun   = "dry-run"
	// outcomeSkipped is that of a node after the one that failed.
	outcomeSkipped = "skipped"
)

// Result is the JSON output of drain, for one node.
type Result struct {
	Node    string `json:"node"`
	Outcome string `json:"outcome"`
	// Settings is node if the drain went by those that the Node's agent publishes, and otherwise own.
	Settings string       `json:"settings,omitempty"`
	Code     problem.Code `json:"code,omitempty"`
	Error    string       `json:"error,omitempty"`
	Blockers []string     `json:"blockers,omitempty"`
	Asked    []string     `json:"asked"`
	Left     []string     `json:"left"`
	// Unconfirmed are those of Asked that a drain which succeeded did not see exit.
	Unconfirmed []string `json:"unconfirmed,omitempty"`

	// remaining explains the pods that an operator would expect to be gone.
	remaining []string
	// partial is true if only some pods were selected.
	partial bool
	// steps are what a dry run would do.
	steps []string
}

func newResult(node, outcome string) Result {
	return Result{Node: node, Outcome: outcome, Asked: []string{}, Left: []string{}}
}

func (r *Result) takePods(pods []pass.PodStatus, succeeded bool) {
	for _, pod := range pods {
		if pod.Remains && pod.Exited.IsZero() {
			r.remaining = append(r.remaining, text.Clean(pod.ID()+": "+pod.Reason))
		}
		switch {
		case pod.Verdict == model.Leave:
			r.Left = append(r.Left, pod.ID())
		case !pod.Asked.IsZero():
			r.Asked = append(r.Asked, pod.ID())
			if succeeded && pod.Exited.IsZero() {
				r.Unconfirmed = append(r.Unconfirmed, pod.ID())
			}
		}
	}
}

// explain puts a drain's error, if any, into its result, and returns the command's error.
func (r *Result) explain(err error) error {
	if err == nil {
		return nil
	}
	r.Code, r.Error = cmp.Or(kube.CodeOf(err), problem.DrainFailed), err.Error()
	failure, ok := errors.AsType[*drive.DrainError](err)
	if !ok {
		return err
	}
	r.Outcome, r.Error, r.Blockers = outcomeUndone, failure.Cause.Error(), failure.Blockers
	if !failure.Undone {
		r.Outcome = outcomeStranded
		return fmt.Errorf("%w\nThe drain could not be undone: run 'bowout restore %s'", failure, r.Node)
	}
	return fmt.Errorf("%w\nThe drain was undone; pods that were already evicted stay evicted", failure)
}

// Finish prints the result of a command's only node, and returns the command's error.
func (r *Result) Finish(out io.Writer, err error, asJSON bool) error {
	err = r.explain(err)
	if asJSON {
		return cmp.Or(err, view.JSON(out, r))
	}
	return cmp.Or(err, r.print(out))
}

// print says what came of a drain that succeeded. Of any other, the error does.
func (r *Result) print(out io.Writer) (err error) {
	list := func(heading string, items []string) string {
		if len(items) == 0 {
			return ""
		}
		return heading + "\n  " + strings.Join(items, "\n  ") + "\n"
	}
	left := list("These pods were left running:", r.remaining) + list("These pods were not seen to stop, and may still run:", r.Unconfirmed)
	switch r.Outcome {
	case outcomeDrained:
		of := ""
		if r.partial {
			of = " of the pods that match --pod-selector"
		}
		_, err = fmt.Fprintf(out, "Node %s is drained%s.\n%s'bowout restore %[1]s' puts it back into service.\n", r.Node, of, left)
	case outcomeUnconfirmed:
		_, err = fmt.Fprintf(out, "Node %s is cordoned, and its drain has ended unconfirmed.\n%s'bowout restore %[1]s' puts it back into service.\n", r.Node, left)
	case outcomeRemoved:
		_, err = fmt.Fprintf(out, "Node %s is removed.\n%sA running kubelet registers the Node again: stop it, or switch the machine off.\n", r.Node, left)
	case outcomeDryRun:
		_, err = io.WriteString(out, list("Node "+r.Node+" is unchanged, since this is a dry run. A drain:", r.steps))
	}
	return err
}
