// Package ec2fake is a strict stand-in for EC2, ELB target groups, an SQS queue, SSM parameters and STS, served on loopback.
//
// It enforces what emulators leave out: launch tokens, lagging reads, empty pages, rate limits,
// capacity, and the exclusive use of addresses and volumes. It refuses any parameter that it does not
// model. Tests judge by its own record: Instances, Volumes, Targets and Calls.
//
// It does not import the AWS SDK, so it is quick to build and shares no mistake with the plugin.
package ec2fake

import (
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// What every cloud starts with.
const (
	Account = "123456789012"
	Region  = "us-east-1"

	// The subnets hold 127.1.0.0/16, 127.2.0.0/16 and 127.3.0.0/16, so a probe never leaves the machine.
	SubnetA = "subnet-0000000000000000a"
	SubnetB = "subnet-0000000000000000b"
	SubnetC = "subnet-0000000000000000c"

	ImageV1 = "ami-00000000000000001"
	ImageV2 = "ami-00000000000000002"
	// ImageBroken boots, but never passes a target group's health check.
	ImageBroken = "ami-00000000000000bad"
	// ImageKeepingRoot does not delete its root volume on termination.
	ImageKeepingRoot = "ami-00000000000000003"
	// RootDevice is the root device of every image.
	RootDevice = "/dev/xvda"

	// LaunchTemplate, also named "base", boots ImageV1 in version 1 and ImageV2 in version 2.
	LaunchTemplate = "lt-00000000000000001"

	TargetGroup      = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0000000000000001"
	OtherTargetGroup = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/admin/0000000000000002"
	// UnusedTargetGroup has no load balancer.
	UnusedTargetGroup = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/unused/0000000000000003"
	// UncheckedTargetGroup has its health checks turned off.
	UncheckedTargetGroup = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/unchecked/0000000000000004"

	// XenType is the one instance type that is not built on Nitro.
	XenType = "t2.micro"

	// Queue receives the spot events of the whole account.
	Queue = "https://sqs.us-east-1.amazonaws.com/123456789012/remuda"

	// Role can be assumed with ExternalID, and is in RoleAccount.
	Role        = "arn:aws:iam::210987654321:role/remuda"
	RoleAccount = "210987654321"
	ExternalID  = "open-sesame"
)

type subnet struct {
	zone   string
	prefix netip.Prefix
}

var (
	subnets = map[string]subnet{
		SubnetA: {Region + "a", netip.MustParsePrefix("127.1.0.0/16")},
		SubnetB: {Region + "b", netip.MustParsePrefix("127.2.0.0/16")},
		SubnetC: {Region + "c", netip.MustParsePrefix("127.3.0.0/16")},
	}
	images        = []string{ImageV1, ImageV2, ImageBroken, ImageKeepingRoot}
	targetGroups  = []string{TargetGroup, OtherTargetGroup, UnusedTargetGroup, UncheckedTargetGroup}
	instanceTypes = map[string]struct{ cpus, memoryMB int }{
		XenType: {1, 1024}, "t3.micro": {2, 1024}, "m7g.large": {2, 8192}, "c7i.xlarge": {4, 8192},
	}
)

// Options set the cloud's pace. With the zero value, everything happens at once.
type Options struct {
	// ListLag is how far reads trail writes. For that long, calls that name a new instance do not know it.
	ListLag time.Duration
	// BootTime and StopTime are spent pending, and stopping or shutting down.
	BootTime, StopTime time.Duration
	// HibernationSetup is how long a new instance runs before it can hibernate.
	HibernationSetup time.Duration
	// AddressHold is how long a terminated instance's address stays taken.
	AddressHold time.Duration
	// AttachTime is spent by a volume as creating, and as attaching.
	AttachTime time.Duration
	// CheckTime and DrainTime are spent by a target as initial and as draining.
	CheckTime, DrainTime time.Duration
	// PageSize caps a page below what the caller asks for, and puts an empty page before each full one.
	PageSize int
	// StrictIDFilter makes an unknown ID fail a call even inside a filter. AWS does not say whether it does.
	StrictIDFilter bool
	// TagPolicy acts like an IAM policy that goes by instances' tags: one that EC2 does not know has none, and is denied.
	TagPolicy bool
	// TemplateLag is how long a fleet does not know a new launch template.
	TemplateLag time.Duration
	// BareFleetReplay has a repeated fleet call give only the fleet's ID. AWS does not say what it gives.
	BareFleetReplay bool
	// FleetStagger is how much later each type of a fleet shows in lists than the one before.
	FleetStagger time.Duration
}

// Cloud is one account in one region.
type Cloud struct {
	// URL is the endpoint of every service.
	URL string

	mu      sync.Mutex
	options Options
	skipped time.Duration

	instances    []*Instance
	byID         map[string]*Instance
	byAddress    map[string]*Instance // the latest holder
	lastAddress  map[string]netip.Addr
	volumes      []*Volume
	targets      []*Target
	tokens       map[tokenKey]*reservation
	capacity     map[pool]int
	failingBoots int
	queue        []*message
	quota        *int
	stock        map[string]int
	fleets       map[string]*fleet
	templates    []*launchTemplate
	addresses    []*Address
	parameters   map[string]string
	volumeTokens map[string]*Volume

	buckets map[string]*rate.Limiter
	faults  []*Fault
	calls   []Call
}

// Start serves a new cloud until the test ends.
func Start(t testing.TB, options Options) *Cloud {
	t.Helper()
	c := &Cloud{
		options:      options,
		byID:         map[string]*Instance{},
		byAddress:    map[string]*Instance{},
		lastAddress:  map[string]netip.Addr{},
		tokens:       map[tokenKey]*reservation{},
		capacity:     map[pool]int{},
		buckets:      map[string]*rate.Limiter{},
		stock:        map[string]int{},
		fleets:       map[string]*fleet{},
		parameters:   map[string]string{},
		volumeTokens: map[string]*Volume{},
	}
	for _, image := range []string{ImageV1, ImageV2} {
		c.AddLaunchTemplateVersion("base", "ImageId="+image+"&InstanceType=t3.micro")
	}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Env returns the variables that give an AWS SDK dummy credentials, and keep it from the user's own
// configuration and from the instance metadata service.
func Env() map[string]string {
	env := map[string]string{}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			env[name] = ""
		}
	}
	env["AWS_ACCESS_KEY_ID"] = "AKIDEXAMPLE"
	env["AWS_SECRET_ACCESS_KEY"] = "not-a-secret"
	env["AWS_EC2_METADATA_DISABLED"] = "true"
	env["AWS_CONFIG_FILE"] = os.DevNull
	env["AWS_SHARED_CREDENTIALS_FILE"] = os.DevNull
	return env
}

// Now is the time by the cloud's clock, which the record uses.
func (c *Cloud) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now()
}

// Advance moves the cloud's clock forward.
func (c *Cloud) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped += d
}

func (c *Cloud) now() time.Time { return time.Now().Add(c.skipped) }

// seen is the moment that reads show.
func (c *Cloud) seen() time.Time { return c.now().Add(-c.options.ListLag) }

// reached reports whether a moment is set and has come by the given time.
func reached(moment, by time.Time) bool { return !moment.IsZero() && !moment.After(by) }
