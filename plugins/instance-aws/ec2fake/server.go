package ec2fake

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/time/rate"
)

const (
	ec2 = "ec2"
	elb = "elasticloadbalancing"
	sqs = "sqs"
	ssm = "ssm"
	sts = "sts"
)

type action struct {
	service string
	// params matches every parameter that the action models, with list indexes written as N.
	params *regexp.Regexp
	limit  bucket
	handle func(*Cloud, request) (reply any, refused *refusal)
}

// bucket is a token bucket's size and refill per second, as AWS documents them.
type bucket struct{ size, refill int }

const (
	filterParams = `Filter.N.Name|Filter.N.Value.N|MaxResults|NextToken`
	targetParams = `TargetGroupArn|Targets.member.N.(Id|Port)`
	tagParams    = `TagSpecification.N.(ResourceType|Tag.N.Key|Tag.N.Value)`
	// machineParams are those that a launch and a launch template have in common.
	machineParams = `ImageId|InstanceType|KeyName|UserData|HibernationOptions.Configured|SecurityGroupId.N|IamInstanceProfile.(Arn|Name)|` +
		`MetadataOptions.(HttpTokens|HttpPutResponseHopLimit|InstanceMetadataTags)|` + tagParams + `|` +
		`NetworkInterface.N.(DeviceIndex|SubnetId|SecurityGroupId.N|AssociatePublicIpAddress|PrivateIpAddress|DeleteOnTermination|Description)|` +
		`BlockDeviceMapping.N.(DeviceName|Ebs.(DeleteOnTermination|VolumeSize|VolumeType|Iops|Throughput|Encrypted|KmsKeyId))|` +
		`InstanceMarketOptions.(MarketType|SpotOptions.(SpotInstanceType|InstanceInterruptionBehavior|MaxPrice))`
	runParams   = `ClientToken|MinCount|MaxCount|SubnetId|PrivateIpAddress|LaunchTemplate.(LaunchTemplateId|LaunchTemplateName|Version)|` + machineParams
	fleetParams = `ClientToken|Type|TargetCapacitySpecification.(TotalTargetCapacity|DefaultTargetCapacityType)|(Spot|OnDemand)Options.AllocationStrategy|` +
		`LaunchTemplateConfigs.N.(LaunchTemplateSpecification.(LaunchTemplateName|Version)|Overrides.N.(InstanceType|SubnetId|MaxPrice|Priority))|` + tagParams
	templateParams = `ClientToken|LaunchTemplateName|LaunchTemplateData.(` + machineParams + `)|` + tagParams
	versionParams  = `LaunchTemplateId|LaunchTemplateName|LaunchTemplateVersion.N|ResolveAlias`
	volumeParams   = `ClientToken|AvailabilityZone|Size|SnapshotId|VolumeType|Iops|Throughput|Encrypted|KmsKeyId|` + tagParams
	receiveParams  = `QueueUrl|MaxNumberOfMessages|VisibilityTimeout|WaitTimeSeconds`
	modifyParams   = `InstanceId|BlockDeviceMapping.N.(DeviceName|Ebs.VolumeId|Ebs.DeleteOnTermination)`
)

