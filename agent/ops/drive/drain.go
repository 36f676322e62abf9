// Package drive takes a Node through a command's drain or restore. It knows the
// cluster only as interfaces, so that the simulation runs the same code.
package drive

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"bowout/agent"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// undoTimeout is how long a failed drain keeps trying to take its marks off.
const undoTimeout = 15 * time.Second

// ErrNotDrained is how the step that follows a drain has the drain go on, and itself tried again.
var ErrNotDrained = errors.New("a pod has arrived that the drain has not seen")

// DrainError is a manual drain that did not succeed.
type DrainError struct {
	// Cause is why it ended: the context's cause, or the failure of a step.
	Cause error
	// Blockers name what was still in the way, one to a line.
	Blockers []string
	// Undone is false if the drain's marks could not be taken off the Node.
	Undone bool
}

func (e *DrainError) Error() string {
	const shown = 10
	lines := append([]string{e.Cause.Error()}, e.Blockers[:min(shown, len(e.Blockers))]...)
	if more := len(e.Blockers) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	for i, line := range lines {
		// Each may quote the cluster, whose words must not pass for a line of ours.
		lines[i] = strings.ReplaceAll(line, "\n", `\n`)
	}
	return strings.Join(lines, "\n  ")
}

func (e *DrainError) Unwrap() error { return e.Cause }

// Drain runs the manual drain that the loop's engine is set up for, and then finish, if that
// is set. If ctx ends first or a step fails, it undoes the drain and returns a *DrainError.
func Drain(ctx context.Context, loop agent.Command, finish func(context.Context, pass.Status) error) (pass.DrainStatus, error) {
	// The loop outlives ctx, since it has the undoing to do.
	running, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(undoTimeout, abort) })()

	var last pass.Status // the last one from before the undoing
	var succeeded, undone bool
	loop.Run(running, ctx, func(status pass.Status) bool {
		begun, ended := status.Drain != nil, len(status.Causes) == 0
		if !begun || !ended {
			last = status
		}
		switch {
		case ctx.Err() == nil && begun && ended:
			fail(problem.Wrap(problem.DrainOvertaken, errors.New("someone else uncordoned, restored or deleted the node"), ""))
		case ctx.Err() == nil && status.Refused:
			fail(problem.Wrap(problem.DrainForbidden, errors.New("the API server forbids the drain"), ""))
		case ctx.Err() == nil && status.Phase == pass.PhaseDrained && status.Settled:
			var err error
			if finish != nil {
				err = finish(ctx, status)
			}
			succeeded = err == nil
			if !succeeded && !errors.Is(err, ErrNotDrained) {
				fail(err)
			}
		}
		undone = ctx.Err() != nil && ended && (status.Settled || !begun || status.Node == "")
		return succeeded || undone
	})

	var drain pass.DrainStatus
	if last.Drain != nil {
		drain = *last.Drain
	}
	if succeeded {
		return drain, nil
	}
	return drain, &DrainError{Cause: context.Cause(ctx), Blockers: blockers(last), Undone: undone}
}

func blockers(status pass.Status) []string {
	lines := problem.Lines(status.Problems)
	if status.Waiting != "" {
		lines = append(lines, "waiting for "+status.Waiting)
	}
	if status.Drain == nil {
		return lines
	}
	var stopping []string
	for _, pod := range status.Drain.Pods {
		switch {
		case !pod.Exited.IsZero() || pod.Verdict == model.Leave:
		case pod.Blocker != "":
			lines = append(lines, pod.ID()+": "+pod.Blocker)
		case !pod.Asked.IsZero():
			stopping = append(stopping, pod.ID())
		}
	}
	if len(stopping) > 0 {
		lines = append(lines, "still stopping: "+text.Few(stopping))
	}
	return lines
}
