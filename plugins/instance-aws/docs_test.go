package aws_test

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/ec2fake"
	aws "github.com/remuda/remuda/plugins/instance-aws"
)

func manual(t *testing.T) string {
	page, err := os.ReadFile("../../docs/instance-aws.md")
	require.NoError(t, err)
	return string(page)
}

func TestPolicyAllowsExactlyTheCallsMade(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	everything := withVolumes(r.cloud.AddVolume(ec2fake.SubnetA))
	everything.IAMInstanceProfile, everything.RootVolume = "db", &aws.RootVolume{VolumeSize: 20}
	everything.TargetGroupARNs = []string{ec2fake.TargetGroup}
	lifecycle{provider: r, t: t, patience: time.Minute}.run(everything)
	adoptedDisk := r.cloud.AddVolume(ec2fake.SubnetA)
	r.finish(withVolumes(adoptedDisk), []string{r.cloud.Add(nil, adoptedDisk)})

	var needed, allowed []string
	for _, call := range r.cloud.Calls() {
		needed = append(needed, call.Permissions...)
	}
	var policy struct{ Statement []struct{ Action []string } }
	_, fromPolicy, _ := strings.Cut(manual(t), "```json")
	require.NoError(t, json.NewDecoder(strings.NewReader(fromPolicy)).Decode(&policy))
	for _, statement := range policy.Statement {
		allowed = append(allowed, statement.Action...)
	}
	require.ElementsMatch(t, lo.Uniq(needed), lo.Uniq(allowed))
}

func TestManualNamesEveryField(t *testing.T) {
	page := manual(t)
	var check func(reflect.Type)
	check = func(of reflect.Type) {
		switch of.Kind() {
		case reflect.Pointer, reflect.Slice:
			check(of.Elem())
		case reflect.Struct:
			for field := range of.Fields() {
				name, _, _ := strings.Cut(field.Tag.Get("remuda"), ",")
				assert.True(t, strings.Contains(page, "`"+name+"`"), name)
				check(field.Type)
			}
		}
	}
	check(reflect.TypeFor[aws.Settings]())
	check(reflect.TypeFor[aws.Template]())
}
