package ec2fake

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"time"
)

// fleet is an instant fleet. Its token is regional, and is bound to its outcome even if it launched nothing.
type fleet struct {
	params string
	reply  fleetXML
}

type fleetXML struct {
	ID       string          `xml:"fleetId"`
	Launched []fleetBatchXML `xml:"fleetInstanceSet>item"`
	Errors   []fleetErrorXML `xml:"errorSet>item"`
}

type fleetBatchXML struct {
	Type string   `xml:"instanceType"`
	IDs  []string `xml:"instanceIds>item"`
}

type fleetErrorXML struct {
	Code    string `xml:"errorCode"`
	Message string `xml:"errorMessage"`
}

// createFleet fills the types in order of priority. Without priorities the last goes first, as the cheapest might.
func (c *Cloud) createFleet(r request) (any, *refusal) {
	token, wanted := r.Get("ClientToken"), r.number("TargetCapacitySpecification.TotalTargetCapacity")
	if r.Get("Type") != "instant" || wanted < 1 || len(token) > 64 {
		return nil, badRequest("InvalidParameterValue", "Only instant fleets, with a target and a token of up to 64 characters, are modelled.")
	}
	if refused := c.spend("instances launched", bucket{1000, 2}, wanted); refused != nil {
		return nil, refused
	}
	config := r.under("LaunchTemplateConfigs.1.")
	lt, refused := c.findTemplate(config.under("LaunchTemplateSpecification."))
	switch earlier := c.fleets[token]; {
	case refused != nil:
		return nil, refused
	case c.now().Before(lt.createdAt.Add(c.options.TemplateLag)):
		return nil, noTemplateNamed(lt.name)
	case earlier == nil:
	case earlier.params != r.Encode():
		return nil, badRequest("IdempotentParameterMismatch", "The token was used with other parameters.")
	case c.options.BareFleetReplay:
		return fleetXML{ID: earlier.reply.ID}, nil
	default:
		return earlier.reply, nil
	}

	var overrides []request
	for n := range config.list("Overrides.%d.InstanceType") {
		overrides = slices.Insert(overrides, 0, config.under(fmt.Sprintf("Overrides.%d.", n+1)))
	}
	slices.SortStableFunc(overrides, func(a, b request) int { return cmp.Compare(a.number("Priority"), b.number("Priority")) })
	reply := fleetXML{ID: fmt.Sprint("fleet-", len(c.fleets)+1)}
	for _, override := range overrides {
		if wanted == 0 {
			break
		}
		like, refused := c.parseLaunch(fleetLaunch(r, lt, override))
		if refused = cmp.Or(refused, c.checkQuota(wanted)); r.fleetError != "" {
			refused = badRequest(r.fleetError, "An injected fault.")
		}
		if refused != nil {
			reply.Errors = append(reply.Errors, fleetErrorXML{refused.Code, refused.Message})
			continue
		}
		batch := fleetBatchXML{Type: like.Type}
		like.reservation = fmt.Sprintf("r-%017x", len(c.instances)+1)
		like.hiddenFor = time.Duration(len(reply.Launched)) * c.options.FleetStagger
		for range c.fitting(like, wanted) {
			batch.IDs = append(batch.IDs, c.launch(like).ID)
		}
		if batch.IDs != nil {
			reply.Launched = append(reply.Launched, batch)
		}
		if wanted -= len(batch.IDs); wanted > 0 {
			reply.Errors = append(reply.Errors, fleetErrorXML{"InsufficientInstanceCapacity", "There is not enough " + like.Type + "."})
		}
	}
	c.fleets[token] = &fleet{r.Encode(), reply}
	return reply, nil
}

// fleetLaunch returns the RunInstances call that a fleet makes for one of its types.
func fleetLaunch(r request, lt *launchTemplate, override request) request {
	launch := request{Values: url.Values{
		"ClientToken": {r.Get("ClientToken")}, "InstanceType": {override.Get("InstanceType")},
		"LaunchTemplate.LaunchTemplateId": {lt.id}, "LaunchTemplate.Version": {r.Get("LaunchTemplateConfigs.1.LaunchTemplateSpecification.Version")},
	}}
	inherit := func(from request, prefix string) {
		for name, values := range from.under(prefix).Values {
			launch.Values[prefix+name] = values
		}
	}
	inherit(r, "TagSpecification.")
	if r.Get("TargetCapacitySpecification.DefaultTargetCapacityType") == "spot" {
		launch.Set("InstanceMarketOptions.MarketType", "spot")
		launch.Set("InstanceMarketOptions.SpotOptions.MaxPrice", override.Get("MaxPrice"))
	}
	if subnet, interfaces := override.Get("SubnetId"), lt.versions[0].list("NetworkInterface.%d.DeviceIndex"); subnet != "" {
		inherit(lt.versions[0], "NetworkInterface.")
		for n := range interfaces {
			launch.Set(fmt.Sprintf("NetworkInterface.%d.SubnetId", n+1), subnet)
		}
		if interfaces == nil {
			launch.Set("SubnetId", subnet)
		}
	}
	return launch
}
