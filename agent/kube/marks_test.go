package kube

import (
	"strings"
	"testing"

	"bowout/agent/model"
	"bowout/test/golden"
)

// Other tools and admission policies depend on the names in these patches.
func TestTheMarksOnTheNode(t *testing.T) {
	all := model.Marks{Cordoned: true, Record: "record", Tainted: true, Seal: "boot", Excluded: true, Handled: "keys", Unreadable: "old"}
	bare := model.Node{UID: "uid"}
	marked := model.Node{UID: "uid", Marks: all, Shape: model.Shape{HasLabels: true, HasAnnotations: true, TaintKeys: []string{"other", taintKey}}}
	patches := string(marksPatch(&bare, all).encode()) + "\n\n" + string(marksPatch(&marked, model.Marks{}).encode()) + "\n"
	golden.Equal(t, "patches.txt", strings.ReplaceAll(patches, "},{", "},\n {"))
}
