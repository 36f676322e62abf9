package systemd

import (
	"fmt"
	"os"
	"strings"
)

// BootID returns the kernel's boot ID, which the kubelet also reports.
func BootID() (string, error) {
	text, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", fmt.Errorf("read the boot ID: %w", err)
	}
	return strings.TrimSpace(string(text)), nil
}
