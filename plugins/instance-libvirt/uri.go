package libvirt

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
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

func dialSocket(ctx context.Context, e endpoint) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", cmp.Or(e.Query().Get("socket"), "/var/run/libvirt/libvirt-sock"))
}

// dialTLS is not go-libvirt's, which cannot be cancelled while it waits for the daemon's verdict.
func dialTLS(ctx context.Context, e endpoint) (net.Conn, error) {
	ca, cert, key := "/etc/pki/CA/cacert.pem", "/etc/pki/libvirt/clientcert.pem", "/etc/pki/libvirt/private/clientkey.pem"
	if dir := e.Query().Get("pkipath"); dir != "" {
		ca, cert, key = filepath.Join(dir, "cacert.pem"), filepath.Join(dir, "clientcert.pem"), filepath.Join(dir, "clientkey.pem")
	}
	pair, err := tls.LoadX509KeyPair(cert, key)
	if err != nil {
		return nil, denied(err)
	}
	authority, err := os.ReadFile(ca)
	if err != nil {
		return nil, denied(err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(authority) {
		return nil, denied(fmt.Errorf("%s holds no certificate", ca))
	}
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", net.JoinHostPort(e.Hostname(), cmp.Or(e.Port(), "16514")))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// The daemon sends one byte if it accepts the certificate, and otherwise hangs up.
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		conn.Close()
		return nil, fmt.Errorf("the daemon did not accept %s: %w", cert, err)
	}
	return conn, nil
}
