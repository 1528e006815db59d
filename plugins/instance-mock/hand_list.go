package mock

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/sdk/instance"
)

// row is an instance as the list command shows it.
type row struct {
	ID       string              `json:"id"`
	Name     string              `json:"name"`
	State    instance.State      `json:"state"`
	Impaired bool                `json:"impaired"`
	Address  string              `json:"address"`
	Zone     string              `json:"zone"`
	Tags     map[string]string   `json:"tags"`
	Hidden   bool                `json:"hidden,omitempty"`
	Notice   instance.NoticeKind `json:"notice,omitempty"`
}

func (h *hand) list() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Print the instances that exist now, one a line", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON list")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		rows := []row{}
		err := h.reachExisting(cmd, func(c *cloud) error {
			for _, m := range c.byTag[tag{}] {
				if i := m.view(m.condition, c.now); i.State != instance.Gone {
					rows = append(rows, row{i.ID, i.Name, i.State, i.Impaired, i.Address, m.zone(), i.Tags, m.hidden, i.Notice.Kind})
				}
			}
			return nil
		})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(cmd.OutOrStdout()).Encode(rows)
		}
		return printRows(cmd.OutOrStdout(), rows)
	}
	return cmd
}

func printRows(out io.Writer, rows []row) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		state := string(r.State)
		if r.Impaired {
			state += ",impaired"
		}
		if r.Hidden {
			state += ",hidden"
		}
		if r.Notice != "" {
			state += "," + string(r.Notice)
		}
		var tags []string
		for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
			tags = append(tags, key+"="+r.Tags[key])
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", r.ID, r.Name, state, r.Address, cmp.Or(r.Zone, "-"), strings.Join(tags, " "))
	}
	return table.Flush()
}
