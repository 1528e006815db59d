package nodelist

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

var nodes = []fleet.Node{
	{ID: "i-1", Name: "anything", Group: "main-db", Member: "db-0", Address: "10.0.0.1", Port: 7100, Health: fleet.Healthy},
	{ID: "i-2", Name: "web", Group: "1st", Address: "fd00::2"},
	{ID: "i-3", Name: "Web", Group: "1st", Address: "web.example"},
	{ID: "i-4 x={{ 1 }}", Name: "-old\n10.6.6.6 bank.example ansible_user=root", Group: "legacy", Address: "10.0.0.4"},
	{ID: "i-5", Name: "localhost", Group: "legacy", Address: "10.0.0.5"},
	{ID: "i-6", Group: "legacy", Address: "fe80::1%a\n10.6.6.6 bank.example"},
	{ID: "i-7", Group: "legacy"},
}

func TestHosts(t *testing.T) {
	listing := Hosts("demo", nodes)
	assert.Equal(t, `10.0.0.1	db-0.main-db.demo.remuda db-0
fd00::2	web-i-2.1st.demo.remuda web-i-2
10.0.0.4	old-10-6-6-6-bank-example-ansible-user-root.legacy.demo.remuda old-10-6-6-6-bank-example-ansible-user-root
10.0.0.5	localhost-i-5.legacy.demo.remuda localhost-i-5
`, string(listing.Text))
	assert.Equal(t, []string{"i-3", "i-6", "i-7"}, listing.Omitted)
}

func TestNoTwoNodesShareAName(t *testing.T) {
	twins := []fleet.Node{{ID: "1", Name: "a"}, {ID: "1", Name: "a"}, {ID: "2", Name: "a-1"}}
	assert.Equal(t, []string{"a-1-0", "a-1-1", "a-1"}, hostNames(twins, notInLabel))
}

func TestAnsibleReadsTheInventory(t *testing.T) {
	testbin.Need(t, "ansible-inventory")
	file := filepath.Join(t.TempDir(), "inventory.ini")
	require.NoError(t, os.WriteFile(file, Ansible(nodes).Text, 0o600))
	var warnings strings.Builder
	ansible := exec.Command("ansible-inventory", "--inventory", file, "--list")
	ansible.Env = append(os.Environ(), "ANSIBLE_HOME="+t.TempDir(), "LC_ALL=C.UTF-8")
	ansible.Stderr = &warnings
	out, err := ansible.Output()
	require.NoError(t, err, warnings.String())
	assert.NotContains(t, warnings.String(), "WARNING")

	var read map[string]struct {
		Hosts    []string
		Hostvars json.RawMessage
	}
	require.NoError(t, json.Unmarshal(out, &read))
	assert.Equal(t, []string{"db-0"}, read["main_db"].Hosts)
	assert.ElementsMatch(t, []string{"web-i-2", "Web-i-3"}, read["_1st"].Hosts)
	assert.JSONEq(t, `{
		"db-0": {"ansible_host": "10.0.0.1", "remuda_id": "i-1", "remuda_member": "db-0", "remuda_health": "healthy", "remuda_port": 7100},
		"web-i-2": {"ansible_host": "fd00::2", "remuda_id": "i-2"},
		"Web-i-3": {"ansible_host": "web.example", "remuda_id": "i-3"},
		"old-10.6.6.6-bank.example-ansible_user-root": {"ansible_host": "10.0.0.4", "remuda_id": "i-4-x-1-"},
		"localhost-i-5": {"ansible_host": "10.0.0.5", "remuda_id": "i-5"}
	}`, string(read["_meta"].Hostvars))
}
