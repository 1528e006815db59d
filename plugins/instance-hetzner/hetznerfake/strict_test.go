package hetznerfake

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const aServer = `{"name": "a", "server_type": "cx23", "image": "debian-12", "location": "fsn1"`

// objections sends a request, and returns what the fake holds against it.
func objections(t *testing.T, c *Cloud, method, path, body string) string {
	request, err := http.NewRequestWithContext(t.Context(), method, c.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+Token)
	reply, err := c.RoundTrip(request)
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	return strings.Join(c.TakeViolations(), "\n")
}

func TestTheFakeObjectsByItself(t *testing.T) {
	c := New(t, Options{InMemory: true})
	c.description = nil
	require.Empty(t, objections(t, c, "POST", "/servers", aServer+"}"))
	for says, request := range map[string][3]string{
		"already used":   {"POST", "/servers", aServer + "}"},
		"unknown field":  {"POST", "/servers", aServer + `, "colour": "red"}`},
		"not a hostname": {"POST", "/servers", `{"name": "a_b"}`},
		"not a label":    {"POST", "/servers", `{"name": "b", "labels": {"a": "_"}}`},
		"no such page":   {"GET", "/servers?per_page=51"},
		"no such route":  {"GET", "/machines"},
	} {
		assert.Contains(t, objections(t, c, request[0], request[1], request[2]), says)
	}
}

func TestTheDescriptionObjects(t *testing.T) {
	c := New(t, Options{InMemory: true})
	if c.description == nil {
		t.Skipf("set %s to check against the API's description", DescriptionVariable)
	}
	require.Empty(t, objections(t, c, "POST", "/servers", aServer+"}"))
	for says, request := range map[string][3]string{
		`property "image" is missing`:      {"POST", "/servers", `{"name": "b", "server_type": "cx23"}`},
		`property "colour" is unsupported`: {"POST", "/servers", aServer + `, "public_net": {"colour": "red"}}`},
		`/networks/0: value must be`:       {"POST", "/servers", aServer + `, "networks": ["shop"]}`},
		`no parameter "colour"`:            {"GET", "/servers?colour=red"},
		`the parameter "sort"`:             {"GET", "/servers?sort=size"},
		`the parameter "id"`:               {"GET", "/servers/a"},
		`takes no body`:                    {"POST", "/servers/1/actions/reset", "{}"},
	} {
		assert.Contains(t, objections(t, c, request[0], request[1], request[2]), says)
	}
	c.Change(c.Servers()[0].ID, func(s *Server) { s.Status = "asleep" })
	assert.Contains(t, objections(t, c, "GET", "/servers", ""), "its own reply: /servers/0/status")
}
