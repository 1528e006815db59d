package gce

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	nameSyntax = `[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?`
	zoneSyntax = `[a-z]+-[a-z]+[0-9]+-[a-z][a-z0-9]*`
	// projectSyntax is the optional start of a resource's path or URL.
	projectSyntax = `(?:(?:https://[^/]+/compute/[a-z0-9]+/)?projects/([-a-z0-9.:]+)/)?`
)

var (
	namePattern      = regexp.MustCompile(`^` + nameSyntax + `$`)
	zonePattern      = regexp.MustCompile(`^` + zoneSyntax + `$`)
	idPattern        = regexp.MustCompile(`^(` + zoneSyntax + `)-([1-9][0-9]{0,19})$`)
	referencePattern = regexp.MustCompile(`^` + projectSyntax + `(?:global|(?:regions|zones)/([-a-z0-9]+))/([a-zA-Z]+)/(` + nameSyntax + `)$`)
	imagePattern     = regexp.MustCompile(`^` + projectSyntax + `global/images/(?:family/)?` + nameSyntax + `$`)
	familyPattern    = regexp.MustCompile(`^(?:` + projectSyntax + `global/images/family/|family/|([-a-z0-9.:]+)/)?(` + nameSyntax + `)$`)
	datedImage       = regexp.MustCompile(`-v[0-9]{8}[a-z]?$`)
	unfitForName     = regexp.MustCompile(`[^a-z0-9]+`)
)

// vmID identifies a VM by its number, which unlike its name is never reused.
type vmID struct{ zone, number string }

func idOf(vm *computepb.Instance) vmID { return newID(path.Base(vm.GetZone()), vm.GetId()) }

func newID(zone string, number uint64) vmID { return vmID{zone, strconv.FormatUint(number, 10)} }

func parseID(id string) (vmID, bool) {
	match := idPattern.FindStringSubmatch(id)
	if match == nil {
		return vmID{}, false
	}
	return vmID{match[1], match[2]}, true
}

func (id vmID) String() string { return id.zone + "-" + id.number }

// vmName depends on the launch alone, so a repeat collides even once its request ID is forgotten.
func vmName(launch instance.Launch[Template]) string {
	const maxStem = 46 // leaves room for the token's part and a number in 63 characters
	stem := strings.ToLower(launch.Tags[instance.TagGroup] + "-" + launch.Tags[instance.TagMember])
	stem = strings.Trim(unfitForName.ReplaceAllString(stem, "-"), "-")
	if stem == "" || stem[0] < 'a' {
		stem = "vm-" + stem
	}
	return strings.TrimRight(stem[:min(len(stem), maxStem)], "-") + "-" + launch.Token[:12]
}

// requestID dresses a token as a version 4 UUID, a different one for each of a launch's requests.
func requestID(token string, request int) string {
	last, _ := strconv.ParseUint(token[20:], 16, 64) // a token is hexadecimal
	return fmt.Sprintf("%s-%s-4%s-8%s-%012x", token[:8], token[8:12], token[13:16], token[17:20], last^uint64(request))
}

func regionOf(zone string) string { return zone[:max(0, strings.LastIndex(zone, "-"))] }

// reference is a resource as users write it: a bare name, a path or a URL. What they left out is empty.
type reference struct{ project, location, collection, name string }

func parseReference(text string) (reference, bool) {
	if match := referencePattern.FindStringSubmatch(text); match != nil {
		return reference{match[1], match[2], match[3], match[4]}, true
	}
	return reference{name: text}, namePattern.MatchString(text)
}

// within completes a bare name to a path.
func within(collection, nameOrPath string) string {
	if strings.Contains(nameOrPath, "/") {
		return nameOrPath
	}
	return collection + "/" + nameOrPath
}

// imagePath expands the short forms NAME, family/FAMILY, PROJECT/FAMILY and PROJECT/NAME-vYYYYMMDD.
func imagePath(image string) string {
	project, name, _ := strings.Cut(image, "/")
	switch {
	case strings.Count(image, "/") > 1:
		return image
	case name == "" || project == "family":
		return "global/images/" + image
	case datedImage.MatchString(name):
		return "projects/" + project + "/global/images/" + name
	}
	return "projects/" + project + "/global/images/family/" + name
}

func checkZone(field, zone string) error {
	if zonePattern.MatchString(zone) {
		return nil
	}
	return sdk.FieldErrorf(field, "%q is not a zone, such as \"us-central1-a\"", zone)
}

// checkName accepts an unset field.
func checkName(field, name string) error {
	if name == "" || namePattern.MatchString(name) {
		return nil
	}
	return badName(field, name)
}

func badName(field, name string) error {
	return sdk.FieldErrorf(field, "%q is not a name: use 1 to 63 lowercase letters, digits and inner dashes, starting with a letter", name)
}

// checkReference accepts an unset field.
func checkReference(field, text, collection string) error {
	ref, ok := parseReference(text)
	if text == "" || ok && (ref.collection == "" || ref.collection == collection) {
		return nil
	}
	return sdk.FieldErrorf(field, "%q is not a name, or a path such as projects/PROJECT/.../%s/NAME", text, collection)
}
