package cloud

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const claimingQuorum = `
cluster "shop" {}
instance "aws" "main" {}
instance "gce" "main" {
  project = "acme"
  zones   = ["us-central1-a", "us-central1-b", "us-east1-b"]
}
group "db" {
  provider = instance.%s.main
  members  = { a = "us-central1-a", b = "us-central1-b", c = "us-east1-b" }
  template {
    %s
  }
}
`

func TestMembersCannotShareAnAddressOrADisk(t *testing.T) {
	t.Parallel()
	machine := map[string]string{
		"aws": "ami = \"ami-1\"\ninstance_type = \"t3.micro\"\n",
		"gce": "image = \"base\"\nmachine_type = \"e2-small\"\n",
	}
	lab := harness.New(t)
	testbin.Build(t, awsPlugin)
	testbin.Build(t, "plugins/instance-gce/cmd/remuda-instance-gce")
	for _, c := range []struct{ cloud, fields, refused string }{
		{"aws", `elastic_ip = "eipalloc-1"`, "b, c"},
		{"aws", `elastic_ip = "eipalloc-${each.key}"`, ""},
		{"aws", "subnet_id = \"subnet-1\"\nprivate_ip = \"10.0.0.5\"", "b, c"},
		{"aws", "subnet_id = \"subnet-${each.key}\"\nprivate_ip = \"10.0.0.5\"", ""},
		{"aws", "subnet_id = \"subnet-1\"\nvolumes {\nvolume_id = \"vol-1\"\ndevice_name = \"/dev/sdf\"\n}", "b, c"},
		{"gce", `disks { source = "data" }`, "b, c"},
		{"gce", "zone = each.value\ndisks { source = \"data\" }", ""},
		{"gce", "zone = each.value\nexternal_address = \"db\"", "b"},
		{"gce", "zone = each.value\nnetwork_ip = \"10.0.0.5\"", "b"},
	} {
		lab.Write("main.hcl", fmt.Sprintf(claimingQuorum, c.cloud, machine[c.cloud]+c.fields))
		result := lab.Run("validate", ".")
		if c.refused == "" {
			assert.Zero(t, result.Code, "%s: %v", c.fields, result)
			continue
		}
		assert.Equal(t, 1, result.Code, c.fields)
		assert.Contains(t, result.Stderr, `In group "db", `+c.refused+": member a has it too", c.fields)
	}
}
