package fleet

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// AsJSON encodes one of this package's types, which always encode.
func AsJSON[T any](v T) json.RawMessage {
	text, _ := json.Marshal(v)
	return text
}

// SameJSON compares values as the ledger stores them, where an empty list and no list are the same.
func SameJSON[T any](a, b T) bool { return bytes.Equal(AsJSON(a), AsJSON(b)) }

// Leaf is one leaf of a JSON document. A list of plain values, such as a command, is one leaf.
type Leaf struct {
	Path []string
	Text string
}

// PathSet is a set of paths in a document, as a tree, so that a search costs the same however many it holds.
type PathSet struct {
	ends  bool
	below map[string]*PathSet
}

// NewPathSet returns the set of the given paths.
func NewPathSet(paths [][]string) *PathSet {
	root := &PathSet{}
	for _, path := range paths {
		node := root
		for _, step := range path {
			if node.below == nil {
				node.below = map[string]*PathSet{}
			}
			if node.below[step] == nil {
				node.below[step] = &PathSet{}
			}
			node = node.below[step]
		}
		node.ends = true
	}
	return root
}

// Under returns the shortest of the paths that the leaf is at or under, if there is one.
func (v Leaf) Under(paths *PathSet) ([]string, bool) {
	depth, node := paths.follow(v.Path)
	return v.Path[:depth], node != nil && node.ends
}

// Touches also counts a path inside the value, such as one element of a list.
func (v Leaf) Touches(paths *PathSet) bool {
	_, node := paths.follow(v.Path)
	return node != nil && (node.ends || len(node.below) > 0)
}

// follow goes down a path until one of the set's ends. The node is nil if the path leaves the set.
func (s *PathSet) follow(path []string) (depth int, node *PathSet) {
	for node = s; node != nil && !node.ends && depth < len(path); depth++ {
		node = node.below[path[depth]]
	}
	return depth, node
}

// Flatten returns a document's leaves in path order.
func Flatten(document json.RawMessage, path ...string) []Leaf {
	var leaves []Leaf
	var fields map[string]json.RawMessage
	var blocks []map[string]json.RawMessage
	switch {
	case len(document) == 0:
	case json.Unmarshal(document, &fields) == nil:
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			leaves = append(leaves, Flatten(fields[name], append(slices.Clip(path), name)...)...)
		}
	case json.Unmarshal(document, &blocks) == nil && len(blocks) > 0:
		for i, block := range blocks {
			leaves = append(leaves, Flatten(AsJSON(block), append(slices.Clip(path), strconv.Itoa(i))...)...)
		}
	default:
		leaves = append(leaves, Leaf{Path: path, Text: readable(document)})
	}
	return leaves
}

// readable re-encodes JSON without the escapes for HTML, which would make a script hard to read.
func readable(document json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var decoded any
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if decoder.Decode(&decoded) != nil || encoder.Encode(decoded) != nil {
		return string(document)
	}
	return strings.TrimSuffix(text.String(), "\n")
}
