//go:build lab

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"bowout/test/lab"
)

func TestARestoreDuringTheLastStepOfARemovalSavesTheNode(t *testing.T) {
	s := scene(t)
	reached, restored := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(reached) })
	p := s.Proxy()
	p.Answer(func(r *http.Request) bool { return r.Method == http.MethodDelete }, func(w http.ResponseWriter, r *http.Request) {
		arrive()
		<-restored
		p.Forward(w, r)
	})

	drain := s.Node.Command(lab.Settings{"api-server": p.URL}, "drain", "--remove")
	<-reached
	s.Node.Command(nil, "restore").Succeed()
	close(restored)
	mustFail(t, drain.Wait(), "not deleted")
	awaitRestore(t, s.Node)
	if s.Node.State().Deleted {
		t.Error("a Node that was back in service was deleted")
	}
}

func TestFullAnnotationsCostNeitherTheCordonNorTheRestore(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	h := bootNode(s, nil)
	// The agent publishes its settings a moment after it protects the node.
	s.Node.First("the settings", func(n lab.NodeState) bool { return n.Annotations[agentAnnotation] != "" })
	const limit, key = 256 << 10, "padding"
	used := len(key)
	for name, value := range s.Node.State().Annotations {
		used += len(name) + len(value)
	}
	s.Node.Patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, strings.Repeat("x", limit-used-50)))

	rebootNode(h)
	mustBeEvicted(t, web)
	if state := s.Node.State(); !state.Spec.Unschedulable || state.Has(lab.RecordAnnotation) {
		t.Errorf("cordoned: %t, with the marks %v", state.Spec.Unschedulable, state.Marks())
	}
	h.Boot()
	awaitRestore(t, s.Node)
}

func TestALabelThatSaysFalseIsSetForTheShutdownAndPutBack(t *testing.T) {
	s := scene(t)
	// The blank label is a slip for the annotation of that name, and must not be taken for it.
	s.Node.Patch(fmt.Sprintf(`{"metadata":{"labels":{%q:"false",%q:""}}}`, lab.BalancerLabel, lab.RecordAnnotation))
	h := bootNode(s, nil)

	rebootNode(h)
	s.Node.First("the exclusion", func(n lab.NodeState) bool {
		return n.Labels[lab.BalancerLabel] == "true" && n.Annotations[lab.RecordAnnotation] != ""
	})
	h.Boot()
	lab.Wait(t, "the old value and the uncordon", func() bool {
		return s.Node.State().Labels[lab.BalancerLabel] == "false" && !s.Node.Cordoned()
	})
}
