package gossip

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/memberlist"

	"github.com/remuda/remuda/sdk"
)

const (
	defaultBind = "127.0.0.1:7946"
	defaultPort = 7946
	keyHint     = "make one with `openssl rand -base64 32`"
)

// Settings is the state "gossip" block.
type Settings struct {
	Bind      string   `remuda:"bind" default:"127.0.0.1:7946" doc:"The address to listen on. Open the port between cores for both TCP and UDP."`
	Advertise string   `remuda:"advertise" doc:"The address at which other cores reach this one. By default it is bind, or for 0.0.0.0 the host's first private address. Required for [::]."`
	Join      []string `remuda:"join" doc:"Other cores, by address or DNS name; the port defaults to 7946. Every address of a name is tried. The list may include this core."`
	Keys      []string `remuda:"keys,sensitive" doc:"Base64 keys of 16, 24 or 32 bytes, as from openssl rand -base64 32. The first encrypts, and any decrypts. Required off loopback."`
}

// config is Settings, checked.
type config struct {
	bind netip.AddrPort
	// advertise has no address if it is bind's, and no port if it is bind's.
	advertise netip.AddrPort
	seeds     []endpoint
	// keyring is nil without keys.
	keyring *memberlist.Keyring
}

// Validate checks all that it can without the network, so it takes DNS names on trust.
func (s Settings) Validate() error {
	_, err := s.check(func(e endpoint) ([]netip.AddrPort, error) { return []netip.AddrPort{e.literal()}, nil })
	return err
}

// resolver returns at least one address, or an error.
type resolver func(endpoint) ([]netip.AddrPort, error)

func (s Settings) check(resolve resolver) (config, error) {
	var c config
	var problems []error
	note := func(field string, err error) {
		if err != nil {
			problems = append(problems, sdk.FieldErrorf(field, "%w", err))
		}
	}
	var err error
	c.bind, err = resolve.own(cmp.Or(s.Bind, defaultBind), defaultPort)
	note("bind", err)
	if s.Advertise != "" {
		if c.advertise, err = resolve.own(s.Advertise, 0); c.advertise.Addr().IsUnspecified() {
			err = fmt.Errorf("%q is not an address that another core can reach", s.Advertise)
		}
		note("advertise", err)
	} else if c.bind.Addr() == netip.IPv6Unspecified() {
		note("advertise", errors.New("it is required with a bind of [::]"))
	}
	addresses := []netip.Addr{c.bind.Addr(), c.advertise.Addr()}
	for i, text := range s.Join {
		seed, err := parseEndpoint(text, defaultPort)
		note(fmt.Sprintf("join.%d", i), err)
		c.seeds = append(c.seeds, seed)
		addresses = append(addresses, seed.literal().Addr())
	}
	keys := make([][]byte, len(s.Keys))
	for i, text := range s.Keys {
		keys[i], err = parseKey(text)
		note(fmt.Sprintf("keys.%d", i), err)
	}
	if i := slices.IndexFunc(addresses, offLoopback); i >= 0 && len(keys) == 0 {
		note("keys", fmt.Errorf("a key is required because %s is not a loopback address; %s", addresses[i], keyHint))
	}
	if len(problems) > 0 || len(keys) == 0 {
		return c, errors.Join(problems...)
	}
	c.keyring, err = memberlist.NewKeyring(keys, keys[0])
	return c, err
}

func offLoopback(a netip.Addr) bool { return a.IsValid() && !a.IsLoopback() }

// parseKey never repeats the key in its error.
func parseKey(text string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("the key is not base64; %s", keyHint)
	}
	if memberlist.ValidateKey(key) != nil {
		return nil, fmt.Errorf("the key has %d bytes, not 16, 24 or 32; %s", len(key), keyHint)
	}
	return key, nil
}

// endpoint is an address or a DNS name, with a port.
type endpoint struct {
	host string
	port uint16
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

func parseEndpoint(text string, port uint16) (endpoint, error) {
	text = strings.TrimSpace(text)
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return endpoint{address.String(), port}, nil
	}
	full := text
	if !strings.Contains(text, ":") {
		full = endpoint{text, port}.String()
	}
	host, digits, splitErr := net.SplitHostPort(full)
	number, portErr := strconv.ParseUint(digits, 10, 16)
	if splitErr != nil || portErr != nil || host == "" || strings.ContainsAny(host, "/, ") {
		return endpoint{}, fmt.Errorf("%q is not a host with an optional port, such as \"10.0.0.1:%d\"", text, defaultPort)
	}
	return endpoint{host, uint16(number)}, nil
}

// literal is not valid if the host is a name.
func (e endpoint) literal() netip.AddrPort {
	address, _ := netip.ParseAddr(e.host)
	return netip.AddrPortFrom(address.Unmap(), e.port)
}

// resolve returns at least one address, IPv4 first.
func (e endpoint) resolve(ctx context.Context) ([]netip.AddrPort, error) {
	if address := e.literal(); address.IsValid() { // a look-up would add 0.0.0.0 to ::
		return []netip.AddrPort{address}, nil
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", e.host)
	resolved := make([]netip.AddrPort, len(addresses))
	for i, address := range addresses {
		resolved[i] = netip.AddrPortFrom(address.Unmap(), e.port)
	}
	slices.SortFunc(resolved, netip.AddrPort.Compare)
	return resolved, err
}

// own reads one of this core's own addresses, where ":7946" means every IPv4 interface.
func (resolve resolver) own(text string, port uint16) (netip.AddrPort, error) {
	if strings.LastIndex(text, ":") == 0 {
		text = "0.0.0.0" + text
	}
	e, err := parseEndpoint(text, port)
	if err != nil {
		return netip.AddrPort{}, err
	}
	addresses, err := resolve(e)
	if err != nil {
		return netip.AddrPort{}, err
	}
	return addresses[0], nil
}
