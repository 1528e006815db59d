package cloud

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/mototest"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
)

// askMoto makes an EC2 call. moto picks the service by the signature's scope, and checks no more of it.
func askMoto(b *testing.B, endpoint, query string) string {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodPost, endpoint, strings.NewReader("Version=2016-11-15&"+query))
	require.NoError(b, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20300101/us-east-1/ec2/aws4_request")
	reply, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(b, err)
	return string(body)
}

// BenchmarkTwentyOnMoto times a core from its start until a group of 20 is steady, with default settings.
// moto grants one instance of each RunInstances call, so one type takes 20 calls at EC2's rate limit.
func BenchmarkTwentyOnMoto(b *testing.B) {
	testbin.Build(b, awsPlugin)
	for name, types := range map[string]string{"one-type": `instance_type = "m5.large"`, "several": `instance_types = ["m5.large", "c5.large"]`} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				endpoint, lab := mototest.Start(b), harness.New(b)
				for name, value := range ec2fake.Env() {
					lab.Env = append(lab.Env, name+"="+value)
				}
				image := regexp.MustCompile(`ami-[0-9a-f]+`).FindString(askMoto(b, endpoint, "Action=DescribeImages&Owner.1=amazon"))
				lab.Write("main.hcl", fmt.Sprintf(`
cluster "demo" {}
instance "aws" "main" {
  region   = "us-east-1"
  endpoint = %q
}
group "web" {
  provider = instance.aws.main
  size     = 20
  template {
    ami = %q
    %s
  }
}`, endpoint, image, types))
				b.StartTimer()
				core := lab.Start("a")
				core.AwaitSteady("web")
				b.StopTimer()
				require.Equal(b, 20, strings.Count(askMoto(b, endpoint, "Action=DescribeInstances"), "<instanceState>"))
				core.Stop()
				b.StartTimer()
			}
		})
	}
}
