package ec2fake

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

// launchTemplate holds each version as the parameters of RunInstances. Its default version is the first.
type launchTemplate struct {
	id, name  string
	versions  []request
	tags      map[string]string
	createdAt time.Time
	deleted   bool
}

// AddLaunchTemplateVersion adds a version, and the launch template if need be. The version is written as the
// query of a RunInstances call, such as "ImageId=ami-1&NetworkInterface.1.DeviceIndex=0".
func (c *Cloud) AddLaunchTemplateVersion(name, query string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lt := c.template("", name)
	if lt == nil {
		lt = c.addTemplate(name)
	}
	lt.versions = append(lt.versions, request{Values: lo.Must(url.ParseQuery(query))})
}

// LaunchTemplates returns the names of those that exist, oldest first.
func (c *Cloud) LaunchTemplates() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return lo.FilterMap(c.templates, func(lt *launchTemplate, _ int) (string, bool) { return lt.name, !lt.deleted })
}

func (c *Cloud) addTemplate(name string) *launchTemplate {
	lt := &launchTemplate{id: fmt.Sprintf("lt-%017x", len(c.templates)+1), name: name}
	c.templates = append(c.templates, lt)
	return lt
}

func (c *Cloud) template(id, name string) *launchTemplate {
	lt, _ := lo.Find(c.templates, func(lt *launchTemplate) bool { return !lt.deleted && (lt.id == id || lt.name == name) })
	return lt
}

func (c *Cloud) findTemplate(r request) (*launchTemplate, *refusal) {
	id, name := r.Get("LaunchTemplateId"), r.Get("LaunchTemplateName")
	switch lt := c.template(id, name); {
	case id != "" && name != "":
		return nil, badRequest("InvalidParameterCombination", "Give a launch template's ID or its name.")
	case lt != nil:
		return lt, nil
	case id != "":
		return nil, badRequest("InvalidLaunchTemplateId.NotFound", "The launch template %s does not exist.", id)
	default:
		return nil, noTemplateNamed(name)
	}
}

func noTemplateNamed(name string) *refusal {
	return badRequest("InvalidLaunchTemplateName.NotFoundException", "The launch template %s does not exist.", name)
}

func (c *Cloud) findVersion(r request, version string) (data request, number int, refused *refusal) {
	lt, refused := c.findTemplate(r)
	if refused != nil {
		return data, 0, refused
	}
	number, _ = strconv.Atoi(version)
	number = cmp.Or(number, map[string]int{"$Default": 1, "$Latest": len(lt.versions)}[version])
	if number < 1 || number > len(lt.versions) {
		return data, 0, badRequest("InvalidLaunchTemplateId.VersionNotFound", "The version does not exist.")
	}
	return lt.versions[number-1], number, nil
}

// baseOf returns the launch template's version that a launch names, if any.
func (c *Cloud) baseOf(named request) (request, *refusal) {
	if len(named.Values) == 0 {
		return request{}, nil
	}
	data, _, refused := c.findVersion(named, named.Get("Version"))
	return data, refused
}

// overlay has a parameter of the launch replace the whole of the launch template's, be it a list or a structure.
// AWS says only that the launch's win.
func overlay(base, launch request) request {
	merged := request{Values: maps.Clone(launch.Values)}
	for name, values := range base.Values {
		family, _, _ := strings.Cut(name, ".")
		if !launch.Has(family) && len(launch.under(family+".").Values) == 0 {
			merged.Values[name] = values
		}
	}
	return merged
}

func (c *Cloud) imageOf(data request) string {
	if name, ok := strings.CutPrefix(data.Get("ImageId"), "resolve:ssm:"); ok {
		return c.parameters[name]
	}
	return data.Get("ImageId")
}

