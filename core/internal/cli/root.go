// Package cli is the remuda command: it reads flags and files, calls a core, and shows the answer.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/config"
)

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// exitCode ends a command that has already said all there is to say.
type exitCode int

const (
	exitFailure           exitCode = 1
	exitChanges           exitCode = 2
	exitAwaitingPromotion exitCode = 3
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// app holds what all commands share: the streams and the global flags.
type app struct {
	streams        Streams
	stdout, stderr *display.Printer

	dataDir string
	address string
	caCert  string
	json    bool
	// message is that of a command which changes something.
	message string
	// warnOfToken spares a command that reconnects from repeating itself.
	warnOfToken sync.Once
}

// Help lists commands in the order that people need them.
func init() { cobra.EnableCommandSorting = false }

// Main runs the command that args name, and returns its exit code.
func Main(ctx context.Context, args []string, streams Streams) int {
	a := &app{streams: streams, stdout: display.New(streams.Out), stderr: display.New(streams.Err)}
	root := a.rootCommand()
	root.SetArgs(args)

	err := cmp.Or(root.ExecuteContext(ctx), a.stdout.Err())
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	a.showError(err)
	return int(exitFailure)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "remuda",
		Short: "Keep groups of machines at the size, version and health that a file asks for",
		Example: `  remuda init                 # write a starter file
  remuda run                  # run a core; then, in another terminal:
  remuda status
  remuda apply --wait         # after editing the file`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	onlyHoldsOthers(root)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("remuda {{.Version}}\n")
	root.SetFlagErrorFunc(usageError)

	flags := root.PersistentFlags()
	flags.StringVar(&a.dataDir, "data-dir", "", "the core's data `folder` (default $REMUDA_DATA_DIR, or .remuda)")
	flags.StringVar(&a.address, "addr", "", "`URL` of a core, with its token in $REMUDA_TOKEN (default $REMUDA_ADDR)")
	flags.StringVar(&a.caCert, "ca-cert", os.Getenv("REMUDA_CA_CERT"), "PEM `file` of a CA that signs the cores' certificates (or $REMUDA_CA_CERT)")
	flags.BoolVar(&a.json, "json", false, "print JSON, and nothing else, on standard output")

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	section("Start", a.initCommand(), a.runCommand())
	section("Work with files", a.validateCommand(), a.fmtCommand(), a.planCommand(), a.applyCommand())
	section("Look", a.statusCommand(), a.waitCommand(), a.eventsCommand(), a.auditCommand(), a.logsCommand(), a.nodesCommand(), a.uiCommand())
	section("Change a group", append(a.groupCommands(), a.standbyCommand(), a.rolloutCommand())...)
	section("Look after the cluster", a.clusterCommand(), a.ledgerCommand(), a.tokenCommand())
	root.AddCommand(a.pluginCommand(), a.versionCommand())
	addCobraCommands(root)
	return root
}

func (a *app) showError(err error) {
	if diagnostics, ok := errors.AsType[config.Diagnostics](err); ok {
		_ = diagnostics.Render(a.stderr, a.stderr.Colour()) // there is nowhere left to report a failure
		return
	}
	a.stderr.Paragraph(display.Red.Of("Error: "), err.Error())
}

func (a *app) warn(format string, args ...any) {
	a.stderr.Paragraph(display.Yellow.Of("Warning: "), fmt.Sprintf(format, args...))
}

// human is where text for people goes: beside JSON, that is standard error.
func (a *app) human() *display.Printer {
	if a.json {
		return a.stderr
	}
	return a.stdout
}

// report prints value as JSON, or else has draw show it to a person.
func (a *app) report(value any, draw func(*display.Printer)) error {
	if !a.json {
		draw(a.stdout)
		return nil
	}
	return a.printJSON(value)
}

// printJSON prints value if JSON was asked for.
func (a *app) printJSON(value any) error {
	if !a.json {
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