var actions = map[string]action{
	"RunInstances":            {ec2, only(runParams), bucket{5, 2}, (*Cloud).runInstances},
	"TerminateInstances":      {ec2, only(`InstanceId.N|Force|SkipOsShutdown`), bucket{100, 5}, (*Cloud).terminateInstances},
	"CreateTags":              {ec2, only(`ResourceId.N|Tag.N.(Key|Value)`), bucket{100, 10}, (*Cloud).createTags},
	"DescribeInstances":       {ec2, only(filterParams), bucket{100, 20}, (*Cloud).describeInstances},
	"DescribeInstanceStatus":  {ec2, only(`InstanceId.N|MaxResults|NextToken`), bucket{50, 10}, (*Cloud).describeInstanceStatus},
	"DescribeInstanceTypes":   {ec2, only(filterParams), bucket{100, 20}, (*Cloud).describeInstanceTypes},
	"DescribeImages":          {ec2, only(`ImageId.N`), bucket{100, 20}, (*Cloud).describeImages},
	"DescribeVolumes":         {ec2, only(filterParams), bucket{100, 20}, (*Cloud).describeVolumes},
	"AttachVolume":            {ec2, only(`VolumeId|InstanceId|Device`), bucket{50, 5}, (*Cloud).attachVolume},
	"ModifyInstanceAttribute": {ec2, only(modifyParams), bucket{50, 5}, (*Cloud).modifyInstanceAttribute},
	"RegisterTargets":         {elb, only(targetParams), bucket{}, (*Cloud).registerTargets},
	"DeregisterTargets":       {elb, only(targetParams), bucket{}, (*Cloud).deregisterTargets},
	"DescribeTargetHealth":    {elb, only(`TargetGroupArn`), bucket{}, (*Cloud).describeTargetHealth},

	"StopInstances":    {ec2, only(`InstanceId.N|Hibernate`), bucket{50, 5}, (*Cloud).stopInstances},
	"StartInstances":   {ec2, only(`InstanceId.N`), bucket{5, 2}, (*Cloud).startInstances},
	"RebootInstances":  {ec2, only(`InstanceId.N`), bucket{50, 5}, (*Cloud).rebootInstances},
	"DeleteTags":       {ec2, only(`ResourceId.N|Tag.N.Key`), bucket{100, 10}, (*Cloud).deleteTags},
	"GetConsoleOutput": {ec2, only(`InstanceId|Latest`), bucket{100, 20}, (*Cloud).getConsoleOutput},

	"DescribeSpotInstanceRequests": {ec2, only(filterParams), bucket{100, 20}, (*Cloud).describeSpotInstanceRequests},
	"ReceiveMessage":               {sqs, only(receiveParams), bucket{}, (*Cloud).receiveMessage},
	"DeleteMessageBatch":           {sqs, only(`QueueUrl|Entry.N.ReceiptHandle`), bucket{}, (*Cloud).deleteMessageBatch},

	"CreateFleet":                    {ec2, only(fleetParams), bucket{50, 5}, (*Cloud).createFleet},
	"CreateLaunchTemplate":           {ec2, only(templateParams), bucket{50, 5}, (*Cloud).createLaunchTemplate},
	"DeleteLaunchTemplate":           {ec2, only(`LaunchTemplateName`), bucket{50, 5}, (*Cloud).deleteLaunchTemplate},
	"DescribeLaunchTemplates":        {ec2, only(filterParams), bucket{100, 20}, (*Cloud).describeLaunchTemplates},
	"DescribeLaunchTemplateVersions": {ec2, only(versionParams), bucket{100, 20}, (*Cloud).describeLaunchTemplateVersions},
	"GetParameter":                   {ssm, only(`Name`), bucket{}, (*Cloud).getParameter},

	"CreateVolume":         {ec2, only(volumeParams), bucket{100, 5}, (*Cloud).createVolume},
	"DescribeAddresses":    {ec2, only(`Filter.N.Name|Filter.N.Value.N`), bucket{100, 20}, (*Cloud).describeAddresses},
	"AssociateAddress":     {ec2, only(`AllocationId|NetworkInterfaceId|AllowReassociation`), bucket{50, 5}, (*Cloud).associateAddress},
	"DescribeTargetGroups": {elb, only(`TargetGroupArns.member.N`), bucket{}, (*Cloud).describeTargetGroups},

	"GetCallerIdentity": {sts, only(``), bucket{}, (*Cloud).getCallerIdentity},
	"AssumeRole":        {sts, only(`RoleArn|RoleSessionName|ExternalId|DurationSeconds`), bucket{}, (*Cloud).assumeRole},
}

func only(params string) *regexp.Regexp {
	return regexp.MustCompile(`^(Action|Version|` + strings.ReplaceAll(params, ".", `\.`) + `)$`)
}

var (
	listIndex       = regexp.MustCompile(`\.[1-9][0-9]*`)
	credentialScope = regexp.MustCompile(`Credential=([^/]+)/[0-9]{8}/([^/]+)/([^/]+)/aws4_request`)
)

// refusal is an error reply. One with no status cuts the connection.
type refusal struct {
	status  int
	Code    string
	Message string
}

