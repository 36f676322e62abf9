package cloud

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// azureAssetTag is what tells Azure from any other Hyper-V host: the vendor and
// product names are the same on both.
const azureAssetTag = "7783-7084-3265-9085-8269-3286-77"

// Choose returns the provider that the cloud setting comes to, or "" for none. It contacts nothing.
func Choose(setting, providerID string) string {
	switch setting {
	case "auto":
		return detect(providerID, "/sys/class/dmi/id")
	case "none":
		return ""
	}
	return setting
}

// detect returns the provider that the Node's provider ID or the firmware's DMI
// tables in dmiDir name, or "" if they name none that gives notices.
func detect(providerID, dmiDir string) string {
	if scheme, _, ok := strings.Cut(providerID, "://"); ok {
		switch scheme {
		case "aws", "gce", "azure":
			return scheme
		case "alicloud":
			return "alibaba"
		case "qcloud":
			return "tencent"
		}
	}
	// Alibaba's controller also writes a bare REGION.INSTANCE.
	if regexp.MustCompile(`^[a-z]{2}-[a-z0-9-]+\.i-[a-z0-9]+$`).MatchString(providerID) {
		return "alibaba"
	}
	// Any other provider ID proves nothing: k3s writes its own on every cloud.
	dmi := func(name string) string {
		// A table that cannot be read names no cloud.
		text, _ := os.ReadFile(filepath.Join(dmiDir, name))
		return strings.TrimSpace(string(text))
	}
	switch {
	// Instances on Xen have the hypervisor's vendor, and a BIOS such as "4.11.amazon".
	case dmi("sys_vendor") == "Amazon EC2", strings.HasSuffix(dmi("bios_version"), ".amazon"):
		return "aws"
	case dmi("product_name") == "Google Compute Engine":
		return "gce"
	case dmi("chassis_asset_tag") == azureAssetTag:
		return "azure"
	case dmi("product_name") == "Alibaba Cloud ECS":
		return "alibaba"
	case dmi("sys_vendor") == "Tencent Cloud":
		return "tencent"
	}
	return ""
}
