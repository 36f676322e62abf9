package task_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/task"
)

// start runs a task until its context ends, and returns whether it has.
func start(t *testing.T, r *task.Runner, id string) (ended func() bool) {
	done := false
	r.Go(t.Context(), task.Key{Kind: "watch", ID: id}, func(ctx context.Context) {
		<-ctx.Done()
		done = true
	})
	return func() bool {
		synctest.Wait()
		return done
	}
}

func TestATaskIsCancelledOrReplacedByItsKeyAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r task.Runner
		first, other := start(t, &r, "a"), start(t, &r, "b")
		second := start(t, &r, "a")
		if !first() || second() {
			t.Error("the second task did not replace the first")
		}
		r.Cancel(task.Key{Kind: "watch", ID: "a"})
		r.Cancel(task.Key{Kind: "watch", ID: "never started"})
		if !second() || other() {
			t.Error("the cancellation missed its task, or hit another")
		}
		r.CancelKind("request")
		if other() {
			t.Error("a task of another kind was cancelled")
		}
		r.CancelKind("watch")
		if !other() {
			t.Error("a task of that kind was not")
		}
	})
}

func TestWaitGivesUpOnATaskThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r task.Runner
		r.Go(t.Context(), task.Key{}, func(context.Context) { time.Sleep(3 * time.Second) })
		began := time.Now()
		for _, want := range []time.Duration{2 * time.Second, 3 * time.Second} {
			r.Wait(2 * time.Second)
			if got := time.Since(began); got != want {
				t.Errorf("it returned after %s, want %s", got, want)
			}
		}
	})
}
