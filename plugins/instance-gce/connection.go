package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"os"
	"strings"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"github.com/googleapis/gax-go/v2"
	"golang.org/x/time/rate"
	"google.golang.org/api/option"
	htransport "google.golang.org/api/transport/http"

	"github.com/remuda/remuda/sdk"
)

const (
	publicEndpoint = "https://compute.googleapis.com"
	computeScope   = "https://www.googleapis.com/auth/compute"
	requestTimeout = time.Minute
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
	reads, operations, writes, bulkWrites *rate.Limiter
}

func connect(ctx context.Context, settings Settings) (*connection, error) {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConnsPerHost = parallelCalls
	c := &connection{
		project:    settings.Project,
		endpoint:   strings.TrimSuffix(cmp.Or(settings.Endpoint, publicEndpoint), "/"),
		transport:  base,
		closeIdle:  base.CloseIdleConnections,
		reads:      rate.NewLimiter(20, 200),
		operations: rate.NewLimiter(20, 200),
		writes:     rate.NewLimiter(20, 200),
		bulkWrites: rate.NewLimiter(10, 10), // no second may hold more than 20
	}
	if settings.onLoopback() {
		return c, nil
	}
	options := []option.ClientOption{option.WithScopes(computeScope)}
	if settings.Credentials != "" {
		credentials, err := readCredentials(settings.Credentials)
		if err != nil {
			return nil, err
		}
		options = append(options, credentials)
	}
	// Tokens are refreshed under this context for as long as the provider lives.
	authenticated, err := htransport.NewTransport(context.WithoutCancel(ctx), base, options...)
	if err != nil {
		return nil, sdk.Errorf(sdk.Denied, "finding Google credentials: %w; set credentials, or run `gcloud auth application-default login`", err)
	}
	c.transport = authenticated
	return c, nil
}

func readCredentials(file string) (option.ClientOption, error) {
	if strings.Contains(file, `"private_key"`) {
		return nil, sdk.FieldErrorf("credentials", "takes the path of a file, not its contents")
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, sdk.FieldErrorf("credentials", "%w", err)
	}
	var header struct {
		Type option.CredentialsType `json:"type"`
	}
	if json.Unmarshal(data, &header) != nil || header.Type == "" {
		return nil, sdk.FieldErrorf("credentials", "%s is not a Google credentials file: JSON with a \"type\"", file)
	}
	return option.WithAuthCredentialsJSON(header.Type, data), nil
}

func (c *connection) limiterFor(request *http.Request) *rate.Limiter {
	switch path := request.URL.Path; {
	case strings.HasSuffix(path, "/bulkInsert"):
		return c.bulkWrites
	case strings.Contains(path, "/operations"):
		return c.operations
	case request.Method == http.MethodGet, strings.HasSuffix(path, "/listInstances"):
		return c.reads
	}
	return c.writes
}

// api holds the SDK's clients for one call of the provider.
type api struct {
	project         string
	instances       *compute.InstancesClient
	operations      *compute.ZoneOperationsClient
	groups          *compute.InstanceGroupsClient
	machineTypes    *compute.MachineTypesClient
	templates       *compute.InstanceTemplatesClient
	regionTemplates *compute.RegionInstanceTemplatesClient
}

// open returns clients whose requests end with ctx. They are made for each call because the SDK's
// iterators send their requests with no context. They hold nothing that needs closing.
func (c *connection) open(ctx context.Context) (*api, error) {
	options := []option.ClientOption{
		option.WithEndpoint(c.endpoint),
		option.WithHTTPClient(&http.Client{Transport: boundTransport{ctx, c}, Timeout: requestTimeout}),
	}
	a := &api{project: c.project}
	var errs [6]error
	a.instances, errs[0] = compute.NewInstancesRESTClient(ctx, options...)
	a.operations, errs[1] = compute.NewZoneOperationsRESTClient(ctx, options...)
	a.groups, errs[2] = compute.NewInstanceGroupsRESTClient(ctx, options...)
	a.machineTypes, errs[3] = compute.NewMachineTypesRESTClient(ctx, options...)
	a.templates, errs[4] = compute.NewInstanceTemplatesRESTClient(ctx, options...)
	a.regionTemplates, errs[5] = compute.NewRegionInstanceTemplatesRESTClient(ctx, options...)
	return a, errors.Join(errs[:]...)
}

type boundTransport struct {
	ctx        context.Context
	connection *connection
}

func (t boundTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.connection.limiterFor(request).Wait(t.ctx); err != nil {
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
