package gce

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/option"

	"github.com/remuda/remuda/sdk"
)

const (
	publicEndpoint = "https://compute.googleapis.com"
	requestTimeout = time.Minute
	// pingAfter is how long a connection may be silent before it is pinged, and then before it is closed.
	pingAfter = 15 * time.Second
)

// once turns off the SDK's retries, which go on for ten minutes. The core decides when to try again.
var once = gax.WithRetry(func() gax.Retryer { return nil })

// connection is an authenticated, paced way to one project.
type connection struct {
	project   string
	endpoint  string
	transport http.RoundTripper
	closeIdle func()

	// Compute Engine counts its rate limits for each group of methods.
	reads, operations, writes, bulkWrites *sdk.RateLimit
}

// newTransport pings. Every request shares one HTTP/2 connection, and a timeout does not close it.
func newTransport() *http.Transport {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConnsPerHost = parallelCalls
	base.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter}
	return base
}

func connect(settings Settings, base *http.Transport) (_ *connection, err error) {
	c := &connection{
		project:    settings.Project,
		endpoint:   strings.TrimSuffix(cmp.Or(settings.Endpoint, publicEndpoint), "/"),
		transport:  base,
		closeIdle:  base.CloseIdleConnections,
		reads:      sdk.NewRateLimit(200, 10*time.Second),
		operations: sdk.NewRateLimit(200, 10*time.Second),
		writes:     sdk.NewRateLimit(200, 10*time.Second),
		bulkWrites: sdk.NewRateLimit(10, time.Second), // no second may hold more than 20
	}
	if !settings.onLoopback() {
		if c.transport, err = authenticate(settings, base); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *connection) limiterFor(request *http.Request) *sdk.RateLimit {
	switch path := request.URL.Path; {
	case strings.HasSuffix(path, "/bulkInsert"):
		return c.bulkWrites
	case strings.Contains(path, "/operations"):
		return c.operations
	case request.Method == http.MethodGet, strings.HasSuffix(path, "/listInstances"), strings.HasSuffix(path, "/getHealth"):
		return c.reads
	}
	return c.writes
}

// api holds the SDK's clients for one call of the provider.
type api struct {
	project          string
	instances        *compute.InstancesClient
	operations       *compute.ZoneOperationsClient
	groups           *compute.InstanceGroupsClient
	machineTypes     *compute.MachineTypesClient
	templates        *compute.InstanceTemplatesClient
	regionTemplates  *compute.RegionInstanceTemplatesClient
	regionInstances  *compute.RegionInstancesClient
	regionOperations *compute.RegionOperationsClient
	regions          *compute.RegionsClient
	services         *compute.BackendServicesClient
	regionServices   *compute.RegionBackendServicesClient
	addresses        *compute.AddressesClient
	disks            *compute.DisksClient
	images           *compute.ImagesClient
}

// open returns clients whose requests end with ctx. They are made for each call because the SDK's
// iterators send their requests with no context. They hold nothing that needs closing.
func (c *connection) open(ctx context.Context) (*api, error) {
	options := []option.ClientOption{
		option.WithEndpoint(c.endpoint),
		option.WithHTTPClient(&http.Client{Transport: boundTransport{ctx, c}, Timeout: requestTimeout}),
	}
	a := &api{project: c.project}
	var errs [14]error
	a.instances, errs[0] = compute.NewInstancesRESTClient(ctx, options...)
	a.operations, errs[1] = compute.NewZoneOperationsRESTClient(ctx, options...)
	a.groups, errs[2] = compute.NewInstanceGroupsRESTClient(ctx, options...)
	a.machineTypes, errs[3] = compute.NewMachineTypesRESTClient(ctx, options...)
	a.templates, errs[4] = compute.NewInstanceTemplatesRESTClient(ctx, options...)
	a.regionTemplates, errs[5] = compute.NewRegionInstanceTemplatesRESTClient(ctx, options...)
	a.regionInstances, errs[6] = compute.NewRegionInstancesRESTClient(ctx, options...)
	a.regionOperations, errs[7] = compute.NewRegionOperationsRESTClient(ctx, options...)
	a.regions, errs[8] = compute.NewRegionsRESTClient(ctx, options...)
	a.services, errs[9] = compute.NewBackendServicesRESTClient(ctx, options...)
	a.regionServices, errs[10] = compute.NewRegionBackendServicesRESTClient(ctx, options...)
	a.addresses, errs[11] = compute.NewAddressesRESTClient(ctx, options...)
	a.disks, errs[12] = compute.NewDisksRESTClient(ctx, options...)
	a.images, errs[13] = compute.NewImagesRESTClient(ctx, options...)
	return a, errors.Join(errs[:]...)
}

type boundTransport struct {
	ctx        context.Context
	connection *connection
}

func (t boundTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.connection.limiterFor(request).Take(t.ctx, 1); err != nil {
		return nil, err
	}
	request = request.WithContext(t.ctx)
	if strings.HasSuffix(request.URL.Path, "/listInstances") {
		// The SDK sends this method's path parameters as its body, which the API does not define.
		const body = `{"instanceState": "ALL"}`
		request.Body, request.GetBody, request.ContentLength = io.NopCloser(strings.NewReader(body)), nil, int64(len(body))
	}
	return t.connection.transport.RoundTrip(request)
}

// collect reads every page.
func collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
