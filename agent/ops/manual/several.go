package manual

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"bowout/agent/ops/view"
	"bowout/agent/text"
)

// DrainSelected drains the nodes that match a label selector.
func (d Drainer) DrainSelected(ctx context.Context, selector string, pageSize int64) error {
	client := d.Connect("")
	names, err := client.NodeNames(ctx, selector, pageSize)
	client.Close()
	if err != nil {
		return d.Refuse("", err)
	}
	if len(names) == 0 {
		d.Warn("no node matches " + text.Clean(selector) + ", so none is drained")
	}
	return d.drainEach(ctx, names)
}

// DrainNamed drains the nodes in the order given. As in kubectl, a name that is wrong stops it before it has touched any.
func (d Drainer) DrainNamed(ctx context.Context, names []string) error {
	client := d.Connect(names[0])
	defer client.Close()
	for _, name := range names {
		if _, err := client.NodeNamed(ctx, name); err != nil {
			return d.Refuse(name, err)
		}
	}
	return d.drainEach(ctx, names)
}

// Refuse ends a drain of several nodes before it has begun, for the sake of the named one.
func (d Drainer) Refuse(name string, err error) error {
	result := newResult(name, outcomeRefused)
	err = result.explain(err)
	if d.JSON {
		_ = view.JSON(d.Out, []Result{result}) // the failure matters more than an error in printing it
	}
	return fmt.Errorf("%w\nNo node was touched", err)
}

// drainEach drains nodes one after another, and stops at the first that fails.
func (d Drainer) drainEach(ctx context.Context, names []string) (err error) {
	results := []Result{}
	for i, name := range names {
		if err != nil {
			results = append(results, newResult(name, outcomeSkipped))
			continue
		}
		var result Result
		result, err = d.DrainNode(ctx, name, fmt.Sprintf("node %s, %d of %d", name, i+1, len(names)))
		if err = result.explain(err); err != nil {
			err = fmt.Errorf("node %s: %w%s", name, err, d.others(names[:i], names[i+1:]))
		} else if !d.JSON {
			_ = result.print(d.Out) // a reader that has gone away does not stop the drains
		}
		results = append(results, result)
	}
	if d.JSON {
		err = cmp.Or(err, view.JSON(d.Out, results))
	}
	return err
}

// others says what became of the nodes before and after the one that failed.
func (d Drainer) others(before, after []string) string {
	var message strings.Builder
	switch {
	case len(before) == 0 || d.DryRun != DryRunNone:
	case d.Drain.Remove:
		message.WriteString("\nAlready removed: " + text.Few(before))
	default:
		message.WriteString("\nDrained, and still out of service: " + text.Few(before))
	}
	if len(after) > 0 {
		message.WriteString("\nNot touched: " + text.Few(after))
	}
	return message.String()
}
