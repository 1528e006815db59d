package ec2fake

import (
	"encoding/json"
	"net/http"
	"net/url"
)

// SetParameter sets a Systems Manager parameter.
func (c *Cloud) SetParameter(name, value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.parameters[name] = value
}

func (c *Cloud) serveParameters(w http.ResponseWriter, r *http.Request, name string) {
	var body struct{ Name string }
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.answerJSON(w, r, name, url.Values{"Name": {body.Name}})
}

func (c *Cloud) getParameter(r request) (any, *refusal) {
	value, ok := c.parameters[r.Get("Name")]
	if !ok {
		return nil, badRequest("ParameterNotFound", "")
	}
	type parameter struct{ Value string }
	return struct{ Parameter parameter }{parameter{value}}, nil
}
