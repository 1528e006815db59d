package aws

import (
	"reflect"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
)

// lostFields returns the fields that the second type lacks, and fails the test for one of another shape.
func lostFields(t *testing.T, from, to reflect.Type, path string) (lost []string) {
	if !assert.Equal(t, from.Kind(), to.Kind(), path) || from == to {
		return nil
	}
	switch from.Kind() {
	case reflect.Pointer, reflect.Slice:
		return lostFields(t, from.Elem(), to.Elem(), path)
	case reflect.Struct:
		for field := range from.Fields() {
			if match, ok := to.FieldByName(field.Name); ok {
				lost = append(lost, lostFields(t, field.Type, match.Type, path+"."+field.Name)...)
			} else if field.IsExported() {
				lost = append(lost, path+"."+field.Name)
			}
		}
	}
	return lost
}

// A newer SDK must not make recast panic, or drop a part of a user's launch template.
func TestRecastKeepsEverySetting(t *testing.T) {
	described, request := reflect.TypeFor[types.ResponseLaunchTemplateData](), reflect.TypeFor[types.RequestLaunchTemplateData]()
	reported := []string{".MetadataOptions.State", ".NetworkInterfaces.Ipv6Addresses.IsPrimaryIpv6", ".Operator.HiddenByDefault", ".Operator.Managed"}
	assert.ElementsMatch(t, reported, lostFields(t, described, request, ""), "only what EC2 reports, and nobody sets")
	assert.Empty(t, lostFields(t, reflect.TypeFor[types.LaunchTemplateBlockDeviceMapping](), reflect.TypeFor[types.BlockDeviceMapping](), ""))
	assert.Empty(t, lostFields(t,
		reflect.TypeFor[types.LaunchTemplateInstanceNetworkInterfaceSpecification](), reflect.TypeFor[types.InstanceNetworkInterfaceSpecification](), ""))
	lostFields(t, reflect.TypeFor[ec2.RunInstancesInput](), request, "")
}
