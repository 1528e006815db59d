package libvirt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
)

// endpoint is a parsed libvirt URI.
type endpoint struct {
	*url.URL
	transport transport
}

type transport struct {
	dial func(context.Context, endpoint) (net.Conn, error)
	// files are the parameters that it takes, each of which is a path.
	files  []string
	remote bool
}

var transports = map[string]transport{
	"qemu+unix": {dialSocket, []string{"socket"}, false},
	"qemu+ssh":  {dialSSH, []string{"keyfile", "known_hosts"}, true},
	"qemu+tls":  {dialTLS, []string{"pkipath"}, true},
}

// plainName leaves out what a shell would act on, since ssh puts the user and the host into a ProxyCommand.
var plainName = regexp.MustCompile(`^([\w:][\w.:@%-]*)?$`)

// parseURI never quotes the URI in an error, since it may hold a password by mistake.
func parseURI(text string) (endpoint, error) {
	uri, err := url.Parse(text)
	if err != nil {
		return endpoint{}, errors.New("is not a URI, such as qemu:///system or qemu+ssh://user@host/system")
	}
	scheme := uri.Scheme
	if scheme == "qemu" && uri.Host == "" {
		scheme = "qemu+unix"
	} else if scheme == "qemu" {
		scheme = "qemu+tls"
	}
	via, known := transports[scheme]
	query, err := url.ParseQuery(uri.RawQuery)
	_, hasPassword := uri.User.Password()
	switch {
	case !known:
		return endpoint{}, errors.New("must start with qemu://, qemu+unix://, qemu+ssh:// or qemu+tls://")
	case uri.Path != "/system" && uri.Path != "/session":
		return endpoint{}, errors.New("must have the path /system or /session, as in qemu:///system")
	case via.remote && (uri.Hostname() == "" || strings.HasPrefix(uri.Host, "-")):
		return endpoint{}, fmt.Errorf("needs a host, as in %s://host/system", scheme)
	case !via.remote && uri.Host != "":
		return endpoint{}, errors.New("cannot have a host with qemu+unix")
	case hasPassword:
		return endpoint{}, errors.New("must not hold a password; use a key")
	case !plainName.MatchString(uri.Hostname()) || !plainName.MatchString(uri.User.Username()):
		return endpoint{}, errors.New("may have only letters, digits and . _ - @ in its user and host")
	case err != nil:
		return endpoint{}, errors.New("has parameters that cannot be read")
	case !via.remote && uri.Path == "/session" && !query.Has("socket"):
		return endpoint{}, errors.New("needs the session's socket, as in qemu:///session?socket=/run/user/1000/libvirt/libvirt-sock")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(via.files, name) {
			return endpoint{}, fmt.Errorf("has the parameter %q, but %s takes only %s", name, scheme, strings.Join(via.files, " and "))
		}
		if !filepath.IsAbs(query.Get(name)) {
			return endpoint{}, fmt.Errorf("needs an absolute path for %s", name)
		}
	}
	return endpoint{uri, via}, nil
}

// driver is what the URI is called on the host itself.
func (e endpoint) driver() virt.ConnectURI { return virt.ConnectURI("qemu://" + e.Path) }
