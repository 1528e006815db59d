package hetznerfake

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
)

// DescriptionVariable names a file with the API's OpenAPI description. If it is set, every request and
// reply is checked against that.
const DescriptionVariable = "REMUDA_HETZNER_OPENAPI"

// description is nil if there is none, and then finds no fault.
type description struct {
	*openapi3.T
	// passed holds the digests of replies that were found sound, since most lists are like the last.
	passed sync.Map
}

var loadDescription = sync.OnceValues(func() (*description, error) {
	file := os.Getenv(DescriptionVariable)
	if file == "" {
		return nil, nil
	}
	api, err := openapi3.NewLoader().LoadFromFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the file that %s names: %w", DescriptionVariable, err)
	}
	if api.Components == nil || api.Components.Schemas["create_server_request"] == nil {
		return nil, fmt.Errorf("%s, which %s names, does not describe the creation of a server", file, DescriptionVariable)
	}
	for _, schema := range api.Components.Schemas {
		forbidOthers(schema.Value)
	}
	// Its text allows IDs as well as names here, and the official client sends IDs, but its schema has only names.
	api.Components.Schemas["create_server_request"].Value.Properties["ssh_keys"].Value.Items =
		openapi3.NewOneOfSchema(openapi3.NewStringSchema(), openapi3.NewInt64Schema()).NewRef()
	return &description{T: api}, nil
})

// forbidOthers makes an error of any field that a schema does not list.
func forbidOthers(schema *openapi3.Schema) {
	if len(schema.Properties) > 0 && schema.AdditionalProperties.Schema == nil {
		schema.AdditionalProperties.Has = new(false)
	}
	for _, property := range schema.Properties {
		forbidOthers(property.Value)
	}
	if schema.Items != nil {
		forbidOthers(schema.Items.Value)
	}
}

func (d *description) operation(route string) (*openapi3.Operation, error) {
	method, path, _ := strings.Cut(route, " ")
	if item := d.Paths.Value(path); item != nil && item.GetOperation(method) != nil {
		return item.GetOperation(method), nil
	}
	return nil, errors.New("the description has no such operation")
}

func (d *description) checkRequest(r *call) error {
	if d == nil {
		return nil
	}
	operation, err := d.operation(r.route)
	if err != nil {
		return err
	}
	if id := r.PathValue("id"); id != "" {
		err = checkParameter(operation, openapi3.ParameterInPath, "id", []string{id})
	}
	for name, values := range r.URL.Query() {
		err = errors.Join(err, checkParameter(operation, openapi3.ParameterInQuery, name, values))
	}
	switch {
	case operation.Deprecated:
		return errors.New("the operation is deprecated")
	case operation.RequestBody != nil:
		return errors.Join(err, checkJSON(operation.RequestBody.Value.Content, r.body))
	case len(r.body) > 0:
		return errors.New("the operation takes no body")
	}
	return err
}

func checkParameter(operation *openapi3.Operation, in, name string, values []string) error {
	parameter := operation.Parameters.GetByInAndName(in, name)
	if parameter == nil {
		return fmt.Errorf("the operation has no parameter %q", name)
	}
	schema := parameter.Schema.Value
	if schema.Items != nil {
		schema = schema.Items.Value
	} else if len(values) > 1 {
		return fmt.Errorf("the parameter %q is repeated", name)
	}
	for _, text := range values {
		var value any = text
		if number, err := strconv.ParseFloat(text, 64); err == nil && schema.Type.Is(openapi3.TypeInteger) {
			value = number
		}
		if err := schema.VisitJSON(value); err != nil {
			return fmt.Errorf("the parameter %q: %w", name, brief(err))
		}
	}
	return nil
}

func (d *description) checkReply(route string, status int, body []byte) (err error) {
	if d == nil {
		return nil
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", route, status, body))
	if _, ok := d.passed.Load(digest); ok {
		return nil
	}
	defer func() {
		if err == nil {
			d.passed.Store(digest, nil)
		}
	}()
	operation, err := d.operation(route)
	if err != nil {
		return err
	}
	for _, key := range []string{strconv.Itoa(status), fmt.Sprintf("%dxx", status/100)} {
		if reply := operation.Responses.Value(key); reply != nil {
			return checkJSON(reply.Value.Content, body)
		}
	}
	return fmt.Errorf("the operation has no status %d", status)
}

func checkJSON(content openapi3.Content, body []byte) error {
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return err
	}
	return brief(content.Get("application/json").Schema.Value.VisitJSON(value))
}

// brief leaves out the whole schema and value, which the error would print.
func brief(err error) error {
	fault, ok := errors.AsType[*openapi3.SchemaError](err)
	if !ok {
		return err
	}
	return errors.Join(fmt.Errorf("/%s: %s", strings.Join(fault.JSONPointer(), "/"), fault.Reason), brief(fault.Origin))
}
