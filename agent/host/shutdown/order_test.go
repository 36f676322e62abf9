package shutdown

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestThePackagesShipEveryDropInThatTheAgentWouldWrite(t *testing.T) {
	text, err := os.ReadFile("../../../packaging/systemd/pod-units")
	if shipped := strings.Fields(string(text)); err != nil || !slices.Equal(shipped, podUnits()) {
		t.Errorf("shipped %v (%v), want %v", shipped, err, podUnits())
	}
}
