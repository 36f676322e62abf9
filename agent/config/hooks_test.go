package config

import "testing"

func TestAHookCanRunBowoutWithNoWarningAboutItsVariables(t *testing.T) {
	_, warnings, err := readEnvironment([]string{
		"BOWOUT_CAUSE=reboot", "BOWOUT_CAUSE_DETAIL=x", "BOWOUT_DEADLINE=x", "BOWOUT_HOOK_POINT=check", "BOWOUT_HOOK_SECONDS=60",
	})
	if len(warnings) > 0 || err != nil {
		t.Errorf("the warnings are %q, and the error is %v", warnings, err)
	}
}
