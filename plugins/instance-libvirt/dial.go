package libvirt

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
)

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
