package mock

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/sdk/instance"
)

// change runs do on an instance that exists.
func (h *hand) change(cmd *cobra.Command, id string, do func(*cloud, *machine) error) error {
	return h.reachExisting(cmd, func(c *cloud) error {
		if err := c.mustExist(id); err != nil {
			return err
		}
		return do(c, c.machines[id])
	})
}

func (h *hand) record(cmd *cobra.Command, e entry) error {
	return h.change(cmd, e.ID, func(c *cloud, _ *machine) error { return c.commit(e) })
}

func (h *hand) fault(fault op, summary string) *cobra.Command {
	return &cobra.Command{
		Use: string(fault) + " ID", Short: summary, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return h.record(cmd, entry{Op: fault, ID: args[0]}) },
	}
}

func (h *hand) impair() *cobra.Command {
	cmd := &cobra.Command{Use: "impair ID", Short: "Make an instance report impaired", Args: cobra.ExactArgs(1)}
	lasting := cmd.Flags().Bool("lasting", false, "a reboot does not heal it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return h.record(cmd, entry{Op: opImpair, ID: args[0], Lasting: *lasting})
	}
	return cmd
}

func (h *hand) print() *cobra.Command {
	return &cobra.Command{
		Use: "print ID TEXT", Short: "Add text to an instance's console", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return h.record(cmd, entry{Op: opPrint, ID: args[0], Text: args[1]})
		},
	}
}

func (h *hand) visibility(fault op, summary string) *cobra.Command {
	cmd := h.fault(fault, summary)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return h.change(cmd, args[0], func(c *cloud, m *machine) error {
			if m.hidden == (fault == opHide) {
				return nil
			}
			return c.commit(entry{Op: fault, ID: m.id})
		})
	}
	return cmd
}

// noticeKinds starts with the gravest.
var noticeKinds = []instance.NoticeKind{instance.Termination, instance.Maintenance, instance.Advice}

func (h *hand) notice() *cobra.Command {
	cmd := &cobra.Command{Use: "notice ID DURATION", Short: "Announce an instance's end, that far ahead", Args: cobra.RangeArgs(1, 2)}
	flag := cmd.Flags().String("kind", string(instance.Termination), "termination, maintenance, or advice, which needs no duration")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind := instance.NoticeKind(*flag)
		ahead, err := parseWarning(kind, args[1:])
		if err != nil {
			return err
		}
		return h.change(cmd, args[0], func(c *cloud, m *machine) error {
			given := instance.Notice{Kind: kind, At: c.now.Add(ahead)}
			if !graver(given, m.noticeAt(c.now)) {
				return nil
			}
			return c.commit(entry{Op: opNotice, ID: m.id, Kind: kind, At: stamp{given.At}})
		})
	}
	return cmd
}

// parseWarning returns how far ahead a notice is given.
func parseWarning(kind instance.NoticeKind, args []string) (time.Duration, error) {
	switch {
	case !slices.Contains(noticeKinds, kind):
		return 0, fmt.Errorf("--kind %q is none of termination, maintenance and advice", kind)
	case len(args) == 0 && kind == instance.Advice:
		return 0, nil
	case len(args) == 0:
		return 0, fmt.Errorf("a notice of %s needs a duration, such as 2m", kind)
	}
	ahead, err := time.ParseDuration(args[0])
	switch {
	case err != nil || ahead < 0:
		return 0, fmt.Errorf("%q is not a duration such as 2m", args[0])
	case ahead > 0 && kind == instance.Advice:
		return 0, errors.New("advice has no date; leave out the duration")
	}
	return ahead, nil
}

// graver reports whether a notice displaces the one that an instance has, which may be none.
func graver(given, held instance.Notice) bool {
	if given.Kind == held.Kind {
		return given.At.Before(held.At)
	}
	return held.Kind == "" || slices.Index(noticeKinds, given.Kind) < slices.Index(noticeKinds, held.Kind)
}
