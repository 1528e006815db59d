package aws_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestScopeIsAccountAndRegion(t *testing.T) {
	r := newRig(t, ec2fake.Options{ListLag: lag})
	require.Equal(t, instance.Info{Scope: "aws:123456789012:us-east-1", ListLag: lag, MaxBatch: 100, Tokens: true}, r.Info())
}

func TestAssumedRoleSetsTheScope(t *testing.T) {
	t.Parallel()
	settings := aws.Settings{
		Region: ec2fake.Region, Endpoint: ec2fake.Start(t, ec2fake.Options{}).URL,
		AssumeRole: &aws.AssumeRole{RoleARN: ec2fake.Role, SessionName: "remuda", ExternalID: ec2fake.ExternalID},
	}
	require.Equal(t, "aws:"+ec2fake.RoleAccount+":us-east-1", connect(t, settings).Info().Scope)

	settings.AssumeRole.ExternalID = "wrong"
	_, err := aws.New(t.Context(), sdk.Env{}, settings)
	requireClass(t, sdk.Denied, err, "sts:AssumeRole")
}

func TestProfileGivesRegionAndCredentials(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(config, []byte("[profile ops]\nregion = us-east-1\naws_access_key_id = AKID\naws_secret_access_key = x\n"), 0o600))
	t.Setenv("AWS_CONFIG_FILE", config)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	endpoint := ec2fake.Start(t, ec2fake.Options{}).URL
	require.Contains(t, connect(t, aws.Settings{Profile: "ops", Endpoint: endpoint}).Info().Scope, "us-east-1")

	_, err := aws.New(t.Context(), sdk.Env{}, aws.Settings{Profile: "typo", Endpoint: endpoint})
	requireClass(t, sdk.Invalid, err, "typo")
}

func TestNewSaysWhatIsMissing(t *testing.T) {
	cloud := ec2fake.Start(t, ec2fake.Options{})
	_, err := aws.New(t.Context(), sdk.Env{}, aws.Settings{Endpoint: cloud.URL})
	requireClass(t, sdk.Invalid, err, "region")

	settings := aws.Settings{Region: ec2fake.Region, Endpoint: cloud.URL}
	cloud.Inject(ec2fake.Fault{Action: "GetCallerIdentity", Status: http.StatusForbidden, Code: "InvalidClientTokenId"})
	_, err = aws.New(t.Context(), sdk.Env{}, settings)
	requireClass(t, sdk.Denied, err, "InvalidClientTokenId")

	t.Setenv("AWS_ACCESS_KEY_ID", "") // TestMain has turned the metadata service off, so nothing is left to ask.
	_, err = aws.New(t.Context(), sdk.Env{}, settings)
	requireClass(t, sdk.Denied, err, "no usable AWS credentials")
}
