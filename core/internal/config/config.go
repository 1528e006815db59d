// Package config turns a user's HCL files into a core's wiring and into group specs.
//
// Load only parses. Wiring, Settings and Groups each evaluate what they need and nothing else, so a
// client that sends groups to a core needs none of the variables that hold the core's credentials.
package config

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Options gives values to variables. Vars override VarFiles, which override Environ.
type Options struct {
	// Vars are "name=value".
	Vars     []string
	VarFiles []string
	// Environ is as from os.Environ. Only REMUDA_VAR_name entries are read.
	Environ []string
}

// Config is a set of parsed files, evaluated on demand. It is safe for concurrent use.
// Every error that this package makes is a Diagnostics.
type Config struct {
	// blocks are the top-level blocks, by type and then by their labels joined with dots.
	blocks       map[string]map[string]*hcl.Block
	variables    map[string]*variable
	locals       map[string]*hcl.Attribute
	fingerprints map[string]string
	moves        []move

	mu       sync.Mutex
	sources  *sources
	compiled map[hcl.Range]compiled
	meter    meter
	// origins are those of the latest evaluation of each group and provider, by blockID.
	origins map[string]*origins
}

var fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "cluster", LabelNames: []string{"name"}},
	{Type: "instance", LabelNames: []string{"type", "name"}},
	{Type: "elector", LabelNames: []string{"type"}},
	{Type: "state", LabelNames: []string{"type"}},
	{Type: "registry", LabelNames: []string{"name"}},
	{Type: "discovery"},
	{Type: "notify", LabelNames: []string{"name"}},
	{Type: "group", LabelNames: []string{"name"}},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "locals"},
	{Type: "moved"},
}}

// Load parses the files, and the files directly inside the folders, that paths name.
func Load(paths []string, options Options) (*Config, error) {
	names, err := Find(paths)
	if err != nil {
		return nil, err
	}
	workDir, err := os.Getwd()
	if err != nil {
		return nil, Diagnostics{{Summary: "Cannot find the working folder", Detail: err.Error()}}
	}
	c := &Config{
		blocks:       map[string]map[string]*hcl.Block{},
		variables:    map[string]*variable{},
		locals:       map[string]*hcl.Attribute{},
		fingerprints: map[string]string{},
		sources:      newSources(workDir),
		compiled:     map[hcl.Range]compiled{},
		origins:      map[string]*origins{},
	}
	// A variable file may lie in the folder that it is for.
	names = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(options.VarFiles, func(varFile string) bool { return identity(varFile) == identity(name) })
	})
	diags := c.declareFiles(names)
	if !diags.HasErrors() {
		diags = c.assignVariables(options)
	}
	if diags.HasErrors() {
		return nil, c.sources.explain(diags)
	}
	return c, nil
}

// Files returns the absolute path of each file read or looked for so far, by Load or by a function
// such as file. Find tells when a folder has gained one.
func (c *Config) Files() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.sources.touched))
}

func (c *Config) declareFiles(names []string) (diags hcl.Diagnostics) {
	declarations := 0
	for _, name := range names {
		body, parseDiags := c.sources.parse(name)
		if diags = diags.Extend(parseDiags); parseDiags.HasErrors() {
			continue
		}
		content, contentDiags := body.Content(fileSchema)
		diags = diags.Extend(contentDiags)
		for _, block := range content.Blocks {
			diags = diags.Extend(c.declare(block))
			declarations++
		}
	}
	// An editor that is saving can leave a file empty for a moment, which must not read as "no groups".
	if declarations == 0 && !diags.HasErrors() {
		return errorAt(hcl.Range{}, "Empty configuration", "There are no blocks in %s.", strings.Join(names, ", "))
	}
	for name, registry := range c.blocks["registry"] {
		if group := c.blocks["group"][name]; group != nil {
			diags = diags.Extend(errorAt(registry.DefRange, "Duplicate name",
				"The group at %s has the same name, so their nodes could not be told apart.", line(group.DefRange)))
		}
	}
	if len(c.blocks["group"]) > fleet.MaxGroups {
		extra := c.sorted("group")[fleet.MaxGroups]
		diags = diags.Extend(errorAt(extra.DefRange, "Too many groups", "A cluster has at most %d.", fleet.MaxGroups))
	}
	return diags
}

func (c *Config) declare(block *hcl.Block) hcl.Diagnostics {
	switch block.Type {
	case "locals":
		return c.declareLocals(block)
	case "variable":
		return c.declareVariable(block)
	case "moved":
		return c.declareMove(block)
	}
	for i, label := range block.Labels {
		if err := fleet.CheckName(label); err != nil {
			return errorAt(block.LabelRanges[i], "Invalid name", "%v.", err)
		}
	}
	key := blockKey(block)
	if earlier := c.blocks[block.Type][key]; earlier != nil {
		return duplicate(block.Type+" block", block.DefRange, earlier.DefRange)
	}
	if c.blocks[block.Type] == nil {
		c.blocks[block.Type] = map[string]*hcl.Block{}
	}
	c.blocks[block.Type][key] = block
	if block.Type != "group" {
		c.fingerprints[blockID(block)] = fingerprint(block)
	}
	return nil
}

func (c *Config) declareLocals(block *hcl.Block) hcl.Diagnostics {
	attributes, diags := block.Body.JustAttributes()
	for name, attribute := range attributes {
		if earlier := c.locals[name]; earlier != nil {
			diags = diags.Extend(duplicate("local value", attribute.NameRange, earlier.NameRange))
		}
		c.locals[name] = attribute
	}
	return diags
}

// blockKey is the same for two blocks of one type that cannot both be declared.
func blockKey(block *hcl.Block) string {
	switch block.Type {
	case "instance", "notify":
		return strings.Join(block.Labels, ".")
	case "group", "registry": // These become DNS names, which ignore case.
		return strings.ToLower(block.Labels[0])
	default:
		return ""
	}
}

// blockID names a block, as in "instance.process.local".
func blockID(block *hcl.Block) string {
	return strings.Join(append([]string{block.Type}, block.Labels...), ".")
}

// sorted returns the top-level blocks of one type, in the order of their labels.
func (c *Config) sorted(blockType string) []*hcl.Block {
	return slices.SortedFunc(maps.Values(c.blocks[blockType]), func(a, b *hcl.Block) int {
		return slices.Compare(a.Labels, b.Labels)
	})
}

func duplicate(what string, at, earlier hcl.Range) hcl.Diagnostics {
	return errorAt(at, "Duplicate "+what, "There is already one at %s. Remove or rename one of them.", line(earlier))
}

func line(at hcl.Range) string { return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line) }
