package gcefake

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// discovery is Google's description of the API, from the module that the build already depends on.
type discovery struct {
	ServicePath string
	Parameters  map[string]*schema
	Schemas     map[string]*schema
	Resources   map[string]struct{ Methods map[string]*method }

	patterns sync.Map // text -> *regexp.Regexp
}

type method struct {
	ID, Path, HTTPMethod string
	Parameters           map[string]*schema
	Request, Response    *schema
}

type schema struct {
	Ref                                          string `json:"$ref"`
	Type, Format, Pattern, Location, Description string
	Required                                     bool
	Enum                                         []string
	Properties                                   map[string]*schema
	Items, AdditionalProperties                  *schema
}

var loadDiscovery = sync.OnceValues(func() (*discovery, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	if err != nil {
		return nil, fmt.Errorf("finding module google.golang.org/api: %w", err)
	}
	data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "compute", "v1", "compute-api.json"))
	if err != nil {
		return nil, fmt.Errorf("%w; run `go mod download google.golang.org/api`", err)
	}
	var api discovery
	return &api, json.Unmarshal(data, &api)
})

func (d *discovery) method(name string) *method {
	resource, verb, _ := strings.Cut(name, ".")
	return d.Resources[resource].Methods[verb]
}

func (d *discovery) checkRequest(m *method, r *http.Request, body []byte) error {
	var errs []error
	query := r.URL.Query()
	for name := range query {
		if m.Parameters[name] == nil && d.Parameters[name] == nil {
			errs = append(errs, fmt.Errorf("unknown parameter %s", name))
		}
	}
	for name, parameter := range m.Parameters {
		switch {
		case parameter.Location == "path":
			errs = append(errs, d.checkText(parameter, name, r.PathValue(name)))
		case query.Has(name):
			errs = append(errs, d.checkText(parameter, name, query.Get(name)))
		case parameter.Required:
			errs = append(errs, fmt.Errorf("missing parameter %s", name))
		}
	}
	if m.Request != nil {
		errs = append(errs, d.checkJSON(m.Request, "request", body))
	}
	return errors.Join(errs...)
}

func (d *discovery) checkJSON(s *schema, at string, data []byte) error {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	return d.check(s, at, value)
}

func (d *discovery) check(s *schema, at string, value any) error {
	if s.Ref != "" {
		s = d.Schemas[s.Ref]
	}
	var errs []error
	got := "null"
	switch value := value.(type) {
	case bool:
		got = "boolean"
	case float64:
		if got = "number"; s.Type == "integer" && value == float64(int64(value)) {
			got = "integer"
		}
	case string:
		got, errs = "string", append(errs, d.checkText(s, at, value))
	case []any:
		got = "array"
		for i := 0; i < len(value) && s.Items != nil; i++ {
			errs = append(errs, d.check(s.Items, fmt.Sprintf("%s[%d]", at, i), value[i]))
		}
	case map[string]any:
		got = "object"
		for key, item := range value {
			errs = append(errs, d.checkField(s, at, key, item))
		}
	}
	if got != s.Type {
		return fmt.Errorf("%s: got %s, want %s", at, got, s.Type)
	}
	return errors.Join(errs...)
}

func (d *discovery) checkField(parent *schema, at, key string, value any) error {
	field := parent.Properties[key]
	switch {
	case field == nil && parent.AdditionalProperties != nil:
		field = parent.AdditionalProperties
	case field == nil:
		return fmt.Errorf("%s: unknown field %s", at, key)
	case strings.HasPrefix(at, "request") && strings.HasPrefix(field.Description, "Output only."):
		return fmt.Errorf("%s: %s is output only", at, key)
	}
	return d.check(field, at+"."+key, value)
}

func (d *discovery) checkText(s *schema, at, text string) error {
	var err error
	switch s.Format {
	case "int32", "int64":
		_, err = strconv.ParseInt(text, 10, 64)
	case "uint32", "uint64":
		_, err = strconv.ParseUint(text, 10, 64)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %q is no %s", at, text, s.Format)
	case len(s.Enum) > 0 && !slices.Contains(s.Enum, text):
		return fmt.Errorf("%s: %q is not one of %v", at, text, s.Enum)
	case s.Pattern != "" && !d.matches(s.Pattern, text):
		return fmt.Errorf("%s: %q does not match %s", at, text, s.Pattern)
	}
	return nil
}

func (d *discovery) matches(pattern, text string) bool {
	compiled, ok := d.patterns.Load(pattern)
	if !ok {
		compiled, _ = d.patterns.LoadOrStore(pattern, regexp.MustCompile(`^(?:`+pattern+`)$`))
	}
	return compiled.(*regexp.Regexp).MatchString(text)
}
