package mock

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/sdk/instance"
)

// hand is the command line that reaches into a cloud to inspect it and inject faults.
type hand struct{ dir string }

// Hand runs the command line that inspects a cloud and injects faults.
func Hand(args []string, stdout io.Writer) error {
	var h hand
	root := &cobra.Command{
		Use:               "remuda-instance-mock",
		Short:             "Inspect a simulated cloud and inject faults. Without arguments, this is a Remuda plugin.",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.PersistentFlags().StringVar(&h.dir, "dir", "", "the cloud's folder, as in the instance block (required)")
	root.AddCommand(
		h.list(),
		h.add(),
		h.capacity(),
		h.fault(opKill, "Make an instance vanish"),
		h.fault(opStop, "Leave an instance stopped, as a preemption does"),
		h.fault(opImpair, "Make an instance report impaired"),
		h.fault(opHeal, "Make an impaired instance sound"),
		h.fault(opProtect, "Fail every destroy call that names an instance"),
		h.fault(opUnprotect, "Let an instance be destroyed again"),
	)
	root.SetArgs(args)
	root.SetOut(stdout)
	return root.Execute()
}

// reach runs do in a transaction, founding the cloud if need be.
func (h *hand) reach(cmd *cobra.Command, do func(*cloud) error) error {
	if h.dir == "" {
		return fmt.Errorf("%s needs --dir, the cloud's folder", cmd.Name())
	}
	c, err := openCloud(cmd.Context(), h.dir, nil)
	if err != nil {
		return err
	}
	defer c.close()
	return c.transact(cmd.Context(), func() error { return do(c) })
}

// reachExisting is reach for the commands that would mistake a mistyped folder for an empty cloud.
func (h *hand) reachExisting(cmd *cobra.Command, do func(*cloud) error) error {
	if _, err := os.Stat(filepath.Join(h.dir, journalName)); err != nil && h.dir != "" {
		return fmt.Errorf("there is no mock cloud in %s; check --dir: %w", h.dir, err)
	}
	return h.reach(cmd, do)
}

func (h *hand) fault(fault op, summary string) *cobra.Command {
	return &cobra.Command{
		Use: string(fault) + " ID", Short: summary, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return h.reachExisting(cmd, func(c *cloud) error {
				if err := c.mustExist(args[0]); err != nil {
					return err
				}
				return c.commit(entry{Op: fault, ID: args[0]})
			})
		},
	}
}

func (h *hand) capacity() *cobra.Command {
	return &cobra.Command{
		Use: "capacity ZONE N|none", Short: "Limit a zone, or lift its limit, whatever the settings say", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			change := entry{Op: opCapacity, Zone: args[0]}
			if args[1] != "none" {
				limit, err := strconv.Atoi(args[1])
				if err != nil || limit < 0 {
					return fmt.Errorf("capacity %q is neither a number of instances nor \"none\"", args[1])
				}
				change.Capacity = &limit
			}
			return h.reach(cmd, func(c *cloud) error { return c.commit(change) })
		},
	}
}

func (h *hand) add() *cobra.Command {
	var name string
	var tags []string
	launch := instance.Launch[Template]{Count: 1, Tags: map[string]string{}}
	cmd := &cobra.Command{Use: "add", Short: "Start an instance behind Remuda's back, and print its ID", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&name, "name", "", "its name")
	cmd.Flags().StringArrayVar(&tags, "tag", nil, "a tag, as `key=value`; may be repeated")
	cmd.Flags().StringVar(&launch.Template.Image, "image", "", "its image")
	cmd.Flags().StringVar(&launch.Template.Zone, "zone", "", "its zone")
	cmd.Flags().StringVar(&launch.Template.Address, "address", "", "its IP address")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, pair := range tags {
			key, value, ok := strings.Cut(pair, "=")
			if !ok || key == "" {
				return fmt.Errorf("--tag %q is not of the form key=value", pair)
			}
			launch.Tags[key] = value
		}
		if err := launch.Template.check(false); err != nil {
			return err
		}
		var id string
		err := h.reach(cmd, func(c *cloud) error {
			created, err := c.planLaunch(launch, Settings{})
			if err != nil {
				return err
			}
			id, created[0].Name = created[0].ID, cmp.Or(name, created[0].Name)
			return c.commit(created...)
		})
		if err == nil {
			cmd.Println(id)
		}
		return err
	}
	return cmd
}

// row is an instance as the list command shows it.
type row struct {
	ID       string            `json:"id"`
	Name     string            `json:"name"`
	State    instance.State    `json:"state"`
	Impaired bool              `json:"impaired"`
	Address  string            `json:"address"`
	Zone     string            `json:"zone"`
	Tags     map[string]string `json:"tags"`
}

func (h *hand) list() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Print the instances that exist now, one a line", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON list")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		rows := []row{}
		err := h.reachExisting(cmd, func(c *cloud) error {
			for _, i := range c.list(instance.Filter{}, 0) {
				if i.State != instance.Gone {
					rows = append(rows, row{i.ID, i.Name, i.State, i.Impaired, i.Address, c.machines[i.ID].zone, i.Tags})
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
		var tags []string
		for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
			tags = append(tags, key+"="+r.Tags[key])
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", r.ID, r.Name, state, r.Address, cmp.Or(r.Zone, "-"), strings.Join(tags, " "))
	}
	return table.Flush()
}
