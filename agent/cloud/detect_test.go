package cloud

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDetectNamesACloudOnlyOnEvidence(t *testing.T) {
	type dmi = map[string]string
	for name, c := range map[string]struct {
		providerID string
		dmi        dmi
		want       string
	}{
		"EKS":          {"aws:///eu-west-1a/i-0123456789abcdef0", nil, "aws"},
		"GKE":          {"gce://project/europe-west1-b/node", nil, "gce"},
		"AKS":          {"azure:///subscriptions/0/virtualMachines/3", nil, "azure"},
		"k3s on Nitro": {"k3s://node", dmi{"sys_vendor": "Amazon EC2"}, "aws"},
		"EC2 on Xen":   {"", dmi{"sys_vendor": "Xen", "bios_version": "4.11.amazon"}, "aws"},
		"GCE":          {"", dmi{"product_name": "Google Compute Engine"}, "gce"},
		"Azure":        {"", dmi{"sys_vendor": "Microsoft Corporation", "chassis_asset_tag": azureAssetTag}, "azure"},
		"ACK":          {"cn-hangzhou.i-bp1abc23def", nil, "alibaba"},
		"ACK's scheme": {"alicloud://ap-southeast-1.i-t4nabc", nil, "alibaba"},
		"k3s on ECS":   {"k3s://cn-a.i-b", dmi{"product_name": "Alibaba Cloud ECS"}, "alibaba"},
		"TKE":          {"qcloud:///800002/ins-abc123", nil, "tencent"},
		"CVM":          {"", dmi{"sys_vendor": "Tencent Cloud"}, "tencent"},
		"a like name":  {"k3s://cn-a.i-b", nil, ""},
		"Oracle":       {"ocid1.instance.oc1.iad.abc", dmi{"chassis_asset_tag": "OracleCloud.com"}, ""},
		"Hyper-V":      {"", dmi{"sys_vendor": "Microsoft Corporation", "product_name": "Virtual Machine", "chassis_asset_tag": "1234"}, ""},
		"plain Xen":    {"", dmi{"sys_vendor": "Xen", "bios_version": "4.17"}, ""},
		"a Chromebook": {"", dmi{"sys_vendor": "Google", "product_name": "Eve"}, ""},
		"OpenStack":    {"openstack:///aws", nil, ""},
		"no tables":    {"", nil, ""},
	} {
		dir := t.TempDir()
		for file, text := range c.dmi {
			if err := os.WriteFile(filepath.Join(dir, file), []byte(text+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := detect(c.providerID, dir); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