func (c *Cloud) createLaunchTemplate(r request) (any, *refusal) {
	name := r.Get("LaunchTemplateName")
	tags, refused := r.tagsFor("launch-template")
	if c.template("", name) != nil {
		refused = badRequest("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	}
	if refused == nil {
		lt := c.addTemplate(name)
		lt.versions, lt.tags, lt.createdAt = []request{r.under("LaunchTemplateData.")}, tags, c.now()
	}
	return struct{}{}, refused
}

func (c *Cloud) deleteLaunchTemplate(r request) (any, *refusal) {
	lt, refused := c.findTemplate(r)
	if refused == nil {
		lt.deleted = true
	}
	return struct{}{}, refused
}

func (c *Cloud) describeLaunchTemplates(r request) (any, *refusal) {
	filters, refused := r.filters("tag:")
	type templateXML struct {
		Name      string    `xml:"launchTemplateName"`
		CreatedAt time.Time `xml:"createTime"`
		Tags      []tagXML  `xml:"tagSet>item"`
	}
	var reply struct {
		Templates []templateXML `xml:"launchTemplates>item"`
	}
	for _, lt := range c.templates {
		if !lt.deleted && filters.allowTags(lt.tags) {
			reply.Templates = append(reply.Templates, templateXML{lt.name, lt.createdAt.UTC().Truncate(time.Second), tagsXML(lt.tags)})
		}
	}
	return reply, refused
}

type templateDataXML struct {
	Image      string         `xml:"imageId,omitempty"`
	Type       string         `xml:"instanceType,omitempty"`
	KeyName    string         `xml:"keyName,omitempty"`
	Groups     *groupsXML     `xml:"securityGroupIdSet"`
	Market     *marketXML     `xml:"instanceMarketOptions"`
	Interfaces *interfacesXML `xml:"networkInterfaceSet"`
	Mappings   *mappingsXML   `xml:"blockDeviceMappingSet"`
	Tags       *tagSpecXML    `xml:"tagSpecificationSet"`
}

// Each list is a type of its own, so that an empty one is left out, as EC2 does.
type (
	groupsXML struct {
		Items []string `xml:"item"`
	}
	interfaceGroupsXML struct {
		Items []string `xml:"groupId"`
	}
	interfacesXML struct {
		Items []interfaceXML `xml:"item"`
	}
	mappingsXML struct {
		Items []mappingXML `xml:"item"`
	}
	tagSpecXML struct {
		Kind string   `xml:"item>resourceType"`
		Tags []tagXML `xml:"item>tagSet>item"`
	}
)

type marketXML struct {
	Market   string `xml:"marketType"`
	Kind     string `xml:"spotOptions>spotInstanceType,omitempty"`
	MaxPrice string `xml:"spotOptions>maxPrice,omitempty"`
}

type interfaceXML struct {
	Index       string              `xml:"deviceIndex"`
	Subnet      string              `xml:"subnetId,omitempty"`
	Public      string              `xml:"associatePublicIpAddress,omitempty"`
	Description string              `xml:"description,omitempty"`
	Groups      *interfaceGroupsXML `xml:"groupSet"`
}

type mappingXML struct {
	Device string `xml:"deviceName"`
	Size   string `xml:"ebs>volumeSize,omitempty"`
	Delete string `xml:"ebs>deleteOnTermination,omitempty"`
}

func (c *Cloud) describeLaunchTemplateVersions(r request) (any, *refusal) {
	data, number, refused := c.findVersion(r, r.Get("LaunchTemplateVersion.1"))
	described := templateDataXML{Image: data.Get("ImageId"), Type: data.Get("InstanceType"), KeyName: data.Get("KeyName")}
	if r.Get("ResolveAlias") == "true" {
		described.Image = c.imageOf(data)
	}
	if groups := data.list("SecurityGroupId.%d"); groups != nil {
		described.Groups = &groupsXML{groups}
	}
	if market := data.under("InstanceMarketOptions."); market.Has("MarketType") {
		described.Market = &marketXML{market.Get("MarketType"), market.Get("SpotOptions.SpotInstanceType"), market.Get("SpotOptions.MaxPrice")}
	}
	for n, index := range data.list("NetworkInterface.%d.DeviceIndex") {
		nic := data.under(fmt.Sprintf("NetworkInterface.%d.", n+1))
		item := interfaceXML{Index: index, Subnet: nic.Get("SubnetId"), Public: nic.Get("AssociatePublicIpAddress"), Description: nic.Get("Description")}
		if groups := nic.list("SecurityGroupId.%d"); groups != nil {
			item.Groups = &interfaceGroupsXML{groups}
		}
		described.Interfaces = &interfacesXML{append(lo.FromPtr(described.Interfaces).Items, item)}
	}
	for n, device := range data.list("BlockDeviceMapping.%d.DeviceName") {
		ebs := data.under(fmt.Sprintf("BlockDeviceMapping.%d.Ebs.", n+1))
		item := mappingXML{device, ebs.Get("VolumeSize"), ebs.Get("DeleteOnTermination")}
		described.Mappings = &mappingsXML{append(lo.FromPtr(described.Mappings).Items, item)}
	}
	if slices.Contains(data.list("TagSpecification.%d.ResourceType"), "instance") {
		tags, _ := data.tagsFor("instance")
		described.Tags = &tagSpecXML{"instance", tagsXML(tags)}
	}
	return struct {
		Number int             `xml:"launchTemplateVersionSet>item>versionNumber"`
		Data   templateDataXML `xml:"launchTemplateVersionSet>item>launchTemplateData"`
	}{number, described}, refused
}
