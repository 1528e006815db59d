package gce

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/credentials/impersonate"
	"cloud.google.com/go/auth/httptransport"

	"github.com/remuda/remuda/sdk"
)

const (
	computeScope  = scopesURL + "/compute"
	platformScope = scopesURL + "/cloud-platform"
	tokenTimeout  = 30 * time.Second
)

// authenticate returns a transport that adds an access token, which it fetches under the request's context.
func authenticate(settings Settings, base http.RoundTripper) (http.RoundTripper, error) {
	if settings.Impersonate == "" {
		return asCaller(settings.Credentials, computeScope, base)
	}
	caller, err := asCaller(settings.Credentials, platformScope, base)
	if err != nil {
		return nil, err
	}
	target, err := impersonate.NewCredentials(&impersonate.CredentialsOptions{
		TargetPrincipal: settings.Impersonate,
		Scopes:          []string{computeScope},
		Client:          &http.Client{Transport: typedRefusals{caller}, Timeout: tokenTimeout},
	})
	if err != nil {
		return nil, sdk.FieldErrorf("impersonate_service_account", "%w", err)
	}
	return withTokens(target, base)
}

func asCaller(file, scope string, base http.RoundTripper) (http.RoundTripper, error) {
	options := &credentials.DetectOptions{Scopes: []string{scope}, Client: &http.Client{Transport: base, Timeout: tokenTimeout}}
	if file != "" {
		caller, err := readCredentials(file, options)
		if err != nil {
			return nil, err
		}
		return withTokens(caller, base)
	}
	caller, err := credentials.DetectDefault(options)
	if err != nil {
		return nil, sdk.Errorf(sdk.Denied, "finding Google credentials: %w; set credentials, or run `gcloud auth application-default login`", err)
	}
	return withTokens(caller, base)
}

func readCredentials(file string, options *credentials.DetectOptions) (*auth.Credentials, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, sdk.FieldErrorf("credentials", "%w", err)
	}
	var header struct {
		Type credentials.CredType `json:"type"`
	}
	if json.Unmarshal(data, &header) != nil || header.Type == "" {
		return nil, sdk.FieldErrorf("credentials", "%s is not a Google credentials file: JSON with a \"type\"", file)
	}
	read, err := credentials.NewCredentialsFromJSON(header.Type, data, options)
	if err != nil {
		return nil, sdk.FieldErrorf("credentials", "%s: %w", file, err)
	}
	return read, nil
}

func withTokens(source *auth.Credentials, base http.RoundTripper) (http.RoundTripper, error) {
	client, err := httptransport.NewClient(&httptransport.Options{Credentials: source, BaseRoundTripper: base, DisableTelemetry: true})
	if err != nil {
		return nil, sdk.Errorf(sdk.Denied, "using Google credentials: %w", err)
	}
	return client.Transport, nil
}

// typedRefusals gives a refused impersonation the error of any refused token. The library's own is bare text.
type typedRefusals struct{ next http.RoundTripper }

func (t typedRefusals) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	if err != nil {
		return nil, fmt.Errorf("reading a reply of status %d: %w", response.StatusCode, err)
	}
	return nil, &auth.Error{Response: response, Body: body}
}
