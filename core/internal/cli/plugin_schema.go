package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/sdk/schema"
)

func (a *app) pluginSchemaCommand(host *pluginhost.Host) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "schema PLUGIN [TYPE]",
		Short:             "Show the settings and template fields that a plugin takes",
		Long:              "Show the settings and template fields that a plugin takes.\n" + pluginNaming,
		Example:           "  remuda plugin schema process\n  remuda plugin schema elector etcd --format markdown",
		Args:              argsAsInUse,
		ValidArgsFunction: completePlugins(host),
	}
	format := a.addFormatFlag(cmd, "table", "markdown")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		plugin, err := findPlugin(host, args)
		if err != nil {
			return err
		}
		inspector, err := host.Open(cmd.Context(), plugin)
		if err != nil {
			return err
		}
		defer inspector.Close()
		described := inspector.Schema()
		return a.report(described, func(p *display.Printer) {
			draw := drawFieldTable
			if format.word == "markdown" {
				draw = drawFieldMarkdown
			}
			draw(p, "Settings", flattenFields("", described.Settings))
			if inspector.Kind() == pluginhost.KindInstance {
				p.Line("")
				draw(p, "Template", flattenFields("", described.Template))
			}
		})
	}
	return cmd
}

// flattenFields puts the contents of each block after it, under dotted names.
func flattenFields(prefix string, fields []schema.Field) (flat []schema.Field) {
	for _, field := range fields {
		field.Name = prefix + field.Name
		contents := field.Type.Fields
		if field.Type.Elem != nil {
			contents = field.Type.Elem.Fields
		}
		flat = append(append(flat, field), flattenFields(field.Name+".", contents)...)
	}
	return flat
}

func describeType(t schema.Type) string {
	switch {
	case t.Elem == nil:
		return string(t.Kind)
	case t.Kind == schema.List && t.Elem.Kind == schema.Block:
		return "blocks"
	default:
		return string(t.Kind) + "(" + describeType(*t.Elem) + ")"
	}
}

func describeField(field schema.Field) string {
	words := strings.Fields(field.Doc)
	if field.Path {
		words = append(words, "Relative to the file.")
	}
	if field.InPlace {
		words = append(words, "Changes in place.")
	}
	if field.Sensitive {
		words = append(words, "Sensitive.")
	}
	return strings.Join(words, " ")
}

func drawFieldTable(p *display.Printer, title string, fields []schema.Field) {
	if len(fields) == 0 {
		p.Line("%s: none", display.Bold.Of(title))
	}
	table := display.NewTable(strings.ToUpper(title), "TYPE", "DEFAULT", "DESCRIPTION")
	for _, field := range fields {
		preset := display.Plain.Of(field.Default)
		if field.Required {
			preset = display.Yellow.Of("required")
		}
		table.Row(field.Name, describeType(field.Type), preset, describeField(field))
	}
	p.Table(table)
}

func drawFieldMarkdown(p *display.Printer, title string, fields []schema.Field) {
	p.Line("### %s\n", title)
	if len(fields) == 0 {
		p.Line("None.")
		return
	}
	p.Line("| Name | Type | Default | Description |\n|---|---|---|---|")
	for _, field := range fields {
		preset := ""
		if field.Required {
			preset = "required"
		} else if field.Default != "" {
			preset = "`" + strings.ReplaceAll(field.Default, "|", `\|`) + "`"
		}
		doc := strings.NewReplacer("|", `\|`, "<", `\<`).Replace(describeField(field))
		p.Line("| `%s` | %s | %s | %s |", field.Name, describeType(field.Type), preset, doc)
	}
}
