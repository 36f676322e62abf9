package lab

import (
	"os"
	"regexp"
	"strings"
)

// apartVariable is set in a lab that was made for one test.
const apartVariable = "LAB_APART"

// RanApart runs a test that needs a whole cluster in a lab of its own, so that it need not wait for the others.
// It reports true once the test has passed there, and the caller must then return. In that lab it reports false.
func (l *Lab) RanApart(t T) bool {
	t.Helper()
	if os.Getenv(apartVariable) != "" {
		return false
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	// Inside this lab's cgroup, the other's goes with it even after a Ctrl-C.
	wrapper := append(l.inNewCgroup(t, "apart"), "env", apartVariable+"=true")
	var output buffer
	code, err := isolate(t.Context(), l.Env, wrapper, []string{"-test.v", "-test.run=" + pattern}, &output, &output)
	Must(t, err)
	if code != 0 || !strings.Contains(output.String(), "--- PASS: "+t.Name()+" (") {
		t.Fatalf("in a lab of its own, it exited with %d:\n%s", code, output.String())
	}
	t.Logf("in a lab of its own:\n%s", output.String())
	return true
}
