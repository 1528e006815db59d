// Package schema describes a plugin's settings and template to the core, which decodes the user's
// file against the description and so can give every error a line.
//
// Plugins need not call this package outside their tests. They tag the fields of a struct:
//
//	type Template struct {
//		Image   string        `remuda:"image,required" doc:"What to boot."`
//		Script  string        `remuda:"user_data,sensitive" doc:"Runs at first boot."`
//		Timeout time.Duration `remuda:"timeout" default:"10s" doc:"How long a stop may take."`
//	}
//
// A struct, or a pointer to one, is a nested block; a slice of structs is a block that may repeat.
// A pointer to a string, bool or number is nil when the user sets nothing. The fields of an embedded
// struct count as the outer one's. The options after the name are required, sensitive, path and
// in_place. The default of a list or map is written in JSON. Every exported field needs a tag, if only "-".
//
// Values travel as a JSON object that holds only what the user set, keyed by field name. A duration
// is a string such as "1m30s", a block is an object, and a repeated block is an array of objects.
// Defaults are filled in inside the plugin, so that changing one replaces no instance.
package schema

// Kind is the sort of value that a field holds.
type Kind string

// The kinds of value.
const (
	String   Kind = "string"
	Bool     Kind = "bool"
	Int      Kind = "int"
	Float    Kind = "float"
	Duration Kind = "duration"
	List     Kind = "list"
	Map      Kind = "map"
	Block    Kind = "block"
)

// Type describes a value.
type Type struct {
	Kind Kind `json:"kind"`
	// Elem is the type of the elements of a List or Map. A List of Block is a repeated block.
	Elem *Type `json:"elem,omitempty"`
	// Fields are the contents of a Block.
	Fields []Field `json:"fields,omitempty"`
}

// Field is one attribute or nested block.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	Doc  string `json:"doc,omitempty"`
	// Default is the value that the plugin uses when the user sets none, as written in the struct tag.
	Default  string `json:"default,omitempty"`
	Required bool   `json:"required,omitempty"`
	// Sensitive keeps the value out of plans, events, logs and the API.
	Sensitive bool `json:"sensitive,omitempty"`
	// Path marks a setting that names a file or folder. The core makes it absolute, starting from the
	// file that sets it. Templates are never rewritten, since moving a checkout must replace nothing.
	Path bool `json:"path,omitempty"`
	// InPlace marks a field at the top of a template that an instance.Reconfigurer can change on running
	// instances, such as their load balancers. On a block it covers all that the block holds.
	InPlace bool `json:"in_place,omitempty"`
}

// Plugin describes everything that a user can write for one plugin.
type Plugin struct {
	Settings []Field `json:"settings"`
	// Template is empty for elector and state plugins.
	Template []Field `json:"template,omitempty"`
}
