package mock

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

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
		h.alias(),
		h.fault(opKill, "Make an instance vanish"),
		h.fault(opStop, "Leave an instance stopped, as a preemption does"),
		h.impair(),
		h.fault(opHeal, "Make an impaired instance sound"),
		h.fault(opProtect, "Fail every destroy call that names an instance"),
		h.fault(opUnprotect, "Let an instance be destroyed again"),
		h.notice(),
		h.visibility(opHide, "Have lists and watch events omit an instance"),
		h.visibility(opShow, "Have lists show a hidden instance again"),
		h.print(),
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

func (h *hand) alias() *cobra.Command {
	return &cobra.Command{
		Use: "alias NAME IMAGE", Short: "Point the image @NAME at another", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[1] == "" || strings.HasPrefix(args[1], aliasPrefix) {
				return fmt.Errorf("an alias must name an image, and %q is none", args[1])
			}
			change := entry{Op: opAlias, Name: strings.TrimPrefix(args[0], aliasPrefix), Image: args[1]}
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
