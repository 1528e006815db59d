package ec2fake

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// request reads the query protocol's flattened parameters.
type request struct {
	url.Values
	accessKey string
	// fleetError is the code of a Fault with InFleet.
	fleetError string
}

// list returns the values of a parameter whose name has %d for its index.
func (r request) list(pattern string) []string {
	var values []string
	for n := 1; r.Has(fmt.Sprintf(pattern, n)); n++ {
		values = append(values, r.Get(fmt.Sprintf(pattern, n)))
	}
	return values
}

// number is zero for a parameter that is absent or malformed.
func (r request) number(name string) int {
	n, _ := strconv.Atoi(r.Get(name))
	return n
}

func (r request) tags(prefix string) (map[string]string, *refusal) {
	tags := map[string]string{}
	for n, key := range r.list(prefix + ".%d.Key") {
		value := r.Get(fmt.Sprintf("%s.%d.Value", prefix, n+1))
		_, repeated := tags[key]
		tooLong := utf8.RuneCountInString(key) > 127 || utf8.RuneCountInString(value) > 256
		if repeated || tooLong || key == "" || strings.HasPrefix(key, "aws:") {
			return nil, badRequest("InvalidParameterValue", "The tag '%s' is not valid.", key)
		}
		tags[key] = value
	}
	if len(tags) > 50 {
		return nil, badRequest("TagLimitExceeded", "A resource can have 50 tags.")
	}
	return tags, nil
}

// tagsFor returns the tags that a call gives one kind of resource.
func (r request) tagsFor(kind string) (map[string]string, *refusal) {
	n := slices.Index(r.list("TagSpecification.%d.ResourceType"), kind)
	return r.tags(fmt.Sprintf("TagSpecification.%d.Tag", n+1))
}

// under returns the parameters that have a prefix, without it.
func (r request) under(prefix string) request {
	inner := request{Values: url.Values{}}
	for name, values := range r.Values {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			inner.Values[rest] = values
		}
	}
	return inner
}

// filters maps a filter's name to what its values match.
type filters map[string]*regexp.Regexp

// filters accepts the given names. One that ends in a colon stands for all that start with it.
func (r request) filters(allowed ...string) (filters, *refusal) {
	found, count := filters{}, 0
	for n, name := range r.list("Filter.%d.Name") {
		if family := strings.SplitAfter(name, ":")[0]; !slices.Contains(allowed, family) {
			return nil, badRequest("InvalidParameterValue", "The filter '%s' is invalid.", name)
		}
		values := r.filterValues(n)
		if count += len(values); count > 200 {
			return nil, badRequest("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200.")
		}
		for i, value := range values {
			values[i] = wildcardPart.ReplaceAllStringFunc(value, wildcardToRegexp)
		}
		found[name] = regexp.MustCompile(`(?s)^(` + strings.Join(values, "|") + `)$`)
	}
	return found, nil
}

func (r request) filterValues(index int) []string {
	return r.list("Filter." + strconv.Itoa(index+1) + ".Value.%d")
}

func (f filters) allow(name, value string) bool { return f[name] == nil || f[name].MatchString(value) }

var wildcardPart = regexp.MustCompile(`(?s)\\?.`)

func wildcardToRegexp(part string) string {
	switch part {
	case "*":
		return ".*"
	case "?":
		return ".?"
	default:
		return regexp.QuoteMeta(cmp.Or(strings.TrimPrefix(part, `\`), part))
	}
}

// page picks one page of instances. A token is the last ID served, so that pages hold still while
// instances come and go, and starts with "!" once the empty page at that place has been served.
func (c *Cloud) page(r request, all []*Instance) (page []*Instance, next string, refused *refusal) {
	if !r.Has("MaxResults") {
		return all, "", nil
	}
	size := r.number("MaxResults")
	if size < 5 || size > 1000 {
		return nil, "", badRequest("InvalidParameterValue", "MaxResults must be from 5 to 1000.")
	}
	after, emptyServed := strings.CutPrefix(r.Get("NextToken"), "!")
	if c.options.PageSize > 0 {
		if !emptyServed {
			return nil, "!" + after, nil
		}
		size = min(size, c.options.PageSize)
	}
	page = slices.DeleteFunc(all, func(i *Instance) bool { return i.ID <= after })
	if len(page) > size {
		page, next = page[:size], page[size-1].ID
	}
	slices.Reverse(page) // EC2 promises no order.
	return page, next, nil
}