func badRequest(code, format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// ServeHTTP speaks AWS's query protocol.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if name, ok := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."); ok {
		c.serveQueue(w, r, name)
		return
	}
	if name, ok := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "AmazonSSM."); ok {
		c.serveParameters(w, r, name)
		return
	}
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	name := r.Form.Get("Action")
	reply, refused := c.call(name, r.Form, r.Header.Get("Authorization"))
	if refused != nil && refused.status == 0 {
		panic(http.ErrAbortHandler)
	}

	root, isEC2 := name+"Response", actions[name].service == ec2
	w.Header().Set("Content-Type", "text/xml")
	switch {
	case refused != nil && isEC2:
		w.WriteHeader(refused.status)
		root, reply = "Response", struct {
			Error *refusal `xml:"Errors>Error"`
		}{refused}
	case refused != nil:
		w.WriteHeader(refused.status)
		root, reply = "ErrorResponse", struct{ Error *refusal }{refused}
	case !isEC2: // ELB and STS wrap their result once more.
		fmt.Fprintf(w, "<%s>", root)
		defer fmt.Fprintf(w, "</%s>", root)
		root = name + "Result"
	}
	// Only a caller that has hung up can make this fail.
	_ = xml.NewEncoder(w).EncodeElement(reply, xml.StartElement{Name: xml.Name{Local: root}})
}

func (c *Cloud) call(name string, params url.Values, authorization string) (reply any, refused *refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	record := Call{Time: c.now(), Action: name, Params: params, Permissions: permissions(name, params)}
	fault := c.faultFor(name)
	asked := request{Values: params}
	if fault != nil && fault.InFleet {
		asked.fleetError, fault = fault.Code, nil
	}
	if fault == nil || fault.TakesEffect {
		reply, refused = c.execute(name, asked, authorization)
	}
	if fault != nil {
		reply, refused = nil, &refusal{fault.Status, fault.Code, "An injected fault."}
	}
	if refused != nil {
		record.Code = refused.Code
	}
	c.calls = append(c.calls, record)
	return reply, refused
}

func (c *Cloud) execute(name string, r request, authorization string) (any, *refusal) {
	action, ok := actions[name]
	if !ok {
		return nil, badRequest("InvalidAction", "The action %s is not valid for this web service.", name)
	}
	scope := credentialScope.FindStringSubmatch(authorization)
	if scope == nil || scope[2] != Region || scope[3] != action.service {
		return nil, &refusal{http.StatusUnauthorized, "AuthFailure", "The request is not signed for this region and service."}
	}
	for param := range r.Values {
		if !action.params.MatchString(listIndex.ReplaceAllString(param, ".N")) {
			return nil, badRequest("UnknownParameter", "The parameter %s is not recognized.", param)
		}
	}
	if refused := c.spend(name, action.limit, 1); refused != nil {
		return nil, refused
	}
	r.accessKey = scope[1]
	reply, refused := action.handle(c, r)
	if c.options.TagPolicy && refused != nil && refused.Code == "InvalidInstanceID.NotFound" && !strings.HasPrefix(name, "Describe") {
		refused = &refusal{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation."}
	}
	return reply, refused
}

func (c *Cloud) spend(name string, limit bucket, tokens int) *refusal {
	if limit.size == 0 {
		return nil
	}
	if c.buckets[name] == nil {
		c.buckets[name] = rate.NewLimiter(rate.Limit(limit.refill), limit.size)
	}
	if !c.buckets[name].AllowN(c.now(), tokens) {
		return &refusal{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	}
	return nil
}

func permissions(name string, params url.Values) []string {
	if name == "GetCallerIdentity" {
		return nil // Anyone may ask who they are.
	}
	needed := []string{actions[name].service + ":" + strings.TrimSuffix(name, "Batch")}
	if params.Has("TagSpecification.1.ResourceType") {
		needed = append(needed, "ec2:CreateTags")
	}
	if name == "CreateFleet" {
		needed = append(needed, "ec2:RunInstances")
	}
	if params.Has("ResolveAlias") {
		needed = append(needed, "ssm:GetParameters") // if the image is named by a parameter
	}
	if params.Has("IamInstanceProfile.Name") || params.Has("IamInstanceProfile.Arn") {
		needed = append(needed, "iam:PassRole")
	}
	return needed
}

// answerJSON makes a call for a service that speaks JSON.
func (c *Cloud) answerJSON(w http.ResponseWriter, r *http.Request, name string, params url.Values) {
	reply, refused := c.call(name, params, r.Header.Get("Authorization"))
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	if refused != nil {
		if refused.status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(refused.status)
		reply = map[string]string{"__type": refused.Code, "message": refused.Message}
	}
	_ = json.NewEncoder(w).Encode(reply) // Only a caller that has hung up can make this fail.
}
